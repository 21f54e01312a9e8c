"""A simulated theatre and ward, played on the embedded host faster than real time."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from oxywatch.monitor.events import Frame
from oxywatch.monitor.intake import rejection
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import HOUR_MS
from oxywatch.replay.player import Player, restaged
from oxywatch.replay.recording import Recording
from oxywatch.server.demo_unit import simulated_unit
from oxywatch.settings import Settings
from oxywatch.streams.embedded.host import EmbeddedHost
from oxywatch.streams.host import (
    Health,
    HostUnavailableError,
    Receipt,
    Veto,
    health_at,
    take_in,
    wall_ms,
)

RUN = "demo"
SPEED = 20

_STEP_S = 0.25


class DemoHost:
    """Its run is never `live`, yet people can write to it, on the recording's clock."""

    def __init__(self, embedded: EmbeddedHost, speed: float = SPEED) -> None:
        self.run, self.rows, self.readings = RUN, embedded.rows, embedded.readings
        self.troubles, self.past = embedded.troubles, embedded.past
        self._embedded, self._speed = embedded, speed
        self._lock = threading.Lock()
        self._clock_ms = wall_ms()
        self._stepped_at: float | None = None
        self._written_to: set[str] = set()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._play, name="demo", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        with self._lock:
            self._embedded.close()

    def now_ms(self) -> int:
        return self._clock_ms

    def submit(self, message: bytes, source: str, veto: Veto | None = None) -> Receipt:
        frames, receipt = take_in(message, source, None, veto, Settings())
        if any(frame.run != RUN for frame in frames):
            refusal = rejection(f"the demo takes only the run `{RUN}`", source, None)
            return Receipt(accepted=0, stored=False, rejected=[refusal])
        with self._lock:
            self._clock_ms += 1
            for frame in frames:
                frame.clock_ms = self._clock_ms
                self._written_to.add(frame.patient)
            return replace(receipt, rejected=receipt.rejected + self._embedded.play(frames))

    def health(self) -> Health:
        if not self._thread.is_alive():
            return Health("down", "The simulation has stopped. The terminal says why.")
        if self._stepped_at is None:
            return Health("starting", "Simulating a theatre and a ward.")
        return health_at(time.monotonic() - self._stepped_at)

    def _play(self) -> None:
        unit = simulated_unit(Kit.load())
        while True:
            for _ in self._one_playing(*unit):
                if self._closing.wait(_STEP_S):
                    return

    def _one_playing(self, recording: Recording, preloaded_ms: int) -> Iterator[None]:
        # By whole hours, so that every playing raises its alerts at the same point.
        shift_ms = (wall_ms() - preloaded_ms) // HOUR_MS * HOUR_MS
        player = Player(restaged(recording, RUN, shift_ms))
        with self._lock:
            if not self._closing.is_set():
                self._clear()
                self._clock_ms = preloaded_ms + shift_ms
        while not player.done:
            with self._lock, suppress(HostUnavailableError):
                if not self._closing.is_set():
                    self._clock_ms += round(1000 * _STEP_S * self._speed)
                    self._embedded.play(player.until(self._clock_ms) + self._clock_frames())
                    self._stepped_at = time.monotonic()
            yield

    def _clock_frames(self, *, last: bool = False) -> list[Frame]:
        """A patient admitted from the page is in no recording, and needs the time told too."""
        return [
            Frame(run=RUN, patient=patient, clock_ms=self._clock_ms, last=last)
            for patient in sorted(self._written_to)
        ]

    def _clear(self) -> None:
        self._embedded.play(self._clock_frames(last=True))
        self._written_to.clear()
        for patient in self.rows.patients(RUN):
            self._embedded.database.erase((RUN, patient))
        self._embedded.checkpoint(keep_ms=0)
