"""A second Glenn simulator, for checking only. Nothing is fitted to it, and it is never tuned.

It shares no equation or constant with the one that trains. Output is where a Starling curve meets
venous return, so filling pressure follows the ventricle and the blood volume unaided. Reflexes set
resistance and heart rate, the lung has a true shunt, and oxygen content includes what is dissolved.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import exp
from typing import Any

import numpy as np
from scipy.optimize import brentq

from oxywatch.monitor.times import MINUTE_MS, rfc3339

_SHARES = {
    "pvr": 0.17, "vvc": 0.17, "gas_exchange": 0.17, "metabolic": 0.17, "ventricular": 0.17,
    "hypovolaemia": 0.05, "anaemia": 0.05, "low_paco2": 0.05,
}  # fmt: skip
_MIXED_SHARE = 0.35
_ERROR_SD = {"spo2_pct": 1.5, "hr_bpm": 3.0, "map_mmhg": 2.5, "glenn_mmhg": 1.0, "atrial_mmhg": 1.0}
_START_MS = 1_800_000_000_000
_BASELINE_MIN, _DRAW_MIN = 60, 420


@dataclass(frozen=True, slots=True, kw_only=True)
class FickChild:
    """The child when well, then what illness has done."""

    output_l_min_m2: float
    atrial_mmhg: float
    map_mmhg: float
    hr_bpm: float
    upper_flow_share: float
    upper_uptake_share: float
    vo2_ml_min_m2: float
    pvr_wood_m2: float
    hb_g_dl: float
    paco2_mmhg: float
    lung_shunt: float
    reflex_gain: float

    contractility: float = 1.0
    volume: float = 1.0
    demand: float = 1.0
    pvr_factor: float = 1.0
    collateral_share: float = 0.0


def well_child(rng: np.random.Generator) -> FickChild:
    while True:
        child = FickChild(
            output_l_min_m2=rng.uniform(3.2, 5),
            atrial_mmhg=rng.uniform(4, 8),
            map_mmhg=rng.uniform(55, 72),
            hr_bpm=rng.uniform(105, 145),
            upper_flow_share=rng.uniform(0.45, 0.62),
            upper_uptake_share=rng.uniform(0.4, 0.55),
            vo2_ml_min_m2=rng.uniform(130, 180),
            pvr_wood_m2=rng.uniform(1.8, 3.5),
            hb_g_dl=rng.uniform(12.5, 17),
            paco2_mmhg=rng.uniform(39, 50),
            lung_shunt=rng.uniform(0.01, 0.08),
            reflex_gain=rng.uniform(0.3, 0.7),
        )
        if 75 <= readings(child)["spo2_pct"] <= 87:
            return child


def made_ill(child: FickChild, cause: str, rng: np.random.Generator) -> FickChild:
    changes = {
        "pvr": {"pvr_factor": rng.uniform(1.8, 3.5)},
        "vvc": {"collateral_share": rng.uniform(0.18, 0.42)},
        "gas_exchange": {"lung_shunt": rng.uniform(0.2, 0.42)},
        "metabolic": {"demand": rng.uniform(1.3, 1.8)},
        "ventricular": {"contractility": rng.uniform(0.35, 0.65)},
        "hypovolaemia": {"volume": rng.uniform(0.55, 0.78)},
        "anaemia": {"hb_g_dl": rng.uniform(7, 10)},
        "low_paco2": {"paco2_mmhg": rng.uniform(25, 32)},
    }
    return replace(child, **changes[cause])


def readings(child: FickChild) -> dict[str, float]:
    """What perfect instruments would show."""
    atrial_mmhg, output = _filling(child)
    low_flow = output / child.output_l_min_m2
    head_mmhg = (child.map_mmhg - child.atrial_mmhg) * low_flow ** (1 - child.reflex_gain)
    head_mmhg /= child.demand**0.5

    # The brain's flow follows CO2, and a stiff lung turns flow towards the lower body.
    lung_resistance = child.pvr_wood_m2 * child.pvr_factor * (1 - child.collateral_share)
    odds = child.upper_flow_share / (1 - child.upper_flow_share)
    odds *= exp(0.02 * (child.paco2_mmhg - 44)) * (child.pvr_wood_m2 / lung_resistance) ** 0.25
    upper_flow = output * odds / (1 + odds)
    lung_flow = upper_flow * (1 - child.collateral_share)

    # Contents are in mL/L. All uptake enters through the blood that passes ventilated alveoli.
    uptake, capacity = child.vo2_ml_min_m2 * child.demand, 13.6 * child.hb_g_dl
    svc = 0.99 * capacity + 3 - uptake / (lung_flow * (1 - child.lung_shunt))
    arterial = svc + child.upper_uptake_share * uptake / upper_flow
    strain = max(1 - low_flow / child.demand**0.6, 0) + max(1 - child.hb_g_dl / 12, 0) / 2
    return {
        "spo2_pct": 100 * (arterial - 1.3) / capacity,
        "svc_so2_pct": 100 * (svc - 0.9) / capacity,
        "hr_bpm": child.hr_bpm * (1 + 1.5 * child.reflex_gain * strain) * child.demand**0.3,
        "map_mmhg": atrial_mmhg + head_mmhg,
        "glenn_mmhg": atrial_mmhg + upper_flow * lung_resistance,
        "atrial_mmhg": atrial_mmhg,
        "svc_pco2_mmhg": child.paco2_mmhg + 0.15 * (arterial - svc),
    }


def _filling(child: FickChild) -> tuple[float, float]:
    """The atrial pressure, and the output, at which the heart pumps just what returns to it."""
    drive = child.demand**0.3 * max(12 / child.hb_g_dl, 1) ** 0.4
    # A failing heart is met by venoconstriction and retained fluid.
    mean_filling_mmhg = (child.atrial_mmhg + 10) * child.volume + 9 * (1 - child.contractility)

    def pumped(atrial_mmhg: float) -> float:
        stretch = (1 - exp(-atrial_mmhg / 7)) / (1 - exp(-child.atrial_mmhg / 7))
        return float(child.contractility * stretch)

    atrial_mmhg = brentq(lambda p: pumped(p) - (mean_filling_mmhg - p) / 10, 0, 40)
    return atrial_mmhg, child.output_l_min_m2 * drive * pumped(atrial_mmhg)


@dataclass(frozen=True, slots=True, kw_only=True)
class Charting:
    pressures_every_min: int = 60
    others_every_min: int = 60
    baseline: bool = True
    atrial_line: bool = False


@dataclass(frozen=True, slots=True)
class FickStay:
    causes: tuple[str, ...]
    events: Sequence[Mapping[str, Any]]
    """The last is the SVC gas to be judged."""


def fick_stay(rng: np.random.Generator, charting: Charting) -> FickStay:
    """A child who fell ill 20 minutes to 4 hours before a gas, and is 3 points bluer or more."""
    count = 1 + (rng.random() < _MIXED_SHARE)
    causes = tuple(rng.choice(list(_SHARES), count, replace=False, p=list(_SHARES.values())))
    while True:
        ill = well = well_child(rng)
        for name in ("output_l_min_m2", "vo2_ml_min_m2", "pvr_wood_m2", "map_mmhg", "hr_bpm"):
            ill = replace(ill, **{name: getattr(ill, name) * rng.normal(1, 0.05)})
        for cause in causes:
            ill = made_ill(ill, cause, rng)
        after = readings(ill)
        if 45 <= after["spo2_pct"] <= readings(well)["spo2_pct"] - 3 and after["svc_so2_pct"] > 15:
            return FickStay(tuple(map(str, causes)), list(_events(well, ill, charting, rng)))


def _events(
    well: FickChild, ill: FickChild, charting: Charting, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    def event(kind: str, minute: int, **fields: Any) -> dict[str, Any]:
        time = rfc3339(_START_MS + minute * MINUTE_MS)
        return {"type": kind, "patient": "virtual", "time": time, **fields}

    def gas(minute: int, child: FickChild, true: Mapping[str, float]) -> dict[str, Any]:
        return event(
            "gas",
            minute,
            site="svc",
            so2_pct=rng.normal(true["svc_so2_pct"], 2),
            pco2_mmhg=rng.normal(true["svc_pco2_mmhg"], 1.5),
            hb_g_dl=rng.normal(child.hb_g_dl, 0.3),
        )

    before, after = readings(well), readings(ill)
    onset_min, last_round_min = _DRAW_MIN - rng.uniform(20, 240), _DRAW_MIN - rng.integers(61)
    bias = {name: rng.normal(0, 0.7 * sd) for name, sd in _ERROR_SD.items()}
    every_min = dict.fromkeys(("spo2_pct", "hr_bpm"), charting.others_every_min)
    every_min |= dict.fromkeys(("map_mmhg", "glenn_mmhg"), charting.pressures_every_min)
    if charting.atrial_line:
        every_min["atrial_mmhg"] = charting.pressures_every_min

    yield event("case", 0, circulation="glenn", age_days=180, weight_kg=7, height_cm=65)
    for minute in (*range(_BASELINE_MIN + 1), *range(_DRAW_MIN - 60, _DRAW_MIN + 1)):
        share = min(max((minute - onset_min) / 15, 0), 1)
        values = {
            name: before[name]
            + share * (after[name] - before[name])
            + rng.normal(bias[name], 0.7 * _ERROR_SD[name])
            for name, step in every_min.items()
            if (minute - last_round_min) % step == 0
        }
        if values:
            yield event("vitals", minute, **values)
        if minute == _BASELINE_MIN and charting.baseline:
            yield gas(minute, well, before)
    yield gas(_DRAW_MIN, ill, after)
