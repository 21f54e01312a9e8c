"""95% intervals that stay honest with few cases."""

from typing import NamedTuple

import numpy as np

from oxywatch.models.oxygen import Column

Z_95 = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def proportion(count: int, total: int) -> Estimate:
    """With Wilson's score interval."""
    centre = (count + Z_95**2 / 2) / (total + Z_95**2)
    half = Z_95 * (count * (total - count) / total + Z_95**2 / 4) ** 0.5 / (total + Z_95**2)
    return Estimate(count / total, max(centre - half, 0.0), min(centre + half, 1.0))


def auroc(with_outcome: Column, without: Column) -> Estimate:
    """The chance that a case with the outcome scores higher than one without. A tie counts half.

    The interval inverts Hanley and McNeil's variance, with both group sizes set to their mean as
    Newcombe proposed. Unlike a bootstrap, it does not shrink to a point when a few cases happen to
    separate perfectly.
    """
    ordered, m, n = np.sort(without), len(with_outcome), len(without)
    wins = ordered.searchsorted(with_outcome, "left") + ordered.searchsorted(with_outcome, "right")
    area = float(wins.sum() / (2 * m * n))
    true = np.linspace(0, 1, 10_001)
    spread = 1 + ((m + n) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    plausible = np.append(
        true[(area - true) ** 2 <= Z_95**2 * true * (1 - true) * spread / (m * n)], area
    )
    return Estimate(area, float(plausible.min()), float(plausible.max()))
