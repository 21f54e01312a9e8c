"""What the lung model takes, and the range in which it may be believed."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from oxywatch.models.lung import blood, kilopascals
from oxywatch.models.lung.blood import Quantity
from oxywatch.models.oxygen import Column

Cases = Mapping[str, Column]
"""Columns by name. An unknown value is NaN."""
Flags = NDArray[np.bool_]

REQUIRED = ("fio2", "ph", "po2_mmhg", "pco2_mmhg")
PAPER_INPUTS = (
    *REQUIRED,
    "hb_g_dl",
    "so2_pct",
    "vco2_ml_min",
    "rq",
    "cardiac_output_l_min",
    "pn2_mmhg",
)
MEASUREMENTS = (
    *PAPER_INPUTS,
    "mean_alveolar_pco2_mmhg",
    "second_fio2",
    "second_po2_mmhg",
    "svo2_pct",
)
CONDITIONS = ("barometric_mmhg", "fio2_age_min", "svo2_sd_pct")
"""Where these are unknown: sea level, the FiO2 of the draw, and a gas from the SVC."""
INPUTS = (*MEASUREMENTS, *CONDITIONS)

SVO2_SD_RANGE_PCT = (1.0, 16.0)
VENOUS_GAS_SD_PCT = 2.0
"""A co-oximeter's error, and the change between two draws. Chosen."""
_CAVAL_SHARE_SD = 0.15
"""How far the upper body's extraction is from the whole body's: 4 or 5 points of 30. Chosen."""
LEAST_VENOUS_GAP_PCT = 3.0
_VENOUS_PO2_MMHG = 40.0

SECOND_FIO2_STEP = 0.145
"""The least change of FiO2 that makes a second gas useful: 0.15, less room for rounding."""

# The training range, with room for measurement error.
_RANGES = {
    "fio2": (0.16, 1.0),
    "ph": (6.75, 8.05),
    "po2_mmhg": (20.0, 760.0),
    "pco2_mmhg": (8.0, 220.0),
    "hb_g_dl": (1.5, 24.0),
    "barometric_mmhg": blood.BAROMETRIC_RANGE_MMHG,
    "fio2_age_min": (0.0, 1440.0),
}
_MAX_BASE_EXCESS_MMOL_L = 32.0
_USUAL_ADULT_BSA_M2 = 1.9
_USUAL_HB_G_DL = 12.0
_CO2_PER_O2 = (0.5, 1.35)
"""An RQ of 0.7 to 1, with about three SDs of error in output and VCO2."""


def refusals(cases: Cases) -> list[str]:
    """Why each case cannot be scored, or an empty string. The first reason found stands."""
    reasons = [""] * len(cases["ph"])

    def refuse(flags: Flags, reason: str) -> None:
        for case in np.flatnonzero(flags):
            reasons[case] = reasons[case] or reason

    refuse(in_kpa(cases), "PO2 or PCO2 looks like kPa: enter it in mmHg, which is 7.5 times more")
    unknown = np.isnan([cases[name] for name in REQUIRED])
    for case in np.flatnonzero(unknown.any(axis=0)):
        names = (name for name, gap in zip(REQUIRED, unknown[:, case], strict=True) if gap)
        reasons[case] = reasons[case] or f"missing {', '.join(names)}: enter the gas in full"
    for name, (low, high) in _RANGES.items():
        outside = (cases[name] < low) | (cases[name] > high)
        refuse(outside, f"{name} is outside the model's range of {low:g} to {high:g}")
    with np.errstate(all="ignore"):
        refuse(
            _beyond_the_air(cases["fio2"], cases["po2_mmhg"], cases),
            "PaO2 is higher than this FiO2 allows: check the FiO2 and the sample",
        )
        bicarbonate = blood.bicarbonate_mmol_l(cases["ph"], cases["pco2_mmhg"])
        # An unknown Hb gets the benefit of the doubt: a low, a usual and a high one are tried.
        hb_g_dl = np.where(np.isnan(cases["hb_g_dl"]), [[3.0], [12.0], [21.0]], cases["hb_g_dl"])
        base_excess = blood.base_excess_mmol_l(cases["ph"], bicarbonate, hb_g_dl, 1.0)
    refuse(
        np.abs(base_excess).min(axis=0) > _MAX_BASE_EXCESS_MMOL_L,
        "pH and PaCO2 imply a base excess outside the model's range",
    )
    return reasons


