"""Logistic regressions that share their adjusters and differ in one dose, fitted all at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oxywatch.dashboards.report.answers import as_number
from oxywatch.models.garix.demand import natural_spline
from oxywatch.models.oxygen import Column

PRIOR_SD = 4.0
"""Of a log odds ratio for one standard deviation. It is weak, and only keeps fits finite."""
_STEPS, _LONGEST_STEP, _SETTLED = 40, 1.5, 1e-3
_MOST_LEVELS, _FEWEST_IN_A_LEVEL = 8, 5


class Fits(NamedTuple):
    """Each has an element for each dose."""

    slope: Column
    """The log odds ratio for one unit of the dose."""
    error: Column
    """Infinite where every case has the same dose."""
    gain: Column
    """Twice the gain in log likelihood over the adjusters alone. Zero if the dose protects."""


def fit_doses(doses: Column, adjusters: Column, outcome: Column) -> Fits:
    """`doses` has a row for each regression, and `adjusters` one for each case."""
    design, spread = _design(adjusters), doses.std(axis=1)
    scale = np.where(spread > 1e-9, spread, np.inf)
    scaled = (doses - doses.mean(axis=1, keepdims=True)) / scale[:, None]
    start = np.zeros((1, design.shape[1] + 1))
    plain, plain_fit, _ = _newton(np.zeros((1, len(outcome))), design, outcome, start)
    weights, fit, variance = _newton(scaled, design, outcome, plain.repeat(len(doses), axis=0))
    return Fits(
        slope=weights[:, -1] / scale,
        error=np.where(np.isinf(scale), np.inf, np.sqrt(variance) / scale),
        gain=np.where(weights[:, -1] > 0, np.maximum(2 * (fit - plain_fit), 0), 0),
    )


def risks(adjusters: Column, outcome: Column) -> Column:
    """Each case's chance of the outcome, from the adjusters alone."""
    design = _design(adjusters)
    start = np.zeros((1, design.shape[1] + 1))
    weights = _newton(np.zeros((1, len(outcome))), design, outcome, start)[0]
    return _chance(design @ weights[0, :-1])


def curve_terms(values: Column, knots: int) -> list[Column]:
    """A natural spline's terms, so that no straight line is assumed, and a flag for the unknown."""
    unknown = np.isnan(values)
    if unknown.all():
        return []
    filled = np.where(unknown, np.nanmedian(values), values)
    at = tuple(np.unique(np.quantile(values[~unknown], np.linspace(0.05, 0.95, knots))).tolist())
    heights = np.eye(len(at))[1:].tolist()
    terms = [natural_spline(at, tuple(each), filled) for each in heights]
    return [*(terms or [filled]), unknown.astype(np.float64)]


def class_terms(cells: Sequence[str]) -> list[Column]:
    """A term for each common class, or a curve for a score. "" is unknown."""
    numbers = np.array([as_number(cell) for cell in cells], np.float64)
    levels, level, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if len(np.unique(numbers[~np.isnan(numbers)])) > _MOST_LEVELS:
        return curve_terms(numbers, 3)
    # The line places a class that is too rare for a term of its own.
    common = [n for n in np.argsort(-counts)[1:_MOST_LEVELS] if counts[n] >= _FEWEST_IN_A_LEVEL]
    line = curve_terms(numbers, 2) if len(common) + 1 < len(levels) else []
    return [*line, *((level == n).astype(np.float64) for n in common)]


def _design(adjusters: Column) -> Column:
    varied = adjusters[:, adjusters.std(axis=0) > 1e-9]
    scaled = (varied - varied.mean(axis=0)) / varied.std(axis=0)
    return np.column_stack([np.ones(len(adjusters)), scaled])


def _chance(log_odds: Column) -> Column:
    chance: Column = 0.5 + 0.5 * np.tanh(log_odds / 2)
    return chance


def _newton(
    doses: Column, design: Column, outcome: Column, weights: Column
) -> tuple[Column, Column, Column]:
    """The weights, with the dose's last; the penalised log likelihood; the dose's variance."""
    terms = design.shape[1]
    pairs = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    curvature, moving = np.empty((len(doses), terms + 1, terms + 1)), np.arange(len(doses))
    for _ in range(_STEPS):
        dose, now = doses[moving], weights[moving]
        chance = _chance(now[:, :-1] @ design.T + now[:, -1:] * dose)
        miss, weight = outcome - chance, chance * (1 - chance)
        slope = np.column_stack([miss @ design, (miss * dose).sum(axis=1)]) - now / PRIOR_SD**2
        bend = np.empty((len(moving), terms + 1, terms + 1))
        bend[:, :-1, :-1] = (weight @ pairs).reshape(-1, terms, terms)
        bend[:, -1, :-1] = bend[:, :-1, -1] = (weight * dose) @ design
        bend[:, -1, -1] = (weight * dose**2).sum(axis=1)
        curvature[moving] = bend = bend + np.eye(terms + 1) / PRIOR_SD**2
        step = np.linalg.solve(bend, slope[:, :, None])[:, :, 0]
        length = abs(step).max(axis=1)
        weights[moving] += step / np.maximum(length / _LONGEST_STEP, 1)[:, None]
        if not len(moving := moving[length > _SETTLED]):
            break
    log_odds = weights[:, :-1] @ design.T + weights[:, -1:] * doses
    fit = log_odds @ outcome - np.logaddexp(0, log_odds).sum(axis=1)
    penalty = (weights**2).sum(axis=1) / (2 * PRIOR_SD**2)
    return weights, fit - penalty, np.linalg.inv(curvature)[:, -1, -1]
