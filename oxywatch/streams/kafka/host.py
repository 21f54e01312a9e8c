"""The host for a server whose scoring is done by workers on Kafka.

It joins no consumer group, and each start reads the output topics again. It follows the journal
too, whose ticks, set against the workers' commits, say how far scoring has got.
"""

import asyncio
import logging
import math
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import partial

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from oxywatch.errors import InputError
from oxywatch.monitor import journal
from oxywatch.monitor.events import LIVE
from oxywatch.settings import Settings
from oxywatch.streams.host import (
    MAX_LAG_S,
    Health,
    HostUnavailableError,
    Receipt,
    Veto,
    health_at,
    take_in,
    wall_ms,
)
from oxywatch.streams.influx.past import InfluxPast
from oxywatch.streams.kafka.connection import MESSAGE_BYTES, client_options
from oxywatch.streams.kafka.current_rows import CurrentRows
from oxywatch.streams.kafka.erasures import Erasures, open_erasures
from oxywatch.streams.kafka.log import Log, Message, admin_client, open_log
from oxywatch.streams.kafka.partition import RESTATE_EVERY_MS
from oxywatch.streams.kafka.process import without_values
from oxywatch.streams.kafka.progress import Progress
from oxywatch.streams.kafka.recreation import watching
from oxywatch.streams.kafka.remarks import REPEAT_S, WORDS, Remark, remark_in
from oxywatch.streams.kafka.scoring import LOOK_EVERY_S
from oxywatch.streams.kafka.topics import OUTPUT_ROLES, open_topics
from oxywatch.streams.past import Past
from oxywatch.streams.readings import Readings
from oxywatch.streams.rows import RowStore
from oxywatch.streams.subject import Subject
from oxywatch.streams.troubles import Troubles

_ROLES = ("case", "journal", "forgotten", *OUTPUT_ROLES)
_LAST_REJECTIONS = 5_000
"""Messages. One faulty device can leave a million, and a screen shows only the last few."""
_SUBMIT_S = 10
_EXPIRE_EVERY_S = 3_600
_RESTATED_WITHIN_MS = 1000 * (LOOK_EVERY_S + MAX_LAG_S)

_logger = logging.getLogger(__name__)


