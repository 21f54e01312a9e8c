"""Lungs drawn by the paper's Tables 1 and 2, and what a bedside would measure of them."""

from collections.abc import Callable, Sequence

import numpy as np

from oxywatch.models.lung import blood, forward
from oxywatch.models.lung.inputs import (
    CONDITIONS,
    INPUTS,
    MEASUREMENTS,
    REQUIRED,
    SECOND_FIO2_STEP,
    VENOUS_GAS_SD_PCT,
    Cases,
    Flags,
    without,
)
from oxywatch.models.oxygen import Column

Table = dict[str, Column]
Population = Callable[[int, np.random.Generator], Table]

UNSEEN_SHUNT = "unseen_shunt_pct"
"""A cause: venous blood that reaches the arteries, though not through unventilated lung."""
SECOND_SHUNT = "second_shunt_pct"
"""A cause: the shunt at the second FiO2, where the lung has changed."""
CORRECTED = "corrected_by_c"
"""A cause: how far from 37 °C the analyser corrects its readings."""
MISREAD = "misread "
"""Before an input's name, a cause: the factor by which it misleads, even if read without error."""

_TABLE_1 = {
    "shunt_pct": (0.0, 50.0),
    "log_sd": (0.4, 2.0),
    "fio2": (0.2, 1.0),
    "vco2_ml_min": (100.0, 450.0),
    "rq": (0.7, 1.0),
    "hb_g_dl": (3.0, 21.0),
    "p50_mmhg": (20.7, 33.7),
    "base_excess_mmol_l": (-25.0, 20.0),
    "cardiac_output_l_min": (4.0, 8.0),
}
_RELATIVE_SD = {
    "po2_mmhg": 0.025,
    "second_po2_mmhg": 0.025,
    "pco2_mmhg": 0.02,
    "cardiac_output_l_min": 0.10,
    "vco2_ml_min": 0.075,
    "mean_alveolar_pco2_mmhg": 0.05,
}
_ABSOLUTE_SD = {
    "ph": 0.01,
    "so2_pct": 0.75,
    "fio2": 0.01,
    "second_fio2": 0.01,
    "rq": 0.04,
    "hb_g_dl": 0.3,
    "pn2_mmhg": 3.0,
}
_CEILINGS = {"so2_pct": 100.0, "svo2_pct": 100.0, "fio2": 1.0, "second_fio2": 1.0}
_KEPT = (*INPUTS, *forward.CAUSES, "venous_admixture_pct")
_BATCH = 50_000


def adults(count: int, rng: np.random.Generator) -> Table:
    """The paper's Table 1."""
    causes = {name: rng.uniform(low, high, count) for name, (low, high) in _TABLE_1.items()}
    return causes | {"mean_vq": log_uniform(0.3, 3.0, count, rng)}


def children(count: int, rng: np.random.Generator) -> Table:
    """Table 1's lungs with a child's flow, a wider range of metabolism, and fetal haemoglobin."""
    flow = log_uniform(0.2, 5.0, count, rng)
    return adults(count, rng) | {
        "cardiac_output_l_min": flow,
        "vco2_ml_min": flow * log_uniform(8.0, 170.0, count, rng),
        "p50_mmhg": rng.uniform(18.0, 30.0, count),
        "hb_g_dl": rng.uniform(6.0, 23.0, count),
    }


def reported_children(count: int, rng: np.random.Generator) -> Table:
    """As `children`, but with uptake and flow drawn apart, so that their extremes seldom meet.

    VO2 spans that of anaesthetised children (Fakler, J Thorac Cardiovasc Surg 2005;130:272).
    """
    causes = children(count, rng)
    bsa_m2 = causes["cardiac_output_l_min"] / rng.uniform(1.5, 6.0, count)
    return causes | {"vco2_ml_min": causes["rq"] * rng.uniform(55.0, 249.0, count) * bsa_m2}


def at_any_altitude(population: Population, share: float = 1.0) -> Population:
    def draw(count: int, rng: np.random.Generator) -> Table:
        anywhere = rng.uniform(*blood.BAROMETRIC_RANGE_MMHG, count)
        barometric = np.where(rng.random(count) < share, anywhere, blood.SEA_LEVEL_MMHG)
        return population(count, rng) | {"barometric_mmhg": barometric}

    return draw


def simulate(
    population: Population,
    count: int,
    rng: np.random.Generator,
    *,
    paired_share: float = 0.0,
    progress: Callable[[float], None] = lambda done: None,
) -> Table:
    """`count` cases that pass Table 2's training ranges, a share of them also at a second FiO2."""
    batches, found = [], 0
    while found < count:
        causes = population(min(_BATCH, 2 * (count - found) + 10), rng)
        batch = _usual_conditions(len(causes["fio2"])) | causes | _solve(causes)
        batch = select(batch, np.flatnonzero(_in_training_range(batch))[: count - found])
        batches.append(_as_shown(batch | _second_gas(batch, paired_share, rng)))
        found += len(batch["ph"])
        progress(found / count)
    return join(batches)


