"""Training patients for the bedside classifier: two visits each, under varied conditions.

No one knows how fast a real child's traits drift or how good a unit's instruments are, and a
classifier fitted to one guess is overconfident under another. So every patient draws their own.
Some are the paper's children, with one cause. The others come from `physiology.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from oxywatch.models.glenn.circulation import (
    MECHANISMS,
    UPPER_BODY_SHARE_OF_VO2,
    Traits,
    drift_traits,
    perturb,
    sample_traits,
    solve,
)
from oxywatch.models.glenn.differential import ANAEMIA_G_DL, CAUSES, HAS, OUTCOMES
from oxywatch.models.glenn.features import (
    BASELINE_AGE_H,
    PAPER_SPO2_PCT,
    RANGES,
    SCORED_SATURATION_PCT,
    Visit,
    saturation_pct,
)
from oxywatch.models.oxygen import Column
from oxywatch.training.glenn import physiology
from oxywatch.training.glenn.instruments import observe_visits
from oxywatch.training.glenn.physiology import WiderTraits

Places = NDArray[np.intp]

_PAPER_SHARE = 0.3
_PAPER_BANDS_PCT = (55, *PAPER_SPO2_PCT, 88)
_SHARE_BY_COUNT = (0.1, 0.55, 0.35)
"""Of wider children, those with no cause, one, and two."""
_COMMONNESS = dict.fromkeys(MECHANISMS, 1.0) | {
    "hypovolaemia": 0.6,
    "low_paco2": 0.35,
    "anaemia": 0.35,
}
_THIRD_CAUSE_WEIGHT = 0.1
_LONG_STANDING_SHARE = dict.fromkeys(CAUSES, 0.12) | {"vvc": 0.2, "anaemia": 0.4}
"""Without these, a cause that was already there at the baseline would pass for none."""


@dataclass(frozen=True, slots=True)
class Histories:
    now: Visit
    baseline: Visit
    baseline_age_h: Column
    outcome: Places
    """A place in `OUTCOMES`."""


@dataclass(frozen=True, slots=True)
class _Children:
    before: WiderTraits
    after: WiderTraits
    age_h: Column
    outcome: Places


def sample_histories(rng: np.random.Generator, candidates: int) -> Histories:
    """Those of about `candidates` children that the monitor would score, shuffled."""
    papers = round(_PAPER_SHARE * candidates)
    groups = _paper_children(rng, papers), _wider_children(rng, candidates - papers)
    before = WiderTraits(**_joined([group.before.columns() for group in groups]))
    after = WiderTraits(**_joined([group.after.columns() for group in groups]))
    age_h = np.concatenate([group.age_h for group in groups])
    outcome = np.concatenate([group.outcome for group in groups])
    # Anaemia is whatever Hb is low, however it came to be.
    outcome = outcome % (len(OUTCOMES) // 2) + (after.hb_g_dl < ANAEMIA_G_DL) * len(OUTCOMES) // 2

    now, baseline = observe_visits(rng, before, after, age_h)
    no_baseline = (rng.random(len(age_h)) < 0.3) | ~_in_range(baseline)
    for values in (*baseline.values(), age_h):
        values[no_baseline] = np.nan
    scored = _in_range(now) & (saturation_pct(now) <= SCORED_SATURATION_PCT[1])
    kept = rng.permutation(np.flatnonzero(scored))
    return Histories(
        now={name: values[kept] for name, values in now.items()},
        baseline={name: values[kept] for name, values in baseline.items()},
        baseline_age_h=age_h[kept],
        outcome=outcome[kept],
    )


def _wider_children(rng: np.random.Generator, count: int) -> _Children:
    well = physiology.well_bodies(rng, count)
    age_h, drift_sd = _time_apart(rng, count)
    outcome = rng.choice(len(OUTCOMES), count, p=_outcome_shares())
    effects = {cause: physiology.effect_of(cause, well, rng) for cause in CAUSES}
    now = dict(zip(CAUSES, HAS[outcome].T.astype(float), strict=True))
    then = {c: now[c] * _long_standing(rng, count, _LONG_STANDING_SHARE[c]) for c in CAUSES}
    before = physiology.affected(physiology.drifted(well, rng, drift_sd), effects, then)
    return _Children(before, physiology.affected(well, effects, now), age_h, outcome)


def _outcome_shares() -> Column:
    counts = HAS.sum(axis=1)
    weights = np.array([np.prod([_COMMONNESS[cause] for cause in each]) for each in OUTCOMES])
    weights[counts > 2] *= _THIRD_CAUSE_WEIGHT
    kind = np.minimum(counts, 2)
    shares: Column = weights * (_SHARE_BY_COUNT / np.bincount(kind, weights))[kind]
    return shares


def _paper_children(rng: np.random.Generator, count: int) -> _Children:
    """Equal outcomes in the paper's window of saturation, as it has them, and on either side."""
    candidates = round(0.65 * count)  # of each outcome, since balancing keeps about a quarter
    befores, afters, ages_h, outcomes = [], [], [], []
    for causes in ((), *((name,) for name in MECHANISMS)):
        age_h, drift_sd = _time_apart(rng, candidates)
        before = sample_traits(rng, candidates)
        after = drift_traits(before, rng, drift_sd)
        for cause in causes:
            severity, share = rng.random(candidates), _long_standing(rng, candidates, 0.12)
            after, ill = perturb(after, cause, severity), perturb(before, cause, severity * share)
            both = zip(asdict(ill).items(), asdict(before).values(), strict=True)
            before = Traits(**{name: np.where(share > 0, a, b) for (name, a), b in both})
        befores.append(asdict(before))
        afters.append(asdict(after))
        ages_h.append(age_h)
        outcomes.append(np.full(candidates, OUTCOMES.index(causes)))
    outcome = np.concatenate(outcomes)
    kept = _balanced(rng, solve(Traits(**_joined(afters))).sao2_pct, outcome)
    paco2_mmhg = physiology.usual_paco2_mmhg(rng, len(kept))
    bodies = [
        WiderTraits(
            **{name: values[kept] for name, values in _joined(traits).items()},
            upper_vo2_share=np.full(len(kept), UPPER_BODY_SHARE_OF_VO2),
            paco2_mmhg=paco2_mmhg,
            temp_c=physiology.usual_temp_c(rng, len(kept)),
        )
        for traits in (befores, afters)
    ]
    return _Children(bodies[0], bodies[1], np.concatenate(ages_h)[kept], outcome[kept])


