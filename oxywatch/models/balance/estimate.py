"""Venous saturation, extraction and Qp:Qs in each minute. No minute looks ahead."""

from bisect import bisect_right
from itertools import pairwise
from math import erfc, sqrt
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from oxywatch.models.balance.filtering import SUMMARY, Belief, Filter
from oxywatch.models.balance.parameters import Gap
from oxywatch.models.balance.physiology import FROM_GASES, READINGS, on_the_model_scale
from oxywatch.models.oxygen import Column

STEP_MIN = 10
"""The belief is renewed this often, and at each gas. Minutes in between are weighed against it."""
VENOUS_LASTS_MIN = 24 * 60
ARTERIAL_LASTS_MIN = 4 * 60
"""With no reading of that side for this long, the model abstains."""
NEEDS_VENOUS, NEEDS_ARTERIAL = 1, 2

Z_90 = 1.6449
_NEVER = -(1 << 40)
_VENOUS = np.isin(READINGS, ("cerebral_nirs", "somatic_nirs", "fick", "catheter", "venous_gas"))
_ARTERIAL = np.isin(READINGS, ("spo2", "arterial_gas"))
_LEAST_GAP, _LEAST_LUNG_GAP = 3.0, 2.0


class Evidence(NamedTuple):
    minute: NDArray[np.int64]
    values: Column
    """By minute and `READINGS`. NaN is no reading."""
    pumped: NDArray[np.bool_]
    """A pump does the heart's work. What was learnt of the child before it no longer holds."""


class Waypoint(msgspec.Struct, frozen=True, array_like=True):
    """All that the model carries forward from the readings before a minute."""

    before: int = _NEVER
    belief: Belief | None = None
    venous_minute: int = _NEVER
    arterial_minute: int = _NEVER
    last_minute: int = _NEVER
    last_summary: list[float] = []


class Balances(NamedTuple):
    """For each minute that has readings, and the last one before them. NaN where it abstains."""

    minute: NDArray[np.int64]
    columns: dict[str, Column]


NO_BALANCES = Balances(np.empty(0, np.int64), {})

_NEEDS = 2 * len(SUMMARY)
"""A summary row holds the means, the variances, what is lacking, and the venous side's age."""


def estimate(model: Filter, since: Waypoint, readings: Evidence) -> tuple[Balances, list[Waypoint]]:
    """Also gives a waypoint at the end of each `STEP_MIN` that has readings, to go on from."""
    minute, values = readings.minute, on_the_model_scale(readings.values)
    summaries = np.full((len(minute) + 1, _NEEDS + 2), np.nan)
    summaries[0] = since.last_summary or np.nan
    taken = values == values
    venous, arterial = (
        _last_minutes(taken[:, side].any(axis=1), readings, before)
        for side, before in ((_VENOUS, since.venous_minute), (_ARTERIAL, since.arterial_minute))
    )
    needs = np.where(minute - venous > VENOUS_LASTS_MIN, NEEDS_VENOUS, 0)
    needs += np.where(minute - arterial > ARTERIAL_LASTS_MIN, NEEDS_ARTERIAL, 0)
    summaries[1:, _NEEDS] = np.where(readings.pumped, np.nan, needs)
    summaries[1:, _NEEDS + 1] = minute - venous

    belief, waypoints = since.belief, []
    informative = taken[:, _VENOUS | FROM_GASES].any(axis=1).tolist()
    minutes = [*minute.tolist(), -_NEVER]
    for first, stop in pairwise(_steps(readings, taken)):
        if readings.pumped[first]:
            belief = None
        elif belief or informative[first]:
            if not belief or minutes[first] < belief.doubted_until:
                belief = model.unknown_child(minutes[first], _sao2_pct(values[first]), belief)
            belief, mean, variance = model.update(belief, minutes[first], values[first:stop])
            summaries[first + 1 : stop + 1, : len(SUMMARY)] = mean
            summaries[first + 1 : stop + 1, len(SUMMARY) : _NEEDS] = variance
        last, step = minutes[stop - 1], minutes[first] // STEP_MIN
        if minutes[stop] // STEP_MIN > step:
            heard = int(venous[stop - 1]), int(arterial[stop - 1])
            before = (step + 1) * STEP_MIN
            waypoints.append(Waypoint(before, belief, *heard, last, summaries[stop].tolist()))
    columns = _columns(summaries, model.model.child)
    return Balances(np.append(since.last_minute, minute), columns), waypoints


