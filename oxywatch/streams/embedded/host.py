"""Drives one `Engine` from submitted events and a clock, and journals all that it is given."""

import logging
import math
import sqlite3
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from oxywatch.monitor.clock import STEP_MS, Tick
from oxywatch.monitor.columns import Row
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.events import LIVE, Frame, Who
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.setting_back import LEAP_MS, LONG_LEAP_MS
from oxywatch.monitor.times import HORIZON_MS, MINUTE_MS, rfc3339
from oxywatch.settings import Settings
from oxywatch.streams.clocks import SteadiedClock, bear_out, steady_ms
from oxywatch.streams.embedded.database import Database
from oxywatch.streams.embedded.erasure import drop_requested
from oxywatch.streams.embedded.past import EmbeddedPast
from oxywatch.streams.embedded.upkeep import Upkeep
from oxywatch.streams.host import (
    MAX_LAG_S,
    Health,
    HostUnavailableError,
    Receipt,
    Veto,
    health_at,
    take_in,
    wall_ms,
)
from oxywatch.streams.past import Past
from oxywatch.streams.readings import Readings
from oxywatch.streams.troubles import Troubles

_CLOCK_JUMPED = (
    "The server's clock has jumped. Alerts go on by the time that it had before, "
    "so check the times shown here."
)
_IDLE_MS = 10 * MINUTE_MS
"""After this long without a sample, no device is left to speak against the machine's clock."""
_UPKEEP_S = 0.1
"""Of each second."""

_logger = logging.getLogger(__name__)


