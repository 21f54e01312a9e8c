"""Relates deficit to an outcome across the candidate targets.

1. On the tuning cases, find the target whose deficit adds most to the adjusters.
2. Test that one choice on the held-out cases. Nothing is claimed unless it holds there, and the
   evidence of all the cases is more than such a search finds by chance.
3. Then give the targets that all the cases together cannot tell from the best.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, log
from typing import Literal, NamedTuple

import numpy as np

from oxywatch.dashboards.report.intervals import Z_95, Estimate, proportion
from oxywatch.dashboards.tuning.own_target.exposure import TARGETS, Exposure, Family
from oxywatch.dashboards.tuning.own_target.logistic import (
    Fits,
    class_terms,
    curve_terms,
    fit_doses,
    risks,
)
from oxywatch.models.oxygen import Column
from oxywatch.monitor.times import Flags

FEWEST = 10
"""With the outcome and without it, among the held-out cases and among the others."""
MEASURES = (
    "10 minutes below it",
    "each doubling of the minutes below it",
    "1,000 mL/m² of area below it",
    "each doubling of the area below it",
)
"""Nobody knows how harm grows with deficit, and assuming one way would shift the target."""
_WITHIN_90 = -2 * log(1 - 0.9**0.5)
"""How far below the best a threshold's gain may lie. Its likelihood is as rough as a random walk on
each side, and the usual 2.71 holds the truth only 8 times in 10."""
_BEYOND_SEARCHING = 13.8
"""Chi-squared at one in a thousand, with degrees of freedom for the slope and the search."""
_EVENTS_FOR_FOUR_KNOTS = 60


class StudiedCase(NamedTuple):
    exposure: Exposure
    outcome: bool
    held_out: bool
    classes: Mapping[str, str]
    """By joined column, the risk class where it is known."""


class Lead(NamedTuple):
    """The best target on the tuning cases, and its adjusted odds ratio on the others."""

    family: Family
    target: float
    measure: str
    held_out: Estimate


class Band(NamedTuple):
    """Cases with a like deficit below the target found."""

    most_area: float
    cases: int
    rate: Estimate
    expected: float
    """The rate that the adjusters alone predict."""


@dataclass(frozen=True, slots=True)
class Curve:
    """One family of targets. Each array has an element for each of its `TARGETS`."""

    family: Family
    exposed: Column
    """The share of cases with any deficit."""
    odds_ratios: dict[str, Column]
    """By set, with its 95% interval, for a standard deviation of log area. NaN if none varies."""
    gain: Column
    """On all cases."""
    best: float
    interval: tuple[float, float]
    """90%, from lax to strict. It means something only if a link was found."""

    @property
    def open_ends(self) -> tuple[bool, bool]:
        """Whether the interval runs off the laxest candidate, and off the strictest."""
        targets = TARGETS[self.family]
        return bool(self.interval[0] == targets[0]), bool(self.interval[1] == targets[-1])


@dataclass(frozen=True, slots=True)
class OwnTarget:
    verdict: Literal["too_few", "none", "found"]
    counts: dict[str, tuple[int, int]]
    """By set, the cases with the outcome and all its cases."""
    lead: Lead | None = None
    curves: list[Curve] = field(default_factory=list)
    """The one that fits best comes first."""
    bands: list[Band] = field(default_factory=list)

    def fits_worse(self, curve: Curve) -> bool:
        return bool(self.curves[0].gain.max() - curve.gain.max() > _WITHIN_90)

    def cases_needed(self, held_out_share: float) -> int | None:
        """To have `FEWEST` of the rarer kind in each set, at the present rate."""
        events, cases = self.counts["all"]
        share = min(held_out_share, 1 - held_out_share) * min(events, cases - events)
        return 10 * ceil(FEWEST * cases / share / 10) if share else None


def analyse(subjects: Sequence[StudiedCase], classes: Sequence[str] = ()) -> OwnTarget:
    """Only the families that every subject has are tried."""
    outcome = np.array([subject.outcome for subject in subjects], np.float64)
    held_out = np.array([subject.held_out for subject in subjects], np.bool_)
    sets = {"tuning": ~held_out, "held_out": held_out, "all": held_out | True}
    counts = {name: (int(outcome[each].sum()), int(each.sum())) for name, each in sets.items()}
    if any(min(events, cases - events) < FEWEST for events, cases in counts.values()):
        return OwnTarget("too_few", counts)

    families = [f for f in TARGETS if all(f in s.exposure.deficits for s in subjects)]
    deficits = {f: np.stack([s.exposure.deficits[f] for s in subjects], axis=2) for f in families}
    doses = {family: _doses(*each) for family, each in deficits.items()}
    adjusters = {name: _adjusters(subjects, classes, each) for name, each in sets.items()}

    def fit(dose: Column, name: str) -> Fits:
        rows = dose.reshape(-1, len(subjects))[:, sets[name]]
        fits = fit_doses(rows, adjusters[name], outcome[sets[name]])
        return Fits(*(column.reshape(dose.shape[:-1]) for column in fits))

    tuning = {family: fit(doses[family], "tuning") for family in families}
    family = max(families, key=lambda family: tuning[family].gain.max())
    measure, at = divmod(int(tuning[family].gain.argmax()), len(TARGETS[family]))
    tested = fit(doses[family][measure, at : at + 1], "held_out")
    ratio = Estimate(*_odds_ratios(tested)[:, 0].tolist())
    lead = Lead(family, float(TARGETS[family][at]), MEASURES[measure], ratio)

    curves = []
    for family in families:
        # Stricter targets give larger areas, so only a standard deviation compares them.
        log_area = doses[family][-1]
        standard = log_area / np.maximum(log_area.std(axis=1, keepdims=True), 1e-9)
        gain = fit(doses[family], "all").gain.max(axis=0)
        curves.append(
            Curve(
                family,
                exposed=(deficits[family][0] > 0).mean(axis=1),
                odds_ratios={n: _odds_ratios(fit(standard, n)) for n in ("tuning", "held_out")},
                gain=gain,
                best=float(TARGETS[family][gain.argmax()]),
                interval=_interval(TARGETS[family], gain),
            )
        )
    curves.sort(key=lambda curve: -curve.gain.max())
    if not (ratio.low > 1 and curves[0].gain.max() > _BEYOND_SEARCHING):
        return OwnTarget("none", counts, lead, curves)
    area = deficits[curves[0].family][1, curves[0].gain.argmax()]
    bands = _bands(area, outcome, risks(adjusters["all"], outcome))
    return OwnTarget("found", counts, lead, curves, bands)


def _doses(minutes: Column, area: Column) -> Column:
    """By `MEASURES`, target and case. The first few minutes count for less than a doubling."""
    return np.array([minutes / 10, np.log2(1 + minutes / 3), area / 1000, np.log2(1 + area / 100)])


def _adjusters(subjects: Sequence[StudiedCase], classes: Sequence[str], chosen: Flags) -> Column:
    members = [subject for subject, wanted in zip(subjects, chosen, strict=True) if wanted]
    events = sum(subject.outcome for subject in members)
    knots = 4 if min(events, len(members) - events) >= _EVENTS_FOR_FOUR_KNOTS else 3
    terms = [
        *curve_terms(np.log([subject.exposure.pump_min for subject in members]), knots),
        *curve_terms(np.log([7 + subject.exposure.age_days for subject in members]), knots),
        *(t for name in classes for t in class_terms([s.classes.get(name, "") for s in members])),
    ]
    return np.column_stack(terms)


def _odds_ratios(fits: Fits) -> Column:
    logs = fits.slope + Z_95 * np.array([[0], [-1], [1]]) * np.minimum(fits.error, 1e6)
    return np.where(np.isinf(fits.error), np.nan, np.exp(logs.clip(-20, 20)))


def _interval(targets: Column, gain: Column) -> tuple[float, float]:
    """The profile-likelihood interval, taken halfway to the first candidates that it rules out."""
    inside = np.flatnonzero(gain >= gain.max() - _WITHIN_90)
    lax, strict = np.interp([inside[0] - 0.5, inside[-1] + 0.5], np.arange(len(targets)), targets)
    return round(float(lax), 3), round(float(strict), 3)


def _bands(area: Column, outcome: Column, expected: Column) -> list[Band]:
    """Cases with no deficit, and the others in thirds."""
    tops = np.unique([0, *np.quantile(area[area > 0], [1 / 3, 2 / 3, 1], method="higher")])
    band, bands = tops.searchsorted(area), []
    for number in np.unique(band):
        own = band == number
        rate = proportion(int(outcome[own].sum()), int(own.sum()))
        bands.append(Band(float(tops[number]), int(own.sum()), rate, float(expected[own].mean())))
    return bands
