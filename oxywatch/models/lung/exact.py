"""The lung that gives a gas exactly, for inputs that are free of error.

The paper's ten inputs fix the blood's chemistry and, by Fick's principle, the venous blood. With
those known, logSD and mean V/Q must meet two conditions: the respiratory quotient, and no net
exchange of N2. Shunt is then the flow that the oxygen uptake leaves over.
"""

import math

import numpy as np

from oxywatch.models.lung import blood
from oxywatch.models.lung.compartments import (
    COUNT,
    Chemistry,
    Venous,
    blood_at,
    compiled,
    grid,
    sweep,
)
from oxywatch.models.lung.estimate import AT_THE_LIMIT, CAPNOGRAPHY, DILUTED, Estimates, vdz1_pct
from oxywatch.models.lung.forward import admixture_pct, mean_alveolar_pco2_mmhg
from oxywatch.models.lung.inputs import PAPER_INPUTS, Cases, co2_load_ml_l, dry_mmhg
from oxywatch.models.lung.network import ENDS, PARAMETERS
from oxywatch.models.oxygen import Column

INCOMPLETE = "not exact, which needs all ten of the paper's inputs and an FiO2 below 1"
UNFITTED = "not exact: no lung in the model's range gives these values without error"

_P50_RANGE_MMHG = (15.0, 40.0)
_LOG_SD_RANGE = (0.1, 2.6)
_MEAN_VQ_RANGE = (0.1, 9.0)
_SHUNT_RANGE_PCT = (-0.5, 80.0)
"""Rounding in the inputs can take a lung with no shunt a little below zero."""
_NUDGE = 1e-6


def refine(cases: Cases, rough: Estimates) -> Estimates:
    """Replaces the network's estimates, which start the search, wherever an exact lung exists."""
    complete = np.all([rough.used[name] for name in PAPER_INPUTS], axis=0) & (cases["fio2"] < 1)
    with np.errstate(all="ignore"):  # refused cases may hold any number, and are not fitted
        known = cases_with_chemistry(cases)
        starts = np.column_stack([rough.values["log_sd"], rough.values["mean_vq"]])
        lungs = np.full((len(complete), 3), np.nan)
        lungs[complete] = _fit_all(arterial_rows(known)[complete], starts[complete])
        fitted = ~np.isnan(lungs[:, 0])

        exact = dict(zip(PARAMETERS, lungs.T, strict=True))
        exact["venous_admixture_pct"] = admixture_pct(known)
        expected = mean_alveolar_pco2_mmhg(known | exact)
        capnography = rough.used[CAPNOGRAPHY] | rough.notes.get(DILUTED, False)
        measured = np.where(capnography, cases[CAPNOGRAPHY], np.nan)
        exact["vdz1_pct"] = vdz1_pct(measured_mmhg=measured, expected_mmhg=expected)

    values = {
        name + end: np.where(fitted, column, rough.values[name + end])
        for name, column in exact.items()
        for end in ENDS
    }
    used = {name: flags & (~fitted | (name in PAPER_INPUTS)) for name, flags in rough.used.items()}
    notes = rough.notes | {INCOMPLETE: ~complete, UNFITTED: complete & ~fitted}
    notes[AT_THE_LIMIT] = notes[AT_THE_LIMIT] & ~fitted
    return Estimates(rough.reasons, values, used, notes)


def cases_with_chemistry(cases: Cases) -> dict[str, Column]:
    """Adds the P50 and base excess that the gas implies."""
    ph, po2, pco2 = cases["ph"], cases["po2_mmhg"], cases["pco2_mmhg"]
    so2 = cases["so2_pct"] / 100
    # A saturation rounded to 100%, or near it, has lost the P50.
    p50 = np.nan_to_num(blood.p50_mmhg(po2, so2, ph, pco2), nan=blood.STANDARD_P50_MMHG)
    bicarbonate = blood.bicarbonate_mmol_l(ph, pco2)
    return {
        **cases,
        "p50_mmhg": np.clip(p50, *_P50_RANGE_MMHG),
        "base_excess_mmol_l": blood.base_excess_mmol_l(ph, bicarbonate, cases["hb_g_dl"], so2),
    }