class EmbeddedHost:
    def __init__(
        self,
        folder: Path,
        kit: Kit,
        settings: Settings,
        clock_ms: Callable[[], int] | None = None,
        witness_ms: Callable[[], int] | None = None,
    ) -> None:
        """Takes up where the folder's journal ends. The clock ticks once `start` is called.

        A `clock_ms` of the caller's may leap ahead freely, unless it comes with a steady witness.
        """
        if clock_ms is None:
            clock_ms, witness_ms = wall_ms, steady_ms
        self.run = LIVE
        self.database = Database(folder)
        self.rows = self.database.rows
        self.past: Past = EmbeddedPast(folder)
        self.readings = Readings()
        self.troubles = Troubles(folder)
        self._kit, self._settings = kit, settings
        self._lock = threading.RLock()
        try:
            engine = self.database.restore(kit)
        except BaseException:
            self.database.close()
            raise
        self._engine: Engine | None = engine
        self._ticked_ms = engine.clock.wall_ms
        self._clock = SteadiedClock(clock_ms, witness_ms, self._ticked_ms)
        self.now_ms = self._clock.now_ms
        self._gap_ms = LEAP_MS if witness_ms else LONG_LEAP_MS
        self._witnessed = witness_ms is not None
        self._sampled_ms = _last_sampled_ms(engine)
        """When a live sample was last taken."""
        self._saved_ms = self.now_ms()
        self._squared = False
        """Whether the stored alerts are known to be the engine's, under this host's kit."""
        self._upkeep = Upkeep(self.database, settings, self.readings, self.troubles, self._holds)
        self._fault = ""
        self._closing = threading.Event()
        self._ticker = threading.Thread(target=self._keep_ticking, name="ticker", daemon=True)

    def start(self) -> None:
        self._ticker.start()

    def close(self) -> None:
        self._closing.set()
        if self._ticker.is_alive():
            self._ticker.join()
        with self._lock:
            self._save()
            self.database.close()
            self.troubles.close()

    def submit(self, message: bytes, source: str, veto: Veto | None = None) -> Receipt:
        with self._lock:
            self._check_clock(message)
            arrived_ms = max(self.now_ms(), self._ticked_ms)
            frames, receipt = take_in(message, source, arrived_ms, veto, self._settings)
            if any(frame.run == LIVE and len(frame.samples) for frame in frames):
                self._sampled_ms = arrived_ms
            # Someone is waiting to see an event take effect, which needs the clock past it.
            tick = self._tick(arrived_ms + 1) if any(frame.events for frame in frames) else None
            return replace(receipt, rejected=self._commit(Entry(frames, tick), receipt.rejected))

    def play(self, frames: list[Frame]) -> list[Row]:
        """Journals frames that bring their own clock, and gives what the monitor refused."""
        if any(frame.run == LIVE for frame in frames):
            raise ValueError("a replay cannot reach the live run")
        with self._lock:
            return self._commit(Entry(frames))

    def tick(self, upkeep_s: float = math.inf) -> None:
        """Then spends about this long, at most, on any upkeep that is due."""
        with self._lock:
            self._check_clock()
            self._commit(Entry(tick=self._tick(self.now_ms())))
            self._forget()
            if abs(self.now_ms() - self._saved_ms) >= 1000 * self._settings.checkpoint_s:
                self._save()
        self._upkeep.work(upkeep_s)

    def checkpoint(self, keep_ms: int | None = None) -> None:
        """Saves the state, and drops samples older than `keep_ms`, or else than the retention."""
        with self._lock:
            self._save(keep_ms)
        self._upkeep.work(math.inf)

    def health(self) -> Health:
        health = self._scoring_health()
        if health.state == "behind" and self._clock.error_ms < 0:
            health = replace(health, message=f"{health.message} The server's clock was set back.")
        return replace(health, troubles=self.troubles.standing)

    def _save(self, keep_ms: int | None = None) -> None:
        self._saved_ms = self.now_ms()
        try:
            if self._engine:
                self.database.save(self._engine)
        except sqlite3.Error as error:
            _logger.error("No checkpoint was saved, so a restart will be slower: %s", error)
        self._upkeep.begin(min(self._saved_ms, self._ticked_ms or self._saved_ms), keep_ms)

    def _holds(self, who: Who) -> bool:
        """After a failure, until the state is restored, anyone may be held."""
        with self._lock:
            return self._engine is None or who in self._engine.lanes

    def _scoring_health(self) -> Health:
        lag_s = (self.now_ms() - self._ticked_ms) / 1000
        if self._fault:
            return Health("down", f"Nothing is being scored: {self._fault}.", lag_s)
        if lag_s < -MAX_LAG_S:
            message = f"The server's clock was set back. Scoring waits {-lag_s:.0f} s for it."
            return Health("down", message)
        if not self._ticked_ms:
            return Health("starting", "The monitor is starting.")
        return health_at(max(lag_s, 0))

    def _check_clock(self, message: bytes = b"") -> None:
        """Follows a jump of the machine's clock, once there is reason to think it right."""
        now_ms = self.now_ms()
        if (error_ms := self._clock.error_ms) and self._is_right(now_ms + error_ms, message):
            self._clock.follow()
            if error_ms > 0:
                self._commit(Entry(tick=self._tick(self.now_ms())))
        elif leap_ms := self._refuted_leap_ms(now_ms, message):
            self._clock.disown(leap_ms)
        if self._ticked_ms - (now_ms := self.now_ms()) >= STEP_MS:
            self._commit(Entry(set_back_ms=now_ms, tick=self._tick(now_ms)))
            self.readings.forget((LIVE, patient) for patient in self.rows.patients(LIVE))
        self.troubles.report("clock", _CLOCK_JUMPED if self._clock.error_ms else "")

    def _tick(self, until_ms: int) -> Tick:
        return Tick(sources=(0,), of=1, until_ms=until_ms, steady=self._witnessed)

    def _is_right(self, machine_ms: int, message: bytes) -> bool:
        now_ms, lasted = machine_ms - self._clock.error_ms, self._clock.has_lasted
        borne_out = self._bears_out(message, machine_ms, now_ms)
        in_use = self._witnessed and now_ms - self._sampled_ms <= _IDLE_MS
        if in_use and abs(machine_ms - now_ms) > HORIZON_MS:
            return borne_out  # Or every device that keeps the old time would be refused.
        if machine_ms > now_ms:
            return lasted or borne_out
        # Going back moves what has been recorded, so time alone is no reason. Beyond the horizon
        # it cannot wait, since the samples would be refused.
        if borne_out and (lasted or now_ms - machine_ms > HORIZON_MS):
            return True
        # A passing error may by chance be as long as some outage was.
        settled = lasted or not self._witnessed
        return settled and self._engine is not None and self._engine.may_go_back_to(machine_ms)

    def _refuted_leap_ms(self, now_ms: int, message: bytes) -> int:
        """The length of a leap since which no sample could be taken, if these show it was false."""
        for leap in self._engine.leaps if self._engine and self._witnessed and message else ():
            length_ms = leap.to_ms - leap.from_ms
            unproven = length_ms > HORIZON_MS and self._sampled_ms < leap.to_ms
            if unproven and self._bears_out(message, now_ms - length_ms, now_ms):
                return length_ms
        return 0

    def _bears_out(self, message: bytes, time_ms: int, other_ms: int) -> bool:
        return bear_out(take_in(message, "", time_ms, None, self._settings)[0], time_ms, other_ms)

    def _commit(self, entry: Entry, rejected: Sequence[Row] = ()) -> list[Row]:
        # An engine that is ahead of the journal must never be used, so a failure leaves none.
        engine, self._engine = self._engine, None
        try:
            if engine is None:
                engine, self._squared = self.database.restore(self._kit), False
            if not self._squared:
                self._square(engine)
            refused = self._append(engine, entry, rejected)
            if entry.set_back_ms is not None:
                self._recover(engine)
                self._square(engine)
        except Exception as error:
            self._fail(error)
            raise HostUnavailableError(self._fault) from None
        self._engine, self._ticked_ms, self._fault = engine, engine.clock.wall_ms, ""
        self.readings.note(entry.frames)
        return refused

    def _append(self, engine: Engine, entry: Entry, rejected: Sequence[Row] = ()) -> list[Row]:
        before_ms = engine.clock.wall_ms
        rows, now_ms = [*rejected, *engine.advance(entry).rows()], self.now_ms()
        refused = [row for row in rows if row["table"] == "rejected"]
        for row in refused:
            row["received"] = rfc3339(now_ms)
        if before_ms and engine.clock.wall_ms - before_ms > self._gap_ms:
            self.database.note_gap(before_ms, engine.clock.wall_ms)
        self.database.append(entry, rows, now_ms)
        return refused

    def _square(self, engine: Engine) -> None:
        """Makes the stored alerts the engine's, and puts this host's kit in force."""
        now_ms = self.now_ms()
        rows = self.database.published().corrections(engine.lanes, now_ms)
        with self.rows.transaction():
            self.rows.put(rows, now_ms)
        if engine.edition != (edition := self._kit.edition()):
            self._append(engine, Entry(edition=edition))
        self._squared = True

    def _recover(self, engine: Engine) -> None:
        """Takes back the patients whom a clock that ran ahead had released."""
        frames = self.database.published().recovery(engine.lanes, self._kit, self.now_ms())
        self._append(engine, Entry(frames))

    def _forget(self) -> None:
        try:
            if self._engine:
                self.readings.forget(drop_requested(self.database, self._engine, self.now_ms()))
        except sqlite3.Error as error:
            _logger.error("An erasure failed, and will be tried again: %s", error)

    def _fail(self, error: Exception) -> None:
        # The text of any error but SQLite's may quote a patient's data.
        stored = isinstance(error, sqlite3.Error)
        fault = f"storage failed ({error})" if stored else f"it failed ({type(error).__name__})"
        if fault != self._fault:
            place = "".join(traceback.format_tb(error.__traceback__))
            _logger.error("An entry was refused: %s, at\n%s", fault, place)
        self._fault = fault

    def _keep_ticking(self) -> None:
        while not self._closing.is_set():
            with suppress(HostUnavailableError):  # `health` reports it, and the next tick retries
                self.tick(_UPKEEP_S)
            self._closing.wait(1 - wall_ms() % 1000 / 1000)


def _last_sampled_ms(engine: Engine) -> int:
    states = filter(None, (lane.state for lane in engine.live_lanes))
    minute = max((int(state.chart.means.minute.max(initial=0)) for state in states), default=0)
    return min(minute * MINUTE_MS, engine.clock.wall_ms)
