"""Plays a recording as timed frames, under a run name of its own."""

import time
import uuid
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from operator import attrgetter

import msgspec
import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.records import Record
from oxywatch.monitor.events import LIVE, MAX_NAME, Event, Frame
from oxywatch.monitor.samples import NO_SAMPLES, Samples
from oxywatch.monitor.state import QUIET_MS
from oxywatch.monitor.times import DAY_MS, MINUTE_MS, NEVER_MS
from oxywatch.replay.recording import Recording

MAX_VALUES, MAX_EVENTS = 30_000, 100
"""The most that one frame holds, which keeps it under Kafka's default limit of 1 MB."""

_STEP_S = 0.25
_FETCHED_MS = 30 * MINUTE_MS
_RECEIPT = attrgetter("received_ms")


def run_name(chosen: str | None) -> str:
    if chosen is None:
        return f"replay-{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    if chosen.strip().lower() == LIVE or not 0 < len(chosen) <= MAX_NAME:
        raise InputError(f"a replay's name has 1 to {MAX_NAME} characters, and is never `{LIVE}`")
    return chosen


def span_ms(recording: Recording) -> tuple[int, int]:
    """When the recording starts and ends."""
    return min(record.first_ms for record in recording.records), max(recording.end_ms.values())


def shift_to_present_ms(recording: Recording, speed: float | None, now_ms: int) -> int:
    """The shift, in whole minutes, after which the replay ends at about the time that it shows.

    At speed 1 or slower it starts now. Faster, it starts in the past, to stay out of the future.
    """
    start_ms, end_ms = span_ms(recording)
    playing_ms = 0 if speed is None else round((end_ms - start_ms) / max(speed, 1))
    return (now_ms + playing_ms - end_ms) // MINUTE_MS * MINUTE_MS


def restaged(recording: Recording, run: str, shift_ms: int = 0) -> Recording:
    """The recording under another run's name, and at another time."""
    if len(set(recording.patients)) < len(recording.records):
        raise InputError("a patient appears in several runs; replay one run at a time")
    records = [replace(record.shifted(shift_ms), run=run) for record in recording.records]
    return Recording(records, replace(recording.rejected, run_name=run))


class _Track:
    """What is still to be sent of one patient, in order of receipt."""

    def __init__(self, record: Record, take: str) -> None:
        self.blank = Frame(run=record.run, patient=record.patient, take=take)
        self.record = record
        self.samples = NO_SAMPLES
        self.events: list[Event] = []
        self.unfetched_ms = record.next_receipt_ms(-NEVER_MS)
        """The first receipt of what is not yet among `samples` and `events`."""
        self.sequence = 0
        self.end_ms = record.end_ms
        self.heard_ms = -NEVER_MS

    def next_ms(self) -> int:
        first_sample = self.samples.received_ms[:1].tolist()
        return min([self.unfetched_ms, *first_sample, *map(_RECEIPT, self.events[:1])])

    def _fetch(self, clock_ms: int) -> None:
        stop_ms = max(clock_ms, self.unfetched_ms + _FETCHED_MS)
        more = self.record.frame(self.unfetched_ms, stop_ms)
        in_order = more.samples.at(np.argsort(more.samples.received_ms, kind="stable"))
        self.samples = Samples.joined([self.samples, in_order])
        self.events += sorted(more.events, key=_RECEIPT)
        self.unfetched_ms = self.record.next_receipt_ms(stop_ms)

    def frame(self, clock_ms: int) -> Frame:
        """As much as a frame holds of what was received before this time."""
        if self.unfetched_ms < clock_ms:
            self._fetch(clock_ms)
        values = min(int(self.samples.received_ms.searchsorted(clock_ms)), MAX_VALUES)
        events = min(bisect_left(self.events, clock_ms, key=_RECEIPT), MAX_EVENTS)
        frame = msgspec.structs.replace(
            self.blank,
            samples=self.samples[:values],
            events=self.events[:events],
            sequence=self.sequence,
        )
        self.samples, self.events = self.samples[values:], self.events[events:]
        self.sequence += 1
        self.heard_ms = max(self.heard_ms, frame.last_ms() or -NEVER_MS)
        frame.clock_ms = min(clock_ms, self.next_ms())
        frame.last = frame.clock_ms == self.end_ms
        return frame


class Player:
    """Cuts a recording of one run into frames. Results do not depend on where."""

    def __init__(self, recording: Recording) -> None:
        self.start_ms, self.end_ms = span_ms(recording)
        self.clock_ms = self.start_ms
        take = uuid.uuid4().hex[:12]
        self._tracks = [_Track(record, take) for record in recording.records]

    @property
    def done(self) -> bool:
        return not self._tracks

    @property
    def fraction_done(self) -> float:
        return (self.clock_ms - self.start_ms) / max(self.end_ms - self.start_ms, 1)

    def until(self, clock_ms: int) -> list[Frame]:
        """The frames that take every patient's clock to this time, or to their record's end."""
        previous_ms, self.clock_ms = self.clock_ms, min(max(clock_ms, self.clock_ms), self.end_ms)
        frames = []
        for track in self._tracks:
            own_ms = min(self.clock_ms, track.end_ms)
            timers_run = previous_ms < track.heard_ms + QUIET_MS
            if (
                timers_run
                or track.next_ms() < own_ms
                or (own_ms == track.end_ms and track.sequence)
            ):
                frames.append(track.frame(own_ms))
                while frames[-1].clock_ms != own_ms:
                    frames.append(track.frame(own_ms))
        self._tracks = [track for track in self._tracks if track.end_ms > self.clock_ms]
        return frames

    def play(self, speed: float | None) -> Iterator[list[Frame]]:
        """Gives frames as they fall due, at this many times real speed; None is without waiting."""
        began_s, began_ms = time.monotonic(), self.clock_ms
        while not self.done:
            if speed is None:
                upcoming_ms = min(track.next_ms() for track in self._tracks)
                yield self.until(max(self.clock_ms, upcoming_ms) + DAY_MS // 4)
            else:
                time.sleep(_STEP_S)
                yield self.until(began_ms + round((time.monotonic() - began_s) * speed * 1000))
