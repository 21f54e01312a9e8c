"""Decides whether sign-in is needed, whether a bind is safe, and whom a request is from."""

import hmac
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal

from starlette.requests import Request

from oxywatch.errors import InputError
from oxywatch.monitor.times import HOUR_MS
from oxywatch.server.access.accounts import Accounts, digest_of, is_name
from oxywatch.server.access.audit import Audit
from oxywatch.server.access.roles import Role
from oxywatch.server.access.sessions import Sessions
from oxywatch.settings import Settings
from oxywatch.streams.host import wall_ms

_MIN_PROXY_SECRET = 24


@dataclass(frozen=True, slots=True)
class User:
    name: str
    role: Role
    via: Literal["password", "token", "proxy"]
    ends_in_ms: int | None = None
    """What is left of a session that a password opened."""


class Access:
    def __init__(self, settings: Settings | None, clock_ms: Callable[[], int] = wall_ms) -> None:
        """Without settings, as in the demo, nobody signs in. Unsafe ones raise InputError."""
        self._follows_users = settings is not None
        self.settings = settings = settings or Settings()
        self.now_ms = clock_ms
        self.accounts = Accounts(settings)
        folder = settings.data_folder
        self.sessions = Sessions(folder / "sessions.json", settings.session_hours * HOUR_MS)
        self.audit = Audit(settings.audit or folder / "audit.jsonl")
        self.hosts = [name.lower() for name in _listed(settings.web_hosts)]
        self.tls = _tls(settings)
        try:
            self._proxies = [ip_network(text) for text in _listed(settings.web_proxy)]
        except ValueError as error:
            raise InputError(f"web_proxy: {error}") from None
        self.encrypted = bool(self.tls or self._proxies)
        # Browsers let no other host, and no plain HTTP, set a cookie with this prefix.
        self.cookie = "__Host-oxywatch" if self.encrypted else "oxywatch"
        self._required = bool(settings.users or settings.sso_secret or self._proxies or self.hosts)
        self._check_single_sign_on()
        if self.requires_sign_in():
            self._check_someone_can_sign_in()
            self.audit.check()

    def requires_sign_in(self) -> bool:
        """Once true it stays true, so that losing the users file opens nothing."""
        self._required = self._required or (self._follows_users and self.accounts.path.exists())
        return self._required

    def check_bind(self, ip: IPv4Address | IPv6Address) -> None:
        if ip.is_loopback:
            return
        if not self.requires_sign_in():
            raise InputError(
                f"without sign-in the page binds only to loopback, not {ip}. "
                "Add a user with `oxywatch users add`"
            )
        if not self.encrypted:
            raise InputError(
                "beyond loopback the page needs TLS: set web_certificate and web_key, "
                "or name the proxy that ends TLS in web_proxy"
            )

    def bypasses_proxy(self, request: Request) -> bool:
        """Such a request would cross the network in the clear."""
        return bool(self._proxies) and not self.tls and not self._from_proxy(request)

    def address_of(self, request: Request) -> str:
        """Only the last forwarded address is the proxy's word; a client can write the others."""
        forwarded = _listed(",".join(request.headers.getlist("x-forwarded-for")))
        return forwarded[-1][:64] if forwarded and self._from_proxy(request) else _peer(request)

    def identify(self, request: Request) -> User | None:
        accounts = self.accounts.current()
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            digest = digest_of(token)
            for holder, account in accounts.items():
                if not account.salt and hmac.compare_digest(account.digest, digest):
                    return User(holder, account.role, "token")
        cookie = request.cookies.get(self.cookie, "")
        now_ms = self.now_ms()
        if session := self.sessions.find(cookie, accounts, now_ms):
            role = accounts[session.name].role
            return User(session.name, role, "password", session.expires_ms - now_ms)
        return self._vouched_for(request)

    def _vouched_for(self, request: Request) -> User | None:
        """An address alone proves little: any program on the proxy's machine shares it."""
        settings, shown = self.settings, _only(request, "x-oxywatch-proxy-secret").encode()
        if not (settings.sso_secret and self._from_proxy(request)):
            return None
        if not hmac.compare_digest(shown, settings.sso_secret.reveal().encode()):
            return None
        name = _only(request, settings.sso_user_header)
        groups = set(_listed(_only(request, settings.sso_groups_header)))
        roles = {Role.CLINICIAN: settings.sso_clinicians, Role.VIEWER: settings.sso_viewers}
        role = next((role for role in roles if groups.intersection(_listed(roles[role]))), None)
        return User(name, role, "proxy") if role and is_name(name) else None

    def _from_proxy(self, request: Request) -> bool:
        return any(ip_address(_peer(request)) in network for network in self._proxies)

    def _check_single_sign_on(self) -> None:
        settings = self.settings
        groups = settings.sso_viewers or settings.sso_clinicians
        if (groups or settings.sso_secret) and not (
            groups and settings.sso_secret and self._proxies
        ):
            raise InputError(
                "single sign-on needs web_proxy, sso_secret, and sso_viewers or sso_clinicians"
            )
        if settings.sso_secret and len(settings.sso_secret.reveal()) < _MIN_PROXY_SECRET:
            raise InputError(f"sso_secret needs at least {_MIN_PROXY_SECRET} characters")

    def _check_someone_can_sign_in(self) -> None:
        if not (self.accounts.read() or self.settings.sso_secret):
            raise InputError(
                f"sign-in is required, but {self.accounts.path} has no users. "
                "Add one with `oxywatch users add`"
            )


def author_of(request: Request, claimed: str) -> str:
    """Only where nobody signs in is a request's own word taken."""
    user: User | None = request.state.user
    return user.name if user else claimed


def _tls(settings: Settings) -> bool:
    """Tries the files now, since the server would do so only after the monitor has started."""
    if not (settings.web_certificate or settings.web_key):
        return False
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(settings.web_certificate or "", settings.web_key, password="")
    except OSError as error:
        raise InputError(
            f"web_certificate and web_key must be a PEM pair with no passphrase: {error.strerror}"
        ) from None
    return True


def _only(request: Request, header: str) -> str:
    """A header that comes twice was also sent by the client, so neither copy is believed."""
    values = request.headers.getlist(header)
    try:
        return values[0].encode("latin-1").decode() if len(values) == 1 else ""
    except UnicodeError:
        return ""


def _peer(request: Request) -> str:
    return request.client.host if request.client else "0.0.0.0"


def _listed(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]