def in_kpa(cases: Cases) -> Flags:
    """An arterial gas that makes better sense in kPa.

    A very low PCO2 can be real, so it stands where the PO2 or the saturation vouches for mmHg.
    """
    po2, pco2, so2 = cases["po2_mmhg"], cases["pco2_mmhg"], cases["so2_pct"]
    vouched = (po2 > kilopascals.MOST_PO2_KPA) | ~np.isnan(so2)
    vouched &= pco2 >= _RANGES["pco2_mmhg"][0]
    by_po2 = kilopascals.po2_in_kpa(po2, so2, cases["ph"], arterial=True)
    doubted: Flags = by_po2 | (kilopascals.pco2_in_kpa(pco2) & ~vouched)
    return doubted


def doubts(cases: Cases) -> dict[tuple[str, ...], Flags]:
    """Where optional inputs are present but fit no lung that the network has seen."""
    fio2, ph, po2, pco2 = (cases[name] for name in REQUIRED)
    least_so2 = 100 * blood.saturation_at(po2, ph, pco2, 38.0) - 3
    most_so2 = 100 * blood.saturation_at(po2, ph, pco2, 16.0) + 3
    so2_fits = _within(cases["so2_pct"], least_so2, most_so2)
    most_svo2 = np.where(so2_fits, cases["so2_pct"], most_so2 - 3) - LEAST_VENOUS_GAP_PCT
    least_pn2 = dry_mmhg(cases) * (1 - fio2) - 40
    most_pn2 = dry_mmhg(cases) - 0.9 * (po2 + pco2) + 15
    second_fio2, second_po2 = cases["second_fio2"], cases["second_po2_mmhg"]
    # PaO2 rises with FiO2, though in a large shunt by less than the analyser's error.
    rise = np.log(second_po2 / po2) * np.sign(second_fio2 - fio2)
    plausible = {
        ("so2_pct",): so2_fits,
        ("svo2_pct",): _within(cases["svo2_pct"], 1.0, most_svo2)
        & ~((cases["svo2_sd_pct"] < 0) | (cases["svo2_sd_pct"] > SVO2_SD_RANGE_PCT[1])),
        ("vco2_ml_min", "cardiac_output_l_min"): _within(co2_load_ml_l(cases), 7.0, 200.0),
        ("rq",): _within(cases["rq"], 0.55, 1.15),
        ("pn2_mmhg",): _within(cases["pn2_mmhg"], least_pn2, most_pn2),
        ("mean_alveolar_pco2_mmhg",): _within(cases["mean_alveolar_pco2_mmhg"] / pco2, 0.05, 1.25),
        ("second_fio2", "second_po2_mmhg"): (np.abs(second_fio2 - fio2) >= SECOND_FIO2_STEP - 0.05)
        & (rise > -0.1)
        & _within(second_po2, *_RANGES["po2_mmhg"])
        & ~_beyond_the_air(second_fio2, second_po2, cases),
    }
    return {
        names: ~fits & ~np.isnan([cases[name] for name in names]).all(axis=0)
        for names, fits in plausible.items()
    }


def breaks_fick(cases: Cases) -> Flags:
    """Where output, VCO2 and venous saturation cannot all be right, even at any steady RQ."""
    hb_g_dl = np.where(np.isnan(cases["hb_g_dl"]), _USUAL_HB_G_DL, cases["hb_g_dl"])
    so2_pct, svo2_pct = arterial_so2_pct(cases), cases["svo2_pct"]
    sd_pct = np.where(
        np.isnan(cases["svo2_sd_pct"]), caval_sd_pct(so2_pct - svo2_pct), cases["svo2_sd_pct"]
    )
    least, most = (
        10 * venous_gap_ml_dl(hb_g_dl, so2_pct / 100, cases["po2_mmhg"], pct / 100)
        for pct in (svo2_pct + 2 * sd_pct, svo2_pct - 2 * sd_pct)
    )
    low, high = _CO2_PER_O2
    apart: Flags = (co2_load_ml_l(cases) < low * least) | (co2_load_ml_l(cases) > high * most)
    return apart


