"""What a planned change would do to extraction, and what would meet demand."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oxywatch.errors import InputError
from oxywatch.models.garix import own_demand
from oxywatch.models.garix.dynamics import MAX_OER, expit, log_need, setting_series
from oxywatch.models.garix.model import Garix
from oxywatch.models.garix.perfusion import Features, Perfusion
from oxywatch.models.oxygen import Column, oxygen_delivery_ml_min_m2

MAX_MINUTES = 600


@dataclass(frozen=True, slots=True, kw_only=True)
class Child:
    age_days: float
    weight_kg: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """New settings, reached evenly over `over_min` minutes. One left out is held."""

    ci_l_min_m2: float | None = None
    hb_g_dl: float | None = None
    temp_c: float | None = None
    over_min: int = 1


@dataclass(frozen=True, slots=True)
class Outlook:
    """A row for now and for each minute ahead."""

    minutes_ahead: NDArray[np.int64]
    ci_l_min_m2: Column
    hb_g_dl: Column
    sao2_pct: Column
    temp_c: Column
    do2i: Column
    demand_vo2i: Column
    """GARIX's, for children of this age and weight."""
    required_oer: Column
    """The extraction that would meet this child's own demand."""
    oer: Column
    """NaN from the minute that it passes `MAX_OER`, beyond which the model knows nothing."""
    oer_held: Column
    """The path if nothing were changed."""
    alert_demand_vo2i: Column
    """This child's own demand, which the monitor's target and alerts use."""


@dataclass(frozen=True, slots=True)
class Requirement:
    """Arithmetic, not a forecast. The flow or the Hb meets demand alone, with the other held."""

    do2i: float
    ci_l_min_m2: float
    hb_g_dl: float


def steady_state(
    model: Garix,
    child: Child,
    *,
    ci_l_min_m2: float,
    hb_g_dl: float,
    sao2_pct: float,
    temp_c: float,
    oer: float | None = None,
) -> Perfusion:
    """A history in which nothing has moved. Without a measured `oer`, uptake equals demand."""
    _require_positive(flow=ci_l_min_m2, Hb=hb_g_dl, SaO2=sao2_pct)
    rows = model.dynamics.lags + 1
    ci, hb, sao2, temp = (np.full(rows, float(x)) for x in (ci_l_min_m2, hb_g_dl, sao2_pct, temp_c))
    demand = _demand_vo2i(model, child, temp)
    if oer is None:
        oer = demand[0] / oxygen_delivery_ml_min_m2(ci_l_min_m2=ci, hb_g_dl=hb, sao2_pct=sao2)[0]
    if not 0 < oer <= MAX_OER:
        raise InputError(f"extraction would start at {oer:.2f}; GARIX covers 0 to {MAX_OER}")
    return Perfusion(np.arange(rows), ci, hb, sao2, np.full(rows, oer), temp, demand)


