"""Who has signed in. It is kept on disk, so that a restart blanks no bedside screen."""

import logging
import secrets
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import msgspec

from oxywatch.errors import InputError
from oxywatch.monitor.times import DAY_MS
from oxywatch.server.access.accounts import Account, digest_of
from oxywatch.server.access.private_files import read_private, write_private
from oxywatch.server.access.roles import Role

DISPLAY_LIFETIME_MS = 400 * DAY_MS
"""The longest that a browser keeps a cookie."""
_MAX_SESSIONS = 200
"""For one name. A wall display's account may be open at every bed."""

_logger = logging.getLogger(__name__)


class Session(msgspec.Struct, frozen=True):
    name: str
    salt: str
    """Of the password that opened it, so that a new password ends it."""
    expires_ms: int


class Sessions:
    def __init__(self, path: Path, lifetime_ms: int) -> None:
        self._path, self._lifetime_ms = path, lifetime_ms

    def begin(self, name: str, account: Account, now_ms: int) -> str:
        expired = [key for key, session in self._open.items() if session.expires_ms <= now_ms]
        own = [key for key, session in self._open.items() if session.name == name]
        for key in {*expired, *own[: 1 - _MAX_SESSIONS]}:
            del self._open[key]
        cookie = secrets.token_urlsafe(32)
        lifetime_ms = DISPLAY_LIFETIME_MS if account.role == Role.DISPLAY else self._lifetime_ms
        self._open[digest_of(cookie)] = Session(name, account.salt, now_ms + lifetime_ms)
        self._save()
        return cookie

    def end(self, cookie: str) -> None:
        if self._open.pop(digest_of(cookie), None):
            self._save()

    def find(self, cookie: str, accounts: Mapping[str, Account], now_ms: int) -> Session | None:
        session = self._open.get(digest_of(cookie))
        if session and now_ms < session.expires_ms and session.name in accounts:
            return session if accounts[session.name].salt == session.salt else None
        return None

    @cached_property
    def _open(self) -> dict[str, Session]:
        """By the cookie's hash, the oldest first."""
        try:
            return read_private(self._path, dict[str, Session]) if self._path.exists() else {}
        except (InputError, OSError) as error:
            _logger.error("Everyone must sign in again: %s", error)
            return {}

    def _save(self) -> None:
        """A full disk must not keep a clinician from the page."""
        try:
            write_private(self._path, self._open)
        except OSError as error:
            _logger.error("A restart would undo the last sign-in or sign-out: %s", error.strerror)
