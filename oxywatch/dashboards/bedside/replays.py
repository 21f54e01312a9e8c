"""Stored stays, played on the page. Nothing is scored or written, so no replay can reach a bed."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from oxywatch.dashboards.bedside.board import Board, Follower, Playback, Ward
from oxywatch.dashboards.bedside.known_then import KnownThen
from oxywatch.monitor.columns import Row
from oxywatch.monitor.times import end_of_recording_ms
from oxywatch.streams.host import Health
from oxywatch.streams.past import KeptStay, Past
from oxywatch.streams.readings import Readings

SPEED = 60
"""A minute's row each second."""

_STAYS_IN_MEMORY = 256


@dataclass(frozen=True, slots=True)
class Replay:
    name: str
    """Stands in for a run's name. It is never that of a run which takes entries."""
    spans_ms: dict[str, tuple[int, int]]
    """By patient, the first and last instants at which they are shown."""
    known: Callable[[str], KnownThen]
    is_kept: Callable[[], bool] = lambda: True
    """A page may stay open, and paused, long after its stay has been forgotten."""

    @classmethod
    def of_stay(
        cls, name: str, past: Past, run: str, patient: str, is_kept: Callable[[], bool]
    ) -> "Replay | None":
        known = KnownThen(past, run, patient)
        if not known.heard_ms:
            return None
        span_ms = known.heard_ms[0], known.heard_ms[-1]
        return cls(name, {patient: span_ms}, lambda _: known, is_kept)

    @classmethod
    def of_run(cls, run: str, past: Past, stays: Iterable[KeptStay]) -> "Replay":
        spans_ms = {s.patient: (s.first_ms, end_of_recording_ms(s.last_ms)) for s in stays}
        return cls(run, spans_ms, lru_cache(_STAYS_IN_MEMORY)(partial(KnownThen, past, run)))

    @property
    def start_ms(self) -> int:
        return min(first_ms for first_ms, _ in self.spans_ms.values())

    @property
    def end_ms(self) -> int:
        return max(last_ms for _, last_ms in self.spans_ms.values())

    def next_shown_ms(self, at_ms: int) -> int:
        """The first instant from this one with a patient in it, or else the end."""
        ahead = (max(first, at_ms) for first, last in self.spans_ms.values() if last >= at_ms)
        return min(ahead, default=self.end_ms)


class _Scene:
    """A replay at one instant, as both a `BoardSource` and its `Rows`."""

    def __init__(self, replay: Replay, at_ms: int) -> None:
        self.run, self.rows, self.readings = replay.name, self, Readings()
        self.at_ms, self._replay = at_ms, replay

    def now_ms(self) -> int:
        return self.at_ms

    def health(self) -> Health:
        return Health("live")

    def patients(self, run: str) -> dict[str, int]:
        return {
            patient: self._replay.known(patient).version(self.at_ms)
            for patient, (first_ms, last_ms) in self._replay.spans_ms.items()
            if first_ms <= self.at_ms <= last_ms and self._replay.is_kept()
        }

    def read(self, run: str, patient: str, table: str, last: int = -1) -> list[Row]:
        if patient not in self._replay.spans_ms:
            return []
        return self._replay.known(patient).read(table, self.at_ms, last)


class Viewing:
    """One page's place in a replay. It passes over any time in which there is no patient."""

    def __init__(self, replay: Replay, at_ms: int | None, speed: float = 0) -> None:
        """With no time, it stands at the end."""
        self._replay, self._speed = replay, speed
        self._scene = _Scene(replay, replay.next_shown_ms(at_ms or replay.end_ms))
        self.board = Board(self._scene)
        self._follower = Follower(self.board, replay.name)
        self._moved_s: float | None = None

    def update(self) -> Ward:
        replay, now_s = self._replay, time.monotonic()
        played_ms = round(1000 * self._speed * (now_s - (self._moved_s or now_s)))
        self._moved_s = now_s
        self._scene.at_ms = at_ms = replay.next_shown_ms(self._scene.at_ms + played_ms)
        speed = self._speed if at_ms < replay.end_ms else 0
        playback = Playback(replay.start_ms, replay.end_ms, speed)
        return replace(self._follower.update(), kind="replay", playback=playback)
