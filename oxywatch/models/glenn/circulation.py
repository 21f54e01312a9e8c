"""A steady-state, closed-loop Glenn circulation with no antegrade pulmonary flow.

Source: "Machine Learning to Distinguish Physiologic Causes of Hypoxemia After Bidirectional Glenn
Using Bedside Markers", sections 2.2 to 2.8, with the parameter values its authors published.
Flows are indexed to body surface area, so resistances are in mmHg·min·m²/L (indexed Wood units).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oxywatch.models.oxygen import HUFNER_ML_G, Column

MECHANISMS = ("pvr", "vvc", "gas_exchange", "metabolic", "ventricular")
UPPER_BODY_SHARE_OF_VO2 = 0.4


class Spread(NamedTuple):
    """A normal distribution, truncated to `low` to `high`."""

    mean: float
    sd: float
    low: float
    high: float


POPULATION: Mapping[str, Spread] = {
    "hb_g_dl": Spread(15, 1.4, 9.5, 20.5),
    "atrial_mmhg": Spread(5, 1, 2.5, 8),
    "pulmonary_resistance": Spread(3, 0.65, 1, 7),
    "vo2_ml_min_m2": Spread(160, 24, 70, 300),
    "source_mmhg": Spread(68, 6.5, 52, 84),
    "pump_resistance": Spread(1.8, 0.35, 0.9, 2.8),
    "upper_resistance": Spread(28, 4, 18, 40),
    "lower_resistance": Spread(32, 4.5, 20, 46),
    "pulmonary_venous_so2_pct": Spread(98, 0.6, 96, 99.5),
    "resting_hr_bpm": Spread(125, 14, 85, 170),
}

ERROR_SD: Mapping[str, float] = {
    "spo2_pct": 1.2,
    "hr_bpm": 3.0,
    "map_mmhg": 2.0,
    "hb_g_dl": 0.25,
    "glenn_mmhg": 1.0,
    "svc_so2_pct": 1.8,
    "sao2_pct": 1.0,
    "atrial_mmhg": 1.0,
}
"""Measurement error. The first six are the paper's; the last two are our assumptions."""

HR_VARIABILITY_BPM = 2.5
"""The SD of a heart rate about its steady state, before any measurement error."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Traits:
    """The hidden physiology, one element for each patient or moment."""

    hb_g_dl: Column
    atrial_mmhg: Column
    pulmonary_resistance: Column
    vo2_ml_min_m2: Column
    source_mmhg: Column
    pump_resistance: Column
    upper_resistance: Column
    lower_resistance: Column
    pulmonary_venous_so2_pct: Column
    resting_hr_bpm: Column
    collateral_conductance: Column
    """The inverse of a veno-venous collateral's resistance; zero without one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Circulation:
    """The solved state, free of noise. Extreme traits can give saturations below zero."""

    map_mmhg: Column
    glenn_mmhg: Column
    atrial_mmhg: Column
    hr_bpm: Column
    hb_g_dl: Column
    sao2_pct: Column
    svc_so2_pct: Column
    ivc_so2_pct: Column
    qp_l_min_m2: Column
    qs_l_min_m2: Column
    collateral_l_min_m2: Column

    def markers(self) -> dict[str, Column]:
        """What perfect instruments would read, under the names of `ERROR_SD`."""
        return {name: getattr(self, name.replace("spo2", "sao2")) for name in ERROR_SD}


def sample_traits(
    rng: np.random.Generator, count: int, population: Mapping[str, Spread] = POPULATION
) -> Traits:
    """Patients with no mechanism at work."""
    drawn = {}
    for name, (mean, sd, low, high) in population.items():
        values = rng.normal(mean, sd, count)
        while (outside := (values < low) | (values > high)).any():
            values[outside] = rng.normal(mean, sd, outside.sum())
        drawn[name] = values
    return Traits(**drawn, collateral_conductance=np.zeros(count))


