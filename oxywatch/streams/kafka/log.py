"""Appends to, reads and trims single partitions, outside any consumer group."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from oxywatch.settings import Settings
from oxywatch.streams.kafka.broker_clock import LOG_APPEND_TIME, BrokerClock
from oxywatch.streams.kafka.connection import client_options
from oxywatch.streams.kafka.topics import topic_names

_OUR_ROLES = ("journal", "checkpoints")
"""The bulky topics, which only oxywatch reads."""


class Message(NamedTuple):
    topic: str
    partition: int
    value: bytes
    headers: Sequence[tuple[str, bytes]] = ()


class LogReader:
    """It has no producer, and so needs no right to write."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options

    async def read(
        self, tp: TopicPartition, start: int = 0, stop: int | None = None
    ) -> AsyncGenerator[ConsumerRecord]:
        """Up to `stop`, or to the present end. Offsets that have been deleted are passed over.

        A negative `start` counts back from the end.
        """
        async with self._reader(tp) as reader:
            first, end = await _span(reader, tp)
            stop = end if stop is None else stop
            reader.seek(tp, max(start if start >= 0 else end + start, first))
            while await reader.position(tp) < stop:
                for record in (await reader.getmany(timeout_ms=1000)).get(tp, ()):
                    if record.offset < stop:
                        yield record
                await asyncio.sleep(0)

    async def span(self, tp: TopicPartition) -> tuple[int, int]:
        """The first offset still held, and the next to be written."""
        async with self._reader(tp) as reader:
            return await _span(reader, tp)

    async def starts(self, tps: Sequence[TopicPartition]) -> dict[TopicPartition, int]:
        async with self._reader(*tps) as reader:
            return dict(await reader.beginning_offsets(tps))

    @asynccontextmanager
    async def _reader(self, *tps: TopicPartition) -> AsyncIterator[AIOKafkaConsumer]:
        async with AIOKafkaConsumer(
            auto_offset_reset="earliest", fetch_max_wait_ms=10, **self._options
        ) as reader:
            reader.assign(tps)
            yield reader


class Log(LogReader):
    def __init__(
        self, producers: Mapping[str, AIOKafkaProducer], options: dict[str, Any], journal: str
    ) -> None:
        """`producers` are by the name of the topic. The journal's stamps set the clock."""
        super().__init__(options)
        self._producers, self._journal = producers, journal
        self.clock = BrokerClock()

    async def append(self, messages: Iterable[Message]) -> list[int]:
        """Returns their offsets once all are durable. Each partition gets them in order."""
        sent = [
            await self._producers[topic].send(
                topic, value, partition=partition, headers=list(headers)
            )
            for topic, partition, value, headers in messages
        ]
        receipts = [await receipt for receipt in sent]
        for receipt in receipts:
            if (receipt.topic, receipt.timestamp_type) == (self._journal, LOG_APPEND_TIME):
                self.clock.hear(receipt.timestamp)
        return [receipt.offset for receipt in receipts]

    async def trim(self, tp: TopicPartition, before: int) -> None:
        async with admin_client(self._options) as admin:
            await admin.delete_records({tp: RecordsToDelete(before)})


@asynccontextmanager
async def open_log(settings: Settings) -> AsyncIterator[Log]:
    options = client_options(settings)
    # Other systems' consumers are promised lz4. On the journal, at the only level that aiokafka
    # offers, it costs up to ten times as much as zstd, and takes twice the room.
    async with _producer("lz4", options) as lz4, _producer("zstd", options) as zstd:
        names = topic_names(settings)
        producers = {names[role]: zstd if role in _OUR_ROLES else lz4 for role in names}
        yield Log(producers, options, names["journal"])


def _producer(codec: str, options: dict[str, Any]) -> AIOKafkaProducer:
    # Idempotence keeps the order through retries, and waits for every in-sync replica.
    return AIOKafkaProducer(
        enable_idempotence=True, compression_type=codec, max_batch_size=1 << 18, **options
    )


@asynccontextmanager
async def admin_client(options: dict[str, Any]) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**options)
    try:
        await admin.start()
        yield admin
    finally:
        await admin.close()


async def _span(reader: AIOKafkaConsumer, tp: TopicPartition) -> tuple[int, int]:
    return (await reader.beginning_offsets([tp]))[tp], (await reader.end_offsets([tp]))[tp]
