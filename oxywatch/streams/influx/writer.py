"""Writes rows to InfluxDB, so that each point holds its row's last revision and no more."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from oxywatch.monitor.columns import Row
from oxywatch.settings import Settings
from oxywatch.streams.influx.client import InfluxClient, InfluxError, PointFilter, RefusedQueryError
from oxywatch.streams.influx.line_protocol import OPEN, Key, key, line
from oxywatch.streams.influx.traces import StoreTurn

_LINES_A_REQUEST = 2_000
_SERIES_A_QUERY = 100
_TIMEOUT_S = 15

# The status does not say whether the points are at fault: a proxy or a wrong URL gives 400 too.
_SOME_STORED = re.compile("partial write|points beyond retention")
_BAD_LINE = re.compile(
    "unable to parse|failed to parse|pars(e|ing) (for line protocol )?(failed|error)"
    "|field type conflict|column type mismatch"
)

_logger = logging.getLogger(__name__)


class InfluxWriter:
    def __init__(self, settings: Settings) -> None:
        self.client = InfluxClient(settings, _TIMEOUT_S)
        self.turn = StoreTurn()
        self._warned = False

    def close(self) -> None:
        self.client.close()

    def write(self, rows: Iterable[Row]) -> None:
        """Returns once they are stored, each replacing the whole of any earlier revision."""
        points = {key(row): row for row in rows}
        if unstorable := [point for point in points if not point.storable]:
            _logger.error("%d rows lie past the year 2262, where InfluxDB ends", len(unstorable))
            for point in unstorable:
                del points[point]
        try:
            self._delete_outdated(
                {p: row for p, row in points.items() if row.get("revision", 1) > 1}
            )
        except RefusedQueryError as refusal:
            if not self._warned:
                _logger.warning("Revised rows may keep values that they have lost: %s", refusal)
            self._warned = True
        lines = [line(row, point) for point, row in points.items()]
        for at in range(0, len(lines), _LINES_A_REQUEST):
            self._write(lines[at : at + _LINES_A_REQUEST])

    def delete(self, points: Iterable[Key]) -> None:
        filters = [PointFilter(p.table, p.tags, (p.time_ns, p.time_ns)) for p in points]
        if filters and self.turn.notes:
            self.client.write(self.turn.lines())
            filters.append(self.turn.checks)
        if filters:
            self.client.delete(filters)

    def _write(self, lines: list[str]) -> None:
        try:
            self.client.write([*lines, *self.turn.lines()])
        except InfluxError as error:
            blamed = error.answer if error.status in (400, 422) else ""
            if _SOME_STORED.search(blamed):
                _logger.error("%s, refusing some of %d rows for good", error, len(lines))
            elif not (_BAD_LINE.search(blamed) or error.status == 413):
                raise
            elif len(lines) == 1:
                _logger.error("%s, refusing one row for good", error)
            else:
                # InfluxDB 2 and 3 store nothing of a request that is too large or has a bad line.
                self._write(lines[: len(lines) // 2])
                self._write(lines[len(lines) // 2 :])

    def _delete_outdated(self, revised: Mapping[Key, Row]) -> None:
        """InfluxDB merges a point into the one it replaces, so a field can only go with its point.

        Deleting is slow, and few revisions lose a field, so this looks first.
        """
        times: defaultdict[Key, list[int]] = defaultdict(list)
        for point in revised:
            times[point._replace(time_ns=0)].append(point.time_ns)
        series = list(times)
        for at in range(0, len(series), _SERIES_A_QUERY):
            some = series[at : at + _SERIES_A_QUERY]
            found = self.client.select(
                [PointFilter(s.table, s.tags, (min(times[s]), max(times[s]))) for s in some]
            )
            self.delete(
                one._replace(time_ns=stored["time"])
                for one, points in zip(some, found, strict=True)
                for stored in points
                if (row := revised.get(one._replace(time_ns=stored["time"])))
                and stored.keys() - row.keys() - {"time", OPEN}
            )
