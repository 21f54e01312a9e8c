"""The geometry of time charts. The `chart` macro draws it as SVG."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import NamedTuple

import numpy as np

from oxywatch.dashboards.report.measures import Window, carried_by_pump
from oxywatch.dashboards.report.record import ReviewedCase
from oxywatch.dashboards.report.stood import stood
from oxywatch.dashboards.venous_gases import venous_gases
from oxywatch.models.oxygen import Column
from oxywatch.monitor.columns import minute_of
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.tables import LABELLED
from oxywatch.monitor.times import MINUTE_MS, parse_ms

LEFT, _RIGHT, _TOP, _HEADING = 36, 14, 24, 28
_STEPS_MIN = (5, 10, 15, 30, 60, 120, 240, 360, 720, 1440)


class ChartLine(NamedTuple):
    column: str
    label: str
    style: str


class Layout(NamedTuple):
    title: str
    height: int
    traces: tuple[ChartLine, ...]
    band: tuple[str, ...] = ()
    """The columns of an interval's low and high ends."""


def _line(column: str, style: str) -> ChartLine:
    return ChartLine(column, LABELLED[column].label, style)


SUPPLY = Layout(
    "DO2i on bypass, mL/min/m²",
    130,
    (_line("do2i", "first"), _line("target_do2i", "target")),
)
_SATURATION = Layout(
    "Saturation, %",
    80,
    (
        _line("svo2_pct", "first"),
        _line("nirs_left_pct", "second"),
        _line("nirs_right_pct", "third"),
        _line("nirs_cerebral_pct", "second"),
        _line("nirs_somatic_pct", "fifth"),
        _line("spo2_pct", "fourth"),
    ),
)
_TEMPERATURE = Layout(
    "Temperature, °C",
    56,
    (
        ChartLine("temp_c", "Patient", "first"),
        ChartLine("arterial_temp_c", "Outlet", "third"),
        ChartLine("venous_temp_c", "Inlet", "second"),
    ),
)
_FLOW = Layout("Flow index, L/min/m²", 44, (ChartLine("ci_l_min_m2", "", "first"),))
_HB = Layout("Hb, g/dL", 36, (ChartLine("hb_g_dl", "", "first"),))
_PRESSURE = Layout("MAP, mmHg", 44, (ChartLine("map_mmhg", "", "first"),))
_LACTATE = Layout("Lactate, mmol/L", 36, (ChartLine("lactate_mmol_l", "", "first"),))
OPERATION = (SUPPLY, _FLOW, _HB, _SATURATION, _TEMPERATURE, _PRESSURE, _LACTATE)
_HEART_RATE = Layout("Heart rate, /min", 44, (ChartLine("hr_bpm", "", "fourth"),))
STAY = (_SATURATION, _PRESSURE, _LACTATE)
_VENOUS_GAS = ChartLine("so2_pct", "Venous gas", "gas")
BALANCE = (
    Layout(
        "Venous saturation, %",
        150,
        (_line("svo2_pct", "second"), _line("svo2_est_pct", "first"), _VENOUS_GAS),
        ("svo2_est_lo", "svo2_est_hi"),
    ),
    Layout("Extraction", 56, (_line("oer_est", "third"), _line("oer_own", "target"))),
    Layout("Qp:Qs", 44, (ChartLine("qp_qs", "", "first"),), ("qp_qs_lo", "qp_qs_hi")),
    _HEART_RATE,
)


@dataclass(slots=True)
class Panel:
    title: str
    top: float
    bottom: float
    ticks: list[tuple[float, float]]
    """Each grid line's height and value."""
    lines: list[tuple[ChartLine, str]]
    deficit: str = ""
    band: str = ""


@dataclass(slots=True)
class TimeChart:
    width: int
    start: int
    stop: int
    left: float = LEFT
    bottom: float = _TOP
    panels: list[Panel] = field(default_factory=list)
    phases: list[tuple[float, float, str]] = field(default_factory=list)
    times: list[tuple[float, str]] = field(default_factory=list)
    alerts: list[tuple[float, str]] = field(default_factory=list)
    worst: tuple[float, float] | None = None
    gaps: list[tuple[float, float]] = field(default_factory=list)
    """Bypass that could not be assessed."""

    @property
    def right(self) -> float:
        return self.width - _RIGHT

    @property
    def scale(self) -> float:
        return (self.right - LEFT) / (self.stop - self.start)

    def x(self, minute: float) -> float:
        return round(LEFT + (min(max(minute, self.start), self.stop) - self.start) * self.scale, 1)


def time_chart(
    record: ReviewedCase,
    layouts: Sequence[Layout],
    period: tuple[int, int],
    zone: tzinfo,
    worst: Window | None = None,
    width: int = 900,
) -> TimeChart:
    chart = TimeChart(width, *period)
    for layout in layouts:
        if panel := _panel(record, layout, chart):
            chart.panels.append(panel)
            chart.bottom = panel.bottom
    chart.phases = [
        (chart.x(stretch.start), chart.x(stretch.stop), stretch.phase)
        for stretch in record.stretches
        if stretch.stop > chart.start and stretch.start < chart.stop
    ]
    chart.times = list(_times(chart, zone))
    for alert in record.true_alerts:
        if chart.start <= (minute := parse_ms(alert["start"]) / MINUTE_MS) <= chart.stop:
            chart.alerts.append((chart.x(minute), alert["rule"]))
    if worst and chart.start <= worst.start < chart.stop:
        chart.worst = chart.x(worst.start), chart.x(worst.stop)
    return chart


