"""Turns what senders wrote into frames, and into rejections with their reasons."""

import json
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import count, repeat, starmap
from math import nan
from operator import itemgetter
from typing import Any, Union, cast

import msgspec
import numpy as np

from oxywatch.errors import InputError
from oxywatch.models.oxygen import Column
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import LIVE, Event, Frame, Who
from oxywatch.monitor.rows import Rejection
from oxywatch.monitor.samples import FEEDS, Samples
from oxywatch.monitor.signals import POSITION, SIGNALS, carried_by
from oxywatch.monitor.times import HORIZON_MS, MINUTE_MS, Integers, to_ms
from oxywatch.monitor.validation import (
    EARLIEST_MS,
    LATEST_MS,
    Envelope,
    check_envelope,
    check_fields,
    check_refusal,
    time_refusal,
)

MAX_MESSAGE_BYTES = 1 << 20
_BATCH = 8_192

# A well-formed sample decodes straight into one of these; anything else is checked field by field.
_SAMPLE_TYPES: Mapping[str, Any] = {
    feed: msgspec.defstruct(
        feed,
        [(name, float, nan) for name in carried_by(feed)],
        bases=(Envelope,),
        tag=True,
        forbid_unknown_fields=True,
    )
    for feed in FEEDS
}
_decode_sample = msgspec.json.Decoder(Union[*_SAMPLE_TYPES.values()]).decode
_after_envelope = itemgetter(slice(len(Envelope.__struct_fields__), None))
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode

_Place = tuple[str, int | None]
_Origin = tuple[str, int | None, int | None]
"""Source, line, and the wall time of arrival."""


def rejection(reason: str, source: str, line: int | None, run: str = "", patient: str = "") -> Row:
    return Rejection(reason=reason, source=source, line=line).as_row((run, patient))