def drift_traits(
    traits: Traits,
    rng: np.random.Generator,
    drift_sd: Column | float,
    population: Mapping[str, Spread] = POPULATION,
) -> Traits:
    """The same patients at another time: each trait moves by `drift_sd` between-patient SDs."""
    moved = {}
    for name, (_, sd, low, high) in population.items():
        values = getattr(traits, name)
        moved[name] = np.clip(values + drift_sd * rng.normal(0, sd, len(values)), low, high)
    return replace(traits, **moved)


def perturb(traits: Traits, mechanism: str, severity: Column) -> Traits:
    """Sets one of `MECHANISMS` to work. Severity 0 is its mildest form, not its absence."""
    match mechanism:
        case "pvr":
            raised = traits.pulmonary_resistance * (1.5 + 1.7 * severity)
            return replace(traits, pulmonary_resistance=raised)
        case "vvc":
            return replace(traits, collateral_conductance=1 / (45 - 35 * severity))
        case "gas_exchange":
            return replace(traits, pulmonary_venous_so2_pct=94 - 17 * severity)
        case "metabolic":
            return replace(traits, vo2_ml_min_m2=traits.vo2_ml_min_m2 * (1.2 + 0.6 * severity))
        case "ventricular":
            # Vasoconstriction holds the pressure up until it gives way in the severest states.
            constriction = np.interp(severity, (0, 0.72, 1), (1, 2.45, 1.5))
            return replace(
                traits,
                source_mmhg=traits.source_mmhg * (0.97 - 0.34 * severity**1.3),
                pump_resistance=traits.pump_resistance * (1 + 0.65 * severity**1.15),
                upper_resistance=traits.upper_resistance * constriction,
                lower_resistance=traits.lower_resistance * constriction,
            )
    raise ValueError(f"{mechanism!r} is not one of {', '.join(MECHANISMS)}")


def solve(traits: Traits, upper_vo2_share: Column | float = UPPER_BODY_SHARE_OF_VO2) -> Circulation:
    """Pressures and flows in closed form, then the oxygen balance at the common atrium."""
    glenn_resistance = 1 / (1 / traits.pulmonary_resistance + traits.collateral_conductance)
    upper_conductance = 1 / (traits.upper_resistance + glenn_resistance)
    conductance = upper_conductance + 1 / traits.lower_resistance
    head_mmhg = traits.source_mmhg / (1 + traits.pump_resistance * conductance)
    svc_flow = head_mmhg * upper_conductance
    ivc_flow = head_mmhg / traits.lower_resistance
    gradient_mmhg = svc_flow * glenn_resistance
    pulmonary_flow = gradient_mmhg / traits.pulmonary_resistance
    collateral_flow = gradient_mmhg * traits.collateral_conductance

    # Uptake in saturation points × L/min/m², so that dividing by a flow gives a fall in saturation.
    uptake = 100 * traits.vo2_ml_min_m2 / (10 * HUFNER_ML_G * traits.hb_g_dl)
    upper_fall_pct = upper_vo2_share * uptake / svc_flow
    lower_fall_pct = (1 - upper_vo2_share) * uptake / ivc_flow
    admixture = collateral_flow * upper_fall_pct + ivc_flow * lower_fall_pct
    sao2_pct = traits.pulmonary_venous_so2_pct - admixture / pulmonary_flow

    map_mmhg = traits.atrial_mmhg + head_mmhg
    demand_bpm = 17 * np.maximum(traits.vo2_ml_min_m2 / 160 - 1, 0)
    hypotension_bpm = 0.35 * np.maximum(62 - map_mmhg, 0)
    return Circulation(
        map_mmhg=map_mmhg,
        glenn_mmhg=traits.atrial_mmhg + gradient_mmhg,
        atrial_mmhg=traits.atrial_mmhg,
        hr_bpm=traits.resting_hr_bpm + demand_bpm + hypotension_bpm,
        hb_g_dl=traits.hb_g_dl,
        sao2_pct=sao2_pct,
        svc_so2_pct=sao2_pct - upper_fall_pct,
        ivc_so2_pct=sao2_pct - lower_fall_pct,
        qp_l_min_m2=pulmonary_flow,
        qs_l_min_m2=svc_flow + ivc_flow,
        collateral_l_min_m2=collateral_flow,
    )
