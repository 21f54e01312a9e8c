"""Undoes what a frozen store, or a request that had timed out, wrote on top of newer rows."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from aiokafka import TopicPartition
from aiokafka.structs import OffsetAndMetadata

from oxywatch.monitor.columns import Row
from oxywatch.settings import Settings
from oxywatch.streams.influx.client import RefusedQueryError
from oxywatch.streams.influx.line_protocol import Key, key
from oxywatch.streams.influx.traces import RequestTrace, StoreTurn, check_lines, read_traces
from oxywatch.streams.influx.writer import InfluxWriter
from oxywatch.streams.kafka.bookmarks import place
from oxywatch.streams.kafka.connection import client_options
from oxywatch.streams.kafka.erasures import Erasures
from oxywatch.streams.kafka.group import Places
from oxywatch.streams.kafka.log import LogReader
from oxywatch.streams.kafka.outputs import Latest, new_rows
from oxywatch.streams.kafka.topics import Topics


class _OffsetSpan(msgspec.Struct, frozen=True):
    """A trace's note: the offsets whose rows may have been written since the last commit."""

    topic_id: str
    start: int
    stop: int
    latest_before: Latest


class TracedWriter:
    def __init__(
        self, settings: Settings, topics: Topics, writer: InfluxWriter, erasures: Erasures
    ) -> None:
        self._writer, self._erasures = writer, erasures
        self._reader = LogReader(client_options(settings))
        self._days = settings.retention_days + 2
        self._topic_ids = {topic.name: topic.id for topic in topics.values()}
        self._spans: dict[TopicPartition, _OffsetSpan] = {}
        self._seen: set[RequestTrace] = set()

    def begin_turn(self) -> None:
        self._writer.turn, self._spans = StoreTurn(), {}

    def committed(self) -> None:
        """A commit shows that no other store has had these partitions meanwhile."""
        self._spans = {}

    async def write(
        self, rows: list[Row], spans: Mapping[TopicPartition, tuple[int, int, Latest]]
    ) -> None:
        self._cover(spans)
        await asyncio.to_thread(self._writer.write, rows)

    async def places(self, tps: list[TopicPartition]) -> Places:
        """Everything before a trace's span had been stored, and committed."""
        traces, places = await self._traces(), {}
        for tp in tps:
            if spans := self._spans_of(tp, traces).values():
                last = max(spans, key=lambda span: span.start)
                places[tp] = position(last.start, last.latest_before)
        return places

    async def repair(self, positions: Mapping[TopicPartition, int]) -> None:
        """Of the partitions that this store holds. It has yet to write what is past `positions`."""
        turn_ns = self._writer.turn.start_ns
        unchecked = {t for t in await self._traces() if not t.checked and t.turn_ns != turn_ns}
        # Only on a second sight, by when the rest of the trace's request has landed too.
        due, self._seen = list(unchecked & self._seen), unchecked
        for tp, stored_until in positions.items():
            if spans := self._spans_of(tp, due):
                write = self._writer.client.write
                await asyncio.to_thread(write, check_lines(spans, "begun"))
                first = min(spans.values(), key=lambda span: span.start)
                stop = max(span.stop for span in spans.values())
                await self._write_newest(tp, first, stop, stored_until)
                await asyncio.to_thread(write, check_lines(spans, "done"))

    async def _write_newest(
        self, tp: TopicPartition, first: _OffsetSpan, stop: int, stored_until: int
    ) -> None:
        await self._erasures.refresh()
        latest = dict(first.latest_before)
        points: set[Key] = set()
        newest: dict[Key, Row] = {}
        async for record in self._reader.read(tp, first.start, stored_until):
            rows, origin = new_rows(record, latest)
            if record.offset < stop:
                points.update(map(key, rows))
            for row in self._erasures.kept(rows, origin, record):
                if (point := key(row)) in points:
                    newest[point] = row
        self._cover({tp: (first.start, stop, first.latest_before)})
        # A rejection has no revisions, and one with no date would be stored twice.
        revisable = [row for row in newest.values() if row["table"] != "rejected"]
        await asyncio.to_thread(self._writer.write, revisable)
        with suppress(RefusedQueryError):
            await asyncio.to_thread(self._writer.delete, points - newest.keys())

    def _cover(self, spans: Mapping[TopicPartition, tuple[int, int, Latest]]) -> None:
        for tp, (start, stop, latest) in spans.items():
            new = _OffsetSpan(self._topic_ids[tp.topic], start, stop, latest)
            old = self._spans.get(tp, new)
            first = old if old.start <= start else new
            self._spans[tp] = msgspec.structs.replace(first, stop=max(stop, old.stop))
        notes = {place(*tp): msgspec.json.encode(self._spans[tp]).decode() for tp in spans}
        self._writer.turn.notes = notes

    async def _traces(self) -> list[RequestTrace]:
        try:
            return await asyncio.to_thread(read_traces, self._writer.client, self._days)
        except RefusedQueryError:
            return []

    def _spans_of(
        self, tp: TopicPartition, traces: list[RequestTrace]
    ) -> dict[RequestTrace, _OffsetSpan]:
        own = {
            t: msgspec.json.decode(t.note, type=_OffsetSpan)
            for t in traces
            if t.source == place(*tp)
        }
        return {t: span for t, span in own.items() if span.topic_id == self._topic_ids[tp.topic]}


def position(offset: int, latest: Latest) -> OffsetAndMetadata:
    return OffsetAndMetadata(offset, msgspec.json.encode(latest).decode())