def _balanced(rng: np.random.Generator, sao2_pct: Column, outcome: Places) -> Places:
    band, kept = np.digitize(sao2_pct, _PAPER_BANDS_PCT), []
    for index in range(1, len(_PAPER_BANDS_PCT)):
        groups = [np.flatnonzero((band == index) & (outcome == k)) for k in np.unique(outcome)]
        size = min(map(len, groups))
        kept += [rng.choice(group, size, replace=False) for group in groups]
    return np.concatenate(kept)


def _time_apart(rng: np.random.Generator, count: int) -> tuple[Column, Column]:
    """The baseline's age in hours, and the drift since then in between-patient SDs."""
    age_h = np.clip(rng.lognormal(np.log(4), 0.9, count), *BASELINE_AGE_H)
    # Traits wander about a set point, so drift grows more slowly than a random walk's would.
    return age_h, np.minimum(rng.lognormal(np.log(0.5), 0.7, count) * (age_h / 4) ** 0.3, 1.4)


def _long_standing(rng: np.random.Generator, count: int, share: float) -> Column:
    """How much of a cause was there at the baseline."""
    return np.where(rng.random(count) < share, np.minimum(rng.uniform(0, 2, count), 1), 0)


def _joined(parts: Sequence[Mapping[str, Column]]) -> dict[str, Column]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _in_range(visit: Visit) -> NDArray[np.bool_]:
    outside = [(visit[name] < low) | (visit[name] > high) for name, (low, high) in RANGES.items()]
    return np.asarray(~np.any(outside, axis=0))
