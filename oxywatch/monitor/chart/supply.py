"""Supply against demand in the rows of a pump run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oxywatch.models.garix import own_demand
from oxywatch.models.garix.model import Garix, Perfusion
from oxywatch.models.oxygen import (
    Column,
    dissolved_oxygen_ml_min_m2,
    extraction_ratio,
    oxygen_delivery_ml_min_m2,
)
from oxywatch.models.series import highest_lately, or_zero
from oxywatch.monitor.chart import stand_ins
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.minutes import Minutes, of_case
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.pump_runs import run_deficit, run_timers
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import POSITION
from oxywatch.monitor.times import MINUTE_MS, Flags

_BYPASS = PHASES.index("bypass")
_IDLE_SHARE = 0.05


class SupplyLimits(NamedTuple):
    """Where supply is low, and where its alert ends. NaN for a limit that is not in use."""

    low_oer: float
    restored_oer: float
    """Of the extraction that demand would need."""
    low_do2i: float
    restored_do2i: float


def leave_out_idle_seconds(rows: Minutes, chart: Chart) -> None:
    """Bypass that starts part-way through a minute has the mean flow since it started."""
    placing = rows.placing
    for at in np.flatnonzero((placing.phase == _BYPASS) & (rows.minute == placing.start)).tolist():
        if placing.start[at] != placing.run_start[at] and not _was_declared(rows.minute[at], chart):
            continue
        start_ms = int(rows.minute[at]) * MINUTE_MS
        samples = chart.store.readings(start_ms, start_ms + MINUTE_MS - 1)
        for name in ("flow_l_min", "ci_l_min_m2"):
            flow = samples.value[samples.signal == POSITION[name]]
            if len(flow) > 1 and (first := (flow > _IDLE_SHARE * flow.max()).argmax()):
                rows[name][at] = flow[first:].mean()


def fill_in_transport(rows: Minutes, ci_l_min_m2: Column, sao2_pct: Column) -> None:
    rows["do2i"] = oxygen_delivery_ml_min_m2(
        ci_l_min_m2=ci_l_min_m2, hb_g_dl=rows["hb_g_dl"], sao2_pct=sao2_pct
    )
    rows["oer"] = extraction_ratio(sao2_pct=sao2_pct, svo2_pct=rows["svo2_pct"])
    rows["vo2i"] = rows["do2i"] * rows["oer"]


def fill_in(
    run: Minutes, chart: Chart, timeline: Timeline, garix: Garix, limits: Sequence[SupplyLimits]
) -> None:
    # A declared end can leave a few rows off the pump, before the run turns out to have gone on.
    between = run.placing.pump_run == 0
    as_they_were = run.numbers[:, between]
    _measure(run, chart)
    _demand(run, chart, garix, limits)
    _forecast(run, garix)
    run["pump_run"] = run.placing.pump_run.astype(np.float64)
    totals = run_deficit(run.minute, run["do2i"], run["ci_l_min_m2"], run["target_do2i"], timeline)
    for name, column in (run_timers(run.minute, timeline) | totals).items():
        run[name] = column
    run.numbers[:, between] = as_they_were


def _was_declared(minute: int, chart: Chart) -> bool:
    return any(event.time_ms // MINUTE_MS == minute for event in chart.of_type("phase"))


def _measure(run: Minutes, chart: Chart) -> None:
    ci = run["ci_l_min_m2"]
    (run["used_sao2_pct"], run["sao2_from"]), pao2_mmhg = stand_ins.arterial_oxygen(run, chart)
    fill_in_transport(run, ci, run["used_sao2_pct"])
    run["dissolved_do2i"] = dissolved_oxygen_ml_min_m2(ci_l_min_m2=ci, pao2_mmhg=pao2_mmhg)
    run["total_vo2i"] = run["vo2i"] + or_zero(run["dissolved_do2i"])
    # In a dip, uptake reads low whatever the temperature.
    uptake = highest_lately(run["vo2i"], 4)
    used, run["probe_loose"] = stand_ins.temperature(run, uptake)
    run["used_temp_c"], run["temp_from"] = used


def _demand(run: Minutes, chart: Chart, garix: Garix, limits: Sequence[SupplyLimits]) -> None:
    temp_c = np.where(run.placing.judged == _BYPASS, run["used_temp_c"], np.nan)
    size = of_case(chart, run.case, "age_days"), of_case(chart, run.case, "weight_kg")
    run["demand_vo2i"] = garix.demand_vo2i(temp_c, *size)
    run["required_oer"] = run["demand_vo2i"] / np.where(run["do2i"] > 0, run["do2i"], np.nan)

    supply = {"do2i": run["do2i"], "dissolved_do2i": run["dissolved_do2i"]}
    run["alert_demand_vo2i"] = supply["demand_vo2i"] = own_demand.own_demand_vo2i(
        run.minute,
        starting_vo2i=own_demand.starting_demand_vo2i(garix, temp_c, *size),
        temp_c=temp_c,
        oer=run["oer"],
        **supply,
    )
    low, restored, low_do2i, restored_do2i = np.maximum(limits, 0.01)[run.case].T
    run["needed_oer"] = own_demand.needed_oer(**supply)
    run["target_do2i"] = own_demand.target_do2i(**supply, oer_limit=low)
    run["needed_ci_l_min_m2"], run["needed_hb_g_dl"] = own_demand.advice(
        **supply, ci_l_min_m2=run["ci_l_min_m2"], hb_g_dl=run["hb_g_dl"], oer_limit=restored
    )
    if not np.isnan(low_do2i).all():
        _fixed_target(run, np.isnan(low), low_do2i, restored_do2i)


def _fixed_target(run: Minutes, alone: Flags, low_do2i: Column, restored_do2i: Column) -> None:
    """A profile's fixed target stands `alone`, or else wherever it asks for more than demand."""
    more = own_demand.SPARE * restored_do2i / np.where(run["do2i"] > 0, run["do2i"], np.nan)
    hb_g_dl = run["hb_g_dl"] * more
    fixed = {
        "target_do2i": low_do2i,
        "needed_ci_l_min_m2": run["ci_l_min_m2"] * more,
        "needed_hb_g_dl": np.where(hb_g_dl <= own_demand.MOST_HB_G_DL, hb_g_dl, np.nan),
    }
    applies = (run.placing.judged == _BYPASS) & ~np.isnan(low_do2i)
    for name, column in fixed.items():
        np.copyto(run[name], np.where(alone, column, np.maximum(run[name], column)), where=applies)


def _forecast(run: Minutes, garix: Garix) -> None:
    forecast = garix.forecast(
        Perfusion(
            minute=run.minute,
            ci_l_min_m2=run["ci_l_min_m2"],
            hb_g_dl=run["hb_g_dl"],
            sao2_pct=run["used_sao2_pct"],
            oer=run["oer"],
            temp_c=run["used_temp_c"],
            demand_vo2i=run["demand_vo2i"],
        )
    )
    for name in ("oer_next", "oer_next_lo", "oer_next_hi", "oer_10"):
        run[name] = getattr(forecast, name)