def dry_mmhg(cases: Cases, warmth_c: Column | float = 0.0) -> Column:
    barometric = cases.get("barometric_mmhg", np.full(len(cases["fio2"]), np.nan))
    known = np.where(np.isnan(barometric), blood.SEA_LEVEL_MMHG, barometric)
    dry: Column = blood.dry_mmhg(known, warmth_c)
    return dry


def at_sea_level(cases: Cases) -> dict[str, Column]:
    """The same inspired PO2, with nitrogen to make up one atmosphere."""
    dry = dry_mmhg(cases)
    return {
        **cases,
        **{name: cases[name] * (dry / blood.DRY_MMHG) for name in ("fio2", "second_fio2")},
        "pn2_mmhg": cases["pn2_mmhg"] + (blood.DRY_MMHG - dry),
        "barometric_mmhg": np.full(len(dry), blood.SEA_LEVEL_MMHG),
    }


def venous_gap_ml_dl(hb_g_dl: Quantity, so2: Quantity, po2: Quantity, svo2: Quantity) -> Quantity:
    """The arterial–venous difference in oxygen content."""
    gap = np.maximum(so2 - svo2, LEAST_VENOUS_GAP_PCT / 100)
    return blood.o2_content_ml_dl(hb_g_dl, gap, np.maximum(po2 - _VENOUS_PO2_MMHG, 0))


def caval_sd_pct(gap_pct: Quantity, reading_sd_pct: float = VENOUS_GAS_SD_PCT) -> Quantity:
    """The error of a saturation from the SVC, this far below arterial, taken as mixed venous."""
    return np.hypot(reading_sd_pct, _CAVAL_SHARE_SD * gap_pct)


def arterial_so2_pct(cases: Cases) -> Column:
    """As measured, or else from the standard curve."""
    standard = 100 * blood.saturation_at(cases["po2_mmhg"], cases["ph"], cases["pco2_mmhg"])
    return np.where(np.isnan(cases["so2_pct"]), standard, cases["so2_pct"])


def co2_load_ml_l(cases: Cases) -> Column:
    """CO2 given off per litre of blood. Body size enters the model through this ratio alone."""
    return cases["vco2_ml_min"] / cases["cardiac_output_l_min"]


def usual_vco2_ml_min(*, age_days: float | None, bsa_m2: float | None) -> float:
    """At rest, with an RQ of 0.85. NaN for a child of unknown size, or an unknown age.

    Infants take up 133 to 171 mL/min/m² (Pediatr Cardiol 1996;17:207); 125 is customary for adults.
    """
    if age_days is not None and age_days >= 18 * 365.25:
        return 0.85 * 125 * (bsa_m2 or _USUAL_ADULT_BSA_M2)
    return 0.85 * 150 * bsa_m2 if bsa_m2 and age_days is not None else np.nan


def without(cases: Cases, names: tuple[str, ...], where: Flags | bool = True) -> dict[str, Column]:
    return {**cases, **{name: np.where(where, np.nan, cases[name]) for name in names}}


def _within(values: Column, low: Column | float, high: Column | float) -> Flags:
    return (values >= low) & (values <= high)


def _beyond_the_air(fio2: Column, po2_mmhg: Column, cases: Cases) -> Flags:
    """Allows for about three SDs of error in both FiO2 and PaO2."""
    pco2_mmhg = 0.9 * cases["pco2_mmhg"]
    ceiling: Column = 1.08 * blood.ideal_po2_mmhg(fio2 + 0.03, pco2_mmhg, 1.0, dry_mmhg(cases))
    return po2_mmhg > ceiling
