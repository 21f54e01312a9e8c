"""Training children who differ more than the paper's, and who answer each cause in their own way.

The circuit is still the paper's. How far a cause moves heart rate, pressure and flow is not known
for any one child, so each draws their own response, from almost none to a marked one. A network
that had seen just one response would take it for the cause's signature. All ranges are assumptions.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from oxywatch.models.glenn.circulation import Circulation, Traits, solve
from oxywatch.models.glenn.differential import LOW_PACO2_MMHG
from oxywatch.models.oxygen import Column

Effect = Mapping[str, Column]
"""Changes that add up across causes. One named for no unit is the logarithm of a factor."""

_DRIFT = {
    "hb_g_dl": 0.05, "atrial_mmhg": 0.25, "pulmonary_resistance": 0.2, "vo2_ml_min_m2": 0.13,
    "source_mmhg": 0.1, "upper_resistance": 0.14, "lower_resistance": 0.14, "paco2_mmhg": 0.09,
    "pulmonary_venous_so2_pct": 0.01, "resting_hr_bpm": 0.11, "upper_vo2_share": 0.06,
}  # fmt: skip
"""What a drift of 1 does to each trait, as a share of it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class WiderTraits(Traits):
    upper_vo2_share: Column
    paco2_mmhg: Column
    temp_c: Column

    def solved(self) -> Circulation:
        return solve(self, self.upper_vo2_share)

    def columns(self) -> dict[str, Column]:
        return {trait.name: getattr(self, trait.name) for trait in fields(self)}

    def towards(self, other: "WiderTraits", share: Column) -> "WiderTraits":
        """Each child, that share of the way to being the other."""
        there = other.columns()
        return WiderTraits(
            **{n: here + share * (there[n] - here) for n, here in self.columns().items()}
        )


def usual_paco2_mmhg(rng: np.random.Generator, count: int) -> Column:
    return LOW_PACO2_MMHG + 28 * rng.beta(2, 4, count)


def usual_temp_c(rng: np.random.Generator, count: int) -> Column:
    """A fever need not raise demand enough to matter."""
    return rng.normal(37, 0.5, count) + (rng.random(count) < 0.08) * rng.uniform(0.5, 2, count)


def well_bodies(rng: np.random.Generator, count: int) -> WiderTraits:
    """Children with no cause at work, whose saturation is 70 to 90%."""

    def normal(mean: float, sd: float, low: float, high: float) -> Column:
        return np.clip(rng.normal(mean, sd, drawn), low, high)

    drawn = 2 * count + 50
    output = 3.9 * np.exp(normal(0, 0.22, -0.6, 0.55))
    upper_flow = output * normal(0.53, 0.07, 0.35, 0.7)
    atrial_mmhg = 6.2 * np.exp(normal(0, 0.3, -0.9, 0.65))
    head_mmhg = normal(62, 9, 42, 90) - atrial_mmhg
    pulmonary_resistance = 2.5 * np.exp(normal(0, 0.28, -0.8, 0.55))
    pump_resistance = normal(1.8, 0.35, 0.9, 2.8)
    body = WiderTraits(
        hb_g_dl=normal(14.5, 1.8, 11, 21),
        atrial_mmhg=atrial_mmhg,
        pulmonary_resistance=pulmonary_resistance,
        vo2_ml_min_m2=normal(155, 25, 90, 230),
        source_mmhg=head_mmhg + pump_resistance * output,
        pump_resistance=pump_resistance,
        upper_resistance=np.maximum(head_mmhg / upper_flow - pulmonary_resistance, 5),
        lower_resistance=head_mmhg / (output - upper_flow),
        # Over 100 stands for the oxygen that is dissolved at a high FiO2.
        pulmonary_venous_so2_pct=normal(97.5, 1.6, 94, 102),
        resting_hr_bpm=normal(125, 16, 75, 170),
        collateral_conductance=np.zeros(drawn),
        upper_vo2_share=normal(0.47, 0.08, 0.28, 0.68),
        paco2_mmhg=usual_paco2_mmhg(rng, drawn),
        temp_c=usual_temp_c(rng, drawn),
    )
    kept = np.flatnonzero(np.abs(body.solved().sao2_pct - 80) <= 10)[:count]
    return WiderTraits(**{name: values[kept] for name, values in body.columns().items()})


def drifted(body: WiderTraits, rng: np.random.Generator, drift_sd: Column) -> WiderTraits:
    moved = {
        name: getattr(body, name) * np.exp(share * drift_sd * rng.standard_normal(len(drift_sd)))
        for name, share in _DRIFT.items()
    }
    moved["paco2_mmhg"] = np.maximum(moved["paco2_mmhg"], LOW_PACO2_MMHG)
    return replace(body, **moved, temp_c=usual_temp_c(rng, len(drift_sd)))


