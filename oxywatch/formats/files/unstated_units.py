"""What can be told of a unit that a table does not state."""

import numpy as np

from oxywatch.formats.vocabulary.units import conversions, usual_units
from oxywatch.models.oxygen import Column
from oxywatch.monitor.signals import SIGNALS

# Where the middle of a recording lies in any patient. An unstated unit is taken only if it alone
# puts the column there. The default is the signal's whole accepted range.
_USUAL = {
    "flow_l_min": (0.02, 15), "hb_g_dl": (3, 24), "hct_pct": (8, 84), "po2_mmhg": (15, 700),
    "pao2_mmhg": (15, 700), "pco2_mmhg": (12, 130), "mean_alveolar_pco2_mmhg": (12, 130),
    "lactate_mmol_l": (0.4, 30), "cardiac_output_l_min": (0.05, 25), "sao2_pct": (5, 100),
    "svo2_pct": (5, 100), "spo2_pct": (5, 100), "so2_pct": (5, 100), "weight_kg": (0.4, 250),
    "spo2_pre_pct": (5, 100), "spo2_post_pct": (5, 100), "etco2_mmhg": (12, 80),
    "arterial_temp_c": (8, 45), "venous_temp_c": (8, 45),
}  # fmt: skip
# Monitors give blood pressures in mmHg even where gases are in kPa.
_ALWAYS_MMHG = ("map_mmhg", "sbp_mmhg", "dbp_mmhg", "cvp_mmhg", "glenn_mmhg", "atrial_mmhg")


def converted(name: str, values: Column, unit: str) -> Column:
    scale, offset = conversions(name)[unit]
    # Rounding keeps 113 °F, for one, from landing a hair outside the range.
    return np.round(values * scale + offset, 8)


def fitting_units(name: str, values: Column) -> list[str]:
    """The units in which these values would be ordinary."""
    units = usual_units(name)
    telling = values[values > 0]
    if len(units) == 1 or name in _ALWAYS_MMHG or not len(telling):
        return units[:1]
    low, high = _USUAL.get(name, (SIGNALS[name].low, SIGNALS[name].high))
    middle = np.quantile(telling, [0.5], method="lower")
    return [unit for unit in units if low <= converted(name, middle, unit)[0] <= high]
