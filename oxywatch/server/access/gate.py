"""Stands before every route: limits the rate, asks who it is, checks the role, and audits."""

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from prometheus_client import Counter
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oxywatch.monitor.events import MAX_NAME
from oxywatch.monitor.times import MINUTE_MS
from oxywatch.server.access.audit import AuditLine
from oxywatch.server.access.policy import Access, User
from oxywatch.server.access.roles import PROBES, READS, Role, is_public, may

_STRANGERS = RateLimitItemPerMinute(600)
_PROXY_RECHECK_MS = 5 * MINUTE_MS
_RENEW = b"event: renew\ndata:\n\n"
_REQUESTS = Counter("oxywatch_http_requests", "Requests answered", ["status"])


class _StreamEndedError(Exception):
    pass


class Gate:
    """Routes find the user in `request.state.user`, and may add to `request.state.audited`."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._rate = RateLimitItemPerMinute(access.settings.web_requests_per_min)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request, began_ms = Request(scope), self._access.now_ms()
        user = self._access.identify(request) if self._access.requires_sign_in() else None
        request.state.user, request.state.audited = user, {}
        refusal = self._refusal(request, user)
        streams = scope["path"] == "/api/updates" and not refusal

        async def send_checked(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._record(request, user, message["status"])
            elif streams and message.get("more_body") and self._lapsed(request, user, began_ms):
                # The page asks again at once, and so learns whether it is still signed in.
                await send({"type": "http.response.body", "body": _RENEW})
                raise _StreamEndedError
            await send(message)

        try:
            await (refusal or self._app)(scope, receive, send_checked)
        except _StreamEndedError:
            return None

    def _refusal(self, request: Request, user: User | None) -> Response | None:
        access, path = self._access, request.scope["path"]
        stranger = access.requires_sign_in() and not user
        rate = _STRANGERS if stranger else self._rate
        # Signed-out pages keep asking, and must not use up the sign-in form's share.
        who = f"user {user.name}" if user else "public" if is_public(path) else "private"
        if not self._limiter.hit(rate, who, access.address_of(request)):
            reason = f"more than the limit of {rate.amount} requests a minute"
            return JSONResponse({"detail": reason}, 429, {"retry-after": "60"})
        if path not in PROBES and access.bypasses_proxy(request):
            return JSONResponse({"detail": "this server is reached only through its proxy"}, 403)
        if is_public(path):
            return None
        if stranger and path == "/":
            return RedirectResponse("sign-in", 303)
        if stranger:
            return JSONResponse({"detail": "sign in first"}, 401, {"www-authenticate": "Bearer"})
        if user and not may(user.role, request.method, path, request.url.query):
            return JSONResponse({"detail": f"the role {user.role} may not do that"}, 403)
        return None

    def _lapsed(self, request: Request, user: User | None, began_ms: int) -> bool:
        """A proxy checks its user only as a request begins, so its streams are kept short."""
        if user and user.via == "proxy":
            return self._access.now_ms() - began_ms >= _PROXY_RECHECK_MS
        return self._access.requires_sign_in() and not (user and self._access.identify(request))

    def _record(self, request: Request, user: User | None, status: int) -> None:
        _REQUESTS.labels(status).inc()
        path, query = request.scope["path"], request.query_params
        reads = request.method in READS
        if not self._access.requires_sign_in() or (reads and is_public(path)):
            return
        # Past the rate limit, varied addresses must not be a way to fill the disk.
        action = "too many requests" if status == 429 else f"{request.method} {path}"[:MAX_NAME]
        about = {"user": user.name} if user else {}
        if status < 400:
            about |= {key: query[key][:MAX_NAME] for key in ("run", "patient") if key in query}
        record = AuditLine(
            self._access.address_of(request), action, status, **about | request.state.audited
        )
        routine = reads or status in (403, 429) or not (user or request.state.audited)
        feeds = user is not None and user.role == Role.FEED
        self._access.audit.write(record, self._access.now_ms(), routine=routine or feeds)