class Intake:
    """Gathers events from any number of sources; `frames` then gives one frame for each patient.

    `arrived_ms` marks input from devices. It is `received` for the live run, whatever was sent.
    `patient` stands in for events that name none.
    `offsets_ms` is added to live devices' times: by `source`, or by event type where an event names
    none.
    """

    def __init__(self, patient: str | None = None, offsets_ms: Mapping[str, int] = {}) -> None:
        self.patient, self._offsets_ms = patient, offsets_ms
        self._late_ms: dict[Who, dict[str, int]] = defaultdict(dict)
        self.rejected: list[Row] = []
        """Complete only after `frames`."""
        self.accepted = 0
        """How many events were not refused whole."""
        self._ticks_ms: dict[Who, int] = {}
        self._waiting: dict[type, tuple[list[Any], list[_Origin]]] = {
            kind: ([], []) for kind in _SAMPLE_TYPES.values()
        }
        self._samples: dict[Who, list[Samples]] = defaultdict(list)
        self._events: dict[Who, list[Event]] = defaultdict(list)
        self._arrived_ms: dict[Who, int] = {}

    def reject(self, reason: str, source: str, line: int | None = None) -> None:
        self.rejected.append(rejection(reason, source, line))

    def add_lines(self, lines: Iterable[bytes], source: str) -> None:
        self.add_messages(zip(lines, zip(repeat(source), count(1), repeat(None)), strict=False))

    def add_message(
        self, data: bytes, source: str, line: int | None = None, arrived_ms: int | None = None
    ) -> None:
        self.add_messages([(data, (source, line, arrived_ms))])

    def add_messages(self, messages: Iterable[tuple[bytes, _Origin]]) -> None:
        """Each is JSON text: one event, or an array of them."""
        self._add_samples(messages, otherwise=self._add_array_or_text)

    def add(
        self, event: object, source: str, line: int | None = None, arrived_ms: int | None = None
    ) -> None:
        """Adds one event as a dictionary. Its times may be text or aware datetimes."""
        key = ("", "")

        def refuse(reason: str) -> None:
            self.rejected.append(rejection(reason, source, line, *key))

        try:
            if passed_on := check_refusal(event):
                raise InputError(f"{passed_on.source}: {passed_on.reason}")
            if self.patient and isinstance(event, dict) and event.get("patient") is None:
                event = event | {"patient": self.patient}
            kind, envelope = check_envelope(event)
            key = (envelope.run, envelope.patient)
            time_ms = to_ms(envelope.time) + self._offset_ms(envelope, kind, arrived_ms)
            received_ms = _received_ms(envelope, arrived_ms)
            if refusal := time_refusal(time_ms, received_ms):
                raise InputError(refusal)
            assert isinstance(event, dict)
            fields = check_fields(kind, event, refuse)
            if kind == "tick" and arrived_ms is not None:
                raise InputError("a tick belongs in a recording; devices cannot set the clock")
        except InputError as error:
            refuse(str(error))
            return
        if kind in FEEDS:
            sample = _SAMPLE_TYPES[kind](*msgspec.structs.astuple(envelope), **fields)
            self._hold(sample, (source, line, arrived_ms))
        elif kind == "tick":
            self._ticks_ms[key] = max(time_ms, self._ticks_ms.get(key, time_ms))
        else:
            self._events[key].append(Event(cast(Any, kind), time_ms, received_ms, fields))
            self._note_arrival(key, arrived_ms)
            self.accepted += 1

    def add_columns(
        self,
        feed: str,
        patient: str,
        time_ms: Integers,
        columns: Mapping[str, Column],
        source: str,
        lines: Sequence[int] | Integers = (),
    ) -> None:
        """Adds a recording's samples by the column. NaN is no value, and 0 is no line."""

        def place(row: int) -> _Place:
            return source, (int(lines[row]) or None) if len(lines) else None

        if not columns or not len(time_ms):
            return
        values = np.column_stack(list(columns.values())).astype(np.float64)
        owners = np.zeros(len(time_ms), dtype=np.int64)
        self.accepted += len(time_ms)
        self._pack(feed, list(columns), values, time_ms, time_ms, [(LIVE, patient)], owners, place)

    def frames(self) -> list[Frame]:
        """Takes out all that was added since the last call."""
        for kind in self._waiting:
            self._flush(kind)
        frames = []
        for key in sorted({*self._samples, *self._events}):
            frame = Frame(run=key[0], patient=key[1], events=self._events.pop(key, []))
            if parts := self._samples.pop(key, None):
                frame.samples = Samples.joined(parts)
            frame.arrived_ms = self._arrived_ms.get(key)
            frame.late_ms = self._late_ms.pop(key, {})
            if key in self._ticks_ms and self._ticks_ms[key] > (frame.last_ms() or 0):
                frame.clock_ms = self._ticks_ms[key]
            frames.append(frame)
        self._arrived_ms.clear()
        return frames

    def _add_samples(
        self, messages: Iterable[tuple[Any, _Origin]], otherwise: Callable[[bytes, _Origin], None]
    ) -> None:
        for data, origin in messages:
            if len(data) > MAX_MESSAGE_BYTES:
                self.reject(f"longer than the limit of {MAX_MESSAGE_BYTES} bytes", *origin[:2])
                continue
            try:
                sample = _decode_sample(data)
            except (ValueError, RecursionError):
                otherwise(bytes(data), origin)
            else:
                self._hold(sample, origin)

    def _add_array_or_text(self, data: bytes, origin: _Origin) -> None:
        try:
            items = _split_array(data)
        except (ValueError, RecursionError):
            if data.strip():
                self._add_text(data, origin)
        else:
            self._add_samples(zip(items, repeat(origin)), otherwise=self._add_text)

    def _add_text(self, data: bytes, origin: _Origin) -> None:
        try:
            # The standard parser reads NaN, which then costs that value alone.
            parsed = json.loads(data.decode("utf-8-sig"))
        except RecursionError:
            self.reject("nested too deeply", *origin[:2])
        except ValueError as error:
            self.reject(f"not JSON in UTF-8: {error}", *origin[:2])
        else:
            for event in parsed if isinstance(parsed, list) else [parsed]:
                self.add(event, *origin)

    def _hold(self, sample: Any, origin: _Origin) -> None:
        samples, origins = self._waiting[type(sample)]
        samples.append(sample)
        origins.append(origin)
        self.accepted += 1
        if len(samples) >= _BATCH:
            self._flush(type(sample))

    def _offset_ms(self, envelope: Envelope, kind: str, arrived_ms: int | None) -> int:
        live = arrived_ms is not None and envelope.run == LIVE
        return self._offsets_ms.get(envelope.source or kind, 0) if live else 0

    def _note_arrival(self, key: Who, arrived_ms: int | None) -> None:
        if arrived_ms is not None:
            self._arrived_ms[key] = max(arrived_ms, self._arrived_ms.get(key, arrived_ms))

    def _flush(self, kind: type) -> None:
        samples, origins = self._waiting[kind]
        if not samples:
            return
        self._waiting[kind] = ([], [])
        names = carried_by(kind.__name__)
        signals = map(_after_envelope, map(msgspec.structs.astuple, samples))
        cells = starmap(struct.Struct(f"{len(names)}d").pack, signals)
        values = np.frombuffer(bytearray().join(cells)).reshape(-1, len(names))
        numbers: dict[Who, int] = defaultdict(count().__next__)
        owner = np.array([numbers[sample.run, sample.patient] for sample in samples])
        keys, feed = list(numbers), kind.__name__
        time_ms = _in_ms([sample.time for sample in samples])
        received_ms = time_ms.copy()
        if stated := [row for row, sample in enumerate(samples) if sample.received]:
            received_ms[stated] = _in_ms([samples[row].received for row in stated])
        if any(arrivals := [arrived_ms or 0 for _, _, arrived_ms in origins]):
            arrived_ms, last_ms = np.array(arrivals), np.zeros(len(keys), np.int64)
            live = np.array([run == LIVE for run, _ in keys])[owner]
            np.copyto(received_ms, arrived_ms, where=live & (arrived_ms > 0))
            np.maximum.at(last_ms, owner, arrived_ms)
            for key, ms in zip(keys, last_ms.tolist(), strict=True):
                self._note_arrival(key, ms or None)
        if self._offsets_ms:
            stamps = zip(samples, origins, strict=True)
            time_ms += [self._offset_ms(sample, feed, origin[2]) for sample, origin in stamps]
        self._pack(feed, names, values, time_ms, received_ms, keys, owner, lambda n: origins[n][:2])
        if self._arrived_ms and (abs(late_ms := received_ms - time_ms) > MINUTE_MS).any():
            # A source's newest value shows its clock: a monitor repeats a cuff's with its old time.
            newest_ms = {
                (keys[owner[row]], samples[row].source or feed): int(late_ms[row])
                for row in time_ms.argsort(kind="stable").tolist()
                if origins[row][2] is not None
            }
            for (key, source), ms in newest_ms.items():
                if abs(ms) > MINUTE_MS:
                    self._late_ms[key][source] = ms

    def _pack(
        self,
        feed: str,
        names: Sequence[str],
        values: Column,
        time_ms: Integers,
        received_ms: Integers,
        keys: Sequence[Who],
        owner: Integers,
        place: Callable[[int], _Place],
    ) -> None:
        """Files the possible values under their owners, `keys[owner]`, and rejects the rest."""

        def refuse(row: int, reason: str | None) -> None:
            self.rejected.append(rejection(str(reason), *place(row), *keys[owner[row]]))

        signals = [SIGNALS[name] for name in names]
        untimely = (abs(received_ms - time_ms) > HORIZON_MS) | (time_ms < EARLIEST_MS)
        untimely |= time_ms > LATEST_MS
        for row in np.flatnonzero(untimely).tolist():
            refuse(row, time_refusal(int(time_ms[row]), int(received_ms[row])))
            values[row] = nan
        impossible = (values < [s.low for s in signals]) | (values > [s.high for s in signals])
        if impossible.any():
            for row, column in np.argwhere(impossible).tolist():
                refuse(row, signals[column].refusal(values[row, column]))
            values[impossible] = nan

        by_owner = np.argsort(owner, kind="stable")
        values = values[by_owner]
        present = values == values
        counts = present.sum(axis=1)
        positions = np.broadcast_to([POSITION[name] for name in names], values.shape)[present]
        received, measured = (ms[by_owner].repeat(counts) for ms in (received_ms, time_ms))
        packed = Samples.of(received, measured, feed, positions, values[present])
        firsts = owner[by_owner].searchsorted(np.arange(len(keys) + 1))
        bounds = np.append(0, counts.cumsum())[firsts].tolist()
        for key, start, stop in zip(keys, bounds, bounds[1:], strict=False):
            if stop > start:
                self._samples[key].append(packed[start:stop])


def _in_ms(moments: list[datetime]) -> Integers:
    seconds = np.fromiter(map(datetime.timestamp, moments), np.float64, len(moments))
    return np.rint(seconds * 1000).astype(np.int64)


def _received_ms(envelope: Envelope, arrived_ms: int | None) -> int:
    if arrived_ms is not None and envelope.run == LIVE:
        return arrived_ms
    return to_ms(envelope.received or envelope.time)
