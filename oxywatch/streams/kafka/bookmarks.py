"""How far the input topics have been journalled, kept where it cannot expire as commits do.

Ingest says it in a header on the first journal partition, and that partition's checkpoints carry
it on. A bookmark is written only after the input that it passes, so it can repeat but never skip.
"""

import msgspec
from aiokafka import ConsumerRecord

PARTITION = 0

_HEADER = "oxywatch-read"


class Bookmark(msgspec.Struct, frozen=True, array_like=True):
    topic_id: str
    next_offset: int


Bookmarks = dict[str, Bookmark]
"""By `place`."""


def place(topic: str, partition: int) -> str:
    return f"{topic}/{partition}"


def bookmark_header(bookmarks: Bookmarks) -> tuple[str, bytes]:
    return _HEADER, msgspec.json.encode(bookmarks)


def bookmarks_in(record: ConsumerRecord) -> Bookmarks:
    said = dict(record.headers).get(_HEADER)
    return msgspec.json.decode(said, type=Bookmarks) if said else {}
