"""Children who get ill and recover, their devices and their nurse, on a site of either kind.

A fault is a generator that yields while it lasts, so that several can overlap.
"""

from collections import Counter
from datetime import UTC, datetime

from tests.faults.never_quiet.oracle import Broken, Oracle
from tests.waiting import until

_CASES = {
    "neonate": {"age_days": 6, "weight_kg": 3.2},
    "infant": {"age_days": 180, "weight_kg": 7},
    "glenn": {"age_days": 150, "weight_kg": 6, "circulation": "glenn"},
    "child": {"age_days": 1_500, "weight_kg": 16},
}
LEVELS = {  # From well to very ill. Those between depend on the child and the profile.
    "spo2_pct": (97, 86, 77, 60),
    "map_mmhg": (62, 44, 37, 24),
    "hr_bpm": (120, 180, 195, 240),
    "nirs_left_pct": (65, 45, 35, 20),
}
_DEVICES = {"monitor": ("spo2_pct", "map_mmhg", "hr_bpm"), "nirs": ("nirs_left_pct",)}


def stamp(time_s):
    return datetime.fromtimestamp(time_s, UTC).isoformat()


class Ward:
    def __init__(self, site, random):
        self.site, self.random = site, random
        self.children = list(_CASES)
        cases = {c: _CASES[c] | {"bed": f"ICU {c}", "limits": {}} for c in self.children}
        cases["infant"]["limits"] = {"spo2_low": 70}
        self.oracle = Oracle(cases, site.profile)
        self.values = {c: {name: of[0] for name, of in LEVELS.items()} for c in self.children}
        self.errors_s = {(child, device): 0 for child in self.children for device in _DEVICES}
        self.devices_error_s = 0
        """Of the time that the unit's devices are set by."""
        self.faults, self.log = Counter(), []
        self.wrong_phases, self._silences = {}, Counter()
        self._running, self._answered, self._page = [], set(), None

    def admit(self):
        for child, case in self.oracle.cases.items():
            assert self._enter("case", child, case, admits=True)
        until(lambda: len(self.site.page()["order"]) == len(self.children))

    def begin(self, fault, *arguments):
        self.faults[fault.__name__] += 1
        self.note(fault.__name__)
        self._running.append(running := fault(*arguments))
        return running

    def is_running(self, *faults):
        return any(each in self._running for each in faults or self._running)

    def note(self, *what):
        self.log.append(" ".join(map(str, [stamp(self.site.now_s), *what])))

    def lasting(self, seconds):
        until_s = self.site.now_s + seconds
        while self.site.now_s < until_s:
            yield

    def step(self):
        self._running = [fault for fault in self._running if next(fault, "over") != "over"]
        self.site.pass_time()
        self._send()
        self._page = self.site.page()
        try:
            self.oracle.check(self._page, self.site.now_s)
        except Broken:
            print(*self.log[-40:], f"Broken at {stamp(self.site.now_s)}", sep="\n")
            raise
        self._acknowledge()

    # The course of care

    def set_level(self, child, signal, level):
        self.values[child][signal] = LEVELS[signal][level]
        self.note(child, signal, LEVELS[signal][level])

    def change_at_random(self):
        child, signal = self.random.choice(self.children), self.random.choice(list(LEVELS))
        self.set_level(child, signal, self.random.choice([0, 0, 0, 1, 2, 3]))

    def set_own_limit(self, child, limit):
        if self._is_live() and self._enter("case", child, {"limits": {"spo2_low": limit}}):
            self.note(child, "own limit", limit)
            self.oracle.cases[child]["limits"] = {"spo2_low": limit} if limit else {}
            self.oracle.limits_changed([child], self.site.now_s)

    # Faults at the bedside

    def step_a_devices_clock(self, child=None, minutes=None):
        child = child or self.random.choice(self.children)
        devices = self.random.choice([["monitor"], ["nirs"], list(_DEVICES)])
        minutes = minutes or self.random.choice([0, 0, 0, -3, 3, -7, 7, -24, 24, -60, 60])
        self.note(child, devices, minutes)
        for device in devices:
            self.errors_s[child, device] = self.devices_error_s + 60 * minutes
        self.oracle.feed_disturbed([child], self.site.now_s)
        yield

    def stutter_a_feed(self, gaps_s=(40, 100, 200, 420)):
        child = self.random.choice(self.children)
        for _ in range(self.random.randint(1, 3)):
            self.note(child, "is silent for", gap_s := self.random.choice(gaps_s))
            self._silences[child] += 1
            for _ in self.lasting(gap_s):
                self.oracle.feed_disturbed([child], self.site.now_s)
                yield
            self._silences[child] -= 1
            yield from self.lasting(self.random.choice(gaps_s[:2]))

    def declare_a_wrong_phase(self, lengths_s=(13, 90, 400)):
        child = self.random.choice([c for c in self.children if c not in self.wrong_phases])
        phase = self.random.choice(["arrest", "bypass", "cerebral_perfusion", "discharged"])
        self.wrong_phases[child] = phase
        while not self._enter("phase", child, {"phase": phase}):
            yield
        self.note(child, phase)
        wait = self.lasting(self.random.choice(lengths_s))
        while next(wait, "over") != "over" or not self._enter("phase", child, {"phase": "icu"}):
            self.oracle.declared(child, phase, self.site.now_s)
            yield
        self.note(child, "icu")
        del self.wrong_phases[child]

    def _send(self):
        site = self.site
        errors_s = self.errors_s.items()
        self.oracle.skewed = {c for (c, _), error_s in errors_s if error_s != site.error_s}
        sending = [child for child in self.children if not self._silences[child]]
        events = [
            {"type": "vitals", "patient": child, "source": device}
            | {"time": stamp(site.now_s + self.errors_s[child, device])}
            | {signal: self.values[child][signal] for signal in signals}
            for child in sending
            for device, signals in _DEVICES.items()
        ]
        if site.send(events):
            for child in sending:
                self.oracle.sent(child, self.values[child], site.now_s)

    def _acknowledge(self):
        """Not at once, so that faults come between an alert and its answer."""
        for bed in self._page["beds"] if self._is_live() else ():
            for key in [
                alert["id"] for alert in bed["alerts"] if alert["id"] not in self._answered
            ]:
                if self.random.random() < 0.1 and self._enter(
                    "ack", bed["patient"], {"alert": key}
                ):
                    self._answered.add(key)
                    self.oracle.acknowledged(key, self.site.now_s)

    def _is_live(self):
        return self._page and self._page["health"]["state"] == "live"

    def _enter(self, kind, child, fields, **others):
        entry = {"type": kind, "patient": child, "by": "nurse", "fields": fields}
        return self.site.enter(entry | {"confirmed": True} | others)
