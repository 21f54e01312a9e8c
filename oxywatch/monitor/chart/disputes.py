"""Values of one signal that share an instant, and lie too far apart to be true together.

Nothing shows which is right, and their mean would hide a dangerous one, so that one stands for
them all. Values that are close, or many, are true samples under a coarse clock, and are averaged.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.signals import SAMPLED, SIGNALS, STAND_INS
from oxywatch.monitor.times import Flags, Integers

_MOST_SOURCES = 3
"""More values than this at one instant come from a coarse clock."""
_APART = {"mmHg": 10, "%": 5, "/min": 20, "°C": 1, "cmH2O": 5, "g/dL": 1.5}
_APART_IN_A_VEIN_MMHG = 5
_APART_SHARE = 0.25
"""Of the higher value, for flows and the like, whose scale is the child's."""
_VENOUS = ("cvp_mmhg", "glenn_mmhg", "atrial_mmhg")


class _Ordinary(NamedTuple):
    """The higher value stands where it is above this range and the lower is not below it."""

    low: float
    high: float


_LOW_IS_WORSE, _HIGH_IS_WORSE = _Ordinary(inf, inf), _Ordinary(-inf, -inf)
_ORDINARY = {
    "hr_bpm": _Ordinary(80, 150),
    "map_mmhg": _Ordinary(55, 90),
    "temp_c": _Ordinary(35, 38),
    **dict.fromkeys((*_VENOUS, "arterial_temp_c", "mean_airway_cmh2o", "fio2"), _HIGH_IS_WORSE),
}


def far_apart(signal: str, lower: Column, higher: Column) -> Flags:
    """Whether two values differ by more than successive samples do."""
    apart = _APART_IN_A_VEIN_MMHG if signal in _VENOUS else _APART.get(SIGNALS[signal].unit)
    return higher - lower > (apart or _APART_SHARE * higher)


def more_dangerous(signal: str, lower: Column, higher: Column) -> Column:
    ordinary = _ORDINARY.get(STAND_INS.get(signal, signal), _LOW_IS_WORSE)
    return np.where((lower >= ordinary.low) & (higher > ordinary.high), higher, lower)


def settled(samples: Samples, heard_minute: Integers | None = None) -> Samples:
    """With the more dangerous value in place of each disputed one. None of them may be a repeat.

    `heard_minute` keeps apart those that were not known together.
    """
    place = samples.time_ms * len(SAMPLED) + samples.signal
    if (place[1:] > place[:-1]).all():
        return samples
    heard = np.zeros_like(place) if heard_minute is None else heard_minute
    order = np.lexsort((samples.steps, place, heard))
    opens = np.append(True, (np.diff(place[order]) != 0) | (np.diff(heard[order]) != 0))
    values = samples.value
    for position in np.unique(samples.signal[order[~opens]]).tolist():
        own = samples.signal[order] == position
        values[order[own]] = _settled(SAMPLED[position], values[order[own]], opens[own])
    return samples.with_values(values)


def _settled(signal: str, values: Column, opens: Flags) -> Column:
    """The values rise within each instant, and `opens` marks its first."""
    first, instant = np.flatnonzero(opens), opens.cumsum() - 1
    count = np.bincount(instant)
    gaps = np.append(False, far_apart(signal, values[:-1], values[1:])) & ~opens
    disputed = (np.bincount(instant, gaps) > 0) & (count <= _MOST_SOURCES)
    stands = more_dangerous(signal, values[first], values[first + count - 1])
    return np.where(disputed[instant], stands[instant], values)
