"""InfluxQL for panels, variables and annotations. The SDK has no builder for it."""

from collections.abc import Iterable
from typing import Self

from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef

from oxywatch.dashboards.grafana.columns import PanelColumn
from oxywatch.monitor.signals import SIGNALS
from oxywatch.streams.influx.line_protocol import CLOSED_BY, OPEN

SOURCE = DataSourceRef(type_val="influxdb", uid="${source}")

# Grafana has no format that quotes an InfluxQL string, but it does escape a regular expression.
RUN = '"run" =~ /^${run:regex}$/'
PATIENT = RUN + ' AND "patient" =~ /^${patient:regex}$/'
IN_RANGE = "$timeFilter"

FRESH_MIN = SIGNALS["spo2_pct"].fresh_min

# Where the store may not delete, a withdrawn row keeps its old numbers, so its status decides.
STANDING = {
    "minutes": (),
    "gases": ("\"status\" = 'reported'",),
    "glenn": ("\"status\" = 'scored'",),
    "vq": ("\"status\" = 'scored'",),
}

# Points from 0.1.0 lack that field. Before InfluxDB 3, a comparison with an absent field is false.
NOT_ENDED, NOT_REPLACED = (
    f"""("{OPEN}" = 1 OR ("{CLOSED_BY[table]}" != '') = false)""" for table in ("alerts", "events")
)

NEWEST = "ORDER BY time DESC LIMIT 1"
NEWEST_FIRST = "ORDER BY time DESC LIMIT 1000"


def within(minutes: int) -> str:
    """By the clock and not the time picker, so that no range makes an old value current."""
    return f"time > now() - {minutes}m AND time <= now()"


def select(what: Iterable[PanelColumn | str], table: str, *conditions: str, then: str = "") -> str:
    terms = ", ".join(term if isinstance(term, str) else term.selected for term in what)
    return f'SELECT {terms} FROM "{table}" WHERE {" AND ".join(conditions)} {then}'.rstrip()


class Query(Dataquery, Builder[Dataquery]):
    def __init__(self, text: str, **options: object) -> None:
        self._json = {"refId": "A", "datasource": SOURCE, "query": text, "rawQuery": True} | options

    def build(self) -> Self:
        return self

    def to_json(self) -> dict[str, object]:
        return self._json


def series(text: str, named: str = "$col", ref_id: str = "A") -> Query:
    return Query(text, resultFormat="time_series", alias=named, refId=ref_id)


def rows(text: str, ref_id: str = "A") -> Query:
    return Query(text, resultFormat="table", refId=ref_id)
