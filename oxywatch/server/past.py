"""The routes that search past stays and report one, and the replays that the page may ask for."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, TypeVar
from urllib.parse import unquote

import anyio.to_thread
from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import HTMLResponse

from oxywatch.dashboards.bedside.replays import Replay
from oxywatch.formats.files.clocks import zone
from oxywatch.monitor.events import MAX_NAME
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import NEVER_MS
from oxywatch.server.recorded import RecordedHost
from oxywatch.streams.host import Host
from oxywatch.streams.past import SPANNING, KeptStay, Search

PAGE_SIZE = 25

_PREFIX = "stay:"
_FRESH_S = 15
"""Typing and winding ask for the same thing many times, yet a forgotten stay must soon be gone."""
_THREADS = 4
_REPLAYS_IN_MEMORY, _OPEN_REPLAYS = 4, 256
_REPORT_POLICY = "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
"""A report states the rest itself, since it also stands alone as a file."""

T = TypeVar("T")
Text = Annotated[str, Query(max_length=MAX_NAME)]


@dataclass(frozen=True, slots=True)
class Found:
    total: int
    skipped: int
    """How many come before this page."""
    page_size: int
    stays: list[KeptStay]


class Archive:
    """Reads on a few threads of its own, so that a slow store takes none from the live ward."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._threads = anyio.CapacityLimiter(_THREADS)
        self._stays = lru_cache(1)(lambda _period: host.past.stays())
        self._ending = lru_cache(_OPEN_REPLAYS)(lambda name, _period: self._read_ending(name))
        self._replay = lru_cache(_REPLAYS_IN_MEMORY)(lambda name, _ending: self._read(name))

    async def apart(self, work: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(work, limiter=self._threads)

    def find(self, search: Search, skip: int) -> Found:
        """The list of stays may be some seconds old, but none is shown once it is forgotten."""
        stays = search.among(self._stays(_period()))
        if not all(map(self._is_kept, stays[skip : skip + PAGE_SIZE])):
            self._stays.cache_clear()
            stays = search.among(self._stays(_period()))
        return Found(len(stays), skip, PAGE_SIZE, stays[skip : skip + PAGE_SIZE])

    async def replay(self, name: str, request: Request) -> Replay | None:
        """None for the name of an ordinary run."""
        if isinstance(self.host, RecordedHost) and name == self.host.run:
            return self.host.replay
        if not name.startswith(_PREFIX) or name.count(":") < 2:
            return None
        if replay := await self.apart(lambda: self._replay(name, self._ending(name, _period()))):
            run, patient = _stay_named(name)
            request.state.audited.update(run=run, patient=patient, entry="replay")
            return replay
        raise HTTPException(404, "no such stay is kept")

    def _is_kept(self, stay: KeptStay) -> bool:
        read = self.host.past.read
        return any(read(stay.run, stay.patient, table, 1) for table in reversed(SPANNING))

    def _read(self, name: str) -> Replay | None:
        def is_kept() -> bool:
            return self._ending(name, _period()) is not None

        return Replay.of_stay(name, self.host.past, *_stay_named(name), is_kept)

    def _read_ending(self, name: str) -> int | None:
        """A stay is read whole again only once this has changed. None, if nothing is kept."""
        who, tables = _stay_named(name), ("minutes", "events", "gases")
        rows = [row for table in tables for row in self.host.past.read(*who, table, 1)]
        return hash(repr(rows)) if rows else None


def _stay_named(name: str) -> tuple[str, str]:
    _, run, patient = name.split(":", 2)
    return unquote(run), unquote(patient)


def _period() -> int:
    return int(time.monotonic() // _FRESH_S)


def past_api(archive: Archive, kit: Kit) -> APIRouter:
    api = APIRouter(prefix="/past")

    @api.get("")
    async def search_stays(
        name: Text = "",
        bed: Text = "",
        since_ms: int = -NEVER_MS,
        before_ms: int = NEVER_MS,
        skip: Annotated[int, Query(ge=0)] = 0,
    ) -> Found:
        """A page of the kept stays that touch this period, the latest first.

        To replay one, give other routes the run `stay:RUN:PATIENT`, each name percent-encoded.
        """
        search = Search(name, bed, since_ms, before_ms)
        return await archive.apart(lambda: archive.find(search, skip))

    @api.get("/report", response_class=HTMLResponse)
    async def get_report(patient: Text, run: Text = "", timezone: Text = "UTC") -> HTMLResponse:
        """The printable report of a stay, from its stored rows."""

        def write() -> str | None:
            from oxywatch.dashboards.report.stored import stay_page

            host = archive.host
            return stay_page(host.past, run or host.run, patient, kit, zone(timezone))

        if page := await archive.apart(write):
            return HTMLResponse(page, headers={"content-security-policy": _REPORT_POLICY})
        raise HTTPException(404, "no such stay is kept")

    return api
