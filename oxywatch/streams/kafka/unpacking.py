"""Bounds what aiokafka decompresses. A megabyte that a broker accepts can unpack to gigabytes.

aiokafka has no setting for this, so its decoders and its reader of fetches are replaced, for the
whole process. Its version is pinned.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cramjam
import msgspec
import numpy as np
from aiokafka import ConsumerRecord
from aiokafka.consumer import fetcher
from aiokafka.record._crecords import default_records

MAX_UNPACKED_BYTES = 32 << 20
"""Of one producer's batch. Snappy needs no check, since it cannot shrink data 32 times."""

_OVERSIZED = [("oxywatch-oversized", b"")]
_RECORD_OVERHEAD_BYTES = 200


class _Record(msgspec.Struct, gc=False):
    """As much of a `ConsumerRecord` as is read, for a fifth of its cost."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    timestamp_type: int
    value: bytes | None
    headers: list[tuple[str, bytes]]


class _OversizedError(Exception):
    pass


def limit_unpacking() -> None:
    for name in ("gzip", "lz4", "zstd"):
        decode = partial(_decode, getattr(cramjam, name).decompress_into)
        setattr(default_records, f"{name}_decode", decode)
    fetcher.PartitionRecords = _BoundedFetch


def is_oversized(record: ConsumerRecord) -> bool:
    """Whether it stands, with no value, for a whole batch that was past the limit."""
    return bool(record.headers == _OVERSIZED)


def _decode(decompress_into: Callable[[Any, Any], int], packed: bytes) -> bytes:
    # Pages that are never written to cost nothing.
    room = np.empty(MAX_UNPACKED_BYTES, np.uint8)
    try:
        return room[: decompress_into(packed, room)].tobytes()
    except cramjam.DecompressionError:
        raise _OversizedError from None


class _Batches:
    """Remembers which batch of a fetch is being read."""

    def __init__(self, batches: Any) -> None:
        self._batches, self.has_next = batches, batches.has_next

    def next_batch(self) -> Any:
        self.current = self._batches.next_batch()
        return self.current


class _BoundedFetch(fetcher.PartitionRecords):  # type: ignore[misc]
    def __init__(self, tp: Any, records: Any, *others: Any) -> None:
        super().__init__(tp, _Batches(records), *others)

    def _consumer_record(self, tp: Any, read: Any) -> _Record:
        return _Record(
            tp.topic, tp.partition, read.offset, read.timestamp, read.timestamp_type, read.value,
            read.headers,
        )  # fmt: skip

    def _unpack_records(self) -> Iterator[_Record]:
        """May stop early. The rest is then fetched again."""
        held_bytes = 0
        try:
            for record in super()._unpack_records():
                yield record
                held_bytes += len(record.value or b"") + _RECORD_OVERHEAD_BYTES
                for name, value in record.headers:
                    held_bytes += len(name) + len(value or b"") + _RECORD_OVERHEAD_BYTES
                if held_bytes > MAX_UNPACKED_BYTES:
                    return
        except _OversizedError:
            batch = self._records.current
            self.next_fetch_offset = batch.next_offset
            yield _Record(
                self._tp.topic, self._tp.partition, batch.next_offset - 1, batch.max_timestamp,
                batch.timestamp_type, None, _OVERSIZED,
            )  # fmt: skip
