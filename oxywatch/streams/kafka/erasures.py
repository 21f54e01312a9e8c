"""The `forgotten` topic. Kafka cannot delete a patient's rows, so readers pass them over."""

import math
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from oxywatch.monitor import journal
from oxywatch.monitor.columns import Row
from oxywatch.monitor.journal import Entry, Selection
from oxywatch.settings import Settings
from oxywatch.streams.kafka.connection import client_options
from oxywatch.streams.kafka.history import partitions_of
from oxywatch.streams.kafka.log import LogReader, Message, open_log
from oxywatch.streams.kafka.outputs import Origin
from oxywatch.streams.kafka.topics import Topics
from oxywatch.streams.subject import Subject

REFRESH_S = 1.0
"""A reader that is in touch with Kafka knows of every erasure that is older than this."""


async def announce(settings: Settings, topics: Topics, subject: Subject, runs: set[str]) -> None:
    """Has the workers drop the subject's state in these runs, then disowns every row before."""
    selections = [Selection(run, subject.patient) for run in runs]
    async with open_log(settings) as log:
        await log.append(
            Message(
                topics["journal"].name, partition, journal.encode_request(Entry(forget=selection))
            )
            for selection in selections
            for partition in partitions_of(selection, topics["journal"])
        )
        await log.append([Message(topics["forgotten"].name, 0, journal.encode_request(subject))])


class Erasures:
    def __init__(self, reader: AIOKafkaConsumer, tp: TopicPartition) -> None:
        self._reader, self._tp = reader, tp
        self._times_ms: dict[Subject, int] = {}
        self._refreshed_at = -math.inf

    async def refresh(self) -> dict[Subject, int]:
        """Gives those announced since the last call, each with its time."""
        new = {}
        end = (await self._reader.end_offsets([self._tp]))[self._tp]
        while await self._reader.position(self._tp) < end:
            self._reader.resume(self._tp)
            for record in (await self._reader.getmany(timeout_ms=200)).get(self._tp, ()):
                new[journal.decode_as(Subject, record.value or b"")] = record.timestamp
        # A fetch left waiting at the broker would delay the next call's question.
        self._reader.pause(self._tp)
        self._times_ms |= new
        self._refreshed_at = time.monotonic()
        return new

    async def keep_fresh(self) -> None:
        if time.monotonic() - self._refreshed_at > REFRESH_S:
            await self.refresh()

    def since(self, time_ms: int) -> frozenset[Subject]:
        """Those whose input of this time is disowned."""
        return frozenset(s for s, erased_ms in self._times_ms.items() if time_ms <= erased_ms)

    def kept(self, rows: list[Row], origin: Origin | None, record: ConsumerRecord) -> list[Row]:
        return kept(self._times_ms, rows, origin, record)


def kept(
    erased_ms: Mapping[Subject, int], rows: list[Row], origin: Origin | None, record: ConsumerRecord
) -> list[Row]:
    """The journal's time decides, since a worker that lags may publish a row much later."""
    time_ms = origin.time_ms if origin else record.timestamp
    for subject, until_ms in erased_ms.items():
        if time_ms <= until_ms:
            rows = [r for r in rows if not subject.covers(r.get("run", ""), r.get("patient", ""))]
    return rows


async def read_erasures(log: LogReader, topics: Topics) -> dict[Subject, int]:
    if "forgotten" not in topics:
        return {}
    records = log.read(TopicPartition(topics["forgotten"].name, 0))
    return {journal.decode_as(Subject, r.value or b""): r.timestamp async for r in records}


@asynccontextmanager
async def open_erasures(settings: Settings, topics: Topics) -> AsyncIterator[Erasures]:
    tp = TopicPartition(topics["forgotten"].name, 0)
    options = client_options(settings)
    async with AIOKafkaConsumer(auto_offset_reset="earliest", **options) as reader:
        reader.assign([tp])
        yield Erasures(reader, tp)
