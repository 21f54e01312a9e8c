"""Makes Faust hand each agent a whole fetch at a time, and commit only what it has finished.

Faust spends over 100 µs on every message that it routes, commits a message whose agent raised,
and can drop a fetch that spans a rebalance. So its consumer is given another fetch loop. Group
membership, rebalancing, agents and the commit timer stay Faust's. This is the one module that
overrides private parts of Faust, and the reason that its version is pinned.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRecord
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.errors import InconsistentGroupProtocolError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from faust.types.tuples import ConsumerMessage
from mode.utils.futures import notify

from oxywatch.streams.host import wall_ms
from oxywatch.streams.kafka.broker_clock import LOG_APPEND_TIME
from oxywatch.streams.kafka.group import GroupConsumer, Recall, recall_nothing
from oxywatch.streams.kafka.topics import Topics

_FAUST_LOGGER = logging.getLogger("faust")
_GATHERING, _RESTING = (1 << 16, 20), (1, 150)
"""The bytes that the broker waits for, and for how many ms. A fetch costs CPU however little it
brings, so the broker gathers a trickle, and in a silence answers only when it has something."""
_SILENCE_MS = 50
_POLL_SLACK_MS = 250
"""How long after the broker's last word an idle partition is still taken to be empty."""


@dataclass(slots=True, repr=False)
class Fetch:
    records: Mapping[TP, list[ConsumerRecord]]
    """For every partition that the agent holds, even when nothing has come."""
    read_until_ms: Mapping[TP, int]
    """The wall time before which nothing is left unread, where this fetch has shown it."""
    rebalance: int
    """Changes whenever partitions may have changed hands."""
    next_offsets: Mapping[TP, int] = field(default_factory=dict)
    """Of each partition whose place is known."""
    finished: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the outputs are durable. Only then may the offsets be committed."""


def arrival_ms(record: ConsumerRecord, now_ms: int) -> int:
    """A producer's own timestamp is not trusted: a device's clock can read anything."""
    stamp_ms: int = record.timestamp
    return stamp_ms if record.timestamp_type == LOG_APPEND_TIME else now_ms


class _AsFetched(faust.Schema[Any, Any]):
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class FetchApp(faust.App):
    logger = _FAUST_LOGGER

    def __init__(
        self,
        group: str,
        consumer_options: Mapping[str, Any],
        datadir: str,
        stopping: asyncio.Event,
        *,
        protocol: str = "range",
        now_ms: Callable[[], int] = wall_ms,
        topics: Topics | None = None,
        recall: Recall = recall_nothing,
    ) -> None:
        """Kafka refuses a member whose `protocol` is not that of the others."""
        super().__init__(
            group,
            datadir=datadir,
            broker_commit_interval=1.0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            web_bind="127.0.0.1",
        )
        # Agents await a producer of their own, since Faust's only logs a failed send.
        self.boot_strategy.enable_kafka_producer = False
        self.consumer_options, self.protocol, self.now_ms = consumer_options, protocol, now_ms
        self.known_topics, self.recall = topics or {}, recall
        self.topic_sets: list[frozenset[str]] = []
        self.failure: Exception | None = None
        self._stopping_event = stopping

    def fetch_agent(
        self, name: str, topics: Iterable[str], handle: Callable[[Fetch], Awaitable[None]]
    ) -> None:
        """`handle` gets its topics' share of each fetch. There is one at least every second.

        It returns once its outputs are durable. If it raises, the app stops, where Faust would
        restart the agent on half-changed state.
        """

        async def agent(stream: Any) -> None:
            async for event in stream.noack().events():
                fetch: Fetch = event.value
                try:
                    if not self.failure:
                        await handle(fetch)
                        fetch.finished.set()
                except Exception as error:
                    self.failure = error
                    self._stopping_event.set()
                event.ack()

        self.topic_sets.append(frozenset(topics))
        self.agent(self.topic(*self.topic_sets[-1], schema=_AsFetched()), name=name)(agent)

    async def run_until_stopping(self) -> None:
        """Raises whatever made it stop early."""
        running = asyncio.create_task(self._start_and_wait())
        try:
            while not running.done() and not self.failure:
                await asyncio.wait([running], timeout=0.5)
                self.failure = self.failure or self._refusal()
            if running.done():
                running.result()
        finally:
            running.cancel()
            await self.stop()
        if failure := self.failure or self.crash_reason:
            raise failure

    def knows_of(self, topic: str) -> bool:
        consumer: Any = self.consumer
        return bool(consumer._thread._consumer.partitions_for_topic(topic))

    async def _start_and_wait(self) -> None:
        await self.start()
        await self.wait(self._stopping_event.wait())

    def _refusal(self) -> Exception | None:
        """aiokafka would raise it at the next fetch, but Faust fetches only once it has joined."""
        consumer: Any = self.consumer
        coordinator = getattr(consumer._thread._consumer, "_coordinator", None)
        error: Exception | None = getattr(coordinator, "_pending_exception", None)
        return error if isinstance(error, InconsistentGroupProtocolError) else None

    def _new_transport(self) -> "_Transport":
        return _Transport(self.conf.broker_consumer, self)


class _Thread(driver.AIOKafkaConsumerThread):
    logger = _FAUST_LOGGER
    app: FetchApp

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        assignor = type("Assignor", (RangePartitionAssignor,), {"name": self.app.protocol})
        return GroupConsumer(
            self.app.known_topics,
            self.app.recall,
            group_id=self.app.conf.id,
            # Shares out each topic evenly, so that every worker gets its part of the journal.
            partition_assignment_strategy=[assignor],
            **self.app.consumer_options,
        )

    async def on_thread_stop(self) -> None:
        # While a broker is away aiokafka's `stop` raises this, and Faust would wait a minute.
        with suppress(asyncio.CancelledError):
            await super().on_thread_stop()

    async def fetch(self) -> Fetch:
        consumer = self._ensure_consumer()
        fetched = await _within(consumer, 1001 - self.app.now_ms() % 1000)
        # Nothing below yields to the event loop, so all of it describes one assignment.
        records = {TP(*tp): fetched.get(tp, []) for tp in consumer.assignment()}
        read_until_ms, now = {}, self.app.now_ms()
        for tp, new in records.items():
            state = consumer._subscription.subscription.assignment.state_value(tp)
            # The last stable offset, so that one device's open transaction stops no clock.
            known = state.has_valid_position and state.lso is not None
            if known and state.position >= state.lso:
                # aiokafka dates the broker's last word by the machine's clock, which may jump.
                age_ms = abs(wall_ms() - state.timestamp)
                read_until_ms[tp] = now - max(age_ms - _POLL_SLACK_MS, 0)
            elif new:
                read_until_ms[tp] = min(now, arrival_ms(new[-1], now))
        next_offsets = {TP(*tp): offset for tp, offset in consumer.positions().items()}
        return Fetch(records, read_until_ms, self.app.rebalancing_count, next_offsets)


class _Consumer(driver.Consumer):
    logger = _FAUST_LOGGER
    app: FetchApp
    _thread: _Thread

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._finished_offsets: dict[TP, int] = {}

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        while not fetcher.should_stop:
            waited = await fetcher.wait(self._thread.call_thread(self._thread.fetch))
            if not waited.stopped:
                shares = (_share(waited.result, topics) for topics in self.app.topic_sets)
                await asyncio.gather(*(self._deliver(s, fetcher) for s in shares if s.records))

    async def _deliver(self, fetch: Fetch, fetcher: Any) -> None:
        """Gives up only at a rebalance, which rewinds every partition to its last commit."""
        message = None
        while fetch.rebalance == self.app.rebalancing_count and not fetcher.should_stop:
            if fetch.finished.is_set():
                return
            # Faust empties its queues on resuming, so what no agent took is offered again.
            if self.flow_active and not self.app.rebalancing and not (message and message.tracked):
                message = _as_message(fetch, self.app.consumer_generation_id)
                await fetcher.wait_first(self.callback(message), self.suspend_flow.wait())
            await fetcher.wait(fetch.finished.wait(), timeout=0.1)

    def ack(self, message: Any) -> bool:
        fetch: Fetch = message.value
        if fetch.finished.is_set():
            for tp, records in fetch.records.items():
                if records:
                    self._finished_offsets[tp] = records[-1].offset + 1
        self._unacked_messages.discard(message)
        notify(self._waiting_for_ack)
        return True

    def _filter_committable_offsets(self, tps: Iterable[TP]) -> dict[TP, int]:
        offsets, self._finished_offsets = self._finished_offsets, {}
        return offsets

    async def perform_seek(self) -> None:
        """aiokafka starts each new assignment at the committed offsets by itself."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's warnings about idle partitions count messages that it no longer sees."""


