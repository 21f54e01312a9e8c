"""What a unit would record of a training child: biased, noisy, partly missing and partly old."""

import numpy as np
from numpy.typing import NDArray

from oxywatch.models.glenn.circulation import ERROR_SD, HR_VARIABILITY_BPM
from oxywatch.models.glenn.features import MARKERS, MAX_AGE_MIN, VITALS
from oxywatch.models.oxygen import Column
from oxywatch.monitor.gases.draws import WINDOW_MIN
from oxywatch.training.glenn.physiology import WiderTraits, drifted

Mask = NDArray[np.bool_]

OXIMETER_BIAS_PCT = (4.6, 6.6)
"""Mean and SD of SpO2 − SaO2 after palliation (doi:10.1177/2150135116673016)."""

_RECORDED_SHARE = {
    "hr_bpm": 0.95, "map_mmhg": 0.9, "hb_g_dl": 0.93, "atrial_mmhg": 0.3, "temp_c": 0.4,
    "svc_pco2_mmhg": 0.5,
}  # fmt: skip
_CHARTED_SHARE = 0.5
"""Of children, those whose Glenn pressure comes from a chart, not from a feed."""


def observe_visits(
    rng: np.random.Generator, before: WiderTraits, after: WiderTraits, age_h: Column
) -> tuple[dict[str, Column], dict[str, Column]]:
    """The visit of the gas, and the baseline, through instruments whose biases last."""
    count = len(age_h)

    def chance(share: Column | float) -> Mask:
        return rng.random(count) < share

    co_oximeter, charted, all_charted = chance(0.3), chance(_CHARTED_SHARE), chance(0.5)
    old = {
        "spo2_pct": charted & all_charted,
        "hr_bpm": charted & all_charted,
        "map_mmhg": charted & (all_charted | chance(0.5)),
        "glenn_mmhg": charted,
        "atrial_mmhg": charted & chance(0.8),
    }
    age_min = np.minimum(rng.uniform(0, np.where(chance(0.7), 60, MAX_AGE_MIN)), 60 * age_h)
    at_round = _at_last_round(rng, before, after, age_min).solved().markers()
    at_draw = after.solved().markers()
    true = at_draw | {name: np.where(old[name], at_round[name], at_draw[name]) for name in old}

    scale = rng.lognormal(0.05, 0.28, count)
    fixed = {name: 0.2 * (name in VITALS) + rng.uniform(0, 0.6, count) for name in MARKERS}
    bias = {n: rng.normal(0, scale * ERROR_SD[n] * np.sqrt(fixed[n])) for n in MARKERS}
    over_reads = chance(np.where(co_oximeter, 0.5, 0.08))
    bias["spo2_pct"] += over_reads * rng.normal(*OXIMETER_BIAS_PCT, count)
    usual_minutes = np.where(old["spo2_pct"] | chance(0.15), 1, WINDOW_MIN)

    def read(name: str, value: Column, samples: Column | float) -> Column:
        error_sd = scale * ERROR_SD[name] * np.sqrt((1 - fixed[name]) / samples)
        seen: Column = value + bias[name] + error_sd * rng.standard_normal(count)
        return seen

    def visit(body: WiderTraits, markers: dict[str, Column]) -> dict[str, Column]:
        minutes = np.where(chance(0.15), rng.integers(1, WINDOW_MIN, count), usual_minutes)
        seen = {
            name: read(name, value, np.where(old[name], 1, minutes) if name in old else 1.0)
            for name, value in markers.items()
        }
        seen["hr_bpm"] += rng.normal(0, HR_VARIABILITY_BPM / minutes**0.25)
        extraction_pct = markers["sao2_pct"] - markers["svc_so2_pct"]
        gap_mmhg = extraction_pct * rng.uniform(0.1, 0.45, count) + rng.normal(0, 2, count)
        return seen | {
            "minutes": minutes.astype(np.float64),
            "temp_c": rng.normal(body.temp_c, 0.2),
            "paco2_mmhg": rng.normal(body.paco2_mmhg, 1.5),
            "svc_pco2_mmhg": body.paco2_mmhg + gap_mmhg,
        }

    now, baseline = visit(after, true), visit(before, before.solved().markers())
    for name, share in _RECORDED_SHARE.items():
        absent = ~chance(share)
        now[name][absent] = np.nan
        baseline[name][absent | chance(0.08)] = np.nan
    now["spo2_pct"][co_oximeter & chance(0.1)] = np.nan
    for visited, arterial in ((now, co_oximeter), (baseline, chance(0.1 + 0.6 * co_oximeter))):
        visited["sao2_pct"][~arterial] = np.nan
        visited["paco2_mmhg"][~chance(np.where(arterial, 0.7, 0.15))] = np.nan
    baseline["spo2_pct"][np.isfinite(baseline["sao2_pct"]) & chance(0.05)] = np.nan
    no_svc_gas = chance(0.15)
    baseline["svc_so2_pct"][no_svc_gas] = baseline["svc_pco2_mmhg"][no_svc_gas] = np.nan
    for name in VITALS:
        baseline[name][chance(0.04) & (name != "spo2_pct")] = np.nan
        fresh_min = chance(0.2) * rng.uniform(0, 3, count)
        now[f"{name}_age_min"] = np.where(old[name], age_min, fresh_min) + 0 * now[name]
    spo2_then = np.where(charted, at_round["spo2_pct"], at_draw["spo2_pct"])
    spo2_then = np.where(old["spo2_pct"], now["spo2_pct"], read("spo2_pct", spo2_then, 1.0))
    now["spo2_at_glenn_pct"] = np.where(chance(0.1), np.nan, spo2_then)
    return now, baseline


def _at_last_round(
    rng: np.random.Generator, before: WiderTraits, after: WiderTraits, age_min: Column
) -> WiderTraits:
    """The child when the chart was last filled in, which may be before they fell ill."""
    count = len(age_min)
    ill_for_min = rng.lognormal(np.log(100), 1, count)
    build_min = np.minimum(rng.uniform(2, 40, count), ill_for_min)
    share = np.clip((ill_for_min - age_min) / build_min, 0, 1)
    return drifted(before.towards(after, share), rng, 0.25 * np.sqrt(age_min / 60))
