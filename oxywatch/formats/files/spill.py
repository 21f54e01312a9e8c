"""Room on disk for what a large input would otherwise hold in memory."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import IO, TypeVar

from oxywatch.errors import NoRoomError

T = TypeVar("T")
Kept = Callable[[], T]
"""Gives back what was put away. That must not be changed, since it may be the only copy."""

MEMORY_BYTES = 16_000_000
"""What is held in memory before anything is written, so small inputs never touch the disk."""


class Spill:
    """Its file has no name, so no other user can open it, and it goes however the process ends."""

    def __init__(self) -> None:
        self._room_bytes = MEMORY_BYTES
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def keep(self, thing: T, size_bytes: int) -> Kept[T]:
        if self._has_room_for(size_bytes):
            return lambda: thing
        start, length = self._write(pickle.dumps(thing))
        return lambda: pickle.loads(self._read(start, length))

    def keep_bytes(self, data: bytes) -> Kept[bytes]:
        if self._has_room_for(len(data)):
            return lambda: data
        return partial(self._read, *self._write(data))

    def _has_room_for(self, size_bytes: int) -> bool:
        self._room_bytes -= size_bytes
        return self._room_bytes >= 0

    def _write(self, data: bytes) -> tuple[int, int]:
        try:
            with self._lock:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(prefix="oxywatch-")  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                start = self._file.seek(0, 2)
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            raise NoRoomError(
                f"a large input needs room in the temporary folder ({error.strerror}); "
                "make some, or set TMPDIR to another"
            ) from error
        return start, len(data)

    def _read(self, start: int, length: int) -> bytes:
        assert self._file
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)
