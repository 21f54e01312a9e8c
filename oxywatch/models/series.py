"""Arithmetic on a series with a value for each minute. NaN is unknown, and nothing looks ahead."""

import numpy as np
from numpy.typing import NDArray

from oxywatch.models.oxygen import Column


def last_minutes(values: Column, count: int) -> Column:
    """A column for each minute, holding its value and then those of the minutes before it."""
    padded = np.concatenate([values, np.full(count, np.nan)])
    # Negative positions reach the padding.
    window: Column = padded[np.arange(len(values)) - np.arange(count)[:, None]]
    return window


def lowest_lately(values: Column, count: int) -> Column:
    lowest: Column = np.fmin.reduce(last_minutes(values, count))
    return lowest


def highest_lately(values: Column, count: int) -> Column:
    highest: Column = np.fmax.reduce(last_minutes(values, count))
    return highest


def or_zero(values: Column) -> Column:
    return np.where(values == values, values, 0.0)


def last_set(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """For each position, the last one up to it that is set, or else -1."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags), dtype=np.int64), -1))


def carried_forward(values: Column) -> Column:
    return values[np.maximum(last_set(values == values), 0)]


def by_the_minute(minute: NDArray[np.int64], values: Column) -> Column:
    """From the first of these minutes to the last, with NaN in those that are missing."""
    spread = np.full(minute[-1] - minute[0] + 1, np.nan)
    spread[minute - minute[0]] = values
    return spread
