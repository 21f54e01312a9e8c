"""Lungs that are not West's: other shapes of V/Q, other blood, and patients who are not steady.

As with inert gases, shunt is the flow below a V/Q of 0.005, and logSD and mean V/Q are the moments
of the rest. Every range here is chosen, and none was fitted to measurements.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from oxywatch.models.lung.forward import FLOW_SHARES, VQ_SCALE
from oxywatch.models.lung.inputs import Flags
from oxywatch.models.oxygen import Column
from oxywatch.training.lung import cases
from oxywatch.training.lung.cases import (
    CORRECTED,
    MISREAD,
    SECOND_SHUNT,
    UNSEEN_SHUNT,
    Population,
    Table,
    log_uniform,
)

Trait = Callable[[Table, Generator], Table]
"""Given some lungs, the causes that it changes or adds."""

_LOG_VQ = np.log(VQ_SCALE)


def two_peaks(lungs: Table, rng: Generator) -> Table:
    """A second peak, of low V/Q as in asthma or of high V/Q as with much PEEP."""
    count = len(lungs["fio2"])
    low = rng.random(count) < 0.7
    centre = np.where(low, log_uniform(0.008, 0.3, count, rng), log_uniform(3, 30, count, rng))
    share = np.where(low, rng.uniform(0.03, 0.45, count), rng.uniform(0.01, 0.2, count))
    return _with_part(_main_peak(lungs, rng), _peak(centre, rng.uniform(0.3, 0.8, count)), share)


def low_shoulder(lungs: Table, rng: Generator) -> Table:
    """A shelf of poorly ventilated lung, which runs down from the main peak."""
    count = len(lungs["fio2"])
    shelf = _band(log_uniform(0.005, 0.08, count, rng), lungs["mean_vq"] / rng.uniform(1, 3, count))
    return _with_part(_main_peak(lungs, rng), shelf, rng.uniform(0.05, 0.5, count))


def fever_or_cooling(lungs: Table, rng: Generator) -> Table:
    """One laboratory in three corrects its gases to the patient's temperature."""
    temp_c = rng.uniform(33.5, 41.0, len(lungs["fio2"]))
    return {"temp_c": temp_c, CORRECTED: (temp_c - 37) * (rng.random(len(temp_c)) < 1 / 3)}


def odd_p50(lungs: Table, rng: Generator) -> Table:
    """From fetal or stored blood to long anaemia."""
    return {"p50_mmhg": rng.uniform(17.0, 37.0, len(lungs["fio2"]))}


def unsteady(lungs: Table, rng: Generator) -> Table:
    """Stores of gas are filling or emptying, and no two measurements are of the same moment."""
    count = len(lungs["fio2"])
    rq = lungs["rq"] * rng.lognormal(0, 0.13, count)
    drift_sd = {
        "vco2_ml_min": 0.22,
        "cardiac_output_l_min": 0.18,
        "mean_alveolar_pco2_mmhg": 0.08,
        "fio2": 0.05,
        "pn2_mmhg": 0.015,
        "svo2_pct": 0.04,
    }
    return {MISREAD + name: rng.lognormal(0, sd, count) for name, sd in drift_sd.items()} | {
        "rq": rq,
        MISREAD + "rq": lungs["rq"] / rq,
        SECOND_SHUNT: np.minimum(lungs["shunt_pct"] * rng.lognormal(0, 0.2, count), 85),
    }


def bronchial_drainage(lungs: Table, rng: Generator) -> Table:
    """Bronchial and Thebesian veins, and an inflamed lung's own use of oxygen."""
    return {UNSEEN_SHUNT: rng.uniform(0, 5, len(lungs["fio2"]))}


def three_peaks(lungs: Table, rng: Generator) -> Table:
    count = len(lungs["fio2"])
    low, high = (
        _peak(log_uniform(least, most, count, rng), rng.uniform(0.25, 0.6, count))
        for least, most in ((0.01, 0.15), (5, 40))
    )
    two = _with_part(_main_peak(lungs, rng), low, rng.uniform(0.05, 0.3, count))
    return _with_part(two[FLOW_SHARES], high, rng.uniform(0.01, 0.1, count))


def no_peak(lungs: Table, rng: Generator) -> Table:
    """The same flow at every V/Q, over one to three decades."""
    reach = 10 ** rng.uniform(0.5, 1.5, len(lungs["fio2"]))
    return _shaped(_band(lungs["mean_vq"] / reach, lungs["mean_vq"] * reach))