def waypoint_by(waypoints: list[Waypoint], minute: int) -> Waypoint:
    """The last of these that rests only on earlier minutes."""
    passed = bisect_right(waypoints, minute, key=attrgetter("before"))
    return waypoints[passed - 1] if passed else Waypoint()


def _last_minutes(seen: NDArray[np.bool_], readings: Evidence, before: int) -> NDArray[np.int64]:
    """For each minute, the last in which something was seen, since any pump."""
    position = np.arange(1, len(seen) + 1)
    minutes = np.append(before, np.where(readings.pumped, _NEVER, readings.minute))
    last: NDArray[np.int64] = minutes[np.maximum.accumulate(position * (seen | readings.pumped))]
    return last


def _steps(readings: Evidence, taken: NDArray[np.bool_]) -> list[int]:
    """Where each step starts, and where the last one stops."""
    if not len(taken):
        return []
    step, pumped = readings.minute // STEP_MIN, readings.pumped
    differs = (taken[1:] != taken[:-1]).any(axis=1) | taken[1:, FROM_GASES].any(axis=1)
    starts = differs | (step[1:] != step[:-1]) | (pumped[1:] != pumped[:-1])
    return [0, *(np.flatnonzero(starts) + 1).tolist(), len(step)]


def _sao2_pct(values: Column) -> float:
    """A first guess, which the same readings then correct."""
    return float(np.fmin.reduce(values[_ARTERIAL], initial=98))


def _columns(summaries: Column, child: Gap) -> dict[str, Column]:
    needs = summaries[:, _NEEDS]
    known = np.where(needs == 0, summaries.T, np.nan)
    sao2, gap, svo2, usual_sao2, resting_gap, lasting_gap = known[: len(SUMMARY)]
    sao2_variance, gap_variance, svo2_variance, *_ = known[len(SUMMARY) :]
    sao2 = sao2.clip(2 * _LEAST_GAP, 100)
    svo2, sd = svo2.clip(1, sao2 - _LEAST_GAP), np.sqrt(svo2_variance)
    gap = sao2 - svo2

    # Where blood mixes, Qp:Qs is the gap across the body over the gap across the lungs.
    lung_gap = np.maximum(child.pulmonary_vein_pct - sao2, _LEAST_LUNG_GAP)
    lung_variance = child.pulmonary_vein_sd**2 + sao2_variance
    qp_qs = gap / lung_gap
    factor = np.exp(Z_90 * np.sqrt(gap_variance / gap**2 + lung_variance / lung_gap**2).clip(max=2))
    return {
        "svo2_est_pct": svo2,
        "svo2_sd": sd,
        "svo2_est_lo": np.maximum(svo2 - Z_90 * sd, 0),
        "svo2_est_hi": np.minimum(svo2 + Z_90 * sd, sao2),
        "p_svo2_below_40": _normal_below((40 - svo2) / sd),
        "p_svo2_below_50": _normal_below((50 - svo2) / sd),
        "oer_est": gap / sao2,
        "oer_own": (resting_gap / usual_sao2).clip(0, 1),
        "oer_lasting": np.maximum(lasting_gap, _LEAST_GAP) / sao2,
        "qp_qs": qp_qs,
        "qp_qs_lo": qp_qs / factor,
        "qp_qs_hi": qp_qs * factor,
        "venous_age_min": summaries[:, _NEEDS + 1],
        "balance_needs": np.where(needs > 0, needs, np.nan),
    }


def _normal_below(z: Column) -> Column:
    return np.fromiter(map(erfc, (z / -sqrt(2)).tolist()), np.float64, len(z)) / 2