def round_ticks(low: float, high: float, count: int) -> list[float]:
    """About `count` steps of a round size that cover the range."""
    least = max(high - low, 1e-3 if high > low else 1) / count
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    first = math.floor(low / step)
    return [round(n * step, 6) for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _series(record: ReviewedCase, column: str, chart: TimeChart) -> tuple[Column, Column]:
    rows = record.rows
    if column == _VENOUS_GAS.column:
        gases = venous_gases(record.scored.rows("gases"))
        drawn = [(minute_of(gas), gas[column]) for gas in gases]
        minute, values = np.array(drawn).reshape(-1, 2).T
    elif column == "lactate_mmol_l":
        minute, values = np.array(record.lactates).reshape(-1, 2).T
    else:
        minute, values = rows.minute.astype(float), rows[column]
    if column == "do2i":
        values = np.where(rows.placing.phase == PHASES.index("bypass"), values, np.nan)
    shown = (minute >= chart.start) & (minute < chart.stop) & ~np.isnan(values)
    return minute[shown], values[shown]


def _panel(record: ReviewedCase, layout: Layout, chart: TimeChart) -> Panel | None:
    every = {trace: _series(record, trace.column, chart) for trace in layout.traces}
    series = {trace: points for trace, points in every.items() if len(points[0])}
    if not series:
        return None
    ends = [_series(record, column, chart) for column in layout.band]
    values = np.concatenate([values for _, values in series.values()])
    # A ratio's interval can be vast. It is cut off at the top, lest it flatten the line.
    values = np.concatenate([values, *(np.minimum(end, 1.5 * values.max()) for _, end in ends)])
    low = 0 if layout in (SUPPLY, _FLOW, _LACTATE) else values.min()
    ticks = round_ticks(
        low, max(values.max(), low + (0.2 if values.max() < 1 else 1)), max(2, layout.height // 18)
    )
    top = chart.bottom + _HEADING
    bottom = top + layout.height

    def y(value: Column) -> Column:
        return np.interp(value, [ticks[0], ticks[-1]], [bottom, top]).round(1)

    def x(minute: Column) -> Column:
        return (LEFT + (minute + 0.5 - chart.start) * chart.scale).round(1)

    lines = []
    for trace, (minute, values) in series.items():
        spot_values = (np.diff(minute) > 1).sum() >= len(minute) // 2
        style = f"{trace.style} dots" if spot_values else trace.style
        lines.append((trace._replace(style=style), _path(minute, x(minute), y(values))))
    grid = list(zip(y(np.array(ticks)).tolist(), ticks, strict=True))
    panel = Panel(layout.title, top, bottom, grid, lines)
    if ends:
        (minute, lows), (_, highs) = ends
        panel.band = _band(chart, minute, y(lows), y(highs))
    if layout is SUPPLY:
        rows = record.rows
        held, row = stood(record, ~np.isnan(rows["do2i"]))
        short = ((rows["do2i"] < rows["target_do2i"]) & carried_by_pump(record))[row]
        short &= (held >= chart.start) & (held < chart.stop)
        bars = (held[short], y(rows["target_do2i"][row[short]]), y(rows["do2i"][row[short]]))
        panel.deficit = "".join(
            f"M{chart.x(minute)} {target}H{chart.x(minute + 1)}V{delivery}H{chart.x(minute)}z"
            for minute, target, delivery in zip(*bars, strict=True)
        )
    return panel


def _band(chart: TimeChart, minute: Column, low_y: Column, high_y: Column) -> str:
    """A bar for each unit of width that holds a minute, as tall as all its intervals."""
    if not len(minute):
        return ""
    left, first = np.unique(LEFT + (minute - chart.start) * chart.scale // 1, return_index=True)
    bars = left, np.maximum.reduceat(low_y, first), np.minimum.reduceat(high_y, first)
    width = math.ceil(chart.scale)
    return "".join(f"M{x:g} {a}h{width}V{b}h-{width}z" for x, a, b in zip(*bars, strict=True))


def _path(minute: Column, x: Column, y: Column) -> str:
    """A line that breaks at every missing minute. A lone value is a dot."""
    begins = np.diff(minute, prepend=-np.inf) > 1
    # Of the minutes that share a unit of width, the extremes are all that can be seen.
    bucket = np.cumsum(begins | (np.diff(x // 1, prepend=-1) > 0))
    order = np.lexsort((y, bucket))
    edge = np.diff(bucket[order], prepend=0, append=0) != 0
    kept = begins.copy()
    kept[order[edge[:-1] | edge[1:]]] = True
    points = zip(begins[kept].tolist(), x[kept].tolist(), y[kept].tolist(), strict=True)
    return "".join(f"M{x} {y}h0" if begin else f"L{x} {y}" for begin, x, y in points)


def _times(chart: TimeChart, zone: tzinfo) -> Iterator[tuple[float, str]]:
    least_min = 60 / chart.scale
    step = next((s for s in _STEPS_MIN if s >= least_min), math.ceil(least_min / 1440) * 1440)
    offset = datetime.fromtimestamp(chart.start * 60, zone).utcoffset()
    ahead_min = int(offset.total_seconds()) // 60 if offset else 0
    for minute in range(chart.start + -(chart.start + ahead_min) % step, chart.stop + 1, step):
        moment = datetime.fromtimestamp(minute * 60, zone)
        dated = step >= 1440 or (step >= 120 and moment.hour == 0)
        yield chart.x(minute), moment.strftime("%d %b" if dated else "%H:%M")
