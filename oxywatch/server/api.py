"""The JSON API behind the page."""

import asyncio
import threading
from collections.abc import AsyncIterator
from typing import Annotated

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from oxywatch.dashboards.bedside import outlook
from oxywatch.dashboards.bedside.beds import Bed
from oxywatch.dashboards.bedside.board import Board, Follower, Ward
from oxywatch.dashboards.bedside.legend import Legend, legend
from oxywatch.dashboards.bedside.stay import Stay, read_stay
from oxywatch.errors import InputError
from oxywatch.models.garix.whatif import Plan
from oxywatch.monitor.kit import Kit
from oxywatch.server.access.policy import author_of
from oxywatch.server.entries import BedsideEntry, submit_entry
from oxywatch.streams.host import Host
from oxywatch.streams.skipped_codes import SkippedCode

_LOOK_EVERY_S = 0.25
_LOOKS_IN_A_BEAT = 4

Run = Annotated[str | None, Query(description="A replay's name; else the server's own run")]
Setting = Annotated[float | None, Query(gt=0, le=50, description="Held, if left out")]


def page_api(host: Host, kit: Kit, stopping: threading.Event) -> APIRouter:
    api, board = APIRouter(prefix="/api"), Board(host)

    def known_bed(run: str | None, patient: str) -> Bed:
        if bed := board.bed(run or host.run, patient):
            return bed
        raise HTTPException(404, "no such patient")

    @api.get("/legend")
    def get_legend() -> Legend:
        """How each column is labelled, and how long its values stay fresh."""
        return legend(kit, host.run)

    @api.get("/runs")
    def get_runs() -> list[str]:
        """The server's own run, then each replay, the latest first."""
        return list(dict.fromkeys([host.run, *host.rows.runs()]))

    @api.get("/ward", response_model=Ward)
    def get_ward(run: Run = None) -> Response:
        """Every bed of a run. Its values are current only while `health.state` is `live`."""
        return _json(board.ward(run or host.run))

    @api.get("/updates", response_class=StreamingResponse)
    def follow_ward(run: Run = None) -> StreamingResponse:
        """Server-sent events: the ward, then at least each second its changed beds and readings."""
        follower = Follower(board, run or host.run)
        return StreamingResponse(_updates(follower, stopping), media_type="text/event-stream")

    @api.get("/skipped")
    def get_skipped() -> list[SkippedCode]:
        """By source, the HL7 and FHIR codes that have reached no signal since the server began."""
        return host.troubles.skipped.listed()

    @api.get("/stay", response_model=Stay)
    def get_stay(patient: str, run: Run = None) -> Response:
        """One patient's whole history."""
        known_bed(run, patient)
        return _json(read_stay(host.rows, run or host.run, patient))

    @api.get("/what-if")
    def get_what_if(
        patient: str,
        run: Run = None,
        ci_l_min_m2: Setting = None,
        hb_g_dl: Setting = None,
        temp_c: Setting = None,
    ) -> outlook.WhatIf | outlook.Abstention:
        """Extraction over the next 20 minutes of bypass, after a change made within one."""
        bed = known_bed(run, patient)
        minutes = host.rows.read(run or host.run, patient, "minutes", outlook.HISTORY_MIN)
        plan = Plan(ci_l_min_m2=ci_l_min_m2, hb_g_dl=hb_g_dl, temp_c=temp_c)
        now_ms = board.ward(run or host.run).now_ms
        try:
            return outlook.what_if(kit.garix, bed, minutes, plan, now_ms)
        except InputError as error:
            return outlook.Abstention(str(error))

    @api.get("/titration")
    def get_titration(patient: str, run: Run = None) -> outlook.Titration:
        """The PaO2 that the last arterial gas's lung would give at other FiO2s."""
        return outlook.titration(known_bed(run, patient).vq)

    @api.post("/entries", status_code=204)
    def post_entry(entry: BedsideEntry, request: Request) -> None:
        """Records one event with its author, and answers once it is durable.

        409 challenges a weight, 422 names what is unfit, and 503 means that it may not be stored.
        """
        entry.by = author_of(request, entry.by)
        request.state.audited.update(patient=entry.patient, entry=entry.type)
        submit_entry(entry, board.bed(host.run, entry.patient), host, kit)

    return api


def _json(content: object) -> Response:
    """Checking a week of minutes against the response model would take longer than reading it."""
    return Response(msgspec.json.encode(content), media_type="application/json")


async def _updates(follower: Follower, stopping: threading.Event) -> AsyncIterator[bytes]:
    looks = 0
    while not stopping.is_set():
        ward = await run_in_threadpool(follower.update)
        if looks % _LOOKS_IN_A_BEAT == 0 or ward.beds or ward.readings:
            yield b"data: %b\n\n" % msgspec.json.encode(ward)
        looks += 1
        await asyncio.sleep(_LOOK_EVERY_S)
