"""The paper's virtual cohort: states, their observation, two filters and balancing (2.7–2.9)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oxywatch.models.glenn.circulation import (
    ERROR_SD,
    HR_VARIABILITY_BPM,
    MECHANISMS,
    POPULATION,
    Spread,
    Traits,
    perturb,
    sample_traits,
    solve,
)
from oxywatch.models.glenn.features import PAPER_RANGES, PAPER_SPO2_PCT
from oxywatch.models.oxygen import Column

STATES_PER_MECHANISM = 30_000
Bounds = Mapping[str, tuple[float, float]]

BROAD: Bounds = {
    "qp_l_min_m2": (0.3, 5),
    "qs_l_min_m2": (1, 8),
    **{name: PAPER_RANGES[name] for name in ("glenn_mmhg", "map_mmhg", "spo2_pct", "svc_so2_pct")},
}
STRICT: Bounds = {
    **BROAD,
    "spo2_pct": PAPER_SPO2_PCT,
    "qp_l_min_m2": (0.8, 3.2),
    "qs_l_min_m2": (1.8, 6),
    "glenn_mmhg": (5, 24),
}


@dataclass(frozen=True, slots=True)
class Assumptions:
    """The paper's, unless a sensitivity analysis changes one."""

    population: Mapping[str, Spread] = field(default_factory=lambda: POPULATION)
    error_sd: Mapping[str, float] = field(default_factory=lambda: ERROR_SD)
    perturb: Callable[[Traits, str, Column], Traits] = perturb


def observe(
    traits: Traits, rng: np.random.Generator, error_sd: Mapping[str, float] = ERROR_SD
) -> pd.DataFrame:
    """One noisy snapshot of each patient, with the hidden flows that the filters need."""
    state = solve(traits)
    count = len(traits.hb_g_dl)
    seen = {
        name: true + rng.normal(0, error_sd[name], count) for name, true in state.markers().items()
    }
    seen["hr_bpm"] += rng.normal(0, HR_VARIABILITY_BPM, count)
    nirs_pct = 0.72 * seen["svc_so2_pct"] + 0.28 * seen["spo2_pct"] + rng.normal(0, 2.2, count)
    return pd.DataFrame(seen).assign(
        nirs_pct=nirs_pct, qp_l_min_m2=state.qp_l_min_m2, qs_l_min_m2=state.qs_l_min_m2
    )


def generate(
    rng: np.random.Generator,
    count: int,
    assumptions: Assumptions,
    mechanisms: Sequence[str] = MECHANISMS,
) -> pd.DataFrame:
    """`count` unfiltered states of each mechanism, whose place in `MECHANISMS` is the `cause`."""
    parts = []
    for mechanism in mechanisms:
        severity = rng.random(count)
        healthy = sample_traits(rng, count, assumptions.population)
        seen = observe(assumptions.perturb(healthy, mechanism, severity), rng, assumptions.error_sd)
        parts.append(seen.assign(cause=MECHANISMS.index(mechanism), severity=severity))
    return pd.concat(parts, ignore_index=True)


def within(states: pd.DataFrame, bounds: Bounds) -> pd.DataFrame:
    inside = [states[name].between(low, high) for name, (low, high) in bounds.items()]
    kept: NDArray[np.bool_] = np.all(inside, axis=0)
    return states[kept]


def balanced(states: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Every cause sampled down to the size of the rarest."""
    causes = states.groupby("cause")
    return causes.sample(int(causes.size().min()), random_state=rng)


def split(states: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Three quarters of each cause for training, and the rest for testing."""
    test = states.groupby("cause").sample(frac=0.25, random_state=rng)
    return states.drop(test.index), test
