"""The JSON API behind the page."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, cast

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from oxywatch.dashboards.bedside import outlook
from oxywatch.dashboards.bedside.beds import Bed
from oxywatch.dashboards.bedside.board import Board, Follower, Ward
from oxywatch.dashboards.bedside.legend import Legend, legend
from oxywatch.dashboards.bedside.replays import SPEED, Viewing
from oxywatch.dashboards.bedside.sources import Rows
from oxywatch.dashboards.bedside.stay import Stay, read_stay
from oxywatch.errors import InputError
from oxywatch.models.garix.whatif import Plan
from oxywatch.monitor.kit import Kit
from oxywatch.server.access.policy import author_of
from oxywatch.server.entries import BedsideEntry, submit_entry
from oxywatch.server.own_limits import profile_limits, profile_of
from oxywatch.server.past import Archive, past_api
from oxywatch.streams.host import Host
from oxywatch.streams.skipped_codes import SkippedCode

_LOOK_EVERY_S = 0.25
_LOOKS_IN_A_BEAT = 4

Run = Annotated[str | None, Query(description="A replay's name; else the server's own run")]
Instant = Annotated[
    int | None, Query(gt=0, description="In a stay's replay, the time in milliseconds since 1970")
]
Speed = Annotated[float, Query(ge=0, le=10_000, description="Of a stay's replay; 0 is paused")]
Setting = Annotated[float | None, Query(gt=0, le=50, description="Held, if left out")]


@dataclass(frozen=True, slots=True)
class _Viewed:
    """A run as it stands, or a replay at one instant."""

    board: Board
    run: str

    def bed(self, patient: str) -> Bed:
        if bed := self.board.bed(self.run, patient):
            return bed
        raise HTTPException(404, "no such patient")


def page_api(host: Host, kit: Kit, stopping: threading.Event) -> APIRouter:
    api, board, archive = APIRouter(prefix="/api"), Board(host), Archive(host)
    api.include_router(past_api(archive, kit))

    async def find(request: Request, run: Run = None, at: Instant = None) -> _Viewed:
        if replay := await archive.replay(run or host.run, request):
            return _Viewed(Viewing(replay, at).board, replay.name)
        return _Viewed(board, run or host.run)

    found = Depends(find)

    @api.get("/legend")
    def get_legend() -> Legend:
        """How each column is labelled, and how long its values stay fresh."""
        return legend(kit, host.run)

    @api.get("/runs")
    def get_runs() -> list[str]:
        """The server's own run, then each replay, the latest first."""
        return list(dict.fromkeys([host.run, *host.rows.runs()]))

    @api.get("/ward", response_model=Ward)
    async def get_ward(request: Request, run: Run = None, at: Instant = None) -> Response:
        """Every bed of a run. Its values are current only while `health.state` is `live`."""
        if replay := await archive.replay(run or host.run, request):
            own_ms = host.now_ms() if replay.name == host.run else None
            return _json(await archive.apart(Viewing(replay, at or own_ms).update))
        return await run_in_threadpool(lambda: _json(board.ward(run or host.run)))

    @api.get("/updates", response_class=StreamingResponse)
    async def follow_ward(
        request: Request, run: Run = None, at: Instant = None, speed: Speed = SPEED
    ) -> StreamingResponse:
        """Server-sent events: the ward, then at least each second its changed beds and readings."""
        if replay := await archive.replay(run or host.run, request):
            viewing = Viewing(replay, at or replay.start_ms, speed)
            look = partial(archive.apart, viewing.update)
        else:
            look = partial(run_in_threadpool, Follower(board, run or host.run).update)
        return StreamingResponse(_updates(look, stopping), media_type="text/event-stream")

    @api.get("/skipped")
    def get_skipped() -> list[SkippedCode]:
        """By source, the HL7 and FHIR codes that have reached no signal since the server began."""
        return host.troubles.skipped.listed()

    @api.get("/stay", response_model=Stay)
    def get_stay(patient: str, viewed: Annotated[_Viewed, found]) -> Response:
        """One patient's whole history."""
        viewed.bed(patient)
        rows = viewed.board.host.rows
        if viewed.board is board and patient not in rows.patients(viewed.run):
            rows = cast(Rows, host.past)  # On Kafka, the server itself has only the trail.
        return _json(read_stay(rows, viewed.run, patient))

    @api.get("/what-if")
    def get_what_if(
        patient: str,
        viewed: Annotated[_Viewed, found],
        ci_l_min_m2: Setting = None,
        hb_g_dl: Setting = None,
        temp_c: Setting = None,
    ) -> outlook.WhatIf | outlook.Abstention:
        """Extraction over the next 20 minutes of bypass, after a change made within one."""
        bed = viewed.bed(patient)
        minutes = viewed.board.host.rows.read(viewed.run, patient, "minutes", outlook.HISTORY_MIN)
        plan = Plan(ci_l_min_m2=ci_l_min_m2, hb_g_dl=hb_g_dl, temp_c=temp_c)
        now_ms = viewed.board.ward(viewed.run).now_ms
        try:
            return outlook.what_if(kit.garix, bed, minutes, plan, now_ms)
        except InputError as error:
            return outlook.Abstention(str(error))

    @api.get("/titration")
    def get_titration(patient: str, viewed: Annotated[_Viewed, found]) -> outlook.Titration:
        """The PaO2 that the last arterial gas's lung would give at other FiO2s."""
        return outlook.titration(viewed.bed(patient).vq)

    @api.get("/limits")
    def get_limits(patient: str) -> dict[str, float]:
        """By rule, the profile's limit for this patient, which holds unless they have their own."""
        case = _Viewed(board, host.run).bed(patient).case
        trail = host.rows.read(host.run, patient, "events")
        return profile_limits(case, trail, profile_of(case, kit), host.now_ms())

    @api.post("/entries", status_code=204)
    def post_entry(entry: BedsideEntry, request: Request) -> None:
        """Records one event with its author, and answers once it is durable.

        409 challenges a slip, 422 names what is unfit, and 503 means that it may not be stored.
        """
        entry.by = author_of(request, entry.by)
        request.state.audited.update(patient=entry.patient, entry=entry.type)
        submit_entry(entry, host, board, kit)

    return api


def _json(content: object) -> Response:
    """Checking a week of minutes against the response model would take longer than reading it."""
    return Response(msgspec.json.encode(content), media_type="application/json")


async def _updates(
    look: Callable[[], Awaitable[Ward]], stopping: threading.Event
) -> AsyncIterator[bytes]:
    looks = 0
    while not stopping.is_set():
        try:
            ward = await look()
        except InputError:  # A replay's store is away, which the page hears when it asks again.
            return
        if looks % _LOOKS_IN_A_BEAT == 0 or ward.beds or ward.readings or ward.overdue_ms:
            yield b"data: %b\n\n" % msgspec.json.encode(ward)
        looks += 1
        await asyncio.sleep(_LOOK_EVERY_S)
