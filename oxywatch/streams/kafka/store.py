"""`oxywatch store`: copies the output topics to InfluxDB.

It is a process and a consumer group of its own, so that alerts never wait for storage. Rows wait
in Kafka while InfluxDB is away: an offset is committed only after its rows are written.
"""

import asyncio
import logging
import time
from collections.abc import Collection, Mapping
from contextlib import closing, suppress

import msgspec
from aiokafka import ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError
from aiokafka.structs import OffsetAndMetadata

from oxywatch.settings import Settings
from oxywatch.streams.influx.client import InfluxError
from oxywatch.streams.influx.writer import InfluxWriter
from oxywatch.streams.kafka.connection import group_options
from oxywatch.streams.kafka.erasures import Erasures, open_erasures
from oxywatch.streams.kafka.group import GroupConsumer
from oxywatch.streams.kafka.late_writes import TracedWriter, position
from oxywatch.streams.kafka.outputs import Latest, new_rows
from oxywatch.streams.kafka.topics import OUTPUT_ROLES, open_topics
from oxywatch.streams.kafka.watching import note_stored
from oxywatch.streams.metrics import Stage, monitored

STORE_ROLES = (*OUTPUT_ROLES, "forgotten")

_COMMIT_EVERY_S = 1.0
_REPAIR_EVERY_S = 2.0
_LONGEST_TURN_S = 86_400
"""A trace is dated by its turn's start, and must not pass the bucket's retention."""
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.2, 10.0

_logger = logging.getLogger(__name__)


def store_group(settings: Settings) -> str:
    return f"{settings.group}-store"


async def run_store(settings: Settings, stopping: asyncio.Event) -> None:
    with closing(InfluxWriter(settings)) as influx:
        topics = await asyncio.to_thread(open_topics, settings, STORE_ROLES)
        async with open_erasures(settings, topics) as erasures:
            writer = TracedWriter(settings, topics, influx, erasures)
            consumer = GroupConsumer(
                topics, writer.places, group_id=store_group(settings), **group_options(settings)
            )
            store = _Store(consumer, writer, erasures)
            consumer.subscribe([topics[role].name for role in OUTPUT_ROLES], listener=store)
            with monitored(settings.metrics_port, store.stage):
                async with consumer:
                    await store.run(stopping)


class _Store(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: GroupConsumer, writer: TracedWriter, erasures: Erasures):
        self._consumer, self._writer, self._erasures = consumer, writer, erasures
        self.stage = Stage("store")
        self._latest: dict[TopicPartition, Latest] = {}
        self._uncommitted: dict[TopicPartition, OffsetAndMetadata] = {}
        self._repaired_at = self._turn_began_at = time.monotonic()
        self._writing = asyncio.Lock()
        """Holds back a rebalance, lest a write of ours land after the next owner's."""

    async def run(self, stopping: asyncio.Event) -> None:
        pause_s, committed_at = 0.0, time.monotonic()
        while not stopping.is_set():
            try:
                fetched = await self._consumer.getmany(timeout_ms=500, max_records=200)
                if fetched:
                    async with self._writing:
                        await self._store(fetched)
                if fetched or not pause_s:
                    if pause_s:
                        _logger.info("InfluxDB is taking rows again")
                    pause_s = 0.0
                    note_stored(self.stage, self._consumer, fetched)
                    await self._repair()
            except InfluxError as outage:
                self._begin_turn()
                pause_s = min(max(2 * pause_s, _FIRST_PAUSE_S), _LONGEST_PAUSE_S)
                wait_s = max(pause_s, outage.retry_after_s)
                _logger.warning("%s. Rows wait in Kafka; trying again in %.1f s", outage, wait_s)
                with suppress(TimeoutError):
                    await asyncio.wait_for(stopping.wait(), wait_s)
            if time.monotonic() - committed_at > _COMMIT_EVERY_S:
                async with self._writing:
                    await self._commit()
                committed_at = time.monotonic()
        await self._commit()

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        async with self._writing:
            await self._commit()
            self._latest.clear()
            self._begin_turn()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.stage.spare = not assigned
        _logger.info("Storing %d partitions", len(assigned))

    async def _store(self, fetched: Mapping[TopicPartition, list[ConsumerRecord]]) -> None:
        for tp in fetched.keys() - self._latest.keys():
            note = self._consumer.notes.get(tp)
            self._latest[tp] = msgspec.json.decode(note or "{}", type=Latest)
        await self._erasures.keep_fresh()
        latest = {tp: dict(self._latest[tp]) for tp in fetched}
        rows = [
            row
            for tp, records in fetched.items()
            for record in records
            for row in self._erasures.kept(*new_rows(record, latest[tp]), record)
        ]
        spans = {tp: (r[0].offset, r[-1].offset + 1, self._latest[tp]) for tp, r in fetched.items()}
        try:
            await self._writer.write(rows, spans)
        except InfluxError:
            for tp in fetched.keys() & self._consumer.assignment():
                self._consumer.seek(tp, fetched[tp][0].offset)
            raise
        self._latest |= latest
        for tp, records in fetched.items():
            self._uncommitted[tp] = position(records[-1].offset + 1, latest[tp])

    async def _repair(self) -> None:
        if time.monotonic() - self._repaired_at < _REPAIR_EVERY_S:
            return
        async with self._writing:
            if time.monotonic() - self._turn_began_at > _LONGEST_TURN_S:
                self._begin_turn()
            try:
                await self._writer.repair(self._consumer.positions())
            except (InfluxError, KafkaError):
                self._begin_turn()  # The traces stay unchecked, and so it is tried again.
        self._repaired_at = time.monotonic()

    async def _commit(self) -> None:
        offsets, self._uncommitted = self._uncommitted, {}
        try:
            if offsets:
                await self._consumer.commit(offsets)
                self._writer.committed()
        except (IllegalStateError, KafkaError) as error:
            _logger.warning("Some rows will be stored twice, to the same effect: %r", error)
            self._begin_turn()

    def _begin_turn(self) -> None:
        self._writer.begin_turn()
        self._turn_began_at = time.monotonic()
