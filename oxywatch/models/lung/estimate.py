"""The lung as far as the measurements determine it, and no further."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oxywatch.models.lung.inputs import (
    INPUTS,
    MEASUREMENTS,
    Cases,
    Flags,
    at_sea_level,
    breaks_fick,
    doubts,
    dry_mmhg,
    refusals,
    without,
)
from oxywatch.models.lung.network import ENDS, TARGETS, VqNetwork
from oxywatch.models.oxygen import Column

CAPNOGRAPHY, VCO2 = "mean_alveolar_pco2_mmhg", "vco2_ml_min"
EVIDENT_VDZ1_PCT = 10.0
"""Once even the interval's lower end passes this, capnography misleads more than it informs."""
FIO2_CERTAIN_MIN = 15
_FIO2_DRIFT_PER_H = 0.5
"""After that, the true FiO2 may be 1.4 times higher or lower by one hour, and 3.4 by five."""

WITHHELD = "logSD needs PaN2, capnography or a gas at a second FiO2"
DILUTED = "capnography set aside: unperfused lung dilutes it"
AT_THE_LIMIT = "shunt is at the top of the model's range, and may be larger"
USUAL_VCO2 = "no calorimetry: cardiac output is set against the usual VCO2 for this size"
OLD_FIO2 = "FiO2 may have changed since it was recorded, which widens the intervals"
DISAGREE = "cardiac output and venous saturation disagree, which widens the intervals"
FORMAT_1 = "this model knows only log-normal lungs and no venous blood: run `train vq` again"
_TOO_THIN = "this model knows no air so thin: run `train vq` again"

_ROOM_AIR, _LEAST_FORMAT_1_FIO2 = 0.21, 0.16
_USUAL_VCO2_SPREAD = 1.15
_USUAL_HB_G_DL = (10.0, 14.0)
_SHOW_SPREAD = ("pn2_mmhg", CAPNOGRAPHY, "second_po2_mmhg")


@dataclass(frozen=True, slots=True)
class Estimates:
    reasons: list[str]
    """Why each case has no values, or an empty string."""
    values: dict[str, Column]
    """NaN where withheld."""
    used: dict[str, Flags]
    notes: dict[str, Flags]
    """Each remark, and the cases that it applies to."""


def estimate(cases: Cases, network: VqNetwork, usual_vco2: Column | float = np.nan) -> Estimates:
    """Scores cases of `INPUTS`. A doubtful optional input costs only itself.

    A cardiac output tells nothing without a VCO2. `usual_vco2` lets it serve without calorimetry.
    """
    guessed = np.isnan(cases[VCO2]) & ~np.isnan(cases["cardiac_output_l_min"] + usual_vco2)
    cases = {**cases, VCO2: np.where(guessed, usual_vco2, cases[VCO2])}
    reasons = refusals(cases)
    notes = {}
    if network.is_format_1:
        too_thin = at_sea_level(cases)["fio2"] < _LEAST_FORMAT_1_FIO2
        reasons = [r or _TOO_THIN * bool(thin) for r, thin in zip(reasons, too_thin, strict=True)]
        cases = without(cases, ("svo2_pct",))
        notes[FORMAT_1] = np.full(len(reasons), True)
    refused = np.array([bool(reason) for reason in reasons], dtype=bool)
    if refused.any():
        cases = without(cases, INPUTS, refused)
    with np.errstate(all="ignore"):  # a zero or an infinity is doubted like any other wild value
        doubted = doubts(cases)
    for names, flags in doubted.items():
        if flags.any():
            cases = without(cases, names, flags)
            notes[f"{' with '.join(names)} set aside: incomplete or out of range"] = flags

    values = _predict(cases, network, guessed)
    dead_space = {f"vdz1_pct{end}": np.full(len(reasons), np.nan) for end in ENDS}
    comparable = ~np.isnan(cases["pn2_mmhg"] + cases[CAPNOGRAPHY])
    if comparable.any():
        by_nitrogen = _predict(without(cases, (CAPNOGRAPHY,)), network, guessed)
        for end in ENDS:
            expected = by_nitrogen[f"alveolar_pco2_ratio{end}"] * cases["pco2_mmhg"]
            share = vdz1_pct(measured_mmhg=cases[CAPNOGRAPHY], expected_mmhg=expected)
            dead_space[f"vdz1_pct{end}"] = np.where(comparable, share, np.nan)
        diluted = notes[DILUTED] = dead_space["vdz1_pct_lo"] > EVIDENT_VDZ1_PCT
        values = {name: np.where(diluted, by_nitrogen[name], values[name]) for name in values}
        cases = without(cases, (CAPNOGRAPHY,), diluted)

    used = {name: ~np.isnan(cases[name]) for name in MEASUREMENTS}
    notes[OLD_FIO2] = cases["fio2_age_min"] > FIO2_CERTAIN_MIN
    notes[DISAGREE] = breaks_fick(cases)
    notes[USUAL_VCO2] = guessed & used[VCO2]
    used[VCO2] &= ~guessed
    notes[WITHHELD] = ~np.any([used[name] for name in _SHOW_SPREAD], axis=0)
    notes[AT_THE_LIMIT] = _open_the_ends(values, ceiling_pct=network.ranges["shunt_pct"][1])
    for end in ENDS:
        values[f"log_sd{end}"][notes[WITHHELD]] = np.nan
        del values[f"alveolar_pco2_ratio{end}"]
    for column in values.values():
        column[refused] = np.nan
    return Estimates(reasons, values | dead_space, used, notes)


