"""What the classifiers are given. Training and the monitor both build it here."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from oxywatch.models.glenn.circulation import ERROR_SD, UPPER_BODY_SHARE_OF_VO2
from oxywatch.models.oxygen import Column

Matrix = NDArray[np.float64]

MARKERS = tuple(ERROR_SD)
PAPER_MARKERS = MARKERS[:6]
VITALS = ("spo2_pct", "hr_bpm", "map_mmhg", "glenn_mmhg", "atrial_mmhg")
CONTEXT = ("temp_c", "paco2_mmhg", "svc_pco2_mmhg")
AGES = tuple(f"{name}_age_min" for name in VITALS)
VISIT_FIELDS = (*MARKERS, *CONTEXT, *AGES, "minutes", "spo2_at_glenn_pct")

Visit = Mapping[str, Column]
"""The `VISIT_FIELDS` around one gas, NaN where unknown. `minutes` is how long vitals were averaged,
and `spo2_at_glenn_pct` is the SpO2 when Glenn pressure was last read."""

TYPICAL: Mapping[str, float] = {
    "spo2_pct": 75.0,
    "hr_bpm": 126.0,
    "map_mmhg": 67.0,
    "hb_g_dl": 15.0,
    "glenn_mmhg": 11.0,
    "svc_so2_pct": 59.0,
    "sao2_pct": 75.0,
    "atrial_mmhg": 5.0,
    "temp_c": 37.0,
    "paco2_mmhg": 44.0,
    "svc_pco2_mmhg": 49.0,
}
"""Roughly the unperturbed circulation. It centres the inputs, and never passes for a reading."""

PAPER_RANGES: Mapping[str, tuple[float, float]] = {
    "spo2_pct": (40, 95),
    "hr_bpm": (60, 210),
    "map_mmhg": (25, 100),
    "hb_g_dl": (8, 23),
    "glenn_mmhg": (3, 30),
    "svc_so2_pct": (20, 90),
    "sao2_pct": (40, 95),
    "atrial_mmhg": (0.5, 18),
}
"""The paper's broad filters; for heart rate, Hb and atrial pressure, its patients' span."""

RANGES: Mapping[str, tuple[float, float]] = {
    "spo2_pct": (35, 100),
    "hr_bpm": (60, 230),
    "map_mmhg": (25, 110),
    "hb_g_dl": (5, 23),
    "glenn_mmhg": (3, 35),
    "svc_so2_pct": (10, 90),
    "sao2_pct": (35, 95),
    "atrial_mmhg": (0.5, 25),
}
"""The span of the bedside classifier's training."""

PAPER_SPO2_PCT = (65, 80)
SCORED_SATURATION_PCT = (35, 90)
MAX_AGE_MIN = 90
BASELINE_AGE_H = (0.5, 24)


def saturation_pct(visit: Visit) -> Column:
    """A co-oximeter's SaO2 where there is one, since pulse oximeters over-read in cyanosis."""
    return np.where(np.isnan(visit["sao2_pct"]), visit["spo2_pct"], visit["sao2_pct"])


def snapshot(visit: Visit) -> Matrix:
    """The paper's six markers, with the better of the two saturations first."""
    return np.column_stack([saturation_pct(visit), *(visit[name] for name in PAPER_MARKERS[1:])])


def bedside_features(now: Visit, baseline: Visit, baseline_age_h: Column) -> NDArray[np.float32]:
    """Levels, changes since the baseline, and which of them are known.

    With no baseline, its markers and age are NaN. An unknown feature is zero beside a flag.
    """
    levels = _levels(now)
    changes = 2 * (levels - _levels(baseline))
    history = np.log([now["minutes"], baseline["minutes"], baseline_age_h / 4]).T / 2
    known = np.isfinite(np.hstack([levels[:, : len(MARKERS)], changes[:, : len(MARKERS)]]))
    # New features go last, since a network of an earlier format takes just those that it knew.
    features = np.hstack(
        [levels, changes, history, known, _context(now, baseline)], dtype=np.float32
    )
    return np.where(np.isnan(features), np.float32(0), features)


def _context(now: Visit, baseline: Visit) -> Matrix:
    """Temperature, CO2, and how far each vital can still be trusted."""
    changes = np.column_stack(
        [
            np.clip(now["temp_c"] - TYPICAL["temp_c"], -2, 4),
            np.clip(now["paco2_mmhg"] - TYPICAL["paco2_mmhg"], -24, 24) / 6,
            np.clip(now["svc_pco2_mmhg"] - TYPICAL["svc_pco2_mmhg"], -24, 24) / 6,
            np.clip(now["svc_pco2_mmhg"] - baseline["svc_pco2_mmhg"], -24, 24) / 6,
            (now["spo2_pct"] - now["spo2_at_glenn_pct"]) / 4,
        ]
    )
    ages = np.column_stack([now[name] for name in AGES]) / 30
    return np.hstack([changes, np.isfinite(changes), ages])


def _levels(visit: Visit) -> Matrix:
    """Each marker, then the circulation's equations run backwards, all at about unit scale."""
    saturation = saturation_pct(visit)
    extraction_pct = np.maximum(saturation - visit["svc_so2_pct"], 2)
    lower_to_upper = (1 - UPPER_BODY_SHARE_OF_VO2) / UPPER_BODY_SHARE_OF_VO2
    upper_head_mmhg = np.maximum(visit["map_mmhg"] - visit["glenn_mmhg"], 5)
    return np.column_stack(
        [
            *((visit[name] - TYPICAL[name]) / (4 * ERROR_SD[name]) for name in MARKERS),
            (saturation - TYPICAL["sao2_pct"]) / 5,
            (visit["spo2_pct"] - visit["sao2_pct"]) / 5,
            # The pulmonary venous saturation, if there is no collateral.
            (saturation + lower_to_upper * extraction_pct - 98) / 6,
            # Upper-body uptake over flow, then the same for the lower body.
            4 * np.log(extraction_pct * visit["hb_g_dl"] / 240),
            4 * np.log(np.maximum(98 - saturation, 2) * visit["hb_g_dl"] / 345),
            # Pulmonary over upper-body resistance, without and with an atrial line.
            2 * np.log(np.maximum(visit["glenn_mmhg"] - 3, 1) * 7 / upper_head_mmhg),
            2 * np.log(np.maximum(visit["glenn_mmhg"] - visit["atrial_mmhg"], 1) / 6),
        ]
    )