class _Transport(driver.Transport):
    Consumer = _Consumer


async def _within(consumer: Any, timeout_ms: int) -> dict[TP, list[ConsumerRecord]]:
    """The next records, or none. aiokafka takes its pace only as fixed options."""
    fetcher = consumer._fetcher
    fetched = await consumer.getmany(timeout_ms=min(timeout_ms, _SILENCE_MS))
    if not fetched and timeout_ms > _SILENCE_MS:
        fetcher._fetch_min_bytes, fetcher._fetch_max_wait_ms = _RESTING
        fetched = await consumer.getmany(timeout_ms=timeout_ms - _SILENCE_MS)
    fetcher._fetch_min_bytes, fetcher._fetch_max_wait_ms = _GATHERING
    return dict(fetched)


def _share(fetch: Fetch, topics: frozenset[str]) -> Fetch:
    records = {tp: new for tp, new in fetch.records.items() if tp.topic in topics}
    next_offsets = {tp: offset for tp, offset in fetch.next_offsets.items() if tp in records}
    return Fetch(records, fetch.read_until_ms, fetch.rebalance, next_offsets)


def _as_message(fetch: Fetch, generation_id: int) -> ConsumerMessage:
    """Faust routes it by one of the agent's partitions. Its offset is never used."""
    topic, partition = next(iter(fetch.records))
    value: Any = fetch
    return ConsumerMessage(
        topic, partition, 0, time.time(), 0, None, None, value, None, 0, 0,
        generation_id=generation_id,
    )  # fmt: skip
