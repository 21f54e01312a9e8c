"""Keeps other sites' pages from reading or writing through a clinician's browser."""

import logging
import traceback
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oxywatch.monitor.intake import MAX_MESSAGE_BYTES

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")

_OWN_FILES_ONLY = "default-src 'self'; frame-ancestors 'none'; base-uri 'none'"
_HEADERS = {
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}

_logger = logging.getLogger(__name__)


class Guard:
    def __init__(self, app: ASGIApp, names: Collection[str]) -> None:
        """`names` are the host names by which this server may be addressed."""
        self._app, self._names = app, names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = False

        async def send_guarded(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("content-security-policy", _OWN_FILES_ONLY)
            await send(message)

        if not (refusal := self._refusal(scope["method"], Headers(scope=scope))):
            try:
                return await self._app(scope, receive, send_guarded)
            except Exception as error:
                # The server's own log would quote the error, and with it a patient's data.
                place = "".join(traceback.format_tb(error.__traceback__))
                _logger.error("A request failed with %s at\n%s", type(error).__name__, place)
                refusal = 500, "the server failed; its log says where"
        if not started:
            await JSONResponse({"detail": refusal[1]}, refusal[0])(scope, receive, send_guarded)
        return None

    def _refusal(self, method: str, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "")
        if _name_in(host) not in self._names:
            return 421, "this server does not go by that host name"
        if method in ("GET", "HEAD"):
            return None
        # Programs send neither header; every browser sends at least Origin with a write.
        own_origin = headers.get("origin", f"//{host}").partition("//")[2] == host
        if not own_origin or headers.get("sec-fetch-site", "same-origin") != "same-origin":
            return 403, "a page from another site cannot write here"
        if "transfer-encoding" in headers:
            return 411, "a request must state its Content-Length"
        if int(headers.get("content-length", 0)) > MAX_MESSAGE_BYTES:
            return 413, f"longer than the limit of {MAX_MESSAGE_BYTES} bytes"
        return None


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
