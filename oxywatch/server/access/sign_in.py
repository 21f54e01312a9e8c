"""The sign-in page, and the routes that begin, describe and end a session."""

import asyncio
from pathlib import Path
from string import Template
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from oxywatch.monitor.events import MAX_NAME
from oxywatch.server.access.accounts import password_fits
from oxywatch.server.access.policy import Access, User
from oxywatch.server.access.roles import Role
from oxywatch.server.access.sessions import DISPLAY_LIFETIME_MS

_WINDOW_MIN = 5
_FAILURES = {"pair": 5, "address": 20, "name": 50}
"""The tightest limit is on a name at one address, so one machine cannot lock a clinician out."""
_MAX_FORM_BYTES = 8_192
_PAGE = Template((Path(__file__).parent / "sign_in.html").read_text(encoding="utf-8"))


def sign_in_api(access: Access) -> APIRouter:
    api, failures = APIRouter(), MovingWindowRateLimiter(MemoryStorage())
    # One guess at a time: none slips past the count, and hashing never takes the monitor's cores.
    guessing = asyncio.Lock()

    @api.get("/sign-in", include_in_schema=False)
    async def get_form() -> Response:
        return _form("", 200) if access.requires_sign_in() else RedirectResponse("./", 303)

    @api.post("/sign-in", include_in_schema=False)
    async def sign_in(request: Request) -> Response:
        if not access.requires_sign_in():
            return RedirectResponse("./", 303)
        if int(request.headers.get("content-length", 0)) > _MAX_FORM_BYTES:
            return _form("That is too long to be a name and a password.", 413)
        form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        name, address = form.get("name", "").strip()[:MAX_NAME], access.address_of(request)
        if account := access.accounts.current().get(name):
            # An unknown name is left out, since it is often a password in the wrong box.
            request.state.audited["user"] = name
        keys = {"pair": f"{address} {name}", "address": address, "name": name}
        counts = [
            (RateLimitItemPerMinute(n, _WINDOW_MIN, k), keys[k]) for k, n in _FAILURES.items()
        ]
        async with guessing:
            if not all(failures.test(*count) for count in counts):
                response = _form(f"Too many tries. Wait {_WINDOW_MIN} minutes.", 429)
                response.headers["retry-after"] = str(60 * _WINDOW_MIN)
                return response
            fits = await run_in_threadpool(password_fits, account, form.get("password", ""))
            if not (account and fits):
                for count in counts:
                    failures.hit(*count)
                return _form("That name or password is wrong.", 401)
        access.sessions.end(request.cookies.get(access.cookie, ""))
        cookie = access.sessions.begin(name, account, access.now_ms())
        signed_in = RedirectResponse("./", 303)
        # A wall comes back by itself after a power cut. A person's cookie goes with the browser.
        kept_s = DISPLAY_LIFETIME_MS // 1000 if account.role == Role.DISPLAY else None
        signed_in.set_cookie(access.cookie, cookie, kept_s, secure=access.encrypted, httponly=True)
        return signed_in

    @api.post("/sign-out", include_in_schema=False)
    async def sign_out(request: Request) -> Response:
        access.sessions.end(request.cookies.get(access.cookie, ""))
        response = RedirectResponse("sign-in", 303)
        response.delete_cookie(access.cookie, secure=access.encrypted, httponly=True)
        return response

    @api.get("/api/user")
    async def get_user(request: Request) -> User | None:
        """Who is signed in. It is null on a server that needs no sign-in."""
        user: User | None = request.state.user
        return user

    return api


def _form(problem: str, status: int) -> Response:
    return HTMLResponse(_PAGE.substitute(problem=problem), status)
