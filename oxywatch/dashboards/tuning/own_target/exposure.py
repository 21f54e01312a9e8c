"""The candidate targets, and one case's deficit below each of them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from oxywatch.dashboards.report.measures import carried_by_pump
from oxywatch.dashboards.report.record import ReviewedCase
from oxywatch.dashboards.report.stood import stood
from oxywatch.models.garix.own_demand import target_do2i
from oxywatch.models.oxygen import Column
from oxywatch.monitor.events import PHASES

Family = Literal["fixed", "following"]

TARGETS: dict[Family, Column] = {
    "fixed": np.arange(160.0, 501, 10),
    "following": np.arange(60, 19, -1) / 100,
}
"""From lax to strict: a DO2i in mL/min/m², or the share of it that demand may take."""

LEAST_COVERAGE = 0.8
"""A case that was seen for less of its bypass would pass for one with little deficit."""


@dataclass(frozen=True, slots=True)
class Exposure:
    pump_min: float
    age_days: float
    """NaN where it is unknown."""
    deficits: dict[Family, Column]
    """Minutes and area below each target. A family that the record cannot judge is left out."""


def deficits(do2i: Column, demand_vo2i: Column, dissolved_do2i: Column) -> dict[Family, Column]:
    """From the minutes in which the pump carried the child."""
    following = target_do2i(
        demand_vo2i=demand_vo2i,
        do2i=do2i,
        dissolved_do2i=dissolved_do2i,
        oer_limit=TARGETS["following"][:, None],
    )
    shortfalls: dict[Family, Column] = {
        "fixed": TARGETS["fixed"][:, None] - do2i,
        "following": following - do2i,
    }
    return {
        family: np.array([(short > 0).sum(axis=1), np.fmax(short, 0).sum(axis=1)])
        for family, short in shortfalls.items()
    }


def exposure_of(record: ReviewedCase) -> Exposure | None:
    """None for a case with no bypass, or too little of it seen."""
    rows = record.rows
    seen = stood(record, ~np.isnan(rows["do2i"])).row
    seen = seen[rows.placing.phase[seen] == PHASES.index("bypass")]
    carried = seen[carried_by_pump(record)[seen]]
    bypass_min = sum(s.stop - s.start for s in record.stretches if s.phase == "bypass")
    if not len(carried) or len(seen) < LEAST_COVERAGE * bypass_min:
        return None
    found = deficits(*(rows[n][carried] for n in ("do2i", "alert_demand_vo2i", "dissolved_do2i")))
    if (~np.isnan(rows["alert_demand_vo2i"][seen])).sum() < LEAST_COVERAGE * bypass_min:
        del found["following"]
    age_days = record.chart.history.cases[rows.case[carried][-1]].age_days
    pump_min = sum(s.stop - s.start for s in record.stretches if s.pump_run)
    return Exposure(pump_min, np.nan if age_days is None else age_days, found)
