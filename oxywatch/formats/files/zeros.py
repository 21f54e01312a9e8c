"""Which zeros in a recorded column stand for no signal."""

import numpy as np

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.vocabulary.values import can_be_zero
from oxywatch.models.oxygen import Column

ZEROS = "zeros (no signal)"
_MAY_STAY_AT_ZERO = ("hr_bpm", "flow_l_min", "ci_l_min_m2", "age_days")
_FLAT_READINGS = 5
"""A pressure passes through zero. One that stays exactly there has no transducer."""


def without_dropouts(signal: str, label: str, values: Column, intake: FileIntake) -> Column:
    """The column with NaN for each such zero."""
    zeros = values == 0
    if signal in _MAY_STAY_AT_ZERO or not zeros.any():
        return values
    if can_be_zero(signal):
        runs = np.cumsum(np.nan_to_num(values) != 0)
        zeros &= np.bincount(runs, zeros)[runs] >= _FLAT_READINGS
    intake.skip(ZEROS, label, int(zeros.sum()))
    return np.where(zeros, np.nan, values)
