"""A minute's row: its signals, supply and demand, and forecasts. No row looks ahead."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oxywatch.models.garix.model import Garix, Perfusion
from oxywatch.models.oxygen import Column, extraction_ratio, oxygen_delivery_ml_min_m2
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.phases import Placing, Timeline
from oxywatch.monitor.chart.pump_runs import run_totals
from oxywatch.monitor.chart.substitutes import SUBSTITUTES, may_serve, served
from oxywatch.monitor.derived import MINUTE_NUMBERS, MINUTE_POSITION
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import CEREBRAL_NIRS, HELD, SAMPLED, SIGNALS, STAND_INS
from oxywatch.monitor.times import MINUTE_MS, Integers

HB_ON_PUMP_MIN = 60
"""On the pump, Hb is held this long, and never from before the run: the prime dilutes it."""

_WARM_DEMAND_ML_MIN_M2, _Q10 = 115.0, 2.5

_BYPASS, _ECMO = PHASES.index("bypass"), PHASES.index("ecmo")


@dataclass(frozen=True, slots=True)
class Minutes:
    minute: Integers
    placing: Placing
    case: Integers
    """Positions in the patient's case history."""
    numbers: Column
    """By `MINUTE_NUMBERS` and minute. NaN is unknown."""

    def __getitem__(self, name: str) -> Column:
        column: Column = self.numbers[MINUTE_POSITION[name]]
        return column

    def __setitem__(self, name: str, column: Column) -> None:
        self.numbers[MINUTE_POSITION[name]] = column


def held(
    observed: tuple[Integers, Column], minute: Integers, fresh_min: int
) -> tuple[Column, Column]:
    """The last observed value at each minute, and its age. Both are NaN once it is stale."""
    observed_minute, values = observed
    if not len(values):
        return np.full(len(minute), np.nan), np.full(len(minute), np.nan)
    last = observed_minute.searchsorted(minute, side="right") - 1
    age_min = minute - observed_minute[last]
    fresh = (last >= 0) & (age_min <= fresh_min)
    return np.where(fresh, values[last], np.nan), np.where(fresh, age_min, np.nan)


def alert_demand_vo2i(demand_vo2i: Column, temp_c: Column) -> Column:
    """Never below a plain Q10 line: a fitted spline can bend too low in the cold, or abstain."""
    floor: Column = _WARM_DEMAND_ML_MIN_M2 * _Q10 ** ((temp_c - 37) / 10)
    return np.fmax(demand_vo2i, floor)


def derive(
    chart: Chart,
    timeline: Timeline,
    garix: Garix,
    supply_limits: Sequence[float],
    start: int,
    stop: int,
) -> Minutes:
    """The rows of the minutes from `start`, which must not cut a pump run, to before `stop`.

    `supply_limits` has, for each case in the history, the share of delivery that demand may take.
    """
    first, last = chart.means.minute.searchsorted([start, stop])
    minute = chart.means.minute[first:last]
    numbers = np.full((len(MINUTE_NUMBERS), len(minute)), np.nan)
    numbers[: len(SAMPLED)] = chart.means.values[:, first:last]
    rows = Minutes(minute, timeline.place(minute), chart.history.positions(minute), numbers)
    if len(minute):
        _stand_in(rows, chart)
        _hold(rows, chart)
        _substitute(rows, chart)
        rows["nirs_drop_pct"] = nirs_drop_pct(minute, [rows[n] for n in CEREBRAL_NIRS], chart)
        _transport(rows, chart)
        if rows.placing.pump_run.any():
            _demand(rows, chart, garix, supply_limits)
            _pump_runs(rows, chart, timeline, garix)
    return rows


def of_case(chart: Chart, positions: Integers, name: str) -> Column:
    values = np.array([getattr(case, name) for case in chart.history.cases], dtype=np.float64)
    return values[positions]


def _stand_in(rows: Minutes, chart: Chart) -> None:
    """A stand-in keeps its own column only while the signal itself is fresh."""
    for spare, main in STAND_INS.items():
        if (spared := ~np.isnan(rows[spare])).any():
            own, _ = held(chart.means.observed(main), rows.minute, SIGNALS[main].fresh_min)
            np.copyto(rows[main], np.where(np.isnan(own), rows[spare], own), where=spared)
            rows[spare][np.isnan(own)] = np.nan


def _substitute(rows: Minutes, chart: Chart) -> None:
    for name, spares in SUBSTITUTES.items():
        offered = (spare for spare in spares if not np.isnan(rows[spare]).all())
        if any(may_serve(spare, rows.minute, chart).any() for spare in offered):
            rows[name], _ = held(served(name, chart), rows.minute, 0)


