"""Blood as an analyser reads it, at 37 °C. Saturations are fractions, and contents mL STPD/dL.

Each function takes numbers or arrays, and the forward model compiles the same ones.
"""

import math
from typing import Any

import numpy as np

Quantity = Any
"""A float or an array of them."""

LN10 = math.log(10)
SEA_LEVEL_MMHG = 760.0
BAROMETRIC_RANGE_MMHG = (450.0, 800.0)
"""From about 4,300 m down to the Dead Sea."""
DRY_MMHG = 713.0
"""At sea level."""
STANDARD_P50_MMHG = 26.857
BOUND_O2_ML_G = 1.39
"""As in the multiple inert gas method's programs. Oxygen delivery uses 1.34, as GARIX does."""
DISSOLVED_O2_ML_DL_MMHG = 0.003
DISSOLVED_CO2_MMOL_L_MMHG = 0.0304
BOHR_PH, BOHR_CO2 = 0.40, 0.06
LOG_PCO2_PER_DEGREE, PH_PER_DEGREE = LN10 * 0.0185, -0.0147
"""As sealed blood is warmed."""


def dry_mmhg(barometric_mmhg: Quantity, warmth_c: Quantity = 0.0) -> Quantity:
    """What water vapour leaves for the other gases, in a lung this much warmer than 37 °C."""
    return barometric_mmhg - (SEA_LEVEL_MMHG - DRY_MMHG) * np.exp(0.054 * warmth_c)


def log_po2_per_degree(po2_mmhg: Quantity) -> tuple[Quantity, Quantity]:
    """The rise of ln PO2 as sealed blood is warmed, and the slope of that by ln PO2.

    It is 7% while haemoglobin can give up oxygen, and 1% once it is full (Severinghaus 1979).
    """
    full = 0.243 * (po2_mmhg / 100) ** 3.88
    return 0.013 + 0.058 / (1 + full), -0.058 * 3.88 * full / (1 + full) ** 2


def saturation(standard_po2_mmhg: Quantity) -> Quantity:
    """The standard oxygen curve (Severinghaus, J Appl Physiol 1979;46:599)."""
    cubic = standard_po2_mmhg * (standard_po2_mmhg * standard_po2_mmhg + 150)
    return cubic / (cubic + 23400)


def standard_po2_mmhg(so2: Quantity) -> Quantity:
    """The inverse of `saturation`, by Cardano's formula."""
    half = 11700 * so2 / (1 - so2)
    root = np.cbrt(half + np.sqrt(half * half + 50**3))
    return root - 50 / root


def log_shift(ph: Quantity, log_pco2: Quantity, p50_mmhg: Quantity) -> Quantity:
    """ln(PO2 on the standard curve / actual PO2) (Kelman, J Appl Physiol 1966;21:1375)."""
    bohr = LN10 * BOHR_PH * (ph - 7.4) + BOHR_CO2 * (math.log(40) - log_pco2)
    return bohr + np.log(STANDARD_P50_MMHG / p50_mmhg)


def saturation_at(
    po2_mmhg: Quantity, ph: Quantity, pco2_mmhg: Quantity, p50_mmhg: Quantity = STANDARD_P50_MMHG
) -> Quantity:
    return saturation(po2_mmhg * np.exp(log_shift(ph, np.log(pco2_mmhg), p50_mmhg)))


def p50_mmhg(po2_mmhg: Quantity, so2: Quantity, ph: Quantity, pco2_mmhg: Quantity) -> Quantity:
    """The standard P50 of blood that has this saturation in this gas."""
    shift = np.exp(log_shift(ph, np.log(pco2_mmhg), STANDARD_P50_MMHG))
    return STANDARD_P50_MMHG * po2_mmhg * shift / standard_po2_mmhg(so2)


def o2_content_ml_dl(hb_g_dl: Quantity, so2: Quantity, po2_mmhg: Quantity) -> Quantity:
    return BOUND_O2_ML_G * hb_g_dl * so2 + DISSOLVED_O2_ML_DL_MMHG * po2_mmhg


def bicarbonate_mmol_l(ph: Quantity, pco2_mmhg: Quantity) -> Quantity:
    return DISSOLVED_CO2_MMOL_L_MMHG * pco2_mmhg * np.exp(LN10 * (ph - 6.1))


def buffering(hb_g_dl: Quantity) -> tuple[Quantity, Quantity, Quantity]:
    """Base excess gained per mmol/L of bicarbonate, per unit of pH and per unit of saturation.

    Zander's form of the Van Slyke equation (Clin Chem Lab Med 2002;40:404).
    """
    plasma = 1 - 0.0143 * hb_g_dl
    return plasma, plasma * (9.5 + 1.63 * hb_g_dl), 0.2 * hb_g_dl


def base_excess_mmol_l(
    ph: Quantity, bicarbonate: Quantity, hb_g_dl: Quantity, so2: Quantity
) -> Quantity:
    per_bicarbonate, per_ph, per_so2 = buffering(hb_g_dl)
    return per_bicarbonate * (bicarbonate - 24.26) + per_ph * (ph - 7.4) + per_so2 * (so2 - 1)


def ideal_po2_mmhg(fio2: Quantity, pco2_mmhg: Quantity, rq: Quantity, dry: Quantity) -> Quantity:
    """The alveolar gas equation."""
    return dry * fio2 - pco2_mmhg * (fio2 + (1 - fio2) / rq)


def venous_admixture(deficit_ml_dl: Quantity, uptake_ml_dl: Quantity) -> Quantity:
    """From the ideal–arterial and the arterial–venous differences in oxygen content."""
    return deficit_ml_dl / (deficit_ml_dl + uptake_ml_dl)
