"""Oxygen transport and body size. An unknown input (NaN) gives NaN."""

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]

HUFNER_ML_G = 1.34
HCT_PCT_PER_HB_G_DL = 3.0


def oxygen_delivery_ml_min_m2(*, ci_l_min_m2: Column, hb_g_dl: Column, sao2_pct: Column) -> Column:
    """Indexed oxygen delivery, DO2i. Dissolved oxygen is left out, as in GARIX."""
    content_ml_dl = HUFNER_ML_G * hb_g_dl * sao2_pct / 100
    return 10.0 * ci_l_min_m2 * content_ml_dl


def extraction_ratio(*, sao2_pct: Column, svo2_pct: Column) -> Column:
    """The share of delivered oxygen taken up, OER. SvO2 at or above SaO2 is a sensor fault: NaN."""
    return (sao2_pct - svo2_pct) / np.where(svo2_pct < sao2_pct, sao2_pct, np.nan)


def body_surface_area_m2(*, weight_kg: Column, height_cm: Column) -> Column:
    """Haycock's formula (J Pediatr 1978;93:62), which was validated in infants."""
    return 0.024265 * height_cm**0.3964 * weight_kg**0.5378


def dissolved_oxygen_ml_min_m2(*, ci_l_min_m2: Column, pao2_mmhg: Column) -> Column:
    """What plasma gives up on its way down to a venous PO2 of 40 mmHg, at 0.03 mL/L a mmHg."""
    return 0.03 * ci_l_min_m2 * np.maximum(pao2_mmhg - 40, 0.0)


def saturation_pct(po2_mmhg: Column) -> Column:
    """Severinghaus's standard curve (J Appl Physiol 1979;46:599)."""
    return 100 / (1 + 23_400 / (po2_mmhg**3 + 150 * po2_mmhg))