def _hold(rows: Minutes, chart: Chart) -> None:
    for name, age in HELD.items():
        observed = chart.observed(name, int(rows.minute[0]))
        rows[name], rows[age] = held(observed, rows.minute, SIGNALS[name].fresh_min)
    limit_min = np.minimum(rows.minute - rows.placing.run_start, HB_ON_PUMP_MIN)
    stale = (rows.placing.pump_run > 0) & (rows["hb_age_min"] > limit_min)
    rows["hb_g_dl"][stale] = rows["hb_age_min"][stale] = np.nan


def nirs_drop_pct(minute: Integers, probes_pct: Sequence[Column], chart: Chart) -> Column:
    """The largest fall of any of `CEREBRAL_NIRS` from its baseline in force."""
    drop_pct = np.full(len(minute), np.nan)
    for mark in chart.marks("nirs_baseline"):
        since = minute.searchsorted(mark.time_ms // MINUTE_MS)
        baselines_pct = np.array(chart.nirs_baseline(mark), dtype=np.float64)[:, None]
        drop_pct[since:] = 100 * (1 - np.fmin.reduce(probes_pct / baselines_pct)[since:])
    return drop_pct


def _transport(rows: Minutes, chart: Chart) -> None:
    rows["bsa_m2"] = bsa_m2 = of_case(chart, rows.case, "bsa_m2")
    flow_l_min, ci = rows["flow_l_min"], rows["ci_l_min_m2"]
    np.copyto(ci, flow_l_min / bsa_m2, where=np.isnan(ci))
    np.copyto(flow_l_min, ci * bsa_m2, where=np.isnan(flow_l_min))

    # Off the pump, delivery needs a measured cardiac output, and the oximeter may stand for SaO2.
    pumped = (rows.placing.pump_run > 0) | (rows.placing.phase == _ECMO)
    ci = np.where(pumped, ci, rows["cardiac_output_l_min"] / bsa_m2)
    sao2_pct = np.where(np.isnan(rows["sao2_pct"]) & ~pumped, rows["spo2_pct"], rows["sao2_pct"])
    rows["do2i"] = oxygen_delivery_ml_min_m2(
        ci_l_min_m2=ci, hb_g_dl=rows["hb_g_dl"], sao2_pct=sao2_pct
    )
    rows["oer"] = extraction_ratio(sao2_pct=sao2_pct, svo2_pct=rows["svo2_pct"])
    rows["vo2i"] = rows["do2i"] * rows["oer"]


def _demand(rows: Minutes, chart: Chart, garix: Garix, supply_limits: Sequence[float]) -> None:
    temp_c = np.where(rows.placing.phase == _BYPASS, rows["temp_c"], np.nan)
    age_days, weight_kg = (
        of_case(chart, rows.case, "age_days"),
        of_case(chart, rows.case, "weight_kg"),
    )
    rows["demand_vo2i"] = demand = garix.demand_vo2i(temp_c, age_days, weight_kg)
    rows["required_oer"] = demand / np.where(rows["do2i"] > 0, rows["do2i"], np.nan)
    rows["alert_demand_vo2i"] = alert_demand_vo2i(demand, temp_c)
    rows["target_do2i"] = rows["alert_demand_vo2i"] / np.maximum(supply_limits, 0.01)[rows.case]


def _pump_runs(rows: Minutes, chart: Chart, timeline: Timeline, garix: Garix) -> None:
    run = rows.placing.pump_run
    on_bypass = rows.placing.phase == _BYPASS
    for number in set(run.tolist()) - {0}:
        members = np.flatnonzero(run == number)
        own = slice(members[0], members[-1] + 1)
        minute = rows.minute[own]
        forecast = garix.forecast(
            Perfusion(
                minute=minute,
                ci_l_min_m2=rows["ci_l_min_m2"][own],
                hb_g_dl=rows["hb_g_dl"][own],
                sao2_pct=rows["sao2_pct"][own],
                oer=np.where(on_bypass[own], rows["oer"][own], np.nan),
                temp_c=rows["temp_c"][own],
                demand_vo2i=rows["demand_vo2i"][own],
            )
        )
        for name in ("oer_next", "oer_next_lo", "oer_next_hi", "oer_10"):
            rows[name][own] = getattr(forecast, name)
        rows["pump_run"][own] = number
        shortfall = rows["target_do2i"][own] - rows["do2i"][own]
        for name, column in run_totals(minute, shortfall, chart, timeline).items():
            rows[name][own] = column
