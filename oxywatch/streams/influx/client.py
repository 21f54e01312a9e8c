"""Requests to InfluxDB, through the write and query endpoints that 1.8, 2 and 3 share.

An answer may quote a patient, and the address may hold a password, so no error repeats either.
"""

import re
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import msgspec
from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException
from influxdb_client.service.config_service import ConfigService
from urllib3.exceptions import HTTPError

from oxywatch.errors import InputError
from oxywatch.monitor.columns import Row
from oxywatch.settings import Settings

_LONGEST_RETRY_AFTER_S = 300
_SETTING_AT_FAULT = {401: "influx_token", 403: "influx_token", 404: "influx_bucket"}
_REFUSING_STATUSES = (400, 401, 403, 404, 405, 413, 422, 501)
_NOT_SUPPORTED = re.compile("InfluxQL|not implemented", re.IGNORECASE)
"""InfluxDB 3 has no DELETE, and some of its releases say so with status 500."""


class InfluxError(InputError):
    """The request may not have been carried out. Making it again does no harm."""

    def __init__(
        self, message: str, status: int | None = None, retry_after_s: float = 0, answer: str = ""
    ) -> None:
        super().__init__(message)
        self.answer = answer
        """It may quote the points, so it stays out of the log."""
        self.status = status
        self.retry_after_s = retry_after_s


class RefusedQueryError(InfluxError):
    """The server, or the token, does not allow it, so waiting will not help."""


class PointFilter(NamedTuple):
    """The points of one table that have these tags."""

    table: str
    tags: Sequence[tuple[str, str]]
    span_ns: tuple[int, int] | None = None
    """The first and the last time, where not every time is meant."""


class _SeriesJson(msgspec.Struct):
    columns: list[str]
    values: list[list[Any]] = []
    tags: dict[str, str] = {}


class _ResultJson(msgspec.Struct):
    statement_id: int = 0
    series: list[_SeriesJson] = []
    error: str | None = None


class _AnswerJson(msgspec.Struct):
    """InfluxDB 2 gives no result for a DELETE that succeeds, so there may be none at all."""

    results: list[_ResultJson] = []
    error: str | None = None


def trust(settings: Settings) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.influx_ca)
    except OSError as error:
        raise InputError(f"cannot load influx_ca: {error}") from None


class InfluxClient:
    """Every request raises InfluxError where it fails."""

    def __init__(self, settings: Settings, timeout_s: float) -> None:
        self._bucket = settings.influx_bucket
        self._client: Any = InfluxDBClient(
            settings.influx_url.rstrip("/"),
            token=settings.influx_token.reveal() if settings.influx_token else "",
            org=settings.influx_org,
            timeout=round(1000 * timeout_s),
            ssl_context=trust(settings),
        )
        self._write_api = self._client.write_api(SYNCHRONOUS)

    def close(self) -> None:
        self._client.close()

    def write(self, lines: Sequence[str]) -> None:
        body = "\n".join(lines).encode()
        with _requesting("a write"):
            self._write_api.write(self._bucket, record=body)

    def select(self, filters: Sequence[PointFilter], limit: int | None = None) -> list[list[Row]]:
        """The points of each filter, without null fields, and with `time` in nanoseconds."""
        sources, bound = _sources(filters)
        ending = f" LIMIT {limit}" if limit else ""
        return self.query([f"SELECT * FROM {source}{ending}" for source in sources], bound)

    def delete(self, filters: Sequence[PointFilter]) -> None:
        sources, bound = _sources(filters)
        self.query([f"DELETE FROM {source}" for source in sources], bound)

    def log_level(self) -> str:
        """Only InfluxDB 2 tells it, and only to an operator's token."""
        with _requesting("a request for its settings"):
            config = cast(Any, ConfigService)(self._client.api_client).get_config().config
        return str((config or {}).get("log-level"))

    def query(self, statements: Sequence[str], bound: Mapping[str, str]) -> list[list[Row]]:
        """Runs InfluxQL statements that share a verb, and gives the points of each."""
        verb = statements[0].split()[0]
        form = [("q", ";".join(statements)), ("params", msgspec.json.encode(bound).decode())]
        try:
            with _requesting(verb):
                body = self._client.api_client.call_api(
                    "/query",
                    "POST",
                    query_params=[("db", self._bucket), ("epoch", "ns")],
                    header_params={"Content-Type": "application/x-www-form-urlencoded"},
                    post_params=form,
                    _return_http_data_only=True,
                    _preload_content=False,
                ).data
        except InfluxError as error:
            if error.status in _REFUSING_STATUSES or _NOT_SUPPORTED.search(error.answer):
                raise RefusedQueryError(str(error), error.status) from None
            raise
        return _points(body, verb, len(statements))


def _sources(filters: Sequence[PointFilter]) -> tuple[list[str], dict[str, str]]:
    """What follows FROM for each filter, and the names, which go only as bound parameters.

    InfluxDB 1 and 2 still log a statement with its parameters filled in, at the level `info`.
    """
    sources = []
    bound: dict[str, str] = {}
    for number, (table, tags, span_ns) in enumerate(filters):
        bound |= {f"{tag}{number}": value for tag, value in tags}
        conditions = [f'"{tag}" = ${tag}{number}' for tag, _ in tags]
        if span_ns:
            conditions += [f"time >= {span_ns[0]}", f"time <= {span_ns[1]}"]
        sources.append(f'"{table}" WHERE {" AND ".join(conditions)}')
    return sources, bound


def _points(body: bytes, verb: str, statements: int) -> list[list[Row]]:
    try:
        answer = msgspec.json.decode(body, type=_AnswerJson)
    except ValueError:
        raise InfluxError(f"InfluxDB's answer to {verb} is unreadable (check influx_url)") from None
    points: dict[int, list[Row]] = {}
    for result in answer.results:
        points.setdefault(result.statement_id, []).extend(
            series.tags
            | {name: v for name, v in zip(series.columns, values, strict=True) if v is not None}
            for series in result.series
            for values in series.values
        )
    failed = answer.error or any(result.error for result in answer.results)
    unanswered = verb != "DELETE" and not points.keys() >= set(range(statements))
    if failed or unanswered:
        raise RefusedQueryError(
            f"InfluxDB did not carry out {verb} (check influx_bucket and influx_token)"
        )
    return [points.get(number, []) for number in range(statements)]


@contextmanager
def _requesting(what: str) -> Iterator[None]:
    try:
        yield
    except ApiException as error:
        if not error.status:  # the library's way to report a failure of TLS
            raise InfluxError("InfluxDB is out of reach (TLS failed: check influx_ca)") from None
        asked = str(error.retry_after)
        wait_s = min(int(asked), _LONGEST_RETRY_AFTER_S) if asked.isdecimal() else 0
        message = f"InfluxDB answered {error.status} to {what}"
        if setting := _SETTING_AT_FAULT.get(error.status):
            message += f" (check {setting})"
        raise InfluxError(message, error.status, wait_s, str(error.body)) from None
    except (HTTPError, OSError, ValueError) as error:  # a ValueError quotes a malformed token
        raise InfluxError(f"InfluxDB is out of reach ({type(error).__name__})") from None
