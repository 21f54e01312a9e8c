"""Saved states of journal partitions, so that a restart need not read a journal from its start.

A checkpoint is a run of messages in the partition of the same number. Each holds a part of one
compressed stream, and a label that ties it to the others, so that a worker killed half-way, or
two that write at once, leave nothing that could be mistaken for a whole checkpoint. A whole one
deletes everything written before its own first part.
"""

import asyncio
import logging
import uuid
import zlib
from collections import defaultdict
from dataclasses import dataclass, field

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.structs import OffsetAndMetadata

from oxywatch.errors import InputError
from oxywatch.streams.kafka import bookmarks
from oxywatch.streams.kafka.bookmarks import Bookmarks
from oxywatch.streams.kafka.connection import MESSAGE_BYTES
from oxywatch.streams.kafka.group import Places
from oxywatch.streams.kafka.log import Log, Message
from oxywatch.streams.kafka.topics import Topics

_VERSION = 1
_HEADER = "oxywatch-checkpoint"

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, repr=False)
class Checkpoint:
    next_offset: int
    """Of the first journal message that the state does not include."""
    pieces: list[bytes]
    bookmarks: Bookmarks = field(default_factory=dict)
    of_deleted_journal: bool = False
    """Then `next_offset` is 0, and whatever that journal held after the checkpoint is lost."""


class _Version(msgspec.Struct):
    version: int


class _Label(_Version):
    id: str
    parts: int
    next_offset: int
    journal_partitions: int
    journal_id: str = ""
    bookmarks: Bookmarks = {}


class Checkpoints:
    def __init__(self, log: Log, topics: Topics) -> None:
        self._log = log
        self._topic = topics["checkpoints"].name
        self._journal = topics["journal"]
        if topics["checkpoints"].partitions < self._journal.partitions:
            raise InputError(f"{self._topic} needs as many partitions as {self._journal.name}")

    async def save(self, partition: int, checkpoint: Checkpoint) -> None:
        packed = await asyncio.to_thread(_pack, checkpoint.pieces)
        parts = [packed[at : at + MESSAGE_BYTES] for at in range(0, len(packed), MESSAGE_BYTES)]
        label = _Label(
            _VERSION,
            uuid.uuid4().hex,
            len(parts),
            checkpoint.next_offset,
            self._journal.partitions,
            self._journal.id,
            checkpoint.bookmarks,
        )
        headers = [(_HEADER, msgspec.json.encode(label))]
        offsets = await self._log.append(Message(self._topic, partition, p, headers) for p in parts)
        try:
            await self._log.trim(TopicPartition(self._topic, partition), before=offsets[0])
        except KafkaError as error:
            _logger.warning("Old checkpoints in %s were not deleted: %r", self._topic, error)

    async def load(self, partition: int) -> Checkpoint | None:
        """The last whole one. The journal leads from any checkpoint to the same state."""
        tp = TopicPartition(self._topic, partition)
        while True:
            span = await self._log.span(tp)
            checkpoint = await self._last_whole(tp)
            # The partition's last owner may have replaced the checkpoint while it was being read.
            if checkpoint or span == await self._log.span(tp):
                return checkpoint

    async def places(self, topics: Topics, tps: list[TopicPartition]) -> Places:
        """Where workers are to go on in the journal and the input topics, without any commit."""
        offsets, ids = {}, {topic.name: topic.id for topic in topics.values()}
        for tp in tps:
            if tp.topic == self._journal.name and (checkpoint := await self.load(tp.partition)):
                offsets[tp] = checkpoint.next_offset
        inputs = [tp for tp in tps if tp.topic != self._journal.name]
        marks = await self._bookmarks() if inputs else {}
        for tp in inputs:
            if (mark := marks.get(bookmarks.place(*tp))) and mark.topic_id == ids[tp.topic]:
                offsets[tp] = mark.next_offset
        return {tp: OffsetAndMetadata(offset, "") for tp, offset in offsets.items()}

    async def _bookmarks(self) -> Bookmarks:
        checkpoint = await self.load(bookmarks.PARTITION) or Checkpoint(0, [])
        tp, marks = TopicPartition(self._journal.name, bookmarks.PARTITION), checkpoint.bookmarks
        async for record in self._log.read(tp, checkpoint.next_offset):
            marks |= bookmarks.bookmarks_in(record)
        return marks

    async def _last_whole(self, tp: TopicPartition) -> Checkpoint | None:
        parts: defaultdict[str, list[bytes]] = defaultdict(list)
        whole = None
        async for record in self._log.read(tp):
            label = self._label(dict(record.headers).get(_HEADER, b""))
            parts[label.id].append(record.value)
            if len(parts[label.id]) == label.parts:
                whole = label, b"".join(parts.pop(label.id))
        if not whole:
            return None
        label, packed = whole
        deleted = label.journal_id not in ("", self._journal.id)
        next_offset = 0 if deleted else label.next_offset
        return Checkpoint(next_offset, _unpack(packed), label.bookmarks, deleted)

    def _label(self, header: bytes) -> _Label:
        try:
            if msgspec.json.decode(header, type=_Version).version > _VERSION:
                raise InputError(f"{self._topic} was written by a newer oxywatch: upgrade this one")
            label = msgspec.json.decode(header, type=_Label)
        except msgspec.DecodeError:
            raise InputError(f"{self._topic} holds a message that is no checkpoint") from None
        if label.journal_partitions != self._journal.partitions:
            raise InputError(
                f"{self._journal.name} went from {label.journal_partitions} partitions to "
                f"{self._journal.partitions}, which would part patients from their history"
            )
        return label


def _pack(pieces: list[bytes]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(pieces), level=1)


def _unpack(packed: bytes) -> list[bytes]:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=list[bytes])
