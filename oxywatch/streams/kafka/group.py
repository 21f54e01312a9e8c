"""A member of a consumer group that finds its place even where Kafka's commits cannot say it.

Kafka forgets the commits of a group that has been empty for a week, long before the messages
expire. And a commit that is made just as its topic is recreated points into the wrong messages.
"""

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.structs import OffsetAndMetadata

from oxywatch.streams.kafka.topics import Topics

Places = Mapping[TopicPartition, OffsetAndMetadata]
Recall = Callable[[list[TopicPartition]], Awaitable[Places]]
"""Says how far these partitions are known to have been read, from something other than commits."""

_logger = logging.getLogger(__name__)


async def recall_nothing(tps: list[TopicPartition]) -> Places:
    return {}


class GroupConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    def __init__(self, topics: Topics, recall: Recall, **options: Any) -> None:
        super().__init__(**options)
        self._topic_ids = {topic.name: topic.id for topic in topics.values()}
        self._recall = recall
        self._placed: Any = None
        self.notes: dict[TopicPartition, str] = {}
        """The metadata of the place at which each assigned partition was taken up."""

    async def commit(self, offsets: Places) -> None:
        await super().commit(
            {
                tp: OffsetAndMetadata(offset, f"{note}\n{self._topic_ids.get(tp.topic, '')}")
                for tp, (offset, note) in offsets.items()
            }
        )

    async def getmany(self, **options: Any) -> dict[TopicPartition, list[ConsumerRecord]]:
        while True:
            fetched: dict[TopicPartition, list[ConsumerRecord]] = await super().getmany(**options)
            assignment = getattr(self._subscription.subscription, "assignment", None)
            if assignment in (None, self._placed):
                return fetched
            for tp, records in fetched.items():
                self.seek(tp, records[0].offset)
            await self._take_up(assignment)
            self._placed, options = assignment, options | {"timeout_ms": 0}

    def positions(self) -> dict[TopicPartition, int]:
        """Of the partitions that have been taken up, the next offsets that `getmany` will give."""
        if not (self._placed and self._placed.active):
            return {}
        states = {tp: self._placed.state_value(tp) for tp in self._placed.tps}
        return {tp: state.position for tp, state in states.items() if state.has_valid_position}

    async def _take_up(self, assignment: Any) -> None:
        self.notes = {}
        commits = await self._coordinator.fetch_committed_offsets(assignment.tps)
        for tp, (_, metadata) in commits.items():
            note, _, topic_id = (metadata or "").partition("\n")
            if topic_id in ("", self._topic_ids.get(tp.topic)):
                self.notes[tp] = note
        if not (lost := [tp for tp in assignment.tps if tp not in self.notes]):
            return
        starts, ends = await self.beginning_offsets(lost), await self.end_offsets(lost)
        filled = [tp for tp in lost if starts[tp] < ends[tp]]
        for tp, (offset, note) in (await self._recall(filled) if filled else {}).items():
            if starts[tp] <= offset <= ends[tp]:
                _logger.warning("Kafka has no commit for %s/%d: going on from %d", *tp, offset)
                starts[tp], self.notes[tp] = offset, note
        for tp in lost if assignment.active else ():
            self.seek(tp, starts[tp])
