"""Writes frames back out as the events that senders write and `score` reads."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oxywatch.formats.files.records import Record, spans_ms
from oxywatch.monitor.events import EVENT_FIELDS, LIVE, Frame
from oxywatch.monitor.samples import FEEDS
from oxywatch.monitor.signals import SAMPLED
from oxywatch.monitor.times import rfc3339
from oxywatch.replay.drafts import drafted_file

_Ordered = tuple[tuple[int, int, int], dict[str, Any]]
_KINDS = list(EVENT_FIELDS)


def to_events(frames: Iterable[Frame]) -> Iterator[dict[str, Any]]:
    """The frames' events, in order of receipt."""
    streams = [stream for frame in frames for stream in (_others(frame), _samples(frame))]
    return (event for _, event in heapq.merge(*streams, key=itemgetter(0)))


def events_of(records: Sequence[Record]) -> Iterator[dict[str, Any]]:
    """As `to_events`, with only a stretch of time in memory at once."""
    for start_ms, stop_ms in spans_ms(records):
        heard = (r for r in records if r.first_ms < stop_ms and r.last_ms >= start_ms)
        yield from to_events(_own_copy(record.frame(start_ms, stop_ms)) for record in heard)


def _own_copy(frame: Frame) -> Frame:
    return msgspec.structs.replace(frame, samples=frame.samples.copy())


def tick_event(frame: Frame) -> dict[str, Any]:
    """Says how far a patient's clock had got, so that `score` stops where the monitor stood."""
    assert frame.clock_ms is not None
    return _ordered(frame, "tick", frame.clock_ms, frame.clock_ms)[1]


def write_events(events: Iterable[dict[str, Any]], out: Path) -> int:
    """Writes JSON Lines, and gives their number."""
    count = 0
    encode = msgspec.json.Encoder().encode
    with drafted_file(out) as file:
        for event in events:
            file.write(encode(event) + b"\n")
            count += 1
    return count


def _ordered(frame: Frame, kind: str, time_ms: int, received_ms: int) -> _Ordered:
    event = {"type": kind, "patient": frame.patient, "time": rfc3339(time_ms)}
    if received_ms != time_ms:
        event["received"] = rfc3339(received_ms)
    if frame.run != LIVE:
        event["run"] = frame.run
    return (received_ms, time_ms, _KINDS.index(kind)), event


def _others(frame: Frame) -> Iterator[_Ordered]:
    for event in sorted(frame.events, key=lambda event: (event.received_ms, event.content)):
        order, envelope = _ordered(frame, event.type, event.time_ms, event.received_ms)
        yield order, envelope | event.fields


def _samples(frame: Frame) -> Iterator[_Ordered]:
    samples = frame.samples
    order = np.lexsort((-samples.feed, samples.time_ms, samples.received_ms))
    columns = (samples.received_ms, samples.time_ms, samples.feed, samples.signal, samples.value)
    rows = zip(*(column[order].tolist() for column in columns), strict=True)
    for (received_ms, time_ms, kind), group in groupby(rows, itemgetter(0, 1, 2)):
        key, envelope = _ordered(frame, FEEDS[kind], time_ms, received_ms)
        fields: dict[str, float] = {}
        for *_, signal, number in group:
            if SAMPLED[signal] in fields:
                yield key, envelope | fields
                fields = {}
            fields[SAMPLED[signal]] = number
        yield key, envelope | fields
