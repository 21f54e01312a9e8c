"""The exchange of O2, CO2 and N2 in lung compartments that share one venous blood.

Mass balance follows West (Respir Physiol 1969;7:88). Blood is described by a *point*: the logs
of its PO2 on the standard curve and of its bicarbonate. Everything else follows from those two
without iteration, with slopes in closed form, which is what makes Newton's method cheap here.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from oxywatch.models.lung import blood
from oxywatch.models.lung.blood import DRY_MMHG, LN10
from oxywatch.models.oxygen import Column

for _equation in (
    blood.saturation,
    blood.log_shift,
    blood.buffering,
    blood.base_excess_mmol_l,
    blood.log_po2_per_degree,
):
    register_jitable(_equation)

compiled = njit(cache=True, error_model="numpy")

COUNT = 70
GAS_MMHG_PER_ML_DL = 8.63
"""Turns a change of blood content (STPD) into alveolar pressure (BTPS) at a V/Q of 1."""
N2_PARTITION = GAS_MMHG_PER_ML_DL * 0.0017
CO2_ML_DL_PER_MMOL_L = 2.226
MAX_STEP = 0.7
"""A longer Newton step can jump the steep part of the oxygen curve and cycle."""
MAX_ITERATIONS = 60

Pair = tuple[float, float]


class Chemistry(NamedTuple):
    hb_g_dl: float
    p50_mmhg: float
    base_excess_mmol_l: float
    dry_mmhg: float = DRY_MMHG
    """The pressure of the alveolar gas that the blood meets."""
    warmth_c: float = 0.0
    """Above 37 °C. It raises the tensions, and leaves the contents as they are."""


class Venous(NamedTuple):
    o2_ml_dl: float
    co2_ml_dl: float
    pn2_mmhg: float


class Sloped(NamedTuple):
    """A value, with its slopes along the two coordinates of a point."""

    value: float
    by_o2: float
    by_hco3: float


class Blood(NamedTuple):
    ph: float
    so2: float
    po2: Sloped
    pco2: Sloped
    pn2: Sloped
    """What is left of the dry pressure: meaningful only for blood that has met alveolar gas."""
    o2: Sloped
    co2: Sloped


@compiled
def mix(a: float, x: Sloped, b: float, y: Sloped, constant: float) -> Sloped:
    """a x + b y + constant."""
    return Sloped(
        a * x.value + b * y.value + constant,
        a * x.by_o2 + b * y.by_o2,
        a * x.by_hco3 + b * y.by_hco3,
    )


@compiled
def exponential(x: Sloped) -> Sloped:
    value = math.exp(x.value)
    return Sloped(value, value * x.by_o2, value * x.by_hco3)


@compiled
def _co2_content(hb: float, ph: Sloped, so2: Sloped, hco3: Sloped, log_pco2: Sloped) -> Sloped:
    """Red cells and plasma, by Siggaard-Andersen (1988).

    Douglas's better known formula has a pole at pH 8.14, which high-V/Q compartments pass.
    """
    cell_ph = mix(0.77, ph, -0.035, so2, 7.19 - 0.77 * 7.4 + 0.035)
    log_bicarbonate = mix(1.0, log_pco2, LN10, cell_ph, -LN10 * 6.125)
    log_carbamate_ratio = mix(LN10, cell_ph, -LN10 * 0.06, so2, -LN10 * 7.84)
    carbamate = exponential(mix(1.0, log_bicarbonate, 1.0, log_carbamate_ratio, 0.0))
    pco2 = exponential(log_pco2)
    cells = mix(1.0, mix(1.0, pco2, 1.0, exponential(log_bicarbonate), 0.0), 1.0, carbamate, 0.0)
    plasma = mix(1.0, hco3, blood.DISSOLVED_CO2_MMOL_L_MMHG, pco2, 0.0)
    scale = CO2_ML_DL_PER_MMOL_L
    return mix(scale * 0.000768 * hb, cells, scale * (1 - hb / 33.8), plasma, 0.0)


@compiled
def blood_at(point: Pair, chemistry: Chemistry) -> Blood:
    hb = chemistry.hb_g_dl
    p = math.exp(point[0])
    s = blood.saturation(p)
    so2 = Sloped(s, s * (1 - s) * (3 * p * p + 150) / (p * p + 150), 0.0)
    log_hco3 = Sloped(point[1], 0.0, 1.0)
    hco3 = exponential(log_hco3)

    per_hco3, per_ph, per_so2 = blood.buffering(hb)
    spare = chemistry.base_excess_mmol_l - blood.base_excess_mmol_l(7.4, 0.0, hb, 0.0)
    ph = mix(-per_hco3 / per_ph, hco3, -per_so2 / per_ph, so2, 7.4 + spare / per_ph)
    log_pco2 = mix(1.0, log_hco3, -LN10, ph, LN10 * 6.1 - math.log(blood.DISSOLVED_CO2_MMOL_L_MMHG))
    pco2 = exponential(log_pco2)

    intercept = blood.log_shift(0.0, 0.0, chemistry.p50_mmhg)
    shift = mix(LN10 * blood.BOHR_PH, ph, -blood.BOHR_CO2, log_pco2, intercept)
    log_po2 = mix(1.0, Sloped(point[0], 1.0, 0.0), -1.0, shift, 0.0)
    po2 = exponential(log_po2)
    o2 = mix(blood.BOUND_O2_ML_G * hb, so2, blood.DISSOLVED_O2_ML_DL_MMHG, po2, 0.0)
    co2 = _co2_content(hb, ph, so2, hco3, log_pco2)
    warmth = chemistry.warmth_c
    if warmth != 0:
        rise, slope = blood.log_po2_per_degree(p)
        po2 = exponential(mix(1.0, log_po2, warmth, Sloped(rise, slope, 0.0), 0.0))
        pco2 = mix(math.exp(warmth * blood.LOG_PCO2_PER_DEGREE), pco2, 0.0, pco2, 0.0)
    return Blood(ph.value, s, po2, pco2, mix(-1.0, po2, -1.0, pco2, chemistry.dry_mmhg), o2, co2)


@compiled
def newton_step(f: Sloped, g: Sloped, f_excess: float, g_excess: float) -> Pair:
    """The move of a point that takes the given excesses out of f and g."""
    determinant = f.by_o2 * g.by_hco3 - f.by_hco3 * g.by_o2
    return (
        (g_excess * f.by_hco3 - f_excess * g.by_hco3) / determinant,
        (f_excess * g.by_o2 - g_excess * f.by_o2) / determinant,
    )


@compiled
def moved(point: Pair, step: Pair) -> Pair:
    return (
        point[0] + min(max(step[0], -MAX_STEP), MAX_STEP),
        point[1] + min(max(step[1], -MAX_STEP), MAX_STEP),
    )


@compiled
def imbalances(vq: float, fio2: float, leaving: Blood, venous: Venous) -> tuple[Sloped, Sloped]:
    """Both are zero at steady state: CO2 out less CO2 in, and inspired O2 against inspired N2."""
    k = GAS_MMHG_PER_ML_DL
    co2 = mix(vq, leaving.pco2, k, leaving.co2, -k * venous.co2_ml_dl)
    inspired_o2 = mix(vq, leaving.po2, k, leaving.o2, -k * venous.o2_ml_dl)
    inspired_n2 = mix(vq, leaving.pn2, N2_PARTITION, leaving.pn2, -N2_PARTITION * venous.pn2_mmhg)
    return co2, mix(1 - fio2, inspired_o2, -fio2, inspired_n2, 0.0)


@compiled
def equilibrate(
    vq: float, fio2: float, venous: Venous, chemistry: Chemistry, point: Pair, tolerance: float
) -> Pair:
    """The point of the blood that leaves one compartment, sought from `point`. NaN if not found."""
    for _ in range(MAX_ITERATIONS):
        f, g = imbalances(vq, fio2, blood_at(point, chemistry), venous)
        step = newton_step(f, g, f.value, g.value)
        point = moved(point, step)
        if abs(step[0]) + abs(step[1]) < tolerance:
            return point
    return math.nan, math.nan


@compiled
def blood_holding(o2_ml_dl: float, co2_ml_dl: float, chemistry: Chemistry) -> Blood:
    point = (4.0, 3.0)
    for _ in range(MAX_ITERATIONS):
        found = blood_at(point, chemistry)
        step = newton_step(
            found.o2, found.co2, found.o2.value - o2_ml_dl, found.co2.value - co2_ml_dl
        )
        if abs(step[0]) + abs(step[1]) < 1e-10:
            return found
        point = moved(point, step)
    return blood_at((math.nan, math.nan), chemistry)


@compiled
def grid(log_sd: float, mean_vq: float) -> tuple[Column, Column]:
    """Each compartment's V/Q and share of the flow. The top end leaves room for ventilation,
    whose distribution lies one `log_sd` further up."""
    z = np.linspace(-4.5, 4.5 + log_sd, COUNT)
    flow = np.exp(-z * z / 2)
    return mean_vq * np.exp(log_sd * z), flow / flow.sum()


@compiled
def sweep(
    vq: Column, fio2: float, venous: Venous, chemistry: Chemistry, tolerance: float
) -> Column:
    """The point of every compartment, a row each. Each starts from its neighbour's answer."""
    points = np.empty((len(vq), 2))
    point = (4.0, 3.0)
    for i in range(len(vq)):
        point = equilibrate(vq[i], fio2, venous, chemistry, point, tolerance)
        points[i, 0], points[i, 1] = point
    return points
