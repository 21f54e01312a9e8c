"""Lets a request that InfluxDB applied late be found out, even if its sender has died.

InfluxDB cannot refuse a request for being old. So each carries a trace: a point that says where
its rows came from. A *turn* is a series of requests by one store, each answered before the next,
which ends at the first doubt. A turn's traces overwrite one another, and one that has changed since
it was last checked shows that a request has landed since.
"""

import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from oxywatch.streams.influx.client import InfluxClient, PointFilter
from oxywatch.streams.influx.line_protocol import quoted

MEASUREMENT = "oxywatch_writes"
"""It names no patient."""


class RequestTrace(NamedTuple):
    source: str
    turn_ns: int
    request: int
    note: str
    checked: bool


class StoreTurn:
    def __init__(self) -> None:
        self.start_ns = time.time_ns()
        self.notes: Mapping[str, str] = {}
        """By source, what the next requests are to say."""
        self._requests = 0

    def lines(self) -> list[str]:
        """For one more request."""
        self._requests += 1
        return [
            _line("trace", source, f"request={self._requests}i,note={quoted(note)}", self.start_ns)
            for source, note in self.notes.items()
        ]

    @property
    def checks(self) -> PointFilter:
        """A DELETE can add no point, so its trace is to take these away."""
        return PointFilter(MEASUREMENT, [("kind", "check")], (self.start_ns, self.start_ns))


def read_traces(client: InfluxClient, days: int) -> list[RequestTrace]:
    [points] = client.query([f'SELECT * FROM "{MEASUREMENT}" WHERE time > now() - {days}d'], {})
    checked = {
        (p["source"], p["time"]): p["done"]
        for p in points
        if "done" in p and p["done"] == p.get("begun")
    }
    return [
        RequestTrace(*key, p["request"], p["note"], checked.get(key) == p["request"])
        for p in points
        if p["kind"] == "trace" and (key := (p["source"], p["time"]))
    ]


def check_lines(traces: Iterable[RequestTrace], step: str) -> list[str]:
    """A check is `begun` and then `done`, so that a DELETE which lands in between undoes it."""
    return [_line("check", t.source, f"{step}={t.request}i", t.turn_ns) for t in traces]


def _line(kind: str, source: str, fields: str, time_ns: int) -> str:
    return f"{MEASUREMENT},kind={kind},source={source} {fields} {time_ns}"
