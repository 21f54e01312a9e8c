"""What a server's HL7 and FHIR receivers share, and learn again from the journal's rows."""

import json
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from oxywatch.formats.coded.code_map import CodeMap
from oxywatch.formats.coded.feed import Feed
from oxywatch.formats.coded.labels import Skipped
from oxywatch.formats.coded.probes import Probe
from oxywatch.formats.coded.stays import Stays
from oxywatch.monitor.audit import in_force
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import LIVE
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import parse_ms, rfc3339
from oxywatch.streams.host import Host, HostUnavailableError, Receipt
from oxywatch.streams.listeners.earlier_stays import EarlierStays
from oxywatch.streams.listeners.submission import submit_events

_AUTHOR = "feed"
_WAIT_FOR_START_S = 5
_LOOK_EVERY_MS = 5_000
"""For what the page, or another server, has said."""
_SET_ASIDE = re.compile(r"A second probe is not used for .*?: (\[.*\])")


class LiveFeed:
    def __init__(self, host: Host, map_path: Path | None = None) -> None:
        self._host, self._codes, self._lock = host, CodeMap(map_path), threading.RLock()
        self._earlier = EarlierStays(host)
        self._looked_ms: int | None = None
        self._start_again()

    @contextmanager
    def reading(self, *, afresh: bool = False) -> Iterator[Feed]:
        """Raises HostUnavailableError until the stays are known, lest a value reach an old one."""
        give_up_s = time.monotonic() + _WAIT_FOR_START_S
        while self._looked_ms is None and self._host.health().state == "starting":
            if time.monotonic() > give_up_s:
                raise HostUnavailableError("the server is still starting")
            time.sleep(0.05)
        with self._lock:
            now_ms = self._host.now_ms()
            if afresh or self._looked_ms is None or abs(now_ms - self._looked_ms) >= _LOOK_EVERY_MS:
                self._learn()
                self._looked_ms = now_ms
            yield self._feed

    def submit(
        self, events: Sequence[dict[str, Any]], skipped: Sequence[Skipped], source: str, route: str
    ) -> Receipt:
        """Returns once they are durable, with a note of each probe that has been set aside."""
        with self._lock:
            probes = self._feed.probes
            aside, probes.newly_set_aside = probes.newly_set_aside, []
        notes = (_note_of(*each) for each in aside)
        stated = [
            event | {"source": source} | ({"by": _AUTHOR} if _is_to_recall(event) else {})
            for event in (*events, *notes)
        ]
        try:
            receipt = submit_events(self._host, stated, route)
        except HostUnavailableError:
            self._start_again()  # what it concluded from this message may not have been stored
            raise
        self._host.troubles.skipped.note(source, skipped, self._host.now_ms())
        return receipt

    def _start_again(self) -> None:
        with self._lock:
            self._feed = Feed(self._codes, stays=Stays(self._how_well_known, self._look_up))
            self._looked_ms = None
            self._versions: dict[str, int] = {}
            self._phases: dict[str, tuple[str, str]] = {}
            self._looking_up = False

    def _learn(self) -> None:
        before, self._versions = self._versions, self._host.rows.patients(LIVE)
        changed = (s for s, version in self._versions.items() if before.get(s) != version)
        self._learn_of({stay: self._host.rows.read(LIVE, stay, "events") for stay in changed})
        self._phases = {s: phase for s, phase in self._phases.items() if s in self._versions}

    def _look_up(self, record: str) -> None:
        """A child who comes back after months must not reopen the stay that is kept from then."""
        if self._looking_up:
            return
        self._looking_up = True
        try:
            trails = self._earlier.trails(record)
            self._learn_of({s: trail for s, trail in trails.items() if s not in self._versions})
        finally:
            self._looking_up = False

    def _learn_of(self, trails: Mapping[str, list[Row]]) -> None:
        notes = []
        for stay, trail in trails.items():
            rows = in_force(trail)
            phases = [(row["what"], row["time"]) for row in rows if row["kind"] == "phase"]
            if not phases:  # the only one may have been a discharge, since withdrawn
                phases = [("icu", row["time"]) for row in trail if row["kind"] == "phase"]
            # Rows may lag behind what this feed has just read, so only a change is news.
            if phases and phases[-1] != self._phases.get(stay):
                phase, since = self._phases[stay] = phases[-1]
                self._feed.stays.discharge(stay, parse_ms(since) if phase == "discharged" else None)
            own = (row for row in rows if row.get("by") == _AUTHOR)
            notes += [
                (parse_ms(row["time"]), stay, row.get("reason") or row.get("text", ""))
                for row in own
            ]
        for time_ms, stay, text in sorted(notes):
            self._feed.stays.recall(stay, text, time_ms)
            if probe := _SET_ASIDE.fullmatch(text):
                with suppress(ValueError, TypeError):
                    self._feed.probes.set_aside(stay, Probe(*json.loads(probe[1])), time_ms)

    def _how_well_known(self, stay: str) -> int:
        if stay not in self._host.rows.patients(LIVE):
            return 0
        cases = self._host.rows.read(LIVE, stay, "cases", 1)
        facts = sum(name in case for case in cases for name in ("bed", "circulation", "limits"))
        return (stay in self._versions) + len(cases) + facts


def _is_to_recall(event: dict[str, Any]) -> bool:
    return event["type"] == "mark" or (event["type"] == "case" and "reason" in event)


def _note_of(patient: str, probe: Probe, time_ms: int) -> dict[str, Any]:
    text = f"A second probe is not used for {SIGNALS[probe.signal].label}: {json.dumps(probe)}"
    return {
        "type": "mark",
        "patient": patient,
        "time": rfc3339(time_ms),
        "what": "note",
        "text": text,
    }
