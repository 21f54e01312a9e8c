"""A minute's row: its signals, supply and demand, and forecasts. No row looks ahead."""

from collections.abc import Sequence

import numpy as np

from oxywatch.models.garix.model import Garix
from oxywatch.monitor.chart import supply
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.minutes import Minutes, held, nirs_drop_pct, of_case
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.stand_ins import ON_PUMP_MIN
from oxywatch.monitor.chart.substitutes import SUBSTITUTES, may_serve, served
from oxywatch.monitor.derived import MINUTE_NUMBERS
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import CEREBRAL_NIRS, HELD, SAMPLED, SIGNALS, STAND_INS

_ECMO = PHASES.index("ecmo")


def derive(
    chart: Chart,
    timeline: Timeline,
    garix: Garix,
    limits: Sequence[supply.SupplyLimits],
    start: int,
    stop: int,
) -> Minutes:
    """The rows of the minutes from `start`, which must not cut a pump run, to before `stop`.

    `limits` has those of each case in the history.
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
        supply.leave_out_idle_seconds(rows, chart)
        _transport(rows, chart)
        for number in set(rows.placing.pump_run.tolist()) - {0}:
            members = np.flatnonzero(rows.placing.pump_run == number)
            run = rows.part(slice(members[0], members[-1] + 1))
            supply.fill_in(run, chart, timeline, garix, limits)
    return rows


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
    limit_min = np.minimum(rows.minute - rows.placing.run_start, ON_PUMP_MIN)
    stale = (rows.placing.pump_run > 0) & (rows["hb_age_min"] > limit_min)
    rows["hb_g_dl"][stale] = rows["hb_age_min"][stale] = np.nan


def _transport(rows: Minutes, chart: Chart) -> None:
    rows["bsa_m2"] = bsa_m2 = of_case(chart, rows.case, "bsa_m2")
    flow_l_min, ci = rows["flow_l_min"], rows["ci_l_min_m2"]
    np.copyto(ci, flow_l_min / bsa_m2, where=np.isnan(ci))
    np.copyto(flow_l_min, ci * bsa_m2, where=np.isnan(flow_l_min))
    rows["flow_ml_kg_min"] = 1000 * flow_l_min / of_case(chart, rows.case, "weight_kg")

    # Off the pump, delivery needs a measured cardiac output, and the oximeter may stand for SaO2.
    pumped = (rows.placing.pump_run > 0) | (rows.placing.phase == _ECMO)
    ci = np.where(pumped, ci, rows["cardiac_output_l_min"] / bsa_m2)
    sao2_pct = np.where(np.isnan(rows["sao2_pct"]) & ~pumped, rows["spo2_pct"], rows["sao2_pct"])
    supply.fill_in_transport(rows, ci, sao2_pct)
