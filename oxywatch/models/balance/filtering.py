"""A Kalman filter over `physiology.py`, which also weighs whether something has just jumped."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from oxywatch.models.balance.parameters import BalanceModel
from oxywatch.models.balance.physiology import (
    FROM_GASES,
    MONITORS,
    READINGS,
    Weights,
    physiology_of,
)
from oxywatch.models.oxygen import Column

SUMMARY = ("sao2", "gap", "svo2", "usual_sao2", "resting_gap", "lasting_gap")
"""What is given for each minute: a mean and a variance of each."""

_SPO2 = READINGS.index("spo2")
_DAY_MIN, _USUAL_WAIT_MIN = 1_440, 240
_SETTLING_MIN = 15
_FED_MIN = 10
"""Readings that come any further apart are taken for a chart's."""
_LIKELIEST_JUMP = 0.25
"""The highest odds of any one jump, however long the wait."""
_HASTENS_UP_TO = 10
"""Beyond this many points above their own level, a child is taken to move no faster."""
_GAINS = 0.0, 2.5


class Belief(msgspec.Struct, frozen=True, array_like=True):
    """The hidden quantities, given every reading up to a minute."""

    minute: int
    mean: Column
    covariance: Column
    last_taken: Column
    """By `READINGS`, the minute in which each was last used."""
    doubted_until: int
    """Probes take some minutes to settle. Until then, or until a gas, each step starts afresh."""


class Update(NamedTuple):
    belief: Belief
    """After the first minute."""
    mean: Column
    variance: Column
    """By minute and `SUMMARY`."""


