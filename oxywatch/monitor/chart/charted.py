"""How long a value stands on a pump run's chart, judged only by the gaps before it.

A perfusionist writes a row every 5 to 15 minutes, and each stands until the next. A device's value
stands for its own minute. After either, a longer silence than usual is missing data.
"""

from typing import NamedTuple

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.models.series import last_minutes, last_set
from oxywatch.monitor.chart.rhythms import STEADY_GAP_MIN
from oxywatch.monitor.times import Flags, Integers

LONGEST_MIN = 20
"""On a pump no value stands for longer, however seldom the chart is written."""
_LAST_GAPS, _SHOW_A_HABIT = 7, 4
_ANY_CHART_MIN, _SLOW_CHART_MIN, _LATE_ROW = 10, 15, 1.34
_STUMBLE_MIN = 3
"""A first gap no longer than this may be a device's."""


class Intervals(NamedTuple):
    """For each value of a series."""

    usual_min: Integers
    """It stands for this long, whatever comes next."""
    longest_min: Integers
    """It stands until the next value, if that comes within this time."""
    by_hand: Flags
    """The gaps so far are a chart's."""


class Cover(NamedTuple):
    """For each of some consecutive minutes."""

    source: Integers
    """The position of the value that stands for it, or -1."""
    overdue: Flags
    """Only the next value's arrival shows whether the last one stood for it."""


def intervals(minute: Integers, most_min: int = LONGEST_MIN) -> Intervals:
    """Of the values in these minutes."""
    gaps_min = np.sort(last_minutes(np.diff(minute, prepend=np.nan), _LAST_GAPS), axis=0)
    count, each = (~np.isnan(gaps_min)).sum(axis=0), np.arange(len(minute))
    lower, upper, most = (gaps_min[at, each] for at in ((count - 1) // 2, count // 2, count - 1))
    usual_min = np.nan_to_num(lower, nan=1).clip(max=most_min)
    # A row may be late or left out. Until a habit shows, the chart may be any kind.
    slowest_min = np.where(count, np.maximum(_LATE_ROW * usual_min, _SLOW_CHART_MIN), np.inf)
    habit_min = np.where(count >= _SHOW_A_HABIT, np.maximum(2 * most, _ANY_CHART_MIN), np.inf)
    longest_min = np.minimum(slowest_min, habit_min).clip(max=most_min)
    device = (count >= 2) & (upper <= STEADY_GAP_MIN)
    longest_min = np.where(device, usual_min, longest_min)
    by_hand = upper > STEADY_GAP_MIN
    return Intervals(usual_min.astype(np.int64), longest_min.astype(np.int64), by_hand)


def standing(known: Flags, most_min: int = LONGEST_MIN) -> Cover:
    """`known` says which of some consecutive minutes have a value."""
    source = last_set(known)
    if known.all() or not known.any():
        return Cover(source, np.zeros(len(known), np.bool_))
    at = np.flatnonzero(known)
    usual_min, longest_min, _ = intervals(at, most_min)
    followed = np.append(np.diff(at) <= longest_min[:-1], False)
    followed[0] &= at[:2][-1] - at[0] > _STUMBLE_MIN
    which, age_min = known.cumsum() - 1, np.arange(len(known)) - source
    overdue = (source >= 0) & (age_min >= usual_min[which])
    return Cover(np.where(overdue & ~followed[which], -1, source), overdue)


def as_last_charted(minute: Integers, values: Column, flow: Column) -> Column:
    """In each row of a run, a value that is written less often than the rows are."""
    known, flowing = ~np.isnan(values), ~np.isnan(flow)
    if known.all() or not known.any():
        return values
    _, longest_min, by_hand = intervals(minute[known])
    # Before it has a habit of its own, it is charted by hand if the flow beside it is.
    on_a_chart = np.zeros(len(minute), np.bool_)
    on_a_chart[flowing] = intervals(minute[flowing]).by_hand
    last, which = last_set(known), known.cumsum() - 1
    stands = (minute - minute[last] < longest_min[which]) & (by_hand[which] | on_a_chart)
    return np.where(known | (stands & (last >= 0)), values[last], np.nan)
