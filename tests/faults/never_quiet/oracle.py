"""A child past a limit for its delay has an alert, or the page says why it cannot have one.

It shares no code with the monitor. It knows what the devices sent, and reads only `/api/ward`.
Times are true seconds, whatever any clock says.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

RULES = {
    "spo2_low": ("spo2_pct", -1),
    "map_low": ("map_mmhg", -1),
    "hr_high": ("hr_bpm", 1),
    "nirs_low": ("nirs_left_pct", -1),
}
LIMITS = {  # The delay in minutes, then the limit of each child.
    "unit 1": {
        "spo2_low": (2, {"neonate": 90, "infant": 90, "glenn": 73, "child": 90}),
        "map_low": (3, {"neonate": 35, "infant": 40, "glenn": 40, "child": 48}),
        "hr_high": (1, {"neonate": 190, "infant": 190, "glenn": 190, "child": 170}),
        "nirs_low": (1, {"neonate": 50, "infant": 50, "glenn": 40, "child": 50}),
    },
    "unit 2": {
        "spo2_low": (1, {"neonate": 82, "infant": 82, "glenn": 80, "child": 82}),
        "map_low": (2, {"neonate": 40, "infant": 48, "glenn": 48, "child": 55}),
        "hr_high": (1, {"neonate": 200, "infant": 170, "glenn": 170, "child": 170}),
        "nirs_low": (2, {"neonate": 40, "infant": 40, "glenn": 40, "child": 40}),
    },
}
HYSTERESIS = 2
DOUBTS = {"feed_stale", "clock_ahead", "clock_behind"}
ESTIMATED = {"o2_extraction_high", "o2_extraction_climbing"}
"""Clinical alerts from a model, which a low NIRS rightly raises. They stand in for no other."""

SLACK_S = 80
"""A minute whose mean is part well, 5 s for the last to close, and the lag that is still live."""
SAMPLE_S = 20
"""The longest that one sample speaks for."""
FRESH_S = 300
"""A delay starts again after a longer silence."""
SILENCE_S = 180 + SLACK_S
ENTRY_S = 20
LIVE_AGAIN_S = 60
SURE_AGAIN_S = 600
"""After a fault, how long the page may be not live, and how long doubt may stand for an alert."""


class Broken(AssertionError):
    pass


@dataclass
class Spell:
    """Values in a row on one side of a limit."""

    state: str = ""
    needs_s: float = 0
    lasted_s: float = 0


class Oracle:
    def __init__(self, cases, profile):
        self.cases = cases
        self.profiles = {profile}
        """There are two while workers are being replaced."""
        self.checks = Counter()
        self.doubt_s = SURE_AGAIN_S
        self._spells = defaultdict(Spell)
        self._recent = defaultdict(list)
        self._heard_s, self._acknowledged_s = {}, {}
        self._entered_s, self._live_by_s = defaultdict(float), 0
        self._sure_by_s = defaultdict(float)
        self._declared_s, self._discharged_s = defaultdict(float), defaultdict(float)
        self._silent_s, self._checked_s = Counter(), 0
        """Silence counts only while the server runs: one whose clock is wrong can know no more."""
        self.skewed = set()
        """Those with a device whose clock is not the server's."""

    # What happened

    def sent(self, child, values, now_s):
        gap_s = now_s - self._heard_s.get(child, now_s)
        left = self._has_left(child, gap_s)
        self._heard_s[child], self._silent_s[child] = now_s, 0
        recent = (each for each in self._recent[child] if each[0] > now_s - SLACK_S - 60)
        self._recent[child] = [*recent, (now_s, dict(values))]
        for rule in RULES:
            state = self._state(child, rule, values)
            spell = self._spells[child, rule]
            if state != spell.state or left or (gap_s > FRESH_S and spell.lasted_s < spell.needs_s):
                spell = self._spells[child, rule] = Spell(state)
            else:
                spell.lasted_s += min(gap_s, SAMPLE_S)
            if not 0 < spell.needs_s <= spell.lasted_s:
                delays = (LIMITS[name][rule][0] for name in self.profiles)
                delay_min = max(delays) if state == "ill" else 1
                spell.needs_s = max(spell.needs_s, 60 * delay_min + SLACK_S)

    def limits_changed(self, children, now_s):
        """A spell goes on only if its last values are on the same side of the new limit."""
        for child in children:
            self._entered_s[child] = now_s
            for rule in RULES:
                states = {self._state(child, rule, values) for _, values in self._recent[child]}
                if states != {self._spells[child, rule].state}:
                    self._spells[child, rule] = Spell()

    def input_expired(self):
        """Deleted values count towards no delay. An alert that was already due must still stand."""
        for spell in self._spells.values():
            spell.lasted_s *= spell.lasted_s >= spell.needs_s

    def host_disturbed(self, now_s):
        self._live_by_s = now_s + LIVE_AGAIN_S

    def feed_disturbed(self, children, now_s):
        self._sure_by_s.update(dict.fromkeys(children, now_s + self.doubt_s))

    def declared(self, child, phase, now_s):
        """A wrong phase excuses no missing alert. But a feed has time to start after one."""
        self._declared_s[child] = now_s
        if phase == "discharged":
            self._discharged_s[child] = now_s

    def acknowledged(self, alert, now_s):
        self._acknowledged_s[alert] = now_s
        self.checks["alerts acknowledged"] += 1

    # What the page must show

    def check(self, page, now_s):
        """`page` is None while the server does not answer."""
        passed_s, self._checked_s = min(now_s - self._checked_s, SAMPLE_S), now_s
        self._silent_s.update({c: passed_s for c, at_s in self._heard_s.items() if at_s < now_s})
        due = [key for key in self._spells if self._is(*key, "ill")]
        if not page or page["health"]["state"] != "live":
            self._require(
                now_s <= self._live_by_s, "the page is not live again", page and page["health"]
            )
            self.checks[
                "dangers met by a page that is not live" if page else "dangers met by no page"
            ] += len(due)
            return
        beds = {bed["patient"]: bed for bed in page["beds"]}
        for child in self.cases:
            self._require(child in beds, f"{child} is not on the page")
            # A bed that is not in the order is among the departed, where nothing sounds.
            alerts = beds[child]["alerts"] if child in page["order"] else []
            standing = {alert["rule"] for alert in alerts if "end" not in alert}
            self._check_rules(child, standing, now_s)
            self._check_feed(child, standing, now_s)
            self._check_case(child, beds[child]["case"], now_s)
            self._check_acknowledgements(child, alerts, now_s)

    def _check_rules(self, child, standing, now_s):
        in_doubt = standing & DOUBTS and now_s <= self._sure_by_s[child]
        for rule in RULES:
            if self._is(child, rule, "ill"):
                self._require(rule in standing or in_doubt, f"{child} has no {rule}", standing)
                by = "the real alert" if rule in standing else "a feed in doubt"
                self.checks[f"dangers met by {by}"] += 1
            elif self._is(child, rule, "well"):
                self._require(rule not in standing or in_doubt, f"{child}'s {rule} does not end")
                self.checks["recoveries checked for a stuck alert"] += 1

    def _check_feed(self, child, standing, now_s):
        if min(self._silent_s[child], now_s - self._declared_s[child]) > SILENCE_S + SAMPLE_S:
            self._require(standing & DOUBTS, f"{child}'s silence is not shown", standing)
            self.checks["silences met by a feed in doubt"] += 1
        if now_s > max(self._sure_by_s[child], self._declared_s[child] + SILENCE_S):
            allowed = {"clock_ahead", "clock_behind"} if child in self.skewed else set()
            stuck = standing - RULES.keys() - ESTIMATED - allowed
            self._require(not stuck, f"{child}'s technical alert does not end", stuck)

    def _check_case(self, child, shown, now_s):
        if now_s >= self._entered_s[child] + ENTRY_S:
            shown = shown | {"limits": json.loads(shown.get("limits", "{}"))}
            right = all(shown.get(name) == value for name, value in self.cases[child].items())
            right &= shown.get("profile") in self.profiles
            self._require(right, f"{child}'s case is not the one in effect", shown)
            self.checks["cases and limits shown as in effect"] += 1

    def _check_acknowledgements(self, child, alerts, now_s):
        for alert in alerts:
            if now_s >= self._acknowledged_s.get(alert["id"], now_s) + ENTRY_S:
                self._require(
                    "acknowledged" in alert, f"{child}'s alert cannot be acknowledged", alert
                )

    def _state(self, child, rule, values):
        (signal, sign), own = RULES[rule], self.cases[child]["limits"].get(rule)
        limits = (own or LIMITS[name][rule][1][child] for name in self.profiles)
        past = [sign * (values[signal] - limit) for limit in limits]
        return "ill" if min(past) > 0 else "well" if max(past) <= -HYSTERESIS else "between"

    def _is(self, child, rule, state):
        spell = self._spells[child, rule]
        left = self._has_left(child, self._silent_s[child])
        return not left and spell.state == state and spell.lasted_s >= spell.needs_s

    def _has_left(self, child, silent_s):
        """A discharged child is watched only until their values stop."""
        return silent_s > 60 and self._discharged_s[child] >= self._heard_s[child]

    @staticmethod
    def _require(holds, failure, *seen):
        if not holds:
            raise Broken(failure, *seen)
