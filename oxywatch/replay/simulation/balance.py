"""A body's oxygen balance. It shares no equation for demand or dynamics with GARIX."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from oxywatch.models.oxygen import HUFNER_ML_G, Column
from oxywatch.replay.simulation.course import SimulatedChild, lag, stretches, wander

_DISSOLVED_ML_L_MMHG = 0.03
_VENOUS_PO2_MMHG = 40.0
_EVENT_UPTAKE_SHARE = 0.8
_EVENT_MIN = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class Supply:
    ci_l_min_m2: Column
    hb_g_dl: Column
    sao2_pct: Column
    pao2_mmhg: Column

    @property
    def bound_ml_l(self) -> Column:
        return HUFNER_ML_G * self.hb_g_dl * self.sao2_pct / 10

    @property
    def dissolved_ml_l(self) -> Column:
        """The dissolved oxygen that tissues take before haemoglobin gives up any."""
        return _DISSOLVED_ML_L_MMHG * np.maximum(self.pao2_mmhg - _VENOUS_PO2_MMHG, 0.0)

    def ceiling_ml_min_m2(self, extraction_limit: Column) -> Column:
        return self.ci_l_min_m2 * (extraction_limit * self.bound_ml_l + self.dissolved_ml_l)


@dataclass(frozen=True, slots=True, kw_only=True)
class Tissues:
    temp_c: Column
    demand_ml_min_m2: Column
    extraction_limit: Column
    venous_pool_l_m2: float
    perfused_share: Column | float = 1.0
    """The rest of the body is passed by, and takes up nothing."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Balance:
    uptake_ml_min_m2: Column
    svo2_pct: Column
    lactate_mmol_l: Column


def draw_warm_demand_ml_min_m2(child: SimulatedChild, rng: Generator) -> float:
    """Under anaesthesia at 37 °C. For each square metre, it peaks near three years of age."""
    maturity = 0.85 + 0.25 * np.exp(-0.5 * (np.log(child.age_days / 1100) / 1.8) ** 2)
    return float(108 * maturity * rng.lognormal(0, 0.12))


def draw_tissues(
    child: SimulatedChild, time_min: Column, core_c: Column, rng: Generator
) -> Tissues:
    """An anaesthetised child's tissues, which lag the measured temperature."""
    temp_c = lag(core_c, rng.uniform(4, 9))
    warm_demand = draw_warm_demand_ml_min_m2(child, rng)
    q10 = rng.uniform(2.0, 2.9)
    # Cold blood holds on to its oxygen, so less of it can be extracted.
    cold_share = 1 - rng.uniform(0.01, 0.02) * (37 - temp_c)
    return Tissues(
        temp_c=temp_c,
        demand_ml_min_m2=warm_demand
        * q10 ** ((temp_c - 37) / 10)
        * wander(time_min, 0.04, 12, rng),
        extraction_limit=rng.uniform(0.4, 0.6) * cold_share,
        venous_pool_l_m2=rng.uniform(2.0, 4.0),
    )


def settle(supply: Supply, tissues: Tissues) -> Balance:
    """Uptake follows demand until extraction nears its limit; Fick's principle gives SvO2."""
    demand = tissues.demand_ml_min_m2
    ceiling = supply.ceiling_ml_min_m2(tissues.extraction_limit)
    # A rounded minimum, since organs reach their limits one after another.
    reached = demand * tissues.perfused_share
    met = reached * ceiling / (reached**6 + ceiling**6) ** (1 / 6)
    # Part of an oxygen debt is repaid once there is supply to spare.
    repaid = np.minimum(0.4 * lag(reached - met, 12.0), 0.3 * (ceiling - met))
    uptake = met + repaid

    flow = np.maximum(supply.ci_l_min_m2, 1e-6)
    extraction = np.maximum((uptake / flow - supply.dissolved_ml_l) / supply.bound_ml_l, 0.0)
    washout_min = tissues.venous_pool_l_m2 / flow
    return Balance(
        uptake_ml_min_m2=uptake,
        svo2_pct=lag(supply.sao2_pct * (1 - extraction), washout_min),
        lactate_mmol_l=1.1 + 0.4 * lag(np.append(0.0, (demand - met)[1:]), 90.0),
    )


def find_events(
    demand: list[float], uptake: list[float], phase: list[str]
) -> list[tuple[int, int]]:
    short = np.less(uptake, np.multiply(demand, _EVENT_UPTAKE_SHARE))
    short &= np.array(phase) == "bypass"
    return stretches(short, _EVENT_MIN)
