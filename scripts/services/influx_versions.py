"""Makes InfluxDB 1.6 answer as later versions do, where they differ in what oxywatch asks.

The answers of 2.7 were recorded from 2.7.12. Those of 3 come from its source.
"""

import json
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urlencode

VERSIONS = ("2.7", "3.6", "3.10")

_PRECISIONS = {"ns": "n", "us": "u"}
_BAD_LINE_ON_3 = {
    "3.6": "write buffer error: parsing for line protocol failed",
    "3.10": "write buffer error: line protocol parse failed: invalid column type for column",
}
_JSON = {"Content-Type": "application/json"}


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


Upstream = Callable[[str, bytes, dict[str, str]], Answer]
"""Takes a path, a body and headers."""


def write(version: str | None, upstream: Upstream, fields: dict[str, str], lines: bytes) -> Answer:
    bucket, precision = fields.get("bucket", ""), fields.get("precision", "ns")
    path = "/write?" + urlencode({"db": bucket, "precision": _PRECISIONS.get(precision, precision)})
    if version in _BAD_LINE_ON_3:
        # It stores nothing of a request that has a bad line, so the lines are first tried out.
        trial = upstream(path, re.sub(rb"(?m)^\w+", rb"\g<0>,trial=1", lines), {})
        _ask(upstream, {"db": bucket, "q": "DROP SERIES WHERE trial = '1'"})
        if trial.status == 400:
            return _json(400, code="invalid", message=_BAD_LINE_ON_3[version])
    answer = upstream(path, lines, {})
    if version == "2.7" and answer.status == 404:
        return _json(404, code="not found", message=f'bucket "{bucket}" not found')
    if version == "2.7" and answer.status == 400:
        reason = json.loads(answer.body)["error"]
        if "field type conflict" in reason:
            message = f"failure writing points to database: {reason}"
            return _json(422, code="unprocessable entity", message=message)
        return _json(400, code="invalid", message=reason.removeprefix("partial write: "))
    return answer


def query(version: str, upstream: Upstream, fields: dict[str, str]) -> Answer:
    deletes = [statement.lstrip().startswith("DELETE") for statement in fields["q"].split(";")]
    if version != "2.7":
        if any(deletes):
            error = "This feature is not implemented: DELETE"
            return _json(200, results=[{"statement_id": deletes.index(True), "error": error}])
        # A comparison with an absent field is NULL, so denying it does not make it true.
        influxql = re.sub(r"\((\S+) != (\S+)\) = false", r"\1 = \2", fields["q"])
        return _ask(upstream, fields | {"q": influxql})
    answer = _ask(upstream, fields)
    if answer.status != 200:
        return answer
    # A DELETE that succeeds has no result, and an answer with no results is `{}`.
    results = json.loads(answer.body)["results"]
    results = [each for each in results if "error" in each or not deletes[each["statement_id"]]]
    return _json(200, results=results) if results else _json(200)


def _ask(upstream: Upstream, fields: dict[str, str]) -> Answer:
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    return upstream("/query", urlencode(fields).encode(), form)


def _json(status: int, **body: object) -> Answer:
    return Answer(status, _JSON, json.dumps(body).encode())
