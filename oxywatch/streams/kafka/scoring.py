"""The scoring agent: runs an `Engine` over each journal partition, and publishes what it gives.

State is a function of the journal, so it is not written with each fetch. It is rebuilt from the
last checkpoint and the journal after it, in silence up to the first offset that is delivered:
whoever committed that offset had already published everything before it. A `Handover` then mends
whatever that replay got differently.
"""

import asyncio
import logging
import time
from contextlib import suppress

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from oxywatch.errors import InputError
from oxywatch.monitor import journal
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.journal import Entry, Selection
from oxywatch.monitor.kit import Kit
from oxywatch.streams.kafka.checkpoints import Checkpoint, Checkpoints
from oxywatch.streams.kafka.erasures import read_erasures
from oxywatch.streams.kafka.fetches import Fetch
from oxywatch.streams.kafka.handover import Handover, output_place
from oxywatch.streams.kafka.log import Log, Message
from oxywatch.streams.kafka.outputs import Origin, output_messages
from oxywatch.streams.kafka.partition import HeldPartition
from oxywatch.streams.kafka.remarks import REPEAT_S, remark_message
from oxywatch.streams.kafka.topics import Topics

_CHECKPOINT_BYTES = 32 << 20
"""Of journal, which bounds a restart's catching up during a fast replay."""
LOOK_EVERY_S = 10
"""For rows that have expired, and so must be stated again."""

_logger = logging.getLogger(__name__)