class Filter:
    def __init__(self, model: BalanceModel) -> None:
        self.model, body = model, physiology_of(model)
        self._at = {name: position for position, name in enumerate(body.hidden)}
        self._sd, self._mean, self._lasts_h, self._wander = np.array([*body.hidden.values()]).T
        self._shows = np.array([self._vector(body.shows[name]) for name in READINGS])
        self._noise = np.array([body.noise_sd[name] ** 2 for name in READINGS])
        sensors = msgspec.structs.astuple(model.monitors)
        self._charted_noise = self._noise.copy()
        self._charted_noise[: len(MONITORS)] += [sensor.charted_noise_sd**2 for sensor in sensors]
        self._moves = np.array([self._vector(jump.moves) for jump in body.jumps]).T
        self._jumps_per_min = np.array([jump.per_day / _DAY_MIN for jump in body.jumps])
        self._jump_variance = np.array([jump.sd**2 for jump in body.jumps])
        sao2, gap = self._vector(body.sao2), self._vector(body.gap)
        usual_sao2, rest = self._vector({"usual sao2": 1}), self._vector({"rest": 1})
        lasting = gap - self._vector({"flutter": 1})
        self._departure, self._lasting_departure = gap - rest, lasting - rest
        self._summary = np.array([sao2, gap, sao2 - gap, usual_sao2, rest, lasting])
        self._gains = np.array([self._at[f"{name} gain"] for name in MONITORS])
        self._per_gap_point = self._shows[: len(MONITORS), self._at["excess"]]
        self._passages: dict[int, tuple[Column, Column, Column]] = {}

    def unknown_child(self, minute: int, sao2_pct: float, doubted: Belief | None) -> Belief:
        """`doubted` is any belief that this one replaces."""
        until = doubted.doubted_until if doubted else minute + _SETTLING_MIN
        mean, child = self._mean.copy(), self.model.child
        mean[self._at["usual sao2"]] = sao2_pct
        mean[self._at["rest"]] += child.resting_gap_per_sao2 * (sao2_pct - 75)
        # With no past to go by, the level at which a child is first seen is taken for their own.
        sd = self._sd * (1 - self._vector({"excess": 1}))
        return Belief(minute, mean, np.diag(sd**2), np.full(len(READINGS), float(minute)), until)

    def update(self, belief: Belief, minute: int, readings: Column) -> Update:
        """One step, which serves several minutes in a row that have the same kinds of reading.

        Each is weighed alone against the belief, so none depends on another. `readings` is by
        minute and `READINGS`, on the model's scale, and `minute` is the first.
        """
        waited_min = minute - belief.minute
        mean, covariance = self._wait(belief, waited_min)
        taken = readings[0] == readings[0]

        # 1. Set the readings against what was expected.
        shows, expected = self._expect(mean, readings[0])
        shows, surprise = shows[taken], (readings - expected)[:, taken]
        shared = covariance @ shows.T
        noise = np.where(minute - belief.last_taken > _FED_MIN, self._charted_noise, self._noise)
        precision = np.linalg.inv(shows @ shared + np.diag(noise[taken]))
        gain = shared @ precision
        covariance = covariance - gain @ shared.T

        # 2. Weigh each jump that could explain the surprise, and what it would add.
        signs = shows @ self._moves
        weighted_signs = precision @ signs
        size, size_variance, chance = self._weigh_jumps(
            surprise @ weighted_signs, (signs * weighted_signs).sum(axis=0), waited_min
        )
        adds = self._moves - gain @ signs
        shift = (chance * size) @ adds.T
        spread = chance * (size_variance + size**2)

        # 3. Mix them with the case in which nothing jumped.
        means = mean + surprise @ gain.T + shift
        summary = self._summary
        variance = (
            ((summary @ covariance) * summary).sum(axis=1)
            + spread @ (summary @ adds).T ** 2
            - (shift @ summary.T) ** 2
        )
        covariance += (adds * spread[0]) @ adds.T - shift[0, :, None] * shift[0]
        last_taken = np.where(taken, minute, belief.last_taken)
        until = minute if taken[FROM_GASES].any() else belief.doubted_until
        belief = Belief(minute, means[0].copy(), (covariance + covariance.T) / 2, last_taken, until)
        return Update(belief, means @ summary.T, variance)

    def _wait(self, belief: Belief, minutes: int) -> tuple[Column, Column]:
        carries, renews, unrest = self._passage(minutes)
        excess = min(max(float(self._lasting_departure @ belief.mean), 0), _HASTENS_UP_TO)
        hastened = (self.model.child.trend_sd_per_excess * excess) ** 2
        covariance = carries @ belief.covariance @ carries.T + renews + hastened * unrest
        return carries @ belief.mean, covariance

    def _passage(self, minutes: int) -> tuple[Column, Column, Column]:
        """What so many minutes carry forward and add, and what a unit of trend variance adds."""
        passage = self._passages.get(minutes) or self._new_passage(minutes)
        if minutes <= _USUAL_WAIT_MIN:
            self._passages[minutes] = passage
        return passage

    def _new_passage(self, minutes: int) -> tuple[Column, Column, Column]:
        if minutes > 1:
            halves = self._passage(minutes // 2), self._passage(minutes - minutes // 2)
            (first, *added), (then, *more) = halves
            renews, unrest = (then @ a @ then.T + b for a, b in zip(added, more, strict=True))
            return then @ first, renews, unrest
        kept = np.exp(-minutes / (60 * self._lasts_h))
        carries, trend = np.diag(kept), self._at["trend"]
        carries[self._at["excess"], trend] = minutes / 60
        renewed = 1 - kept**2
        renews = np.diag(self._sd**2 * renewed + self._wander**2 * minutes / _DAY_MIN)
        return carries, renews, np.diag(renewed * self._vector({"trend": 1}))

    def _expect(self, mean: Column, first: Column) -> tuple[Column, Column]:
        """How each reading follows the hidden quantities near this mean, and its value there."""
        shows, monitors = self._shows.copy(), slice(len(MONITORS))
        # A monitor's own gain scales what it shows of a departure from rest.
        own_gain = mean[self._gains].clip(*_GAINS)
        shows[monitors] += ((own_gain - 1) * self._per_gap_point)[:, None] * self._departure
        shows[_SPO2, self._at["spo2 over-read"]] = 100 - first[_SPO2]
        expected = shows @ mean
        departure = self._departure @ mean
        shows[np.arange(len(MONITORS)), self._gains] = self._per_gap_point * departure
        return shows, expected

    def _weigh_jumps(
        self, evidence: Column, sharpness: Column, waited_min: int
    ) -> tuple[Column, Column, Column]:
        """By minute and jump: its size if it happened, that size's variance, and its chance."""
        variance = 1 / (sharpness + 1 / self._jump_variance)
        size = evidence * variance
        prior = np.minimum(self._jumps_per_min * waited_min, _LIKELIEST_JUMP)
        log_odds = evidence * size / 2
        top = log_odds.max(axis=1, keepdims=True)
        odds = prior * np.sqrt(variance / self._jump_variance) * np.exp(log_odds - top)
        return size, variance, odds / (odds.sum(axis=1, keepdims=True) + np.exp(-top))

    def _vector(self, weights: Weights) -> NDArray[np.float64]:
        vector = np.zeros(len(self._at))
        vector[[self._at[name] for name in weights]] = list(weights.values())
        return vector
