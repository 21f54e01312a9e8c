"""A patient's whole record, put away in pieces and taken out whole or a stretch at a time."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from oxywatch.formats.files.spill import Kept, Spill
from oxywatch.monitor.amendments import with_ids_fixed
from oxywatch.monitor.events import Event, Frame, Who
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.signals import SAMPLED
from oxywatch.monitor.times import NEVER_MS, Integers, end_of_recording_ms

STRETCH_SAMPLES = 250_000
_PIECE_SAMPLES = 1 << 16
_SAMPLES_A_MARK = 256
_EVENT_BYTES = 500


class _Piece(NamedTuple):
    """Some samples, in order of receipt."""

    kept: Kept[bytes]
    size: int
    marks_ms: Integers
    """The receipts of evenly spaced samples, from the first to the last."""
    shift_ms: int = 0

    def between(self, start_ms: int, stop_ms: int) -> Samples:
        samples = Samples.from_stored(pickle.loads(self.kept()))
        samples = samples.shifted(self.shift_ms) if self.shift_ms else samples
        return samples[slice(*samples.received_ms.searchsorted([start_ms, stop_ms]))]


class _Events(NamedTuple):
    kept: Kept[list[Event]]
    size: int
    first_ms: int
    last_ms: int
    """Of their receipts."""


@dataclass(frozen=True, slots=True)
class Record:
    run: str
    patient: str
    pieces: Sequence[_Piece]
    kept_events: Sequence[_Events]
    first_ms: int
    last_ms: int
    """The earliest and the latest time, measured or received, of anything in it."""
    signals: frozenset[int]
    may_repeat: bool
    """Whether a signal could have two values at one time."""
    spill: Spill
    clock_ms: int | None = None
    """A later time to which the patient is known to have been watched."""

    @classmethod
    def of(cls, frame: Frame, spill: Spill) -> "Record":
        samples, events = frame.samples, list(frame.events)
        if (samples.received_ms[1:] < samples.received_ms[:-1]).any():
            samples = samples.at(samples.received_ms.argsort(kind="stable"))
        starts = range(0, len(samples), _PIECE_SAMPLES)
        return cls(
            frame.run,
            frame.patient,
            [_piece(samples[start : start + _PIECE_SAMPLES], spill) for start in starts],
            _kept_events(events, spill),
            _first_ms(frame),
            frame.last_ms() or 0,
            frozenset(np.bincount(samples.signal).nonzero()[0].tolist()),
            _repeats(samples),
            spill,
            frame.clock_ms,
        )

    @classmethod
    def joined(cls, parts: Sequence["Record"]) -> "Record":
        last_ms = max(part.last_ms for part in parts)
        tick_ms = max(part.clock_ms or 0 for part in parts)
        spans = sorted((part.first_ms, part.last_ms) for part in parts if part.pieces)
        overlap = any(later[0] <= earlier[1] for earlier, later in pairwise(spans))
        return replace(
            parts[0],
            may_repeat=overlap or any(part.may_repeat for part in parts),
            pieces=[piece for part in parts for piece in part.pieces],
            kept_events=[kept for part in parts for kept in part.kept_events],
            first_ms=min(part.first_ms for part in parts),
            last_ms=last_ms,
            signals=frozenset().union(*(part.signals for part in parts)),
            clock_ms=tick_ms if tick_ms > max(last_ms, 0) else None,
        )

    @property
    def who(self) -> Who:
        return self.run, self.patient

    @property
    def sample_count(self) -> int:
        return sum(piece.size for piece in self.pieces)

    @property
    def end_ms(self) -> int:
        """A patient ends with their own record, whoever else is in the recording."""
        return self.clock_ms or end_of_recording_ms(self.last_ms)

    @property
    def event_count(self) -> int:
        return sum(some.size for some in self.kept_events)

    def events(self, start_ms: int = -NEVER_MS, stop_ms: int = NEVER_MS) -> list[Event]:
        within = (e for e in self.kept_events if e.first_ms < stop_ms and e.last_ms >= start_ms)
        return [e for some in within for e in some.kept() if start_ms <= e.received_ms < stop_ms]

    def with_events(self, events: list[Event]) -> "Record":
        return replace(self, kept_events=_kept_events(events, self.spill))

    def shifted(self, by_ms: int) -> "Record":
        if not by_ms:
            return self
        events = [
            msgspec.structs.replace(e, time_ms=e.time_ms + by_ms, received_ms=e.received_ms + by_ms)
            for e in with_ids_fixed(self.events())
        ]
        return replace(
            self.with_events(events),
            pieces=[
                piece._replace(marks_ms=piece.marks_ms + by_ms, shift_ms=piece.shift_ms + by_ms)
                for piece in self.pieces
            ],
            first_ms=self.first_ms + by_ms,
            last_ms=self.last_ms + by_ms,
            clock_ms=self.clock_ms and self.clock_ms + by_ms,
        )

    def frame(self, start_ms: int = -NEVER_MS, stop_ms: int = NEVER_MS) -> Frame:
        """What was received from the first of these times until the second."""
        pieces = (p for p in self.pieces if p.marks_ms[0] < stop_ms and p.marks_ms[-1] >= start_ms)
        parts = [piece.between(start_ms, stop_ms) for piece in pieces]
        return Frame(
            run=self.run,
            patient=self.patient,
            samples=Samples.joined(parts),
            events=self.events(start_ms, stop_ms),
            clock_ms=self.clock_ms,
        )

    def next_receipt_ms(self, from_ms: int) -> int:
        """The first at this time or later, or else `NEVER_MS`."""
        times_ms = [event.received_ms for event in self.events(from_ms)]
        for piece in (piece for piece in self.pieces if piece.marks_ms[-1] >= from_ms):
            begun = piece.marks_ms[0] < from_ms
            later_ms = piece.between(from_ms, NEVER_MS).received_ms if begun else piece.marks_ms
            times_ms.append(int(later_ms[0]))
        return min(times_ms, default=NEVER_MS)

    def stretches(self) -> Iterator[Frame]:
        """Frames that each bring the clock to the start of the next, and the last to the end."""
        for start_ms, stop_ms in spans_ms([self]):
            frame = self.frame(start_ms, stop_ms)
            frame.clock_ms, frame.last = min(stop_ms, self.end_ms), stop_ms == NEVER_MS
            yield frame


def spans_ms(records: Iterable[Record]) -> list[tuple[int, int]]:
    """All time, cut so that these records receive about a stretch's samples in each span."""
    marks_ms = [piece.marks_ms[:-1] for record in records for piece in record.pieces]
    step = max(STRETCH_SAMPLES // _SAMPLES_A_MARK, 1)
    cuts_ms = np.unique(np.sort(np.concatenate(marks_ms))[step::step]).tolist() if marks_ms else []
    return list(pairwise([-NEVER_MS, *cuts_ms, NEVER_MS]))


def by_patient(records: Iterable[Record]) -> list[Record]:
    """One for each run and patient, in their order."""
    parts: dict[Who, list[Record]] = {}
    for record in records:
        parts.setdefault(record.who, []).append(record)
    return [Record.joined(own) if own[1:] else own[0] for _, own in sorted(parts.items())]


def _first_ms(frame: Frame) -> int:
    times = [min(event.time_ms, event.received_ms) for event in frame.events]
    if len(frame.samples):
        times += frame.samples.earliest_ms()
    return min(times)


def _repeats(samples: Samples) -> bool:
    places = np.sort(samples.time_ms * len(SAMPLED) + samples.signal, kind="stable")
    return not np.diff(places).all()


def _kept_events(events: list[Event], spill: Spill) -> list[_Events]:
    if not events:
        return []
    kept = spill.keep(events, _EVENT_BYTES * len(events))
    receipts_ms = [event.received_ms for event in events]
    return [_Events(kept, len(events), min(receipts_ms), max(receipts_ms))]


def _piece(samples: Samples, spill: Spill) -> _Piece:
    kept, received_ms = spill.keep_bytes(pickle.dumps(samples.stored())), samples.received_ms
    return _Piece(kept, len(samples), np.append(received_ms[::_SAMPLES_A_MARK], received_ms[-1]))