class KafkaHost:
    def __init__(self, settings: Settings) -> None:
        self.run = LIVE
        self.now_ms = wall_ms
        self._settings = settings
        self._topics = open_topics(settings, _ROLES)
        self.rows, self.readings = RowStore(""), Readings()
        self.past: Past = InfluxPast(settings)
        self.troubles = Troubles(settings.data_folder)
        self._remarked_at: dict[Remark, float] = {}
        self._current = CurrentRows(self.rows, settings.retention_days)
        self._progress = {tp: Progress() for tp in self._partitions("journal")}
        self._erased_ms: dict[Subject, int] = {}
        self._positions: dict[TopicPartition, int] = {}
        self._started_ms = self._heard_ms = wall_ms()
        self._expired_at = time.monotonic()
        self._read_ms = 0
        """When this process last held every row that had been published."""
        self._cut: set[TopicPartition] = set()
        """Output partitions that had lost rows too recent to be sure of having been restated."""
        self._first_scored_ms = 0
        self._fault = ""
        self._log: Log | None = None
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._keep_following())
        self._thread = threading.Thread(target=self._run, name="kafka", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(_SUBMIT_S)
        self.rows.close()
        self.troubles.close()

    def submit(self, message: bytes, source: str, veto: Veto | None = None) -> Receipt:
        """Ingest takes any event on any device topic, and records what it refuses."""
        if len(message) > MESSAGE_BYTES:
            raise InputError(f"longer than the limit of {MESSAGE_BYTES} bytes")
        _, receipt = take_in(message, source, wall_ms(), veto, self._settings)
        if (log := self._log) is None:
            raise HostUnavailableError("Kafka cannot be reached")
        sending = log.append([Message(self._topics["case"].name, 0, message)])
        try:
            waiting = asyncio.wait_for(sending, _SUBMIT_S)
            asyncio.run_coroutine_threadsafe(waiting, self._loop).result()
        except (KafkaError, TimeoutError):
            raise HostUnavailableError("Kafka did not confirm it") from None
        return receipt

    def health(self) -> Health:
        return replace(self._scoring_health(), troubles=self.troubles.standing)

    def _holds(self, remark: Remark) -> bool:
        return abs(time.monotonic() - self._remarked_at.get(remark, -math.inf)) < 3 * REPEAT_S

    def _scored_ms(self) -> int:
        return min(progress.scored_ms for progress in self._progress.values())

    def _scoring_health(self) -> Health:
        now_ms = wall_ms()

        def overdue(time_ms: int) -> bool:
            return now_ms - time_ms > 1000 * MAX_LAG_S

        if self._fault or overdue(self._heard_ms):
            return Health("down", self._fault or "Kafka cannot be reached.")
        scored_ms = self._scored_ms()
        if not self._read_ms or not (scored_ms or overdue(self._started_ms)):
            return Health("starting", "Reading the history from Kafka.")
        if not scored_ms:
            return Health("down", "No worker is scoring new data, so no alert can be raised.")
        if self._cut and abs(scored_ms - self._first_scored_ms) < _RESTATED_WITHIN_MS:
            return Health(
                "starting", "Some history has expired, so beds and alerts may be missing."
            )
        if self._holds("clock_ahead"):
            return Health("down", WORDS["clock_ahead"])
        if (ahead_s := (scored_ms - now_ms) / 1000) > MAX_LAG_S:
            message = f"This server's clock is {ahead_s:.0f} s behind Kafka's, so ages are wrong."
            return Health("down", message)
        health = health_at(max(now_ms - min(scored_ms, self._read_ms), 0) / 1000)
        if health.state == "live":
            return health
        return Health(
            "behind",
            f"{health.message} A worker is down or busy, or a clock is wrong.",
            health.lag_s,
        )

    def _partitions(self, *roles: str) -> list[TopicPartition]:
        topics = [self._topics[role] for role in roles]
        return [TopicPartition(t.name, number) for t in topics for number in range(t.partitions)]

    def _run(self) -> None:
        with closing(self._loop), suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)

    async def _keep_following(self) -> None:
        while True:
            following = asyncio.create_task(self._keep_trying(self._follow))
            stop = partial(self._loop.call_soon_threadsafe, following.cancel)
            with watching(self._settings, self._topics, stop):
                try:
                    await following
                except asyncio.CancelledError:
                    if self._task.cancelling():
                        raise
            await self._keep_trying(self._reopen_topics)

    async def _keep_trying(self, work: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                return await work()
            except InputError as error:
                self._fault = f"{error}."
            except Exception as error:
                _logger.error("Lost Kafka, and will try again: %s", without_values(error))
            finally:
                self._log = None
            await asyncio.sleep(1)

    async def _reopen_topics(self) -> None:
        topics = await asyncio.to_thread(open_topics, self._settings, _ROLES)
        for old in set(self._topics.values()) - set(topics.values()):
            self._positions = {tp: n for tp, n in self._positions.items() if tp.topic != old.name}
            self._current.lose(old.name)
        self._topics = topics
        self._progress = {tp: Progress() for tp in self._partitions("journal")}

    async def _follow(self) -> None:
        options = client_options(self._settings)
        journals, outputs = self._partitions("journal"), self._partitions(*OUTPUT_ROLES)
        reader = AIOKafkaConsumer(auto_offset_reset="earliest", fetch_max_wait_ms=100, **options)
        async with (
            reader,
            admin_client(options) as admin,
            open_erasures(self._settings, self._topics) as erasures,
            open_log(self._settings) as self._log,
            self._tending_history(self._log, erasures),
        ):
            reader.assign([*journals, *outputs])
            offsets = await reader.end_offsets(journals)
            if not self._read_ms:
                starts = await reader.beginning_offsets(outputs)
                self._cut = {tp for tp in self._partitions("results", "alerts") if starts[tp]}
                for tp, end in (await reader.end_offsets(self._partitions("rejected"))).items():
                    offsets[tp] = max(starts[tp], end - _LAST_REJECTIONS)
            for tp, offset in (offsets | self._positions).items():
                reader.seek(tp, offset)
            while True:
                asked_ms = wall_ms()
                async with asyncio.timeout(MAX_LAG_S):
                    # In this order, since a worker commits only what it has already published.
                    commits = await admin.list_consumer_group_offsets(
                        self._settings.group, partitions=journals
                    )
                    ends = await reader.end_offsets(outputs)
                    self._forget(await erasures.refresh())
                self._heard_ms, pause_until = wall_ms(), time.monotonic() + 1
                while time.monotonic() < pause_until:
                    for tp, records in (await reader.getmany(timeout_ms=200)).items():
                        self._take(tp, records, erasures)
                    if ends and all([await reader.position(tp) >= ends[tp] for tp in ends]):
                        self._current.caught_up(erasures)
                        self._read_ms, self._fault, ends = asked_ms, "", {}
                    for tp, commit in commits.items():
                        self._progress[tp].committed(commit.offset)
                    self._first_scored_ms = self._first_scored_ms or self._scored_ms()
                self.troubles.report("workers", WORDS["refused"] if self._holds("refused") else "")
                self._expire()

    @asynccontextmanager
    async def _tending_history(self, log: Log, erasures: Erasures) -> AsyncIterator[None]:
        async def tend() -> None:
            while True:
                try:
                    await self._current.fill_in(log, erasures)
                    await self._current.compress(self._heard_ms)
                    await asyncio.sleep(_EXPIRE_EVERY_S)
                except Exception as error:
                    _logger.error("Earlier minutes are still to be read: %s", without_values(error))
                    await asyncio.sleep(MAX_LAG_S)

        # Or filling in could bring back the minutes of someone who is forgotten.
        self._forget(await erasures.refresh())
        tending = asyncio.create_task(tend())
        try:
            yield
        finally:
            tending.cancel()
            await asyncio.wait([tending])

    def _take(self, tp: TopicPartition, records: list[ConsumerRecord], erasures: Erasures) -> None:
        if tp in self._progress:
            for record in records:
                entry = journal.decode(record.value or b"")
                if remark := remark_in(record):
                    self._remarked_at[remark] = time.monotonic()
                if entry.set_back_ms is not None:
                    self._progress[tp].set_back()
                    self.readings.forget((LIVE, patient) for patient in self.rows.patients(LIVE))
                self.readings.note(entry.frames)
                if entry.tick:
                    self._progress[tp].ticked(entry.tick, record.offset)
        else:
            if records[0].timestamp < self._started_ms - 2 * RESTATE_EVERY_MS:
                self._cut.discard(tp)
            self._current.take(tp, records, erasures)
        self._positions[tp] = records[-1].offset + 1

    def _forget(self, erased_ms: dict[Subject, int]) -> None:
        """Each connection hears of every erasure again, and rows that came since must stay."""
        for subject, _ in erased_ms.items() - self._erased_ms.items():
            self.readings.forget(self._current.forget(subject))
        self._erased_ms |= erased_ms

    def _expire(self) -> None:
        """Only while live, when this machine's clock and the broker's are seen to agree."""
        if time.monotonic() - self._expired_at > _EXPIRE_EVERY_S and self.health().state == "live":
            self._expired_at = time.monotonic()
            self.readings.forget(self._current.let_go(self._heard_ms))
