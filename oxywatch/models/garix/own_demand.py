"""The one demand of a child on bypass, and the delivery that meets it.

It starts from GARIX's figure for the child's age and size, and learns from their own uptake while
supply is ample. Temperature scales it by a plain Q10, since a spline can bend too low in the cold.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxywatch.models.garix.model import Garix
from oxywatch.models.oxygen import Column
from oxywatch.models.series import by_the_minute, carried_forward, last_minutes, or_zero

Q10 = 2.5
WARM_DEMAND_ML_MIN_M2 = 115.0
"""At 37 °C, for a child whom GARIX cannot place. It is also GARIX's for one of 6 months."""
MOST_HB_G_DL = 15.0
"""No perfusionist transfuses beyond this, so no more is ever offered."""
SATURATED_BELOW_C = 28
"""In a colder child, dissolved oxygen can meet demand, so an SvO2 of 100% may be real."""

_BEST_KNOWN_C = 33.1
"""GARIX's records are densest here."""
_SIZE_RANGE = (0.85, 1.3)
"""Until uptake has been measured, age and size move demand no further than this."""

_AMPLE_OER_AT_C = ((20, 34), (0.25, 0.35))
"""With more extraction, uptake may be held down by supply. Cold blood gives up less."""
_SCANT_OER = 0.5
"""Delivery so low for the child's size is not ample, however red the venous blood."""
_MEASURABLE_OER = 0.05
_STEADY_MIN, _STEADY_SHARE = 6, 0.85
"""SvO2 takes minutes to follow a change of delivery, and until then uptake reads wrong."""
_TISSUE_LAG_MIN = 10
_START_WEIGHT_MIN, _SETTLING_MIN, _MEMORY_MIN = 0.5, 10, 20
_DRIFT_A_MIN, _DOUBT_A_C, _LEEWAY_KEPT = 0.001, 0.04, 0.95
_FASTEST_WARMING_C = 0.4
"""A minute. Any faster, and a jump in uptake is the temperature's and not a sensor's."""
_JUMP, _MOST_JUMP, _AFTER_A_JUMP_MIN = 0.16, 0.6, 3
_LEAST_SHARE_AT_C = ((22, 32), (1.0, 0.65))
"""In the cold, uptake is a few points of SvO2 and hard to measure, so it can only raise demand."""
_MOST_SHARE = 1.6
_SURGE, _SURGE_ENDS_MIN = 0.1, 3
SPARE = 1.03
"""Advice clears its limit by this much, or a sensor's noise would keep the alert on."""


class Advice(NamedTuple):
    """Arithmetic, not a forecast. The flow or the Hb is enough alone, with the other held."""

    ci_l_min_m2: Column
    hb_g_dl: Column
    """NaN where it would take more than `MOST_HB_G_DL`."""


def share_of_warm(temp_c: Column) -> Column:
    share: Column = Q10 ** ((temp_c - 37) / 10)
    return share


def starting_demand_vo2i(
    model: Garix, temp_c: Column, age_days: Column, weight_kg: Column
) -> Column:
    """It needs only a temperature, so alerts go on where GARIX abstains."""
    anchor_c = np.array(np.clip(_BEST_KNOWN_C, *model.demand.temp_range_c))
    warm = model.demand_vo2i(anchor_c, age_days, weight_kg) / share_of_warm(anchor_c)
    size = np.clip(np.where(np.isnan(warm), 1.0, warm / WARM_DEMAND_ML_MIN_M2), *_SIZE_RANGE)
    demand: Column = WARM_DEMAND_ML_MIN_M2 * size * share_of_warm(temp_c)
    return demand


def own_demand_vo2i(
    minute: NDArray[np.int64],
    *,
    starting_vo2i: Column,
    temp_c: Column,
    do2i: Column,
    oer: Column,
    dissolved_do2i: Column,
) -> Column:
    """For the rows of one pump run. A shortage lowers uptake, but teaches nothing."""
    row = minute - minute[0]
    # 1. Find the minutes in which uptake is what the child wants.
    lately = last_minutes(by_the_minute(minute, do2i), _STEADY_MIN)[:, row]
    steady = np.fmin.reduce(lately) > _STEADY_SHARE * np.fmax.reduce(lately)
    if row[-1] + 1 - np.count_nonzero(do2i == do2i) >= _STEADY_MIN - 1:  # room for a long gap
        steady &= ~_moved_between_rows(minute, do2i)
    ample = steady & (oer >= _MEASURABLE_OER) & (oer <= np.interp(temp_c, *_AMPLE_OER_AT_C))
    ample &= starting_vo2i <= _SCANT_OER * do2i

    # 2. Compare it with the starting demand, at the temperature that the tissues have reached.
    recent_c = last_minutes(carried_forward(by_the_minute(minute, temp_c)), _TISSUE_LAG_MIN)[:, row]
    tissue_c = np.where(np.isnan(recent_c), temp_c, recent_c).cumsum(axis=0)[-1] / _TISSUE_LAG_MIN
    expected = starting_vo2i * Q10 ** ((tissue_c - temp_c) / 10)
    share = (do2i * oer + or_zero(dissolved_do2i)) / expected
    ample &= share > 0

    # 3. Follow the comparisons, and hold the last level in between.
    first = share[0] if ample[0] else 1.0
    ample[0] = False  # the heart may still be at work, so that minute speaks only for itself
    levels = _levels(minute[ample], np.log(share[ample]), tissue_c[ample])
    learned = np.exp(np.array([0.0, *levels]))[ample.cumsum()]
    learned[0] = first
    least = np.interp(temp_c, *_LEAST_SHARE_AT_C)
    demand: Column = starting_vo2i * np.minimum(np.maximum(learned, least), _MOST_SHARE)
    return demand