def long_tails(lungs: Table, rng: Generator) -> Table:
    """Flow falls as a power of V/Q, and more slowly on the low side."""
    count = len(lungs["fio2"])
    apart = _LOG_VQ - np.log(lungs["mean_vq"])[:, None]
    below, above = rng.uniform(0.5, 2.0, (count, 1)), rng.uniform(0.2, 0.7, (count, 1))
    return _shaped(np.exp(np.minimum(apart / below, -apart / above)))


def diffusion_limit(lungs: Table, rng: Generator) -> Table:
    """Roughly: on air, up to 15% of the blood fails to equilibrate, and oxygen overcomes that."""
    on_air_pct = rng.uniform(3, 15, len(lungs["fio2"]))
    return {UNSEEN_SHUNT: on_air_pct * np.exp((0.21 - lungs["fio2"]) / 0.25)}


def carbon_monoxide(lungs: Table, rng: Generator) -> Table:
    """Up to 15% of Hb carries no oxygen, and the rest holds it more tightly."""
    free = 1 - rng.uniform(0.03, 0.15, len(lungs["fio2"]))
    changed = {name: lungs[name] * free for name in ("hb_g_dl", "p50_mmhg")}
    return changed | {MISREAD + "hb_g_dl": 1 / free}


def breathing(barometric_mmhg: float) -> Trait:
    return lambda lungs, rng: {"barometric_mmhg": np.full(len(lungs["fio2"]), barometric_mmhg)}


TRAINED: dict[Trait, float] = {
    two_peaks: 0.5,
    low_shoulder: 0.4,
    fever_or_cooling: 0.4,
    odd_p50: 0.3,
    unsteady: 0.6,
    bronchial_drainage: 0.3,
}
"""The chance that an irregular lung has each. Of two shapes, the later stands."""
LEFT_OUT: tuple[Trait, ...] = (three_peaks, no_peak, long_tails, diffusion_limit, carbon_monoxide)
"""These measure the intervals, so training must never see them."""


def family(*traits: Trait, of: Population = cases.adults) -> Population:
    def draw(count: int, rng: Generator) -> Table:
        lungs = of(count, rng)
        for trait in traits:
            lungs |= trait(lungs, rng)
        return lungs

    return draw


def irregular(count: int, rng: Generator) -> Table:
    """Adults and children with any mixture of the `TRAINED` traits, beyond the paper's ranges."""
    lungs = _either(rng.random(count) < 0.4, cases.children(count, rng), cases.adults(count, rng))
    # Many lungs are nearly well, and a few are worse than any in the paper.
    shunts = np.array([(0, 50), (0, 8), (45, 75)])[rng.choice(3, count, p=(0.68, 0.16, 0.16))]
    lungs["shunt_pct"] = rng.uniform(*shunts.T)
    lungs["mean_vq"] = log_uniform(0.25, 4.0, count, rng)
    lungs["log_sd"] = rng.uniform(0.3, 2.1, count)
    plain = lungs | _shaped(_peak(lungs["mean_vq"], lungs["log_sd"]))
    plain |= {"temp_c": np.full(count, 37.0), SECOND_SHUNT: lungs["shunt_pct"]}
    for trait, chance in TRAINED.items():
        changes = trait(lungs, rng)
        absent = {name: np.full(count, float(name.startswith(MISREAD))) for name in changes}
        plain |= _either(rng.random(count) < chance, changes, absent | plain)
    return plain


def _either(first: Flags, these: Table, those: Table) -> Table:
    return {name: np.where(first, these[name].T, those[name].T).T for name in these}


def _peak(centre: Column, log_sd: Column) -> Column:
    z: Column = (_LOG_VQ - np.log(centre)[:, None]) / log_sd[:, None]
    return np.exp(-(z**2) / 2)


def _main_peak(lungs: Table, rng: Generator) -> Column:
    return _peak(lungs["mean_vq"], rng.uniform(0.3, 1.2, len(lungs["fio2"])))


def _band(low: Column, high: Column) -> Column:
    """Level between these V/Q, with soft edges."""
    inside = np.minimum(_LOG_VQ - np.log(low)[:, None], np.log(high)[:, None] - _LOG_VQ)
    level: Column = 1 / (1 + np.exp(-8 * inside))
    return level


def _with_part(rest: Column, part: Column, share: Column) -> Table:
    rest, part = (flow / flow.sum(axis=1, keepdims=True) for flow in (rest, part))
    return _shaped(rest + share[:, None] * (part - rest))


def _shaped(flow: Column) -> Table:
    shares = flow / flow.sum(axis=1, keepdims=True)
    mean = (shares * _LOG_VQ).sum(axis=1)
    variance = (shares * _LOG_VQ**2).sum(axis=1) - mean**2
    return {FLOW_SHARES: shares, "mean_vq": np.exp(mean), "log_sd": np.sqrt(variance)}