def _predict(cases: Cases, network: VqNetwork, guessed: Flags) -> dict[str, Column]:
    """Each interval also spans those of whatever else may be true, so that a gap in the record
    does not look like more certainty."""
    values = network.predict(cases)
    for other in _alternatives(cases, guessed):
        assumed = network.predict(other)
        for name in TARGETS:
            values[f"{name}_lo"] = np.minimum(values[f"{name}_lo"], assumed[f"{name}_lo"])
            values[f"{name}_hi"] = np.maximum(values[f"{name}_hi"], assumed[f"{name}_hi"])
    return values


def _alternatives(cases: Cases, guessed: Flags) -> Iterator[Cases]:
    """The same cases, with other values for an unknown Hb, a guessed VCO2 or an old FiO2, and
    with each of two inputs that disagree left out."""
    if (disagree := breaks_fick(cases)).any():
        yield without(cases, ("svo2_pct",), disagree)
        yield without(cases, (VCO2, "cardiac_output_l_min"), disagree)
    if (unknown := np.isnan(cases["hb_g_dl"])).any():
        for hb in _USUAL_HB_G_DL:
            yield {**cases, "hb_g_dl": np.where(unknown, hb, cases["hb_g_dl"])}
    if guessed.any():
        for side in (-1, 1):
            yield {**cases, VCO2: cases[VCO2] * _USUAL_VCO2_SPREAD ** (side * guessed)}
    if (old := cases["fio2_age_min"] > FIO2_CERTAIN_MIN).any():
        fio2 = cases["fio2"]
        hours = np.where(old, cases["fio2_age_min"] - FIO2_CERTAIN_MIN, 0) / 60
        drift = 1 + _FIO2_DRIFT_PER_H * hours
        # Even a perfect lung needs this much to give the gas.
        needed = np.maximum((cases["po2_mmhg"] + cases["pco2_mmhg"]) / dry_mmhg(cases), _ROOM_AIR)
        # These two mean something only beside the FiO2 that was recorded.
        alone = without(cases, ("pn2_mmhg", "second_fio2", "second_po2_mmhg"), old)
        yield {**alone, "fio2": np.minimum(np.maximum(fio2 / drift, needed), fio2)}
        yield {**alone, "fio2": np.minimum(fio2 * drift, 1.0)}


def _open_the_ends(values: dict[str, Column], ceiling_pct: float) -> Flags:
    """The ends of the training range are no evidence. Returns where shunt is at the top of it.

    An interval that nears the ceiling goes on to venous admixture, which shunt cannot exceed. Where
    the estimate itself is near it, the network knows no upper end for either.
    """
    low, high = values["shunt_pct_lo"], values["shunt_pct_hi"]
    at_the_top = values["shunt_pct"] > 0.85 * ceiling_pct
    values["venous_admixture_pct_hi"][at_the_top] = 100.0
    beyond = np.maximum(high, values["venous_admixture_pct_hi"])
    values["shunt_pct_hi"] = np.where(high > 0.85 * ceiling_pct, beyond, high)
    values["shunt_pct_lo"] = np.where(low < 1, 0.0, np.minimum(low, 0.8 * ceiling_pct))
    return at_the_top


def vdz1_pct(*, measured_mmhg: Column, expected_mmhg: Column) -> Column:
    """The share of alveolar ventilation that meets no blood.

    Such gas holds no CO2, so it dilutes the mean alveolar PCO2 that the perfused lung would give.
    """
    return 100 * np.maximum(1 - measured_mmhg / expected_mmhg, 0)