def arterial_rows(known: Cases) -> Column:
    """Cases with their chemistry, as the rows that `exchange` reads."""
    ph, pco2 = known["ph"], known["pco2_mmhg"]
    return np.column_stack(
        [
            np.log(known["po2_mmhg"]) + blood.log_shift(ph, np.log(pco2), known["p50_mmhg"]),
            np.log(blood.bicarbonate_mmol_l(ph, pco2)),
            co2_load_ml_l(known) / 10,
            *(known[name] for name in ("rq", "fio2", "pn2_mmhg")),
            *(known[name] for name in ("hb_g_dl", "p50_mmhg", "base_excess_mmol_l")),
            dry_mmhg(known),
        ]
    )


@compiled
def exchange(arterial: Column, log_sd: float, log_mean_vq: float) -> tuple[float, float, float]:
    """How this lung would treat the case's venous blood.

    Returns the log of its respiratory quotient over the case's, its PN2 less the case's, and the
    shunt at which it takes up the case's oxygen.
    """
    log_po2, log_hco3, co2_gap, rq, fio2, pn2, hb, p50, base_excess, dry = arterial
    chemistry = Chemistry(hb, p50, base_excess, dry, 0.0)
    artery = blood_at((log_po2, log_hco3), chemistry)
    venous = Venous(artery.o2.value - co2_gap / rq, artery.co2.value + co2_gap, pn2)
    vq, flow = grid(log_sd, math.exp(log_mean_vq))
    points = sweep(vq, fio2, venous, chemistry, 1e-6)
    o2_in = co2_out = n2_excess = 0.0
    for i in range(COUNT):
        leaving = blood_at((points[i, 0], points[i, 1]), chemistry)
        o2_in += flow[i] * (leaving.o2.value - venous.o2_ml_dl)
        co2_out += flow[i] * (venous.co2_ml_dl - leaving.co2.value)
        n2_excess += flow[i] * (leaving.pn2.value - pn2)
    return np.log(co2_out / o2_in / rq), n2_excess, 100 * (1 - co2_gap / rq / o2_in)


@compiled
def _fit_all(arterial: Column, starts: Column) -> Column:
    lungs = np.empty((len(arterial), 3))
    for i in range(len(arterial)):
        for log_sd in (starts[i, 0], 0.5, 1.9):
            lungs[i] = _fit(arterial[i], log_sd, math.log(starts[i, 1]))
            if not math.isnan(lungs[i, 0]):
                break
    return lungs


@compiled
def _fit(arterial: Column, log_sd: float, log_mean: float) -> tuple[float, float, float]:
    """Shunt, logSD and mean V/Q by Newton's method, or NaN."""
    for _ in range(25):
        f, g, shunt_pct = exchange(arterial, log_sd, log_mean)
        f_sd, g_sd, _ = exchange(arterial, log_sd + _NUDGE, log_mean)
        f_mean, g_mean, _ = exchange(arterial, log_sd, log_mean + _NUDGE)
        scale = _NUDGE / ((f_sd - f) * (g_mean - g) - (f_mean - f) * (g_sd - g))
        sd_step = scale * (g * (f_mean - f) - f * (g_mean - g))
        mean_step = scale * (f * (g_sd - g) - g * (f_sd - f))
        length = abs(sd_step) + abs(mean_step)
        if length < 1e-7:
            if _SHUNT_RANGE_PCT[0] <= shunt_pct <= _SHUNT_RANGE_PCT[1]:
                return max(shunt_pct, 0.0), log_sd, math.exp(log_mean)
            break
        damping = min(1.0, 0.4 / length)
        log_sd += damping * sd_step
        log_mean += damping * mean_step
        if not (
            _LOG_SD_RANGE[0] < log_sd < _LOG_SD_RANGE[1]
            and _MEAN_VQ_RANGE[0] < math.exp(log_mean) < _MEAN_VQ_RANGE[1]
        ):
            break
    return math.nan, math.nan, math.nan
