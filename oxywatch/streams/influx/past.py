"""The stays in InfluxDB, through InfluxQL that 1, 2 and 3 share. No query's text holds a name."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import Who
from oxywatch.monitor.tables import TABLES, Table
from oxywatch.monitor.times import rfc3339
from oxywatch.settings import Settings
from oxywatch.streams.influx.client import InfluxClient
from oxywatch.streams.influx.line_protocol import tag_value
from oxywatch.streams.past import SPANNING, KeptStay

_TIMEOUT_S = 60
_NS_PER_MS = 1_000_000
_BY_STAY = 'GROUP BY "run", "patient"'
_LISTING = (
    f'SELECT "bed" FROM "cases" {_BY_STAY}',
    *(f'SELECT last("revision") FROM "{table}" {_BY_STAY}' for table in ("minutes", "gases")),
    *(f'SELECT first("revision") FROM "{table}" {_BY_STAY}' for table in SPANNING),
)
"""A lone selector gives the time of the point that it chose."""


class InfluxPast:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def stays(self) -> list[KeptStay]:
        cases, minutes, gases, *firsts = self._query(_LISTING, {})
        beds: defaultdict[Who, list[str]] = defaultdict(list)
        for case in cases:
            beds[_who(case)].append(_text(case["bed"]))
        # Of a stay's times, the one that is given last stands.
        last_ms = dict(sorted(map(_dated, minutes + gases)))
        first_ms = dict(sorted((_dated(p) for points in firsts for p in points), reverse=True))
        return [KeptStay.of(*who, ms, last_ms.get(who), beds[who]) for who, ms in first_ms.items()]

    def read(self, run: str, patient: str, table: str, last: int = -1) -> list[Row]:
        described = TABLES[table]
        statement = (
            f'SELECT * FROM "{described.name}" WHERE "run" = $run AND "patient" = $patient'
            + (f" ORDER BY time DESC LIMIT {last}" if last > 0 else "")
        )
        [points] = self._query([statement], {"run": tag_value(run), "patient": tag_value(patient)})
        points.sort(key=lambda p: (p["time"], int(p.get("index", 0)), p.get("rule", "")))
        who = {"table": table, "run": run, "patient": patient}
        return [row | who for row in _rows(points, described)]

    def _query(self, statements: Sequence[str], bound: Mapping[str, str]) -> list[list[Row]]:
        with closing(InfluxClient(self._settings, _TIMEOUT_S)) as client:
            return client.query(statements, bound)


def _rows(points: list[Row], table: Table) -> list[Row]:
    """As the monitor gave them. JSON shows 7.0 as 7, and a tag is always text."""
    readers: Mapping[str, Any] = {"number": float, "integer": int, "text": _text, "time": str}
    read_as = {field.name: readers[field.kind] for field in table.fields}
    if "time" in read_as:
        read_as["time"] = lambda time_ns: rfc3339(time_ns // _NS_PER_MS)
    return [{k: read_as[k](v) for k, v in point.items() if k in read_as} for point in points]


def _dated(point: Row) -> tuple[Who, int]:
    return _who(point), point["time"] // _NS_PER_MS


def _who(point: Row) -> Who:
    return _name(point["run"]), _name(point["patient"])


def _name(tag: str) -> str:
    """The inverse of `tag_value`."""
    return re.sub("%([0-9A-F]{2})", lambda match: chr(int(match[1], 16)), tag)


def _text(field: str) -> str:
    return field.replace("␊", "\n")
