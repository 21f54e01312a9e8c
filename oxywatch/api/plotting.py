"""One case as a Matplotlib figure, with the panels of its report."""

from collections.abc import Iterator
from datetime import UTC, tzinfo
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib import dates, pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oxywatch.dashboards.report.charts import BALANCE, OPERATION, SUPPLY, ChartLine, Layout
from oxywatch.errors import InputError
from oxywatch.formats.files.clocks import is_undated
from oxywatch.models.oxygen import Column
from oxywatch.monitor.chart.charted import standing
from oxywatch.monitor.tables import LABELLED

_COLOURS = {
    "first": "#12639e", "second": "#1b8a7a", "third": "#c2700e", "fourth": "#8257b5",
    "fifth": "#566672", "target": "#17252f", "gas": "#17252f",
}  # fmt: skip
_PHASE_COLOURS = {
    "bypass": "#c5dff0", "weaning": "#dcebf5", "arrest": "#d9c8ee",
    "cerebral_perfusion": "#bfe5dd", "ecmo": "#f6dfba",
}  # fmt: skip
_RED, _GREY = "#c5302b", "#e6ebee"
_MINUTE = 1 / 1440
"""In Matplotlib's days."""
_MOST_RULES = 8


def plot_case(
    patient: str, minutes: pd.DataFrame, alerts: pd.DataFrame, gases: pd.DataFrame, zone: tzinfo
) -> Figure:
    if minutes["run"].nunique() > 1:
        raise InputError("that patient is in several runs; score one run at a time to plot it")
    gases = gases[gases["status"] == "reported"]
    panels = [
        (layout, lines)
        for layout in (*OPERATION, *BALANCE)
        if (lines := dict(_lines(layout, minutes, gases)))
    ]
    if minutes.empty or not panels:
        raise InputError("that patient has no trend to plot; see the tables `gases` and `cases`")
    rules = alerts["rule"].value_counts().index[:_MOST_RULES].tolist()
    heights = [0.3 + 0.16 * len(rules), *(0.5 + layout.height / 110 for layout, _ in panels)]
    figure, (top, *axes) = pyplot.subplots(
        len(heights), sharex=True, height_ratios=heights, layout="constrained"
    )
    figure.set_size_inches(10, 0.8 + sum(heights) + 0.25 * len(panels))
    _draw_course(top, minutes, alerts, rules)
    top.set_title(patient, loc="left", weight="bold", parse_math=False)
    for axis, (layout, lines) in zip(axes, panels, strict=True):
        _draw_panel(axis, layout, lines, minutes)
    zone = UTC if is_undated(minutes["time"].iloc[0].timestamp() * 1000) else zone
    with pyplot.rc_context({"date.converter": "concise"}):
        axes[-1].xaxis_date(zone)
    axes[-1].set_xlabel(f"Time, {zone}")
    # Left open, a notebook would show it twice, and a loop over cases would keep them all.
    pyplot.close(figure)
    return figure


def _days(times: "pd.Series[pd.Timestamp]") -> Column:
    moments = times.dt.tz_convert(None).to_numpy()
    return np.asarray(dates.date2num(moments))  # type: ignore[no-untyped-call]


def _lines(
    layout: Layout, minutes: pd.DataFrame, gases: pd.DataFrame
) -> Iterator[tuple[ChartLine, pd.DataFrame]]:
    if layout is BALANCE[0] and minutes["svo2_est_pct"].isna().all():
        return
    for line in layout.traces:
        table = minutes[minutes["phase"] == "bypass"] if layout is SUPPLY else minutes
        if line.style == "gas":
            table = gases[gases["site"].isin(["svc", "mixed_venous"])]
        elif line.column == "lactate_mmol_l":
            table = gases
        if len(known := table.dropna(subset=line.column)):
            yield line, known


def _steps(table: pd.DataFrame, *columns: str) -> list[Column]:
    """Each minute, and the values that stood for it, with NaN in a gap."""
    day = _days(table["time"])
    row = np.rint((day - day[0]) / _MINUTE).astype(np.int64)
    source = standing(np.isin(np.arange(row[-1] + 2), row)).source
    at = row.searchsorted(source)
    values = (np.where(source >= 0, table[name].to_numpy()[at], np.nan) for name in columns)
    return [day[0] + _MINUTE * np.arange(len(source)), *values]


def _draw_panel(
    axis: Axes, layout: Layout, lines: dict[ChartLine, pd.DataFrame], minutes: pd.DataFrame
) -> None:
    for line, table in lines.items():
        colour, label = _COLOURS[line.style], line.label or LABELLED[line.column].label
        if "site" in table or table["time"].diff().median() > pd.Timedelta(minutes=20):
            axis.plot(_days(table["time"]), table[line.column], "o", ms=4, c=colour, label=label)
        else:
            day, values = _steps(table, line.column)
            style = "--" if line.style == "target" else "-"
            axis.step(day, values, style, where="post", c=colour, lw=1.2, label=label)
    if layout is SUPPLY:
        day, do2i, target = _steps(next(iter(lines.values())), "do2i", "target_do2i")
        short = np.where(do2i < target, do2i, target)
        axis.fill_between(day, short, target, step="post", color=_RED, alpha=0.45, lw=0)
    if layout.band and len(known := minutes.dropna(subset=list(layout.band))):
        day, low, high = _steps(known, *layout.band)
        axis.fill_between(day, low, high, step="post", alpha=0.18, lw=0)
    axis.set_title(layout.title, loc="left", size="medium")
    axis.grid(color=_GREY)
    axis.spines[["top", "right"]].set_visible(False)
    if len(layout.traces) > 1:
        axis.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")


def _draw_course(axis: Axes, minutes: pd.DataFrame, alerts: pd.DataFrame, rules: list[str]) -> None:
    """A bar of phases, and under it a row of episodes for each rule."""
    edges = np.append(day := _days(minutes["time"]), day[-1] + _MINUTE)
    at = 0
    for phase, rows in groupby(minutes["phase"]):
        start, at = edges[at], at + len(list(rows))
        axis.barh(0, edges[at] - start, 0.9, start, color=_PHASE_COLOURS.get(phase, _GREY), ec="w")
        if edges[at] - start > 0.008 * len(phase) * (edges[-1] - edges[0]):
            axis.text(start, 0, " " + phase.replace("_", " "), va="center", size="x-small")
    for place, rule in enumerate(rules, 1):
        own = alerts[alerts["rule"] == rule]
        start, end = _days(own["start"]), np.nan_to_num(_days(own["end"]), nan=edges[-1])
        axis.barh(place, np.maximum(end - start, _MINUTE), 0.6, start, color=_RED)
    axis.set_yticks(range(len(rules) + 1), ["phase", *rules], size="x-small")
    axis.set_ylim(len(rules) + 0.5, -0.5)
    axis.spines[:].set_visible(False)
    axis.tick_params(length=0)
