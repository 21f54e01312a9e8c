"""The wards of every run, and what each open page has still to be told of one."""

import re
import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from oxywatch.dashboards.bedside.beds import Bed, read_bed
from oxywatch.dashboards.bedside.sources import BoardSource
from oxywatch.monitor.events import LIVE
from oxywatch.monitor.signals import HELD
from oxywatch.monitor.times import MINUTE_MS, NEVER_MS
from oxywatch.streams.host import Health
from oxywatch.streams.readings import DatedValue

_CACHED_RUNS = 8


@dataclass(frozen=True, slots=True)
class Playback:
    start_ms: int
    end_ms: int
    speed: float
    """0 when paused, or at the end."""


@dataclass(frozen=True, slots=True)
class Ward:
    run: str
    kind: Literal["live", "simulation", "replay"]
    now_ms: int
    """The run's own clock, from which every age is taken."""
    health: Health
    order: list[str]
    """The patients in care, the sickest first."""
    departed: list[str]
    """Those discharged or silent for a week, the latest first."""
    beds: list[Bed]
    readings: dict[str, dict[str, DatedValue]]
    """By patient and signal, the newest sample: its value and time."""
    overdue_ms: dict[str, dict[str, int]]
    """By patient and signal, when it will have missed its own rhythm if no more comes."""
    clocks: dict[str, dict[str, int]]
    """By patient and source, the seconds that a clock is slow, where it is over a minute out."""
    playback: Playback | None = None
    """Of a replay that the page itself can pause and wind."""


class _RunCache:
    """Each run has its own lock, so that opening a large replay never holds up the live ward."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.beds: dict[str, Bed] = {}


class Board:
    def __init__(self, host: BoardSource) -> None:
        self.host = host
        self._cache = lru_cache(_CACHED_RUNS)(lambda run: _RunCache())

    def ward(self, run: str) -> Ward:
        # Health is read first, so that it never vouches for rows that came after it.
        health = self.host.health()
        beds, now_ms = self._current(run)
        here = [bed for bed in beds if bed.in_care(now_ms)]
        staying = sorted(here, key=lambda bed: (bed.urgency(), _place(bed)))
        gone = sorted((b for b in beds if not b.in_care(now_ms)), key=lambda bed: -bed.last_ms)
        return Ward(
            run=run,
            kind="replay" if run != self.host.run else "live" if run == LIVE else "simulation",
            now_ms=now_ms,
            health=health,
            order=[bed.patient for bed in staying],
            departed=[bed.patient for bed in gone],
            beds=beds,
            readings={bed.patient: self._readings(run, bed.patient) for bed in staying},
            overdue_ms={
                bed.patient: self.host.readings.overdue_ms(run, bed.patient) for bed in staying
            },
            clocks={
                bed.patient: late_s
                for bed in staying
                if (late_s := self.host.readings.late_s(run, bed.patient, now_ms))
            },
        )

    def bed(self, run: str, patient: str) -> Bed | None:
        """Of any stay that is kept, though it may have left the ward's list long ago."""
        beds, now_ms = self._current(run)
        listed = next((bed for bed in beds if bed.patient == patient), None)
        return listed or read_bed(self.host.rows, run, patient, 0, now_ms)

    def _readings(self, run: str, patient: str) -> dict[str, DatedValue]:
        """The monitor alone decides how long a held signal stands."""
        return {k: v for k, v in self.host.readings.of(run, patient).items() if k not in HELD}

    def _current(self, run: str) -> tuple[list[Bed], int]:
        """Reads again only the beds that have changed."""
        cache = self._cache(run)
        with cache.lock:
            beds, now_ms = {}, self._clock_ms(run, cache.beds)
            for patient, version in self.host.rows.patients(run).items():
                bed = cache.beds.get(patient)
                if not bed or bed.version != version or now_ms >= (bed.expires_ms or now_ms + 1):
                    # A replay that has not been read yet has no clock.
                    bed = read_bed(self.host.rows, run, patient, version, now_ms or -NEVER_MS)
                if bed:
                    beds[patient] = bed
            cache.beds = beds
            return list(beds.values()), self._clock_ms(run, beds)

    def _clock_ms(self, run: str, beds: dict[str, Bed]) -> int:
        if run == self.host.run:
            return self.host.now_ms()
        played_ms = self.host.readings.clock_ms(run)
        return played_ms or max((bed.last_ms + MINUTE_MS for bed in beds.values()), default=0)


class Follower:
    """One open page. Each update holds only the beds and readings that it has not been sent."""

    def __init__(self, board: Board, run: str) -> None:
        self._board, self._run = board, run
        self._beds: dict[str, Bed] = {}
        self._readings: dict[str, dict[str, DatedValue]] = {}
        self._overdue_ms: dict[str, dict[str, int]] = {}

    def update(self) -> Ward:
        ward = self._board.ward(self._run)
        beds = [bed for bed in ward.beds if self._beds.get(bed.patient) is not bed]
        readings = {k: v for k, v in ward.readings.items() if self._readings.get(k) != v}
        overdue_ms = {k: v for k, v in ward.overdue_ms.items() if self._overdue_ms.get(k) != v}
        self._beds = {bed.patient: bed for bed in ward.beds}
        self._readings, self._overdue_ms = ward.readings, ward.overdue_ms
        return replace(ward, beds=beds, readings=readings, overdue_ms=overdue_ms)


def _place(bed: Bed) -> list[str]:
    """Sorts bed 2 before bed 10."""
    name = bed.case.get("bed", bed.patient)
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(9), name.lower()), bed.patient]
