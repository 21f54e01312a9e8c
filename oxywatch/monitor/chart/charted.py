"""How long a value stands on a pump run's chart, judged only by the gaps before it.

A perfusionist writes a row every 5 to 15 minutes, and each stands until the next. A device's value
stands for its own minute. After either, a longer silence than usual is missing data.
"""

from typing import NamedTuple

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.models.series import last_minutes, last_set
from oxywatch.monitor.chart.rhythms import STEADY_GAP_MIN
from oxywatch.monitor.times import NEVER_MS, Flags, Integers, last_by

LONGEST_MIN = 20
"""On a pump no value stands for longer, however seldom the chart is written."""
STARTING_MIN = 3
"""A row this early in a pump run may not yet show full flow."""
_LAST_GAPS, _SHOW_A_HABIT = 7, 4
_SLOW_CHART_MIN = 15
_LATE_ROW = 1.6
"""So on a 5-minute chart a row may be 3 minutes late. Of a 10-minute gap, half is missing."""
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


class _Gaps(NamedTuple):
    """For each gap, of the last few up to it, in minutes."""

    number: Integers
    median: Column
    upper_median: Column
    second_longest: Column
    longest: Column


def intervals(minute: Integers, most_min: int = LONGEST_MIN) -> Intervals:
    """Of the values in these minutes."""
    gap_min = np.diff(minute, prepend=np.nan)
    gaps = _last_gaps(gap_min)
    by_hand = gaps.upper_median > STEADY_GAP_MIN
    # Rows come in a flurry around an event. Only a device keeps that up.
    a_habit, kept_up = by_hand & (gaps.number >= _SHOW_A_HABIT), gaps.longest <= STEADY_GAP_MIN
    by_hand |= last_set(a_habit) > last_set(kept_up)
    usual_min = np.nan_to_num(gaps.median, nan=1)
    # Until a habit shows, the chart may be any kind.
    longest_min = np.where(gaps.number, _SLOW_CHART_MIN, most_min)
    longest_min = np.where(gaps.number >= 2, usual_min, longest_min)
    if by_hand.any():
        unhurried = gap_min > STEADY_GAP_MIN
        habit = _habit(_last_gaps(gap_min[unhurried]))
        own = (column[unhurried.cumsum() - 1] for column in habit)
        usual_min, longest_min = np.where(by_hand, list(own), [usual_min, longest_min])
    usual_min, longest_min = np.minimum([usual_min, longest_min], most_min).astype(np.int64)
    return Intervals(usual_min, longest_min, by_hand)


def _last_gaps(gap_min: Column) -> _Gaps:
    ordered = np.sort(last_minutes(gap_min, _LAST_GAPS), axis=0)
    number, each = (~np.isnan(ordered)).sum(axis=0), np.arange(len(gap_min))
    places = (number - 1) // 2, number // 2, np.maximum(number - 2, 0), number - 1
    return _Gaps(number, *(ordered[place, each] for place in places))


def _habit(gaps: _Gaps) -> tuple[Column, Column]:
    """A chart's usual gap, and the longest that is a late row and not a skipped one."""
    shown = (gaps.number >= _SHOW_A_HABIT) | (
        (gaps.number >= 2) & (gaps.second_longest == gaps.longest)
    )
    # The longest gap may itself have been a skipped row.
    late_min = _LATE_ROW * gaps.second_longest
    return gaps.median, np.where(shown, late_min, np.maximum(late_min, _SLOW_CHART_MIN))


def standing(known: Flags, most_min: int = LONGEST_MIN, phase: Integers | None = None) -> Cover:
    """`known` says which of some consecutive minutes have a value. None outlasts its `phase`."""
    source = last_set(known)
    if known.all() or not known.any():
        return Cover(source, np.zeros(len(known), np.bool_))
    at = np.flatnonzero(known)
    usual_min, longest_min, _ = intervals(at, most_min)
    followed = np.append(np.diff(at) <= longest_min[:-1], False)
    followed[0] &= at[:2][-1] - at[0] > _STUMBLE_MIN
    which, age_min = known.cumsum() - 1, np.arange(len(known)) - source
    overdue = (source >= 0) & (age_min >= usual_min[which])
    over = overdue & ~followed[which]
    if phase is not None:
        over |= source < last_set(np.diff(phase, prepend=phase[0]) != 0)
    return Cover(np.where(over, -1, source), overdue)


def is_unbroken(minute: Integers) -> bool:
    """Whether these are plainly a device's minutes, which spares working out their intervals."""
    return len(minute) > 2 and bool(minute[-1] - minute[0] == len(minute) - 1)


def between_rows(rows: Integers, minute: Integers) -> Flags:
    """Whether each minute follows one of these rows that may be a chart's, before the next."""
    last = rows.searchsorted(minute, side="right") - 1
    gap_min = np.maximum(intervals(rows).longest_min, np.diff(rows, prepend=rows[0]))
    between: Flags = (minute > rows[last]) & (gap_min[last] > STEADY_GAP_MIN)
    return between


def last_three_rows(rows: Integers, minute: Integers) -> Integers:
    """For each minute, those of a chart's last three rows, the oldest first, or else times long
    ago. Rows that come in a flurry count as one."""
    last = last_by(rows, minute)
    previous = last_by(rows, last - STEADY_GAP_MIN - 1)
    three = np.array([last_by(rows, previous - STEADY_GAP_MIN - 1), previous, last])
    by_hand = intervals(rows).by_hand[rows.searchsorted(last)]
    return np.where(by_hand & (np.diff(three, axis=0) <= LONGEST_MIN).all(axis=0), three, -NEVER_MS)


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
