"""The newest sample of each signal, so that a screen need not wait for the minute to close."""

import threading
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import numpy as np

from oxywatch.monitor.events import Frame, Who
from oxywatch.monitor.signals import FRESH_MIN, SAMPLED
from oxywatch.monitor.times import MINUTE_MS

DatedValue = tuple[float, int]
"""A value, and when it was measured."""

_RECENT_MS = FRESH_MIN * MINUTE_MS
_LEAST_ARRIVALS, _KEPT_ARRIVALS = 3, 7
_GAPS_ALLOWED = 1.5
_SLACK_S = 10
"""A sample may be this long on its way to a page that is still live."""


class Readings:
    """Follows a journal's frames. It is kept in memory, and nothing is scored from it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._newest: dict[str, dict[str, dict[str, DatedValue]]] = {}
        self._arrivals_s: dict[str, dict[str, dict[str, tuple[int, ...]]]] = {}
        self._clocks_ms: dict[str, tuple[str, int]] = {}
        self._late: dict[Who, dict[str, tuple[int, int]]] = {}

    def note(self, frames: Iterable[Frame]) -> None:
        with self._lock:
            for frame in frames:
                if frame.clock_ms is not None:
                    self._note_clock(frame.run, frame.take, frame.clock_ms)
                if len(frame.samples):
                    self._note_samples(frame)
                if frame.late_ms and frame.arrived_ms:
                    self._note_sources(frame, frame.arrived_ms)

    def of(self, run: str, patient: str) -> dict[str, DatedValue]:
        """The same object until a sample changes it, and never changed in place."""
        return self._newest.get(run, {}).get(patient, _NONE)

    def overdue_ms(self, run: str, patient: str) -> dict[str, int]:
        """When each signal that has come often enough to show a rhythm will have missed it."""
        arrivals_s = self._arrivals_s.get(run, {}).get(patient, {}).items()
        return {name: _overdue_ms(s) for name, s in arrivals_s if len(s) >= _LEAST_ARRIVALS}

    def late_s(self, run: str, patient: str, now_ms: int) -> dict[str, int]:
        """By source, the seconds to add to its clock, for each that has lately been far out."""
        sources = self._late.get((run, patient), {}).items()
        return {name: s for name, (s, at_ms) in sources if now_ms - at_ms <= _RECENT_MS}

    def clock_ms(self, run: str) -> int | None:
        """How far a replay has been played, if any of it has passed since this process began."""
        clock = self._clocks_ms.get(run)
        return clock[1] if clock else None

    def forget(self, patients: Iterable[tuple[str, str]]) -> None:
        with self._lock:
            for run, patient in patients:
                self._newest.get(run, {}).pop(patient, None)
                self._arrivals_s.get(run, {}).pop(patient, None)
                self._late.pop((run, patient), None)

    def _note_sources(self, frame: Frame, arrived_ms: int) -> None:
        known = self._late.get(frame.who, {}).items()
        recent = {name: each for name, each in known if arrived_ms - each[1] <= _RECENT_MS}
        now = {name: (round(ms / 1000), arrived_ms) for name, ms in frame.late_ms.items()}
        self._late[frame.who] = recent | now

    def _note_clock(self, run: str, take: str, clock_ms: int) -> None:
        last_take, last_ms = self._clocks_ms.get(run, (take, clock_ms))
        if take and take != last_take:
            self._newest.pop(run, None)
            self._arrivals_s.pop(run, None)
            last_ms = clock_ms
        self._clocks_ms[run] = (take or last_take, max(clock_ms, last_ms))

    def _note_samples(self, frame: Frame) -> None:
        # A device whose clock runs ahead must not make its value look fresh for longer.
        samples = frame.samples.by_source()
        time_ms = np.minimum(samples.received_ms, samples.time_ms)
        order = np.argsort(time_ms, kind="stable")
        positions, values = samples.signal[order], samples.value[order]
        pairs = zip(values.tolist(), time_ms[order].tolist(), strict=True)
        newest = dict(self.of(frame.run, frame.patient))
        # Arrivals, not stamps, since a gateway may send a minute of samples at once.
        arrivals_s = dict(self._arrivals_s.get(frame.run, {}).get(frame.patient, {}))
        arrived_s = int(samples.received_ms.max()) // 1000
        for position, reading in dict(zip(positions.tolist(), pairs, strict=True)).items():
            name = SAMPLED[position]
            if name not in newest or reading[1] >= newest[name][1]:
                newest[name] = reading
                if arrived_s not in (known_s := arrivals_s.get(name, ())):
                    arrivals_s[name] = (*known_s, arrived_s)[-_KEPT_ARRIVALS:]
        self._arrivals_s.setdefault(frame.run, {})[frame.patient] = arrivals_s
        self._newest.setdefault(frame.run, {})[frame.patient] = newest


@lru_cache(4096)
def _overdue_ms(arrivals_s: tuple[int, ...]) -> int:
    """Each open page asks four times a second, and a feed's signals share their arrivals."""
    longest_s = max(later - earlier for earlier, later in pairwise(arrivals_s))
    return round(1000 * (arrivals_s[-1] + _GAPS_ALLOWED * longest_s + _SLACK_S))


_NONE: dict[str, DatedValue] = {}
