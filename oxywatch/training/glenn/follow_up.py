"""Test patients for the monitor: a healthy baseline, and a mechanism at work four hours later.

They are the paper's patients, under its filters and errors, and come from none of the code that
varies the training patients. Each visit is 30 one-minute samples and an SVC gas. Half of a
monitor's error variance is a fixed bias; a gas's errors are all fresh.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from oxywatch.models.glenn.circulation import (
    ERROR_SD,
    HR_VARIABILITY_BPM,
    MECHANISMS,
    Traits,
    drift_traits,
    perturb,
    sample_traits,
    solve,
)
from oxywatch.models.glenn.features import VITALS
from oxywatch.models.oxygen import Column
from oxywatch.monitor.gases.draws import WINDOW_MIN, Draw, Reading
from oxywatch.monitor.times import MINUTE_MS, rfc3339
from oxywatch.training.glenn import cohort
from oxywatch.training.glenn.instruments import OXIMETER_BIAS_PCT

BASELINE_MS = 1_800_000_000_000
NOW_MS = BASELINE_MS + 4 * 3_600_000
_CANDIDATES_PER_PATIENT = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class Conditions:
    drift_sd: float = 0.5
    error_scale: float = 1.0
    minutes: int = WINDOW_MIN
    baseline: bool = True
    baseline_svc_gas: bool = True
    already_ill: bool = False
    atrial_line: bool = False
    co_oximeter: bool = False
    biased_oximeter: bool = False


@dataclass(frozen=True, slots=True)
class FollowedChild:
    outcome: str
    """One of `MECHANISMS`, or "none"."""
    draws: list[Draw]
    """Oldest first. The last is the SVC gas to be judged."""

    def events(self, name: str) -> Iterator[dict[str, Any]]:
        """The same patient, as the devices would have reported them."""

        def event(kind: str, time_ms: int, **fields: Any) -> dict[str, Any]:
            return {"type": kind, "patient": name, "time": rfc3339(time_ms), **fields}

        start_ms = self.draws[0].time_ms - WINDOW_MIN * MINUTE_MS
        yield event("case", start_ms, circulation="glenn", age_days=180, weight_kg=7, height_cm=65)
        for time_ms, recent in {draw.time_ms: draw.recent for draw in self.draws}.items():
            for minute in zip(*recent.values(), strict=True):
                values = {signal: r.value for signal, r in zip(recent, minute, strict=True)}
                yield event("vitals", time_ms - int(minute[0].age_min) * MINUTE_MS, **values)
        for draw in self.draws:
            yield event("gas", draw.time_ms, site=draw.site, **draw.gas)


def follow_up(
    rng: np.random.Generator, outcome: str, count: int, conditions: Conditions
) -> Iterator[FollowedChild]:
    """`count` patients whose last sample passes the paper's strict filters."""
    candidates = _CANDIDATES_PER_PATIENT * count + 100
    before = sample_traits(rng, candidates)
    after = drift_traits(before, rng, conditions.drift_sd)
    if outcome in MECHANISMS:
        severity = rng.random(candidates)
        after = perturb(after, outcome, severity)
        if conditions.already_ill:
            before = perturb(before, outcome, severity)
    error_sd = {name: conditions.error_scale * sd for name, sd in ERROR_SD.items()}
    bias = {name: rng.normal(0, error_sd[name] / np.sqrt(2), candidates) for name in VITALS}
    first, second = (_sample(rng, traits, error_sd, bias) for traits in (before, after))
    state = solve(after)
    last = pd.DataFrame({name: samples[:, -1] for name, samples in second.items()})
    last = last.assign(qp_l_min_m2=state.qp_l_min_m2, qs_l_min_m2=state.qs_l_min_m2)
    if conditions.biased_oximeter:
        over_read_pct = rng.normal(*OXIMETER_BIAS_PCT, (candidates, 1))
        for visit in (first, second):
            visit["spo2_pct"] = np.minimum(visit["spo2_pct"] + over_read_pct, 100)
    for index in cohort.within(last, cohort.STRICT).index[:count]:
        draws = _draws(second, index, NOW_MS, conditions, svc=True)
        if conditions.baseline:
            draws[:0] = _draws(first, index, BASELINE_MS, conditions, conditions.baseline_svc_gas)
        yield FollowedChild(outcome, draws)


def _sample(
    rng: np.random.Generator,
    traits: Traits,
    error_sd: Mapping[str, float],
    bias: Mapping[str, Column],
) -> dict[str, Column]:
    """For each marker, a row of samples for each patient."""
    samples = {}
    for name, true in solve(traits).markers().items():
        if name in VITALS:
            noise = rng.normal(0, error_sd[name] / np.sqrt(2), (len(true), WINDOW_MIN))
            samples[name] = (true + bias[name])[:, None] + noise
        else:
            samples[name] = rng.normal(true, error_sd[name])[:, None]
    samples["hr_bpm"] += rng.normal(0, HR_VARIABILITY_BPM, samples["hr_bpm"].shape)
    return samples


def _draws(
    samples: Mapping[str, Column], index: int, time_ms: int, conditions: Conditions, svc: bool
) -> list[Draw]:
    ages_min = [float(age) for age in reversed(range(conditions.minutes))]
    recent = {
        name: list(map(Reading, samples[name][index, -conditions.minutes :].tolist(), ages_min))
        for name in VITALS
        if conditions.atrial_line or name != "atrial_mmhg"
    }
    hb_g_dl = float(samples["hb_g_dl"][index, 0])
    latest = {name: readings[-1] for name, readings in recent.items()}
    latest["hb_g_dl"] = Reading(hb_g_dl, 0.0)
    gases = {}
    if conditions.co_oximeter:
        gases["arterial"] = {"so2_pct": float(samples["sao2_pct"][index, 0])}
    if svc:
        gases["svc"] = {"so2_pct": float(samples["svc_so2_pct"][index, 0])}
    return [
        Draw(
            time_ms=time_ms,
            site=site,
            gas={**gas, "hb_g_dl": hb_g_dl},
            circulation="glenn",
            latest=latest,
            recent=recent,
            spo2_at_glenn_pct=recent["spo2_pct"][-2].value if conditions.minutes > 1 else None,
        )
        for site, gas in (gases or {"other": {}}).items()
    ]
