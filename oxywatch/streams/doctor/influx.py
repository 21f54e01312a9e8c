"""Checks of InfluxDB. They store no point."""

from collections.abc import Iterator
from contextlib import closing, suppress

import httpx

from oxywatch.errors import InputError
from oxywatch.settings import Settings
from oxywatch.streams.doctor.checks import PATIENCE_S, Check, Kind, unreachable
from oxywatch.streams.influx.client import InfluxClient, InfluxError, trust

_REFUSALS: dict[int, tuple[Kind, str]] = {
    401: ("login", "refused influx_token"),
    403: ("permission", "does not let influx_token write to the bucket"),
    404: ("bucket", "lacks influx_bucket, influx_org or /api/v2/write"),
}


def check_influx(settings: Settings) -> Iterator[Check]:
    try:
        url = httpx.URL(settings.influx_url)
    except httpx.InvalidURL:
        yield Check("FAULT", "settings", "influx_url is not a valid address")
        return
    secure = url.scheme == "https"
    port = url.port or (443 if secure else 80)
    what = f"InfluxDB at {url.host}:{port}"  # the whole address may hold a password
    try:
        tls = trust(settings)
    except InputError as error:
        yield Check("FAULT", "certificate", str(error))
        return
    with closing(InfluxClient(settings, PATIENCE_S)) as client:
        fault = unreachable(what, url.host, port, tls if secure else None) or _refusal(client, what)
        yield fault or Check("ok", "bucket", f"{what} takes writes to {settings.influx_bucket}")
        if not fault:
            try:
                client.query(["SHOW MEASUREMENTS LIMIT 1"], {})
            except InfluxError as error:
                yield Check("note", "permission", f"{error}; revisions and `forget` need to query")
            with suppress(InfluxError):
                if client.log_level() in ("debug", "info"):
                    message = (
                        f"{what} logs queries, which name patients: set its log-level to error"
                    )
                    yield Check("FAULT", "settings", message)


def _refusal(client: InfluxClient, what: str) -> Check | None:
    try:
        client.write([])
    except InfluxError as error:
        if error.status is None:
            return Check("FAULT", "network", str(error))
        # Later versions object to a write with no points, once they have accepted its token.
        if error.status != 400 or "HTTPS" in error.answer:
            kind, meaning = _REFUSALS.get(error.status, ("network", "cannot take writes"))
            return Check("FAULT", kind, f"{what} {meaning} ({error.status})")
    return None
