"""Gas tensions that were given as mmHg, and look like kPa. An unknown value is NaN."""

import numpy as np

from oxywatch.models.lung import blood
from oxywatch.models.lung.blood import Quantity

MMHG_PER_KPA = 7.50062
MOST_PO2_KPA = 95.0
"""Pure oxygen at sea level."""
_MOST_PCO2_KPA = 16.0
_LEAST_ARTERIAL_PO2_MMHG, _LEAST_VENOUS_PO2_MMHG = 20.0, 10.0
_LEAST_P50_MMHG, _MOST_P50_MMHG = 17.0, 38.0
_SO2_ERROR_PCT = 3.0


def pco2_in_kpa(pco2: Quantity) -> Quantity:
    return pco2 < _MOST_PCO2_KPA


def po2_in_kpa(po2: Quantity, so2_pct: Quantity, ph: Quantity, *, arterial: bool) -> Quantity:
    """No haemoglobin is so saturated at this PO2 in mmHg, though it could be in kPa.

    Without a saturation, only a PO2 that is too low for life gives itself away.
    """
    ph = np.where(np.isnan(ph), 7.4, ph)
    with np.errstate(all="ignore"):
        most_pct = 100 * blood.saturation_at(po2, ph, 30.0, _LEAST_P50_MMHG) + _SO2_ERROR_PCT
        least_pct = 100 * blood.saturation_at(po2 * MMHG_PER_KPA, ph, 60.0, _MOST_P50_MMHG)
    by_saturation = (so2_pct > most_pct) & (so2_pct > least_pct - _SO2_ERROR_PCT)
    too_low = po2 < (_LEAST_ARTERIAL_PO2_MMHG if arterial else _LEAST_VENOUS_PO2_MMHG)
    return by_saturation | (too_low & ~(so2_pct <= most_pct))
