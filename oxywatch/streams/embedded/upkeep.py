"""What keeps a store of many years as quick as it was in its second week, and small.

It is done in short transactions, without the host's lock, so that input and alerts pass between.
"""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

from oxywatch.monitor.events import Who
from oxywatch.monitor.times import DAY_MS
from oxywatch.settings import Settings
from oxywatch.streams.embedded import old_journal, space
from oxywatch.streams.embedded.database import Database
from oxywatch.streams.readings import Readings
from oxywatch.streams.troubles import Troubles

_RECENT_MS = 7 * DAY_MS
"""A stay is shelved once it has had no row for this long, and the monitor has let it go."""
_FILLING_DAYS = 3
"""Nurses see the banner, so it comes long after `doctor` has begun to warn."""
_FILLING = "The server's disk is filling up. Once it is full, no alert can be raised."

_logger = logging.getLogger(__name__)


class Upkeep:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        readings: Readings,
        troubles: Troubles,
        is_held: Callable[[Who], bool],
    ) -> None:
        self._database, self._settings, self._is_held = database, settings, is_held
        self._readings, self._troubles = readings, troubles
        self._lock = threading.Lock()
        self._steps: Iterator[bool] = iter(())

    def begin(self, now_ms: int, samples_ms: int | None = None) -> None:
        """Samples are kept for `samples_ms`, or else as the settings say."""
        if samples_ms is None:
            samples_ms = self._settings.retention_days * DAY_MS
        self._steps = self._round(now_ms, samples_ms)

    def work(self, for_s: float) -> None:
        stop_s = time.monotonic() + for_s
        with self._lock:
            try:
                while next(self._steps, False) and time.monotonic() < stop_s:
                    time.sleep(0)  # Or this thread would have the store again before any other.
            except Exception as error:  # The thread that ticks must outlive any of them.
                # The text of any error but SQLite's may quote a patient's data.
                cause = error if isinstance(error, sqlite3.Error) else type(error).__name__
                _logger.error("Upkeep of the store failed, and will be tried again: %s", cause)

    def _round(self, now_ms: int, samples_ms: int) -> Iterator[bool]:
        database, rows = self._database, self._database.rows
        results_ms = (self._settings.keep_results_days or 0) * DAY_MS

        def ago(age_ms: int) -> int:
            """Age is time for which the host has run, so that no wrong clock deletes anything."""
            return database.time_before_ms(now_ms, min(age_ms, results_ms or age_ms))

        keep_from_ms, idle_since_ms = ago(samples_ms), ago(_RECENT_MS)
        expire = partial(database.write, old_journal.expire_oldest, keep_from_ms)
        # First, since it makes room on a full disk.
        yield from iter(expire, False)
        self._watch_the_disk(now_ms)
        yield from iter(partial(database.write, old_journal.pack_oldest, keep_from_ms), False)
        yield from iter(expire, False)
        yield from iter(partial(rows.expire_rejections, keep_from_ms), False)
        for who in rows.idle(idle_since_ms):
            if not self._is_held(who):
                self._readings.forget([who])
                yield from iter(partial(rows.shelve, *who, idle_since_ms), False)
        while results_ms and (oldest := rows.longest_shelved(ago(results_ms))):
            database.erase(oldest)
            yield True

    def _watch_the_disk(self, now_ms: int) -> None:
        self._database.write(space.note_size, now_ms)
        with self._database.rows.transaction() as db:
            days_left = space.measure(db, self._database.folder).days_left
        self._troubles.report("disk", _FILLING if days_left < _FILLING_DAYS else "")
