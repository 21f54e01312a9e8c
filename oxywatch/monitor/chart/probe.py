"""Whether the temperature probe is still in the child. One that falls out reads the room."""

import numpy as np

from oxywatch.models.garix.own_demand import share_of_warm
from oxywatch.models.oxygen import Column
from oxywatch.models.series import carried_forward, last_minutes, last_set, lowest_lately
from oxywatch.monitor.times import Flags

_COLDER_THAN_BLOOD_C, _BLOOD_MIN = 3.0, 10
_IMPOSSIBLE_FALL_C, _FALL_MIN = 4.5, 3
"""A heat exchanger cools no child this much in two minutes."""
_PUT_BACK_C = 2.0
_RISING_C, _RISING_MIN = 0.4, 8


def fallen_out(probe_c: Column, blood_c: Column, uptake: Column) -> Flags:
    """For each minute in a row. `blood_c` is the venous line's temperature, and may be unknown."""
    # No child is colder than the blood that has lately been through them.
    coldest_c = lowest_lately(blood_c, _BLOOD_MIN)
    colder = probe_c < coldest_c - _COLDER_THAN_BLOOD_C
    # But a rectal probe can rise far behind it.
    rising = probe_c > lowest_lately(probe_c, _RISING_MIN) + _RISING_C
    believed = ~colder & ~np.isnan(probe_c + coldest_c)
    loose: Flags = colder & (last_set(colder & ~rising) > last_set(believed))
    unchecked = np.isnan(coldest_c) & ~np.isnan(probe_c)
    if unchecked.any():
        loose |= unchecked & _fell_impossibly_fast(probe_c, uptake)
    return loose


def _fell_impossibly_fast(probe_c: Column, uptake: Column) -> Flags:
    """From such a fall until the reading is back, unless uptake shows that the child did cool."""
    loose = np.zeros(len(probe_c), np.bool_)
    before_c = last_minutes(probe_c, _FALL_MIN)
    for fell in np.flatnonzero(np.fmax.reduce(before_c) - probe_c > _IMPOSSIBLE_FALL_C).tolist():
        if loose[fell]:
            continue
        trusted = fell - int(np.nanargmax(before_c[:, fell]))
        since_c = carried_forward(probe_c)[fell:]
        back = since_c > probe_c[trusted] - _PUT_BACK_C
        back |= np.diff(since_c, prepend=since_c[0]) > _PUT_BACK_C
        as_if_cold = share_of_warm(since_c) / share_of_warm(probe_c[trusted])
        back |= uptake[fell:] < as_if_cold**0.75 * uptake[trusted]
        loose[fell:] = ~np.logical_or.accumulate(back)
    return loose
