"""The ingest agent: from the device and replay topics to the journal. It keeps nothing."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby
from operator import attrgetter

from aiokafka import ConsumerRecord
from faust.types import TP

from oxywatch.errors import InputError
from oxywatch.monitor import journal
from oxywatch.monitor.clock import Tick
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import LIVE, Frame
from oxywatch.monitor.intake import Intake, rejection
from oxywatch.monitor.journal import Edition, Entry
from oxywatch.monitor.times import NEVER_MS, rfc3339
from oxywatch.streams.host import wall_ms
from oxywatch.streams.kafka import bookmarks
from oxywatch.streams.kafka.bookmarks import Bookmark
from oxywatch.streams.kafka.broker_clock import BrokerClock
from oxywatch.streams.kafka.entries import packed_entries
from oxywatch.streams.kafka.erasures import REFRESH_S, Erasures
from oxywatch.streams.kafka.fetches import Fetch, arrival_ms
from oxywatch.streams.kafka.log import Log, Message
from oxywatch.streams.kafka.outputs import output_messages
from oxywatch.streams.kafka.process import without_values
from oxywatch.streams.kafka.topics import DEVICE_ROLES, Topics, journal_partition
from oxywatch.streams.kafka.unpacking import MAX_UNPACKED_BYTES, is_oversized
from oxywatch.streams.subject import Subject

_MAX_REPLAY_BYTES = 1_000_000

_Sorted = tuple[list[Frame], list[tuple[int, bytes]], list[Row]]
"""Devices' frames, replayed entries with their journal partitions, and rejections."""

_logger = logging.getLogger(__name__)


class LiveClock:
    """Says how far in wall time this worker's share of the device topics has been journalled.

    The replay topic is no source of it, so that a backlog there never holds back a live bed.
    """

    def __init__(self, topics: Topics) -> None:
        devices = {topics[role].name: topics[role].partitions for role in DEVICE_ROLES}
        every = [TP(name, number) for name in sorted(devices) for number in range(devices[name])]
        self._topics = set(devices)
        self._sources = {tp: source for source, tp in enumerate(every)}
        self._read_until_ms: dict[TP, int] = {}
        self._told_ms = 0
        self._urgent_ms = 0

    def tick(self, fetch: Fetch, frames: Sequence[Frame], limit_ms: int) -> Tick | None:
        """One for each whole second, and one as soon as it would let an event take effect."""
        held = [tp for tp in fetch.records if tp.topic in self._topics]
        if not self._sources.keys() >= set(held):
            raise InputError("a device topic has gained partitions: restart every worker")
        self._read_until_ms.update(fetch.read_until_ms)
        self._urgent_ms = max([self._urgent_ms, *(f.arrived_ms or 0 for f in frames if f.events)])
        until_ms = min((self._read_until_ms.get(tp, 0) for tp in held), default=0)
        until_ms = min(until_ms, limit_ms)
        new_second = until_ms // 1000 != self._told_ms // 1000
        if not until_ms or not (new_second or self._told_ms <= self._urgent_ms < until_ms):
            return None
        self._told_ms = until_ms
        sources = tuple(self._sources[tp] for tp in held)
        return Tick(sources, len(self._sources), until_ms, steady=True)


