"""What the model believes is hidden in a child, how that moves, and what each reading shows of it.

    venous saturation = sao2 - gap
    sao2 = usual sao2 + sao2 departure
    gap = rest + excess + flutter + anaemia + gap_per_degree × fever

Each monitor also has a hidden bias, drift and gain of its own. `filtering.py` does the arithmetic.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oxywatch.models.balance.parameters import BalanceModel, Sensor, Sensors
from oxywatch.models.oxygen import HUFNER_ML_G, Column

Weights = dict[str, float]
"""A sum of hidden quantities, each times its weight."""

MONITORS: tuple[str, ...] = Sensors.__struct_fields__
READINGS = (*MONITORS, "spo2", "temperature", "hb", "paco2", "arterial_gas", "venous_gas")
"""Each in the unit that a monitor or an analyser gives, but `fick`: see `fick_gap`."""
FROM_GASES = np.isin(READINGS, ("hb", "paco2", "arterial_gas", "venous_gas"))

_FOLLOWS_SAO2 = ("cerebral_nirs", "somatic_nirs", "catheter")
_IN_PER_CENT = {"heart_rate": 110.0, "pressure": 60.0, "hb": 12.0}
"""These count by how many per cent they are above a nominal value."""
_NORMAL = {"temperature": 37.0, "paco2": 40.0}
_UPTAKE_ML_MIN_M2 = 140.0
UPTAKE_PER_DEGREE = 0.1
"""The share by which uptake rises for each °C."""


class Hidden(NamedTuple):
    """A quantity that is never measured directly."""

    sd: float
    """How far it is from `mean` in a child of whom nothing is known."""
    mean: float = 0.0
    lasts_h: float = np.inf
    """It fades with this time constant, and is renewed as fast, so that `sd` holds."""
    wander_per_day: float = 0.0


class Jump(NamedTuple):
    """Something that can happen within minutes."""

    moves: Weights
    per_day: float
    sd: float


@dataclass(frozen=True, slots=True)
class Physiology:
    hidden: dict[str, Hidden]
    gap: Weights
    sao2: Weights
    shows: dict[str, Weights]
    """By reading."""
    noise_sd: dict[str, float]
    jumps: list[Jump]


def physiology_of(model: BalanceModel) -> Physiology:
    child = model.child
    hidden = {
        "usual sao2": Hidden(30, 85, wander_per_day=4),
        "sao2 departure": Hidden(5, lasts_h=5),
        "rest": Hidden(
            child.resting_gap_sd, child.resting_gap, np.inf, child.resting_wander_per_day
        ),
        "excess": Hidden(child.excess_sd, lasts_h=child.excess_lasts_h),
        "trend": Hidden(child.trend_sd_per_h, lasts_h=child.trend_lasts_h),
        "flutter": Hidden(child.flutter_sd, lasts_h=child.flutter_lasts_h),
        "anaemia": Hidden(2.5, lasts_h=24),
        "fever": Hidden(1, lasts_h=8),
        "paco2": Hidden(6, lasts_h=4),
        "hb bias": Hidden(100, wander_per_day=5),
        "spo2 bias": Hidden(1.5, lasts_h=6),
        "spo2 over-read": Hidden(
            model.oximeter_over_read_sd, model.oximeter_over_read, np.inf, 0.05
        ),
    }
    gap = {"rest": 1, "excess": 1, "flutter": 1, "anaemia": 1, "fever": child.gap_per_degree}
    sao2: Weights = {"usual sao2": 1, "sao2 departure": 1}
    shows: dict[str, Weights] = {
        "spo2": sao2 | {"spo2 bias": 1},
        "temperature": {"fever": 1},
        "hb": {"anaemia": -1 / max(child.gap_per_hb_pct, 0.01), "hb bias": 1},
        "paco2": {"paco2": 1},
        "arterial_gas": sao2,
        "venous_gas": sao2 | _times(-1, gap),
    }
    noise_sd = {"spo2": model.oximeter_sd, "temperature": 0.2, "hb": 3.0, "paco2": 2.0}
    noise_sd |= dict.fromkeys(("arterial_gas", "venous_gas"), model.gas_sd)
    jumps = [
        Jump({"excess": 1}, child.sudden_per_day, child.sudden_sd),
        Jump({"sao2 departure": 1}, 6, 12),
        Jump({"flutter": 1}, child.bouts_per_day, child.bout_sd),
        Jump({"anaemia": 1}, 1, 5),
    ]

    for name in MONITORS:
        monitor: Sensor = getattr(model.monitors, name)
        hidden[f"{name} bias"] = Hidden(
            monitor.bias_sd, monitor.offset, wander_per_day=monitor.drift_sd / 2
        )
        hidden[f"{name} drift"] = Hidden(monitor.drift_sd, lasts_h=monitor.drift_lasts_h)
        hidden[f"{name} gain"] = Hidden(monitor.gain_sd, 1, wander_per_day=monitor.gain_sd / 4)
        own = {f"{name} bias": 1.0, f"{name} drift": 1.0} | _times(name in _FOLLOWS_SAO2, sao2)
        shows[name] = _times(monitor.per_gap_point, gap) | own
        shows[name]["flutter"] += monitor.in_a_bout
        noise_sd[name] = monitor.noise_sd
        jumps.append(Jump({f"{name} bias": 1}, monitor.jumps_per_day, monitor.jump_sd))
    shows["cerebral_nirs"]["paco2"] = model.cerebral_nirs_per_mmhg
    shows["heart_rate"]["fever"] += model.heart_rate_pct_per_degree
    shows["fick"]["fever"] -= UPTAKE_PER_DEGREE * child.resting_gap

    # The gap may also have moved with no monitor showing it, but for a gas or a catheter.
    unseen = {f"{name} bias": -shows[name]["excess"] for name in MONITORS if name != "catheter"}
    jumps.append(Jump({"excess": 1} | unseen, child.sudden_per_day / 2, child.sudden_sd))
    return Physiology(hidden, gap, sao2, shows, noise_sd, jumps)


def on_the_model_scale(readings: Column) -> Column:
    """Readings, by minute and `READINGS`, as the sums in `Physiology.shows` give them."""
    scaled = readings.copy()
    for name, nominal in _IN_PER_CENT.items():
        column = READINGS.index(name)
        scaled[:, column] = 100 * np.log(readings[:, column] / nominal)
    for name, normal in _NORMAL.items():
        scaled[:, READINGS.index(name)] -= normal
    return scaled


def fick_gap(*, ci_l_min_m2: Column, hb_g_dl: Column) -> Column:
    """The gap that a measured output implies, if uptake is a sedated patient's at 37 °C."""
    gap: Column = 100 * _UPTAKE_ML_MIN_M2 / (10 * HUFNER_ML_G * hb_g_dl * ci_l_min_m2)
    return gap


def _times(factor: float, weights: Weights) -> Weights:
    return {name: factor * weight for name, weight in weights.items()}
