"""One patient's whole stay: the timeline, the pump runs, and the gases with their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from oxywatch.dashboards.bedside.beds import last_standing
from oxywatch.dashboards.bedside.sources import Rows
from oxywatch.dashboards.bedside.venous import CURVE
from oxywatch.dashboards.venous_gases import venous_gases
from oxywatch.models.lung.distribution import vq_distribution
from oxywatch.monitor.chart.pump_runs import nadir, pump_alone
from oxywatch.monitor.columns import Row, minute_of
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import SAMPLED
from oxywatch.monitor.times import MINUTE_MS, parse_ms

# fmt: off
CHARTED = (
    *SAMPLED, "do2i", "target_do2i", "vo2i", "total_vo2i", "alert_demand_vo2i", "oer", "needed_oer",
    "oer_next_lo", "oer_next_hi",
)
_TOTALS = (
    "pump_run", "run_min", "bypass_min", "arrest_min", "cerebral_min", "weaning_min", "clamp_min",
    "assessed_min", "deficit_min", "deficit_area",
)
# fmt: on
_REJECTIONS = 20


@dataclass(frozen=True, slots=True)
class Distribution:
    """Shares of cardiac output for each decade of V/Q."""

    vq: list[float]
    flow: list[float]
    ventilation: list[float]
    narrowest_flow: list[float]
    widest_flow: list[float]
    """Blood flow at the two ends of logSD's 90% interval."""


@dataclass(frozen=True, slots=True)
class Stay:
    series: dict[str, list[float | None]]
    """Minutes by the column, with their starts under `time_ms`. A row of nulls marks a gap."""
    phases: list[tuple[int, str]]
    """When each phase began."""
    pump_runs: list[Row]
    alerts: list[Row]
    events: list[Row]
    gases: list[Row]
    glenn: list[Row]
    vq: list[Row]
    rejected: list[Row]
    """The last few values that were refused."""
    distribution: Distribution | None
    """Of the last arterial gas, where its inputs could tell the spread of V/Q."""
    garix_model: str | None
    balance_model: str | None
    venous_gases: list[Row]


def read_stay(store: Rows, run: str, patient: str) -> Stay:
    minutes = store.read(run, patient, "minutes")
    tables = {
        name: store.read(run, patient, name)
        for name in ("alerts", "events", "gases", "glenn", "vq")
    }
    by_phase = groupby(minutes, lambda row: row["phase"])
    return Stay(
        series=_series(minutes),
        rejected=store.read(run, patient, "rejected", _REJECTIONS),
        phases=[(parse_ms(next(rows)["time"]), phase) for phase, rows in by_phase],
        pump_runs=_pump_runs(minutes),
        distribution=_distribution(last_standing(tables["vq"], "arterial")),
        garix_model=minutes[-1]["model"] if minutes else None,
        balance_model=next(
            (m["balance_model"] for m in minutes[::-1] if "balance_model" in m), None
        ),
        venous_gases=venous_gases(tables["gases"]),
        **tables,
    )


def _series(minutes: Sequence[Row]) -> dict[str, list[float | None]]:
    times_ms: list[int] = []
    rows: list[Row] = []
    for row in minutes:
        time_ms = parse_ms(row["time"])
        if times_ms and time_ms - times_ms[-1] > MINUTE_MS:
            times_ms.append(times_ms[-1] + MINUTE_MS)
            rows.append({})
        times_ms.append(time_ms)
        rows.append(row)
    used = set().union(*minutes)
    columns = {name: [row.get(name) for row in rows] for name in (*CHARTED, *CURVE) if name in used}
    return {"time_ms": [*times_ms], **columns}


def _pump_runs(minutes: Sequence[Row]) -> list[Row]:
    runs = []
    pumped = (row for row in minutes if "pump_run" in row)
    for _, group in groupby(pumped, lambda row: row["pump_run"]):
        rows = list(group)
        totals = {name: rows[-1][name] for name in _TOTALS if name in rows[-1]}
        minute = np.array([minute_of(row) for row in rows])
        do2i, ci = (np.array([row.get(n, np.nan) for row in rows]) for n in ("do2i", "ci_l_min_m2"))
        phase = np.array([PHASES.index(row["phase"]) for row in rows])
        run_start = int(minute[0] + 1 - rows[0]["run_min"])
        at = nadir(do2i, pump_alone(minute, do2i, ci, phase, run_start))
        lowest = {} if at is None else {"nadir_do2i": rows[at]["do2i"]}
        runs.append({"time": rows[0]["time"], **totals, **lowest})
    return runs


def _distribution(score: Row | None) -> Distribution | None:
    if not score or not {"log_sd", "mean_vq", "shunt_pct"} <= score.keys():
        return None
    (vq, flow, ventilation), (_, narrowest, _), (_, widest, _) = (
        vq_distribution(shunt_pct=score["shunt_pct"], log_sd=score[name], mean_vq=score["mean_vq"])
        for name in ("log_sd", "log_sd_lo", "log_sd_hi")
    )
    return Distribution(*(c.round(5).tolist() for c in (vq, flow, ventilation, narrowest, widest)))
