"""The venous saturation that a bed's card draws, from the pump through the night."""

from collections.abc import Sequence
from dataclasses import dataclass

from oxywatch.dashboards.bedside.sources import Rows
from oxywatch.dashboards.venous_gases import venous_gases
from oxywatch.monitor.columns import Row
from oxywatch.monitor.times import MINUTE_MS, parse_ms
from oxywatch.streams.readings import DatedValue

CURVE = ("svo2_pct", "svo2_est_pct", "svo2_est_lo", "svo2_est_hi")
_SPAN_MIN, _STEP_MIN = 720, 5
_MAX_GASES = 100


@dataclass(frozen=True, slots=True)
class VenousCurve:
    span_ms: int
    step_ms: int
    series: dict[str, list[float | None]]
    """The last minute of each step, by the column, with its start under `time_ms`."""
    gases: list[DatedValue]


def read_curve(store: Rows, run: str, patient: str, recent: Sequence[Row]) -> VenousCurve | None:
    """None unless the `recent` minutes hold an estimate."""
    if not any("svo2_est_pct" in row for row in recent):
        return None
    step_ms = _STEP_MIN * MINUTE_MS
    dated = ((parse_ms(row["time"]), row) for row in store.read(run, patient, "minutes", _SPAN_MIN))
    points = {time_ms // step_ms: (time_ms, row) for time_ms, row in dated}.values()
    series = {name: [row.get(name) for _, row in points] for name in CURVE}
    gases = venous_gases(store.read(run, patient, "gases", _MAX_GASES))
    return VenousCurve(
        span_ms=_SPAN_MIN * MINUTE_MS,
        step_ms=step_ms,
        series={"time_ms": [time_ms for time_ms, _ in points], **series},
        gases=[(gas["so2_pct"], parse_ms(gas["time"])) for gas in gases],
    )
