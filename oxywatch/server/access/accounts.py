"""The users file: people with passwords, and programs with tokens. It holds only hashes."""

import hashlib
import hmac
import logging
import secrets
import unicodedata

import msgspec

from oxywatch.errors import InputError
from oxywatch.monitor.events import MAX_NAME
from oxywatch.server.access.private_files import read_private, write_private
from oxywatch.server.access.roles import SIGN_IN, Role
from oxywatch.settings import Settings

_MIN_PASSWORD, _MAX_PASSWORD = 12, 256

_logger = logging.getLogger(__name__)


class Account(msgspec.Struct, frozen=True, omit_defaults=True):
    role: Role
    digest: str
    salt: str = ""
    """Empty for a token, which is too long to guess and so needs no slow hash."""


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_NAME and text.isprintable() and text == text.strip()


def with_password(role: Role, password: str) -> Account:
    if role not in SIGN_IN:
        raise InputError(f"the role {role} is for programs: use `oxywatch users token`")
    if not _MIN_PASSWORD <= len(password) <= _MAX_PASSWORD:
        raise InputError(f"a password has {_MIN_PASSWORD} to {_MAX_PASSWORD} characters")
    salt = secrets.token_hex(16)
    return Account(role, _scrypt(password, salt), salt)


def with_token(role: Role) -> tuple[Account, str]:
    token = f"oxywatch_{secrets.token_urlsafe(32)}"
    return Account(role, digest_of(token)), token


def password_fits(account: Account | None, password: str) -> bool:
    """It takes as long for an unknown name, so that the time tells nobody which names exist."""
    digest = _scrypt(password, account.salt if account else "")
    return account is not None and hmac.compare_digest(digest, account.digest)


def _scrypt(password: str, salt: str) -> str:
    """OWASP's parameters for 32 MiB. Keyboards differ in how they compose accents, hence NFKC."""
    text = unicodedata.normalize("NFKC", password).encode()
    return hashlib.scrypt(text, salt=salt.encode(), n=2**15, r=8, p=3, maxmem=2**26, dklen=32).hex()


class Accounts:
    def __init__(self, settings: Settings) -> None:
        self.path = settings.users or settings.data_folder / "users.json"
        self._stamp: object = None
        self._held: dict[str, Account] = {}

    def read(self) -> dict[str, Account]:
        return read_private(self.path, dict[str, Account]) if self.path.exists() else {}

    def put(self, name: str, account: Account) -> None:
        if not is_name(name):
            raise InputError(f"a name has 1 to {MAX_NAME} printable characters, and no outer space")
        write_private(self.path, self.read() | {name: account})

    def remove(self, name: str) -> None:
        accounts = self.read()
        if not accounts.pop(name, None):
            raise InputError(f"{self.path} has no user {name!r}")
        write_private(self.path, accounts)

    def current(self) -> dict[str, Account]:
        """For a running server: it follows the file, and one that is unfit lets nobody in."""
        try:
            status = self.path.stat()
        except OSError:
            return {}
        stamp = status.st_ino, status.st_ctime_ns, status.st_size, status.st_mode
        if stamp != self._stamp:
            self._stamp, self._held = stamp, {}
            try:
                self._held = self.read()
            except (InputError, OSError) as error:
                _logger.error("No password or token is accepted: %s", error)
        return self._held
