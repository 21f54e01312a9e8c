"""HTTP input for other systems: events, and FHIR R4 Observations."""

import threading
import zlib
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from oxywatch.errors import InputError
from oxywatch.formats.fhir.observations import ResourceContent
from oxywatch.formats.pseudonyms import load_pseudonyms
from oxywatch.monitor.intake import MAX_MESSAGE_BYTES
from oxywatch.monitor.times import rfc3339
from oxywatch.settings import Settings
from oxywatch.streams.host import Host, HostUnavailableError
from oxywatch.streams.listeners.fhir_receiver import FhirReceiver
from oxywatch.streams.listeners.live_feed import LiveFeed

_FHIR_JSON = "application/fhir+json"
_MAX_REASONS = 100
_GZIP = 16 + zlib.MAX_WBITS
_MAX_COMMAS = 100_000
"""A megabyte of real events has fewer. A megabyte of `0,` would be half a million rejections."""


@dataclass(frozen=True, slots=True)
class Stored:
    stored: bool
    """Whether anything in the request was fit to keep."""
    rejected: int
    reasons: list[str]


async def _body(request: Request) -> bytes:
    """The guard has limited the size as sent. This limits what it unpacks to."""
    body, encoding = await request.body(), request.headers.get("content-encoding", "identity")
    if encoding.lower() == "identity":
        return body
    if encoding.lower() != "gzip":
        raise HTTPException(415, "Content-Encoding must be gzip, or absent")
    unpacker = zlib.decompressobj(_GZIP)
    try:
        body = unpacker.decompress(body, MAX_MESSAGE_BYTES + 1)
    except zlib.error:
        raise HTTPException(400, "the body is not gzip") from None
    if len(body) > MAX_MESSAGE_BYTES:
        raise HTTPException(413, f"it unpacks to more than the limit of {MAX_MESSAGE_BYTES} bytes")
    if not unpacker.eof or unpacker.unused_data:
        raise HTTPException(400, "the body is not one whole gzip stream")
    return body


Body = Annotated[bytes, Depends(_body)]


def feeds_api(host: Host, settings: Settings, feed: LiveFeed | None = None) -> APIRouter:
    """`feed` is the one that the HL7 listener uses, where there is one."""
    feed = feed or LiveFeed(host, settings.feed_map)
    api, lock, started = APIRouter(prefix="/api"), threading.Lock(), rfc3339(host.now_ms())

    @cache
    def receiver() -> FhirReceiver:
        """Made on first use, since it may have to create the pseudonym key."""
        try:
            return FhirReceiver(host, load_pseudonyms(settings), feed)
        except InputError as error:
            raise HostUnavailableError(str(error)) from None

    @api.post("/events", openapi_extra=_takes("application/json"))
    def post_events(body: Body, response: Response) -> Stored:
        """Takes one event or an array of them, and answers once they are durable.

        422 means that nothing in it was fit to keep, and 503 that it should be sent again.
        """
        if body.count(b",") > _MAX_COMMAS:
            raise HTTPException(413, f"more than the limit of {_MAX_COMMAS} values")
        if not body.strip():
            raise InputError("the body is empty")
        receipt = host.submit(body, "http")
        response.status_code = 422 if receipt.rejected and not receipt.stored else 200
        return Stored(receipt.stored, len(receipt.rejected), receipt.reasons[:_MAX_REASONS])

    @api.post("/fhir", openapi_extra=_takes(_FHIR_JSON))
    @api.post("/fhir/", include_in_schema=False)
    @api.post("/fhir/Bundle", openapi_extra=_takes(_FHIR_JSON))
    @api.post("/fhir/Observation", openapi_extra=_takes(_FHIR_JSON))
    def post_fhir(body: Body) -> Response:
        """Takes an Observation or a Bundle of them, and answers once they are durable."""
        try:
            with lock:
                fhir = receiver()
            kind, findings = fhir.receive(body)
        except InputError as error:
            return _fhir(_outcome([_issue("error", "structure", str(error))]), 400)
        except HostUnavailableError as error:
            return _fhir(_outcome([_issue("error", "transient", f"not saved: {error}")]), 503)
        if kind in ("batch", "transaction"):
            entries = [{"response": _entry_response(finding)} for finding in findings]
            bundle = {"resourceType": "Bundle", "type": f"{kind}-response"}
            return _fhir(bundle | ({"entry": entries} if entries else {}), 200)
        return _fhir(_outcome(_issues(findings)), _status(findings))

    @api.get("/fhir/metadata")
    def get_capabilities() -> Response:
        """FHIR clients ask for this before they send anything."""
        create = {"type": "Observation", "interaction": [{"code": "create"}]}
        statement = {
            "resourceType": "CapabilityStatement",
            "status": "active",
            "date": started,
            "kind": "instance",
            "implementation": {"description": "oxywatch"},
            "fhirVersion": "4.0.1",
            "format": ["json"],
            "rest": [{"mode": "server", "resource": [create], "interaction": [{"code": "batch"}]}],
        }
        return _fhir(statement, 200)

    return api


def _takes(media_type: str) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media_type: {"schema": {}}}}}


def _fhir(resource: dict[str, Any], status: int) -> Response:
    return JSONResponse(resource, status, media_type=_FHIR_JSON)


def _status(findings: list[ResourceContent]) -> HTTPStatus:
    if any(f.refusals for f in findings) and not any(f.measurements for f in findings):
        return HTTPStatus.UNPROCESSABLE_ENTITY
    return HTTPStatus.OK


def _entry_response(finding: ResourceContent) -> dict[str, Any]:
    return {"status": str(_status([finding]).value), "outcome": _outcome(_issues([finding]))}


def _issues(findings: list[ResourceContent]) -> list[dict[str, str]]:
    severity = "warning" if _status(findings) == HTTPStatus.OK else "error"
    issues, notes = [], []
    for number, finding in enumerate(findings):
        place = f"entry {number}: " if len(findings) > 1 else ""
        issues += [_issue(severity, "value", place + reason) for reason in finding.refusals]
        skipped = [f"{each.label.key} was skipped: {each.why}" for each in finding.skipped]
        if note := "; ".join(filter(None, [finding.ignored, *skipped])):
            notes.append(_issue("information", "informational", place + note))
    return (issues + notes)[:_MAX_REASONS]


def _issue(severity: str, code: str, text: str) -> dict[str, str]:
    return {"severity": severity, "code": code, "diagnostics": text}


def _outcome(issues: list[dict[str, str]]) -> dict[str, Any]:
    stored = _issue("information", "informational", "stored")
    return {"resourceType": "OperationOutcome", "issue": issues or [stored]}