def effect_of(cause: str, body: WiderTraits, rng: np.random.Generator) -> Effect:
    """What one of `CAUSES` would do to each child, at a severity and response of their own."""
    count = len(body.hb_g_dl)
    severity = rng.random(count)

    def by_severity(mildest: float, worst: float) -> Column:
        return mildest + (worst - mildest) * severity

    def response(least: float, most: float) -> Column:
        return rng.uniform(least, most, count) * by_severity(0.4, 1)

    match cause:
        case "pvr":
            return {
                "pvr": np.log(by_severity(1.5, 4)),
                "upper_flow": response(-0.35, 0.1),
                "flow": response(-0.2, 0.05),
                "map": response(-0.15, 0.04),
                "atrial": response(-0.25, 0.05),
                "hr_bpm": response(-3, 30),
            }
        case "vvc":
            return {
                "collateral_pct": by_severity(12, 55),
                "pvr": response(-0.05, 0.45),  # collaterals open where the pressure is high
                "hr_bpm": response(-3, 18),
            }
        case "gas_exchange":
            return {
                "lung_so2_pct": by_severity(93, 70) - body.pulmonary_venous_so2_pct,
                "pvr": response(-0.05, 0.25),
                "hr_bpm": response(-3, 25),
                "paco2_mmhg": response(0, 10),
                "temp_c": (rng.random(count) < 0.15) * rng.uniform(0.5, 2.5, count),
            }
        case "metabolic":
            return {
                "vo2": np.log(by_severity(1.2, 1.9)),
                "flow": response(-0.05, 0.25),
                "map": response(-0.15, 0.15),
                "hr_bpm": response(0, 40),
                "temp_c": (rng.random(count) < 0.55) * by_severity(1.2, 3),
            }
        case "ventricular":
            return {
                "flow": np.log(by_severity(0.85, 0.45)),
                "upper_flow": response(-0.08, 0.2),  # the brain may be spared
                "map": response(-0.42, 0.03),
                "atrial_mmhg": response(2, 15),
                "hr_bpm": response(3, 60),
            }
        case "hypovolaemia":
            return {
                "flow": np.log(by_severity(0.85, 0.5)),
                "upper_flow": response(-0.08, 0.2),
                "map": response(-0.45, -0.05),
                "atrial": response(-1.4, -0.4),
                "hr_bpm": response(10, 60),
            }
        case "low_paco2":
            fall_mmhg = body.paco2_mmhg - by_severity(LOW_PACO2_MMHG - 1, 22)
            return {
                "paco2_mmhg": -fall_mmhg,
                "upper_flow": -np.minimum(fall_mmhg, 22) * rng.uniform(0.005, 0.028, count),
                "pvr": response(-0.2, 0.1),
            }
        case "anaemia":
            return {
                "hb": np.log(by_severity(11, 6) / body.hb_g_dl),
                "flow": response(0, 0.35),
                "map": response(-0.15, 0.05),
                "hr_bpm": response(0, 30),
            }
    raise ValueError(f"{cause!r} is not a cause")


def affected(
    body: WiderTraits, effects: Mapping[str, Effect], shares: Mapping[str, Column]
) -> WiderTraits:
    """The children with each cause at work, by its share of the full effect."""
    total: dict[str, Column] = defaultdict(lambda: np.zeros(len(body.hb_g_dl)))
    for cause, effect in effects.items():
        for name, change in effect.items():
            total[name] += shares[cause] * change

    atrial_mmhg = body.atrial_mmhg * np.exp(total["atrial"]) + total["atrial_mmhg"]
    peak_mmhg = (body.source_mmhg + body.atrial_mmhg) * np.exp(total["map"])
    source_mmhg = np.maximum(peak_mmhg - atrial_mmhg, 10)
    # Vessels take whatever tone gives that flow at that pressure.
    tone = source_mmhg / body.source_mmhg / np.exp(total["flow"])
    pulmonary_resistance = body.pulmonary_resistance * np.exp(total["pvr"])
    collateral_odds = total["collateral_pct"] / (100 - total["collateral_pct"])
    return replace(
        body,
        hb_g_dl=body.hb_g_dl * np.exp(total["hb"]),
        atrial_mmhg=atrial_mmhg,
        pulmonary_resistance=pulmonary_resistance,
        vo2_ml_min_m2=body.vo2_ml_min_m2 * np.exp(total["vo2"]),
        source_mmhg=source_mmhg,
        pump_resistance=body.pump_resistance * tone,
        upper_resistance=body.upper_resistance * tone / np.exp(total["upper_flow"]),
        lower_resistance=body.lower_resistance * tone,
        pulmonary_venous_so2_pct=body.pulmonary_venous_so2_pct + total["lung_so2_pct"],
        resting_hr_bpm=np.minimum(body.resting_hr_bpm + total["hr_bpm"], 200),
        collateral_conductance=collateral_odds / pulmonary_resistance,
        paco2_mmhg=body.paco2_mmhg + total["paco2_mmhg"],
        temp_c=np.minimum(body.temp_c + total["temp_c"], 41),
    )