class Ingest:
    def __init__(
        self,
        log: Log,
        topics: Topics,
        broker: BrokerClock | None = None,
        edition: Edition | None = None,
        offsets_ms: Mapping[str, int] = {},
        erasures: Erasures | None = None,
    ) -> None:
        """The edition goes into the journal before any input does."""
        self._log, self._broker, self._edition = log, broker, edition
        self._topics, self._offsets_ms = topics, offsets_ms
        self._journal = topics["journal"]
        self._clock = LiveClock(topics)
        self._erasures = erasures
        self._topic_ids = {topic.name: topic.id for topic in topics.values()}
        self._journalled: Mapping[TP, int] = {}
        self._bookmarked: Mapping[TP, int] = {}

    async def handle(self, fetch: Fetch) -> None:
        if self._edition:
            await self._open_journal(self._edition)
            # This fetch was timed before the broker had given its time.
            fetch, self._edition = replace(fetch, read_until_ms={}), None
        now_ms = self._broker.vouched_ms() if self._broker else wall_ms()
        frames: list[Frame] = []
        replayed: list[tuple[int, bytes]] = []
        rejected: list[Row] = []
        for forgotten, some in (await self._by_forgotten(fetch, now_ms)).items():
            live, played, refused = self._sorted_out(some, now_ms)
            if forgotten:
                live, played, refused = _without(forgotten, live, played, refused)
            frames += live
            replayed += played
            rejected += refused
        tick = self._clock.tick(fetch, frames, now_ms if self._broker else NEVER_MS)
        entries = [*packed_entries(frames, self._journal.partitions, tick), *replayed]
        if not entries and self._broker and self._broker.is_stale:
            entries.append((0, journal.encode(Entry())))  # only to be told the time
        await self._log.append([*self._messages(entries), *output_messages(self._topics, rejected)])
        self._journalled = fetch.next_offsets

    async def finish(self) -> None:
        """Bookmarks the last of what has been journalled."""
        if self._journalled != self._bookmarked:
            await self._log.append(self._messages([(bookmarks.PARTITION, journal.encode(Entry()))]))

    async def _by_forgotten(
        self, fetch: Fetch, now_ms: int
    ) -> dict[frozenset[Subject], list[ConsumerRecord]]:
        """Input that waited here while someone was forgotten must not bring them back."""
        records = list(chain.from_iterable(fetch.records.values()))
        firsts = (new[0] for new in fetch.records.values() if new)
        oldest_ms = min((arrival_ms(record, now_ms) for record in firsts), default=now_ms)
        if not self._erasures or now_ms - oldest_ms < 1000 * REFRESH_S:
            return {frozenset(): records}
        await self._erasures.keep_fresh()
        if not self._erasures.since(oldest_ms):
            return {frozenset(): records}
        groups = defaultdict(list)
        for record in records:
            groups[self._erasures.since(arrival_ms(record, now_ms))].append(record)
        return groups

    def _sorted_out(self, records: list[ConsumerRecord], now_ms: int) -> _Sorted:
        replay, replayed = self._topics["replay"].name, []
        frames, rejected = _taken_in(
            [record for record in records if record.topic != replay], now_ms, self._offsets_ms
        )
        for record in records:
            if record.value is None and is_oversized(record):
                reason = f"its batch unpacks to more than the limit of {MAX_UNPACKED_BYTES} bytes"
                rejected.append(_refusal(reason, record, now_ms))
            elif record.topic == replay:
                try:
                    partition = _replay_partition(record.value or b"", self._journal.partitions)
                    replayed.append((partition, record.value))
                except InputError as error:
                    rejected.append(_refusal(str(error), record, now_ms))
        return frames, replayed, rejected

    def _messages(self, entries: list[tuple[int, bytes]]) -> list[Message]:
        """With bookmarks for the earlier fetches, since this one's input is not yet durable."""
        messages = []
        for partition, entry in entries:
            headers = []
            if partition == bookmarks.PARTITION and self._journalled != self._bookmarked:
                moved = self._journalled.items() - self._bookmarked.items()
                marks = {
                    bookmarks.place(*tp): Bookmark(self._topic_ids[tp.topic], offset)
                    for tp, offset in moved
                }
                headers, self._bookmarked = [bookmarks.bookmark_header(marks)], self._journalled
            messages.append(Message(self._journal.name, partition, entry, headers))
        return messages

    async def _open_journal(self, edition: Edition) -> None:
        entry, name = journal.encode(Entry(edition=edition)), self._journal.name
        await self._log.append(Message(name, n, entry) for n in range(self._journal.partitions))


def _without(
    forgotten: frozenset[Subject],
    frames: list[Frame],
    replayed: list[tuple[int, bytes]],
    rejected: list[Row],
) -> _Sorted:
    def is_kept(run: str, patient: str) -> bool:
        return not any(subject.covers(run, patient) for subject in forgotten)

    def kept(frames: list[Frame]) -> list[Frame]:
        return [frame for frame in frames if is_kept(*frame.who)]

    return (
        kept(frames),
        [(n, journal.encode(Entry(kept(journal.decode(entry).frames)))) for n, entry in replayed],
        [row for row in rejected if is_kept(row.get("run", ""), row.get("patient", ""))],
    )


def _taken_in(
    records: list[ConsumerRecord], now_ms: int, offsets_ms: Mapping[str, int]
) -> tuple[list[Frame], list[Row]]:
    """A message that makes validation itself fail is found by halving, and costs only itself."""
    if not records:
        return [], []
    try:
        intake = Intake(offsets_ms=offsets_ms)
        for _, same in groupby(records, attrgetter("topic", "partition")):
            source = _source((some := list(same))[0])
            intake.add_messages(
                [(r.value or b"", (source, r.offset, arrival_ms(r, now_ms))) for r in some]
            )
        frames = intake.frames()
    except Exception as error:
        if len(records) == 1:
            _logger.error("A message was rejected for causing %s", without_values(error))
            return [], [
                _refusal(f"it could not be read ({type(error).__name__})", records[0], now_ms)
            ]
        half = len(records) // 2
        first, second = (
            _taken_in(part, now_ms, offsets_ms) for part in (records[:half], records[half:])
        )
        return first[0] + second[0], first[1] + second[1]
    if not intake.rejected:
        return frames, []
    origins = {(_source(record), record.offset): record for record in records}
    return frames, [
        _dated(row, origins[row["source"], row["line"]], now_ms) for row in intake.rejected
    ]


def _replay_partition(message: bytes, partitions: int) -> int:
    """Where a replay's message goes, unchanged, once it is seen that it can touch no live bed."""
    if len(message) > _MAX_REPLAY_BYTES:
        raise InputError(f"longer than the limit of {_MAX_REPLAY_BYTES} bytes")
    entry = journal.decode(message)
    if entry != Entry(entry.frames) or any(frame.run == LIVE for frame in entry.frames):
        raise InputError("a replay cannot reach the live run or its clock")
    targets = {journal_partition(f.run, f.patient, partitions) for f in entry.frames}
    if len(targets) != 1:
        raise InputError("these frames were not packed by `oxywatch replay` for this journal")
    return targets.pop()


def _source(record: ConsumerRecord) -> str:
    return f"{record.topic}/{record.partition}"


def _refusal(reason: str, record: ConsumerRecord, now_ms: int) -> Row:
    return _dated(rejection(reason, _source(record), record.offset), record, now_ms)


def _dated(row: Row, record: ConsumerRecord, now_ms: int) -> Row:
    return row | {"received": rfc3339(arrival_ms(record, now_ms))}
