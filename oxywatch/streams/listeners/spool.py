"""Events that wait for the host, from a sender that cannot be asked to send them again."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

Event = dict[str, Any]


class Spool:
    """A queue with a copy in a file, which is gone whenever the queue is empty.

    One thread may add to it while another takes from it.
    """

    def __init__(self, path: Path, limit: int) -> None:
        """Takes up what an earlier one left. Beyond the limit, the oldest tenth is dropped."""
        self._path, self._limit = path, limit
        self._lock = threading.Lock()
        self._events = _read(path)
        self._taken = 0
        # The file may end in half a line, so it is never added to as it was found.
        self.is_saved = not self._events and not path.exists()
        """Whether the file has all that waits. It may not, if the disk has failed too."""

    def __len__(self) -> int:
        return len(self._events)

    def add(self, events: list[Event]) -> None:
        with self._lock:
            self._events += events
            if len(self._events) > self._limit:
                dropped = len(self._events) - self._limit + self._limit // 10
                del self._events[:dropped]
                self._taken, self.is_saved = max(self._taken - dropped, 0), False
            if self.is_saved:
                try:
                    _write(self._path, events, os.O_APPEND)
                except OSError:
                    self.is_saved = False

    def take(self) -> list[Event]:
        """All that waits. It goes on waiting until `confirm`."""
        with self._lock:
            self._taken = len(self._events)
            return self._events.copy()

    def confirm(self) -> None:
        """What was last taken is now stored."""
        with self._lock:
            if self._taken:
                del self._events[: self._taken]
                self._taken, self.is_saved = 0, False
        self.save()

    def save(self) -> None:
        """Brings the file up to date, if it is not and can be."""
        with self._lock, suppress(OSError):
            if self.is_saved:
                return
            if self._events:
                _write(draft := self._path.with_suffix(".new"), self._events, os.O_TRUNC)
                draft.replace(self._path)
            else:
                self._path.unlink(missing_ok=True)
            self.is_saved = True


def _read(path: Path) -> list[Event]:
    events = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(msgspec.DecodeError):  # the last, if the server died while writing it
            events.append(msgspec.json.decode(line, type=Event))
    return events


def _write(path: Path, events: Iterable[Event], how: int) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | how, 0o600), "wb") as file:
        file.write(msgspec.json.Encoder().encode_lines(events))
        file.flush()
        os.fsync(file.fileno())
