"""Faults that leave scoring live, but that someone must hear of. Each lasts until it is cleared."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import msgspec

from oxywatch.streams.for_doctor import leave_for_doctor
from oxywatch.streams.skipped_codes import SkippedCodes

TROUBLES_FILE = "troubles.json"

TroubleKind = Literal["webhook", "cdi", "clock", "workers", "disk"]
TROUBLE_KINDS: tuple[str, ...] = get_args(TroubleKind)


@dataclass(frozen=True, slots=True)
class Trouble:
    kind: TroubleKind
    message: str
    """For a nurse to read. It names no patient."""


class Troubles:
    """Any thread may use it. It keeps a copy in the folder, where there is one, for `doctor`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / TROUBLES_FILE
        self._lock = threading.Lock()
        self._messages: dict[tuple[TroubleKind, str], str] = {}
        self.standing: tuple[Trouble, ...] = ()
        self.skipped = SkippedCodes(folder)
        """These are no faults, so they raise no banner."""
        self.close()

    def report(self, kind: TroubleKind, message: str, source: str = "") -> None:
        """Replaces what this source last said. An empty message clears it."""
        with self._lock:
            if self._messages.get((kind, source), "") != message:
                self._messages[kind, source] = message
                said = sorted(self._messages.items())
                self.standing = tuple(Trouble(key[0], text) for key, text in said if text)
                leave_for_doctor(self._path, self.standing)

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        self.skipped.close()


def saved_troubles(folder: Path) -> list[Trouble]:
    """What the server that uses this folder last said."""
    try:
        return msgspec.json.decode((folder / TROUBLES_FILE).read_bytes(), type=list[Trouble])
    except (OSError, msgspec.DecodeError):
        return []
