"""Messages on the results, alerts and rejected topics: JSON arrays of rows, and their origin."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec
from aiokafka import ConsumerRecord
from msgspec.json import Decoder

from oxywatch.errors import InputError
from oxywatch.monitor.columns import Row
from oxywatch.streams.kafka.connection import MESSAGE_BYTES
from oxywatch.streams.kafka.log import Message
from oxywatch.streams.kafka.topics import OUTPUT_ROLES, Topics
from oxywatch.streams.metrics import REJECTIONS

T = TypeVar("T")

_VERSION = 1
_VERSION_HEADER = "oxywatch-version"
_ORIGIN_HEADER = "oxywatch-journal"

_logger = logging.getLogger(__name__)


class Origin(msgspec.Struct, frozen=True):
    """The journal message that gave these rows."""

    partition: int
    offset: int
    time_ms: int
    part: int = 0
    """Counts the messages that it gave to one topic."""

    def repeats(self, latest: "Origin") -> bool:
        """Whether a restarted or cut-off worker has said this again since `latest`.

        The time tells that from a journal that was deleted and has begun again at offset 0.
        """
        behind = (self.offset, self.part) <= (latest.offset, latest.part)
        return behind and self.time_ms <= latest.time_ms


_ROWS, _ORIGIN = Decoder(list[Row]), Decoder(Origin | None)

Latest = dict[int, Origin]
"""Of one topic: for each journal partition, the origin of the last rows taken."""


def output_messages(
    topics: Topics, rows: Iterable[Row], origin: Origin | None = None
) -> Iterator[Message]:
    """Alerts come first. Rows that never reached the journal have no origin."""
    by_role: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_role[row["table"] if row["table"] in OUTPUT_ROLES else "results"].append(row)
    if "rejected" in by_role:
        REJECTIONS.labels("scoring" if origin else "ingest").inc(len(by_role["rejected"]))
    for role in sorted(by_role):
        topic = topics[role]
        partition = origin.partition % topic.partitions if origin else 0
        for part, value in enumerate(_arrays(by_role[role])):
            headers = [(_VERSION_HEADER, b"%d" % _VERSION)]
            if origin:
                numbered = msgspec.structs.replace(origin, part=part)
                headers.append((_ORIGIN_HEADER, msgspec.json.encode(numbered)))
            yield Message(topic.name, partition, value, headers)


def read_output(record: ConsumerRecord) -> tuple[list[Row], Origin | None]:
    """Raises msgspec.DecodeError for a message that no worker wrote."""
    return _read(record, _ROWS)


def new_rows(record: ConsumerRecord, latest: Latest) -> tuple[list[Row], Origin | None]:
    """None of a repeat. Moves `latest` on."""
    return new_items(record, latest, _ROWS)


def new_items(
    record: ConsumerRecord, latest: Latest, decoder: Decoder[list[T]]
) -> tuple[list[T], Origin | None]:
    """As `new_rows`, for a reader that needs only some columns."""
    try:
        items, origin = _read(record, decoder)
    except msgspec.DecodeError:
        place = record.topic, record.partition, record.offset
        _logger.error("Skipped %s/%d/%d: no worker wrote it", *place)
        return [], None
    if origin:
        if origin.partition in latest and origin.repeats(latest[origin.partition]):
            return [], origin
        latest[origin.partition] = origin
    return items, origin


def _read(record: ConsumerRecord, decoder: Decoder[list[T]]) -> tuple[list[T], Origin | None]:
    headers = dict(record.headers)
    if msgspec.json.decode(headers.get(_VERSION_HEADER) or b"", type=int) > _VERSION:
        raise InputError(f"{record.topic} was written by a newer oxywatch: upgrade this one")
    origin = _ORIGIN.decode(headers.get(_ORIGIN_HEADER) or b"null")
    return decoder.decode(record.value or b""), origin


def _arrays(rows: list[Row]) -> Iterator[bytes]:
    array = msgspec.json.encode(rows)
    if len(array) <= MESSAGE_BYTES or len(rows) == 1:
        yield array
    else:
        yield from _arrays(rows[: len(rows) // 2])
        yield from _arrays(rows[len(rows) // 2 :])
