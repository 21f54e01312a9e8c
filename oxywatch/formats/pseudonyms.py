"""Keyed pseudonyms, which stand in events for a hospital's record and specimen numbers."""

import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from oxywatch.errors import InputError
from oxywatch.monitor.numerals import ungrouped
from oxywatch.settings import Settings

KEY_FILE = "pseudonym.key"
MIN_KEY_CHARACTERS = 16

_NO_NUMBER = re.compile(r"(?i)[\W0_]*|unk(nown)?|none|null|n/?a|not admitted|no ?id|anonymous")


class Pseudonyms:
    """HMAC-SHA-256, since a plain hash of a record number is undone by trying them all."""

    def __init__(self, key: str) -> None:
        if len(key) < MIN_KEY_CHARACTERS:
            raise InputError(f"pseudonym_key needs at least {MIN_KEY_CHARACTERS} characters")
        self._key = key.encode()

    def patient(self, record_number: str) -> str:
        return self._name("p", ungrouped(record_number.strip()))

    def sample(self, specimen_number: str) -> str:
        return self._name("s", specimen_number)

    def _name(self, kind: str, identifier: str) -> str:
        digest = hmac.digest(self._key, f"{kind}:{identifier.strip()}".encode(), "sha256")
        return f"{kind}-{digest[:8].hex()}"


def is_record_number(text: str) -> bool:
    """Monitors send such things as 0 or UNKNOWN for every bed that has no patient number."""
    return not _NO_NUMBER.fullmatch(text.strip())


def load_pseudonyms(settings: Settings) -> Pseudonyms:
    """Uses the configured key, or else the data folder's, which is made on first use."""
    if settings.pseudonym_key:
        return Pseudonyms(settings.pseudonym_key.reveal())
    path = settings.data_folder / KEY_FILE
    try:
        if not path.exists():
            _create_key(path)
        return Pseudonyms(path.read_text(encoding="utf-8").strip())
    except (OSError, UnicodeError, InputError) as error:
        raise InputError(
            f"cannot use the pseudonym key {path} ({error}); set pseudonym_key or data_dir"
        ) from None


def _create_key(path: Path) -> None:
    """Links a finished file into place, so that processes which start together share one key."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # only its owner can read it
        print(secrets.token_hex(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