def what_if(
    model: Garix,
    child: Child,
    history: Perfusion,
    plan: Plan,
    minutes: int = 30,
    *,
    own_demand_vo2i: float | None = None,
    dissolved_do2i: float = 0.0,
) -> Outlook:
    """The path from the last row of `history`. Raises InputError with the reason to abstain.

    Unless the child's own demand at that row is given, it is learned from the history.
    `dissolved_do2i` is that row's too.
    """
    if not (1 <= minutes <= MAX_MINUTES and 1 <= plan.over_min <= MAX_MINUTES):
        raise InputError(f"a plan and its outlook must each last 1 to {MAX_MINUTES} minutes")
    _require_positive(flow=plan.ci_l_min_m2, Hb=plan.hb_g_dl)
    dynamics, features = model.dynamics, Features.of(history)
    if not len(features.steps) or features.steps[-1] < dynamics.lags:
        raise InputError(
            f"what-if needs the last {dynamics.lags + 1} minutes complete, "
            f"with the pump running and extraction at most {MAX_OER}"
        )

    ahead = np.arange(minutes + 1)

    def ramp(past: Column, target: float | None) -> Column:
        end = past[-1] if target is None else target
        path: Column = np.interp(ahead, (0, plan.over_min), (past[-1], end))
        return path

    ci, hb = ramp(history.ci_l_min_m2, plan.ci_l_min_m2), ramp(history.hb_g_dl, plan.hb_g_dl)
    sao2, temp = ramp(history.sao2_pct, None), ramp(history.temp_c, plan.temp_c)
    demand = _demand_vo2i(model, child, temp)
    if own_demand_vo2i is None:
        own_demand_vo2i = _learned_vo2i(model, child, history)
    own = own_demand_vo2i * own_demand.share_of_warm(temp) / own_demand.share_of_warm(temp[0])
    need = log_need(ci_l_min_m2=ci, hb_g_dl=hb, sao2_pct=sao2, demand_vo2i=demand)
    settings = setting_series(ci_l_min_m2=ci, hb_g_dl=hb, sao2_pct=sao2, temp_c=temp)

    held = model.held_drive(features, minutes)[:, -1]
    drive = np.column_stack([held + dynamics.drive(settings, need - need[0]), held])
    now = np.full(2, features.levels[0, -1])
    oer = expit(np.vstack([now, dynamics.evolve(now, drive)]))
    oer[np.logical_or.accumulate(oer > MAX_OER)] = np.nan
    do2i = oxygen_delivery_ml_min_m2(ci_l_min_m2=ci, hb_g_dl=hb, sao2_pct=sao2)
    dissolved = dissolved_do2i * ci / ci[0]
    required = own_demand.needed_oer(demand_vo2i=own, do2i=do2i, dissolved_do2i=dissolved)
    return Outlook(ahead, ci, hb, sao2, temp, do2i, demand, required, oer[:, 0], oer[:, 1], own)


def to_meet_demand(
    *, demand_vo2i: float, ci_l_min_m2: float, hb_g_dl: float, sao2_pct: float, oer_limit: float
) -> Requirement:
    """The delivery at which meeting demand takes an extraction of `oer_limit`."""
    _require_positive(demand=demand_vo2i, flow=ci_l_min_m2, Hb=hb_g_dl, SaO2=sao2_pct)
    if not 0 < oer_limit < 1:
        raise InputError("the extraction limit must be a fraction between 0 and 1")
    needed = demand_vo2i / oer_limit
    delivered = oxygen_delivery_ml_min_m2(
        ci_l_min_m2=np.array(ci_l_min_m2), hb_g_dl=np.array(hb_g_dl), sao2_pct=np.array(sao2_pct)
    )
    factor = needed / float(delivered)
    return Requirement(needed, ci_l_min_m2 * factor, hb_g_dl * factor)


def starting_vo2i(model: Garix, child: Child, temp_c: Column) -> Column:
    size = np.array(child.age_days), np.array(child.weight_kg)
    return own_demand.starting_demand_vo2i(model, temp_c, *size)


def _learned_vo2i(model: Garix, child: Child, run: Perfusion) -> float:
    ci = run.ci_l_min_m2
    do2i = oxygen_delivery_ml_min_m2(ci_l_min_m2=ci, hb_g_dl=run.hb_g_dl, sao2_pct=run.sao2_pct)
    learned = own_demand.own_demand_vo2i(
        run.minute,
        starting_vo2i=starting_vo2i(model, child, run.temp_c),
        temp_c=run.temp_c,
        do2i=do2i,
        oer=run.oer,
        dissolved_do2i=np.zeros(len(ci)),
    )
    # Uptake that was too high to learn from is still needed.
    return float(max(learned[-1], do2i[-1] * run.oer[-1]))


def _demand_vo2i(model: Garix, child: Child, temp_c: Column) -> Column:
    demand = model.demand_vo2i(temp_c, np.array(child.age_days), np.array(child.weight_kg))
    if np.isnan(demand).any():
        built = model.demand
        raise InputError(
            "GARIX covers {:g} to {:g} °C, {:.0f} to {:.0f} days of age and {:g} to {:g} kg".format(
                *built.temp_range_c, *built.age_range_days, *built.weight_range_kg
            )
        )
    return demand


def _require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"{name} must be a number above zero")
