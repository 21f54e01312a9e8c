"""Whether `tune` finds a known harmful threshold, and only then.

Run: python -m benchmarks.own_target. Cohorts are drawn as arrays of minutes, which takes the place
of reading and scoring them. The exit status is 1 for a missed target.
"""

import argparse
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oxywatch.dashboards.tuning.own_target.analysis import StudiedCase, analyse
from oxywatch.dashboards.tuning.own_target.exposure import Exposure, deficits

LEAST_HELD, MOST_FALSE = 0.85, 0.025


class Operation(NamedTuple):
    age_days: float
    risk_class: int
    do2i: np.ndarray
    demand: np.ndarray


class Truth(NamedTuple):
    """How the log odds of harm arise. With no `dose`, deficit has no part in them."""

    others: Callable[[Operation], float]
    dose: Callable[[np.ndarray], float] | None = None
    """Of each minute's shortfall."""
    family: str = "fixed"
    strength: float = 1.0
    """The log odds ratio for a standard deviation of the dose."""


def _usual(case: Operation) -> float:
    return 0.7 * np.log(len(case.do2i)) - 0.15 * np.log(case.age_days) + 0.2 * case.risk_class


def _spell(short: np.ndarray) -> float:
    edges = np.flatnonzero(np.diff(short > 0, prepend=False, append=False))
    return max(edges[1::2] - edges[::2], default=0)


TRUTHS = {
    "area": Truth(_usual, np.sum),
    "minutes": Truth(_usual, np.count_nonzero),
    "area, following": Truth(_usual, np.sum, "following"),
    "no effect": Truth(lambda case: 0),
    "bypass time alone": Truth(lambda case: len(case.do2i) / 40),
    "root of area": Truth(_usual, lambda short: short.sum() ** 0.5),
    "weak area": Truth(_usual, np.sum, strength=0.6),
    "over 15 minutes": Truth(_usual, lambda short: (short > 0).sum() > 15),
    "longest spell": Truth(_usual, _spell),
    "minutes, following": Truth(_usual, np.count_nonzero, "following"),
    "log area, following": Truth(_usual, lambda short: np.log(300 + short.sum()), "following"),
    "age and time": Truth(_usual),
    "over two hours alone": Truth(lambda case: 2.0 * (len(case.do2i) > 120)),
    "age alone": Truth(lambda case: -0.6 * np.log(case.age_days)),
    "newborn alone": Truth(lambda case: 2.0 * (case.age_days < 31)),
    "risk class alone": Truth(lambda case: 0.8 * case.risk_class),
    # The method was settled on those above, with seeds 0 and 1, before these were run.
    "squared depth": Truth(_usual, lambda short: np.sqrt((short**2).sum())),
    "share of minutes": Truth(_usual, lambda short: (short > 0).mean()),
    "capped area, following": Truth(_usual, lambda short: min(short.sum(), 1500), "following"),
    "short or long alone": Truth(lambda case: 2 * abs(np.log(len(case.do2i) / 90))),
}


def operation(random: np.random.Generator) -> Operation:
    """Younger children have harder, longer and colder operations, on less flow: all confound."""
    age_days = np.exp(random.uniform(np.log(3), np.log(5000)))
    hard = random.normal(1.2 - 0.25 * np.log(age_days), 0.9)
    length = int(np.clip(np.exp(random.normal(4.5 + 0.25 * hard, 0.3)), 25, 360))
    coldest_c = np.clip(random.normal(31 - 2.5 * hard, 2.5), 18, 36)
    temp_c = np.interp(
        np.linspace(0, 1, length), [0, 0.2, 0.7, 1], [36, coldest_c, coldest_c, 36.5]
    )
    demand = random.normal(120, 10) * 2.5 ** ((temp_c - 37) / 10)
    wander = np.convolve(random.normal(0, 0.028, length + 14), np.ones(15), "valid")
    do2i = np.exp(random.normal(np.log(390) - 0.05 * hard, 0.14) + wander + 0.015 * (temp_c - 36))
    for start in random.integers(0, length, random.poisson(length / 60)):
        do2i[start : start + random.integers(2, 15)] *= random.uniform(0.55, 0.9)
    return Operation(age_days, int(np.clip(np.round(2.7 + hard), 1, 5)), do2i, demand)


class Population:
    """Operations are costly to draw, so cohorts are sampled from many, each with new outcomes."""

    def __init__(self, size: int, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.cases = [operation(self.random) for _ in range(size)]
        self.exposures = [
            Exposure(len(c.do2i), c.age_days, deficits(c.do2i, c.demand, np.zeros_like(c.do2i)))
            for c in self.cases
        ]

    def cohort(self, truth: Truth, size: int) -> tuple[list[StudiedCase], float]:
        """With its harmful threshold, which lies anywhere between two candidates."""
        random, fixed = self.random, truth.family == "fixed"
        chosen = random.choice(len(self.cases), size, replace=False)
        cases = [self.cases[n] for n in chosen]
        threshold = random.uniform(260, 360) if fixed else random.uniform(0.28, 0.4)
        log_odds = np.array([truth.others(case) for case in cases], float)
        if truth.dose:
            shorts = ((threshold if fixed else c.demand / threshold) - c.do2i for c in cases)
            dose = np.array([truth.dose(np.maximum(short, 0)) for short in shorts], float)
            log_odds += truth.strength * dose / dose.std()
        harmed = random.logistic(log_odds - log_odds.mean() - 1.1) > 0
        return [
            StudiedCase(
                self.exposures[n], had, random.random() < 0.3, {"STAT": str(case.risk_class)}
            )
            for n, case, had in zip(chosen, cases, harmed, strict=True)
        ], threshold


class Tally(NamedTuple):
    claimed: int
    held: int
    """Of the claims, those whose interval holds the threshold."""
    too_few: int
    widths: list[float]


def tally(population: Population, truth: Truth, size: int, repeats: int) -> Tally:
    held, too_few, widths = 0, 0, []
    for _ in range(repeats):
        subjects, threshold = population.cohort(truth, size)
        result = analyse(subjects, ["STAT"])
        too_few += result.verdict == "too_few"
        if result.verdict == "found":
            [curve] = [curve for curve in result.curves if curve.family == truth.family]
            low, high = sorted(curve.interval)
            held += low <= threshold <= high and not result.fits_worse(curve)
            widths.append(high - low)
    return Tally(len(widths), held, too_few, widths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TRUTHS, default=TRUTHS)
    parser.add_argument("--cases", nargs="+", type=int, default=[200, 600])
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2)
    asked = parser.parse_args()
    population = Population(max(10_000, 5 * max(asked.cases)), asked.seed)
    held = claimed = false = nulls = 0
    for name in asked.only:
        for size in asked.cases:
            found = tally(population, TRUTHS[name], size, asked.repeats)
            line = f"{name:23} {size:5} cases: {found.too_few:3} too few, {found.claimed:3} claimed"
            if not TRUTHS[name].dose:
                false, nulls = false + found.claimed, nulls + asked.repeats - found.too_few
            elif found.claimed:
                held, claimed = held + found.held, claimed + found.claimed
                line += f", {found.held:3} held, median width {np.median(found.widths):.3g}"
            print(line, flush=True)
    print(f"Held in {held} of {claimed} claims. With no effect, {false} claims in {nulls} cohorts.")
    sys.exit(held < LEAST_HELD * claimed or false > MOST_FALSE * nulls)


if __name__ == "__main__":
    main()