class Scoring:
    def __init__(self, log: Log, topics: Topics, kit: Kit, checkpoint_s: float) -> None:
        self._log = log
        self._topics = topics
        self._kit, self._edition = kit, kit.edition()
        self._checkpoint_s = checkpoint_s
        self._checkpoints = Checkpoints(log, topics)
        self._partitions: dict[int, HeldPartition] = {}
        self._looking: asyncio.Task[None] | None = None
        self._looked_at = time.monotonic() - LOOK_EVERY_S
        self._rehearsing: asyncio.Task[None] | None = None

    def keep(self, numbers: set[int]) -> None:
        """Forgets other partitions. A kept one stays right, whoever has held it in between."""
        self._partitions = {n: held for n, held in self._partitions.items() if n in numbers}
        _logger.info("Scoring journal partitions %s", sorted(numbers))

    async def handle(self, fetch: Fetch) -> None:
        advanced: dict[int, HeldPartition] = {}
        messages: list[Message] = []
        for tp, records in fetch.records.items():
            if records:
                held = await self._caught_up(TopicPartition(*tp), records[0].offset)
                advanced[tp.partition], held.published = held, False
                messages += await self._outputs(held, records)
        await self._log.append(messages)
        for number, held in advanced.items():
            held.published = True
            await self._put_right(number, held)
            if held.saving and held.saving.done():
                held.saving.result()
                held.saving = None
            overdue = time.monotonic() - held.saved_at > self._checkpoint_s
            due = overdue or held.unsaved_bytes > _CHECKPOINT_BYTES
            if due and held.can_be_saved and not held.saving:
                held.saving = self._save(number, held)
        if advanced:
            self._watch_retention()
            if not self._rehearsing or self._rehearsing.done():
                self._rehearsing = asyncio.create_task(self._rehearse())

    async def save_all(self) -> None:
        if self._looking:
            await self._looking
        for number, held in self._partitions.items():
            if held.saving:
                await held.saving
            if held.can_be_saved and held.unsaved_bytes:
                await self._save(number, held)

    def _save(self, number: int, held: HeldPartition) -> asyncio.Task[None]:
        """Only the snapshot holds up scoring; compressing and sending it do not."""
        checkpoint = Checkpoint(
            held.next_offset, list(held.engine.snapshot()), dict(held.bookmarks)
        )
        held.unsaved_bytes, held.saved_at = 0, time.monotonic()
        return asyncio.create_task(self._checkpoints.save(number, checkpoint))

    async def _outputs(self, held: HeldPartition, records: list[ConsumerRecord]) -> list[Message]:
        messages: list[Message] = []
        for record in records:
            if record.offset >= held.next_offset:
                if held.was_set_back and not held.handover:
                    await self._log.append(messages)
                    messages = []
                    await self._hand_over(held, record.partition)
                origin = Origin(record.partition, record.offset, record.timestamp)
                if rows := await held.rows(record, origin):
                    messages += output_messages(self._topics, rows, origin)
        return messages

    async def _put_right(self, number: int, held: HeldPartition) -> None:
        """Changes an engine's edition or clock as anything else changes it: through the journal."""
        entry = Entry(edition=None if held.engine.edition == self._edition else self._edition)
        if held.ahead_since_ms is not None and abs(time.monotonic() - held.remarked_at) > REPEAT_S:
            held.remarked_at = time.monotonic()
            # Its stamp gives the time now, however old the message being scored may be.
            await self._log.append([remark_message(self._topics, "clock_ahead")])
            if held.should_go_back_to(now_ms := self._log.clock.now_ms()):
                entry.set_back_ms = now_ms
        if entry != Entry() and held.next_offset > held.asked_offset:
            message = Message(self._topics["journal"].name, number, journal.encode(entry))
            [held.asked_offset] = await self._log.append([message])

    async def _rehearse(self) -> None:
        """Gives way after each patient, so that it takes only the time that nothing else wants."""
        for held in list(self._partitions.values()):
            for _ in held.engine.rehearse():
                await asyncio.sleep(0)

    def _watch_retention(self) -> None:
        if self._looking and self._looking.done():
            self._looking.result()
            self._looking = None
        if not self._looking and abs(time.monotonic() - self._looked_at) > LOOK_EVERY_S:
            self._looked_at = time.monotonic()
            self._looking = asyncio.create_task(self._look_for_expiry())

    async def _look_for_expiry(self) -> None:
        """Whatever has gone from the output topics may have been the last word of some case."""
        held = dict(self._partitions)
        places = {
            n: [output_place(self._topics, r, n) for r in ("results", "alerts")] for n in held
        }
        with suppress(KafkaError):
            found = await self._log.starts(list({tp for tps in places.values() for tp in tps}))
            for number, tps in places.items():
                starts = tuple(found[tp] for tp in tps)
                held[number].must_restate |= starts != held[number].output_starts
                held[number].output_starts = starts

    async def _caught_up(self, tp: TopicPartition, offset: int) -> HeldPartition:
        held = self._partitions.get(tp.partition)
        if held and held.next_offset >= offset:
            return held
        held = self._partitions[tp.partition] = held or await self._restored(tp)
        if held.next_offset < offset:
            _logger.info("Catching up on %s/%d from %d to %d", *tp, held.next_offset, offset)
            if (expired := (await self._log.span(tp))[0] - held.next_offset) > 0:
                _logger.error("%s/%d: %d messages expired before being checkpointed", *tp, expired)
                await self._note_gap(held)
            async for record in self._log.read(tp, held.next_offset, offset):
                held.advance(record)
            held.next_offset = offset
        await self._hand_over(held, tp.partition)
        return held

    async def _note_gap(self, held: HeldPartition) -> None:
        """The messages that are gone may have said to forget someone."""
        held.has_gap, engine = True, held.engine
        for subject, time_ms in (await read_erasures(self._log, self._topics)).items():
            for lane in list(engine.lanes.values()):
                if subject.covers(*lane.who) and lane.touched_ms <= time_ms:
                    engine.advance(Entry(forget=Selection(*lane.who)))

    async def _hand_over(self, held: HeldPartition, number: int) -> None:
        held.handover = Handover(self._log, self._topics, number)
        await held.handover.read()

    async def _restored(self, tp: TopicPartition) -> HeldPartition:
        if checkpoint := await self._checkpoints.load(tp.partition):
            engine = Engine.restore(self._kit, checkpoint.pieces)
            held = HeldPartition(engine, checkpoint.next_offset, checkpoint.bookmarks)
            if checkpoint.of_deleted_journal:
                _logger.error("%s/%d has been recreated since its checkpoint", *tp)
                await self._note_gap(held)
        else:
            held = HeldPartition(Engine(self._kit), 0)
        _, end = await self._log.span(tp)
        if held.next_offset > end:
            raise InputError(
                f"{tp.topic} is shorter than its checkpoint. If the journal was deleted, "
                f"delete {self._topics['checkpoints'].name} too"
            )
        return held
