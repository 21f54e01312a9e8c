"""Room on disk for what a large input would otherwise hold in memory."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import IO, Any, TypeVar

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

    def keep(
        self,
        thing: T,
        size_bytes: int,
        dump: Callable[[T], bytes] = pickle.dumps,
        load: Callable[[bytes], Any] = pickle.loads,
    ) -> Kept[T]:
        self._room_bytes -= size_bytes
        if self._room_bytes >= 0:
            return lambda: thing
        start, length = self._write(dump(thing))
        return lambda: load(self._read(start, length))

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
