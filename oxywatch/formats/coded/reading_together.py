"""Lets the files of one recording share a `Feed`, since each message may be a file of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oxywatch.formats.coded.feed import Feed

_SHARED: ContextVar[list["Feed"]] = ContextVar("feed")


@contextmanager
def reading_together() -> Iterator[None]:
    token = _SHARED.set([])
    try:
        yield
    finally:
        _SHARED.reset(token)


def shared(new: "Feed") -> "Feed":
    """The feed of the files read so far, or else this one."""
    if not (feeds := _SHARED.get([])):
        feeds.append(new)
    return feeds[0]