def for_testing(
    population: Population, count: int, rng: np.random.Generator, paired_share: float = 0.0
) -> Table:
    """Those of `count` cases that are in the test range."""
    drawn = simulate(population, count, rng, paired_share=paired_share)
    return select(drawn, in_test_range(drawn))


def in_test_range(cases: Cases) -> Flags:
    """Table 2's reduced ranges."""
    pco2 = cases["pco2_mmhg"]
    return (cases["ph"] <= 7.8) & (cases["po2_mmhg"] > 40) & (pco2 >= 10) & (pco2 <= 200)


def with_bedside_error(cases: Cases, rng: np.random.Generator) -> Table:
    """The model's inputs, each with independent Gaussian error."""
    measured = {name: cases[name] for name in CONDITIONS}
    absolute_sd = _ABSOLUTE_SD | {"svo2_pct": cases["svo2_sd_pct"]}
    for name in MEASUREMENTS:
        true = cases[name]
        sd = _RELATIVE_SD[name] * true if name in _RELATIVE_SD else absolute_sd[name]
        measured[name] = np.clip(true + sd * rng.standard_normal(len(true)), 0, _CEILINGS.get(name))
    return measured


def keeping(cases: Cases, optional: Sequence[str]) -> Table:
    """The inputs of a bedside that has only these beside the required ones."""
    absent = tuple(name for name in MEASUREMENTS if name not in (*REQUIRED, *optional))
    return without({name: cases[name] for name in INPUTS}, absent)


def select(cases: Cases, rows: Flags | np.typing.NDArray[np.intp]) -> Table:
    return {name: column[rows] for name, column in cases.items()}


def join(tables: Sequence[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _usual_conditions(count: int) -> Table:
    usual = blood.SEA_LEVEL_MMHG, 0.0, VENOUS_GAS_SD_PCT
    return {name: np.full(count, value) for name, value in zip(CONDITIONS, usual, strict=True)}


def _solve(causes: Table) -> Table:
    shunt_pct = causes["shunt_pct"]
    shunt_pct = shunt_pct + causes.get(UNSEEN_SHUNT, 0.0) * (1 - shunt_pct / 100)
    return forward.solve(causes | {"shunt_pct": shunt_pct})


def _as_shown(cases: Table) -> Table:
    """What instruments that were free of error would show, beside the lung's true parameters."""
    shown = {name: cases[name] for name in _KEPT}
    if (degrees := cases.get(CORRECTED)) is not None:
        for name in ("po2_mmhg", "second_po2_mmhg"):
            shown[name] = cases[name] * np.exp(degrees * blood.log_po2_per_degree(cases[name])[0])
        shown["pco2_mmhg"] = cases["pco2_mmhg"] * np.exp(degrees * blood.LOG_PCO2_PER_DEGREE)
        shown["ph"] = cases["ph"] + degrees * blood.PH_PER_DEGREE
    return shown | {name: shown[name] * cases.get(MISREAD + name, 1.0) for name in MEASUREMENTS}


def log_uniform(low: float, high: float, count: int, rng: np.random.Generator) -> Column:
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def _in_training_range(cases: Cases) -> Flags:
    """An unsolved case, which has no positive tensions, fails every comparison."""
    # Table 2's limits on ventilation are for an adult, so a child is scaled up to one first.
    flow = cases["cardiac_output_l_min"]
    adult_flow = np.clip(flow, *_TABLE_1["cardiac_output_l_min"])
    ventilation = cases["alveolar_ventilation_l_min"] * adult_flow / flow
    return (
        (cases["ph"] >= 6.8)
        & (cases["ph"] <= 8.0)
        & (cases["venous_admixture_pct"] < 90)
        & (cases["dead_space_pct"] >= 0)
        & (cases["dead_space_pct"] <= 90)
        & (ventilation >= 1.5)
        & (ventilation <= 40)
    )


def _second_gas(cases: Table, share: float, rng: np.random.Generator) -> Table:
    count = len(cases["ph"])
    fio2 = np.full(count, np.nan)
    paired = rng.random(count) < share
    redraw = paired
    while redraw.any():
        fio2[redraw] = rng.uniform(*_TABLE_1["fio2"], redraw.sum())
        redraw = np.abs(fio2 - cases["fio2"]) < SECOND_FIO2_STEP
    po2_mmhg = np.full(count, np.nan)
    changes = {"fio2": fio2, "shunt_pct": cases.get(SECOND_SHUNT, cases["shunt_pct"])}
    po2_mmhg[paired] = _solve(select(cases | changes, paired))["po2_mmhg"]
    return {"second_fio2": np.where(np.isnan(po2_mmhg), np.nan, fio2), "second_po2_mmhg": po2_mmhg}