def _moved_between_rows(minute: NDArray[np.int64], do2i: Column) -> NDArray[np.bool_]:
    """On a slow chart, only the row before can show that this one caught a dip."""
    moved, rows = np.zeros(len(minute), np.bool_), np.flatnonzero(do2i == do2i)
    gap_min = np.diff(minute[rows], prepend=-np.inf)
    now, before = do2i[rows[1:]], do2i[rows[:-1]]
    unlike = np.minimum(now, before) <= _STEADY_SHARE * np.maximum(now, before)
    moved[rows[1:]] = (gap_min[1:] >= _STEADY_MIN) & (gap_min[:-1] > 1) & unlike
    return moved


def _levels(minute: NDArray[np.int64], log_share: Column, tissue_c: Column) -> Iterator[float]:
    """A running mean, the recent values counting most, which falls only with a reason.

    Uptake also falls when blood shunts past the tissues, and demand must not follow that. A new
    temperature is a reason, since children differ in Q10. So is the end of a surge, as far as the
    level at rest. After a sensor's jump it starts afresh.
    """
    level, at_rest, learned_min, leeway = 0.0, 0.0, _START_WEIGHT_MIN, 0.0
    settled = False
    values = list(zip(minute.tolist(), log_share.tolist(), tissue_c.tolist(), strict=True))
    for (then, was, was_c), (now, share, now_c) in zip(values[:1] + values, values, strict=False):
        stands_for_min = min(max(now - then, 1), _STEADY_MIN)
        jumped = now - then == 1 and _JUMP < abs(was - share) < _MOST_JUMP
        if jumped and now_c - was_c < _FASTEST_WARMING_C:
            learned_min = min(learned_min, _AFTER_A_JUMP_MIN)
        learned_min += stands_for_min
        step = (share - level) * stands_for_min / min(learned_min, _MEMORY_MIN)
        reasons = _DRIFT_A_MIN * stands_for_min + _DOUBT_A_C * abs(now_c - was_c)
        if learned_min > _SETTLING_MIN:
            settled = True
            leeway = _LEEWAY_KEPT * leeway + reasons
            surge = level - at_rest
            if share < level - _SURGE and surge > 0:
                step = min(step, -min(surge, (level - share) / _SURGE_ENDS_MIN))
            step = max(step, -leeway - surge)
            leeway += min(step + surge, 0.0)
        level += step
        at_rest = min(level, at_rest + reasons) if settled else level
        yield level


def needed_oer(*, demand_vo2i: Column, do2i: Column, dissolved_do2i: Column) -> Column:
    """The extraction that would meet demand, once dissolved oxygen is used. NaN with no flow."""
    from_hb = np.maximum(demand_vo2i - or_zero(dissolved_do2i), 0.0)
    return from_hb / np.where(do2i > 0, do2i, np.nan)


def target_do2i(
    *, demand_vo2i: Column, do2i: Column, dissolved_do2i: Column, oer_limit: Column | float
) -> Column:
    """The delivery at which the needed extraction is `oer_limit`, if only flow changes."""
    dissolved_share = or_zero(dissolved_do2i / np.where(do2i > 0, do2i, np.nan))
    return demand_vo2i / (oer_limit + dissolved_share)


def advice(
    *,
    demand_vo2i: Column,
    do2i: Column,
    dissolved_do2i: Column,
    ci_l_min_m2: Column,
    hb_g_dl: Column,
    oer_limit: Column | float,
) -> Advice:
    """The settings that bring the needed extraction safely within `oer_limit`."""
    supply = {"demand_vo2i": SPARE * demand_vo2i, "do2i": do2i, "dissolved_do2i": dissolved_do2i}
    more_flow = target_do2i(**supply, oer_limit=oer_limit) / np.where(do2i > 0, do2i, np.nan)
    hb_needed = hb_g_dl * needed_oer(**supply) / oer_limit
    return Advice(ci_l_min_m2 * more_flow, np.where(hb_needed <= MOST_HB_G_DL, hb_needed, np.nan))
