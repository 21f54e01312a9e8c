"""When the bedside shows that a gas would not measure the lung, and what to do about it."""

import math
import re
from statistics import median

from oxywatch.models.lung import blood
from oxywatch.monitor.gases.draws import Draw
from oxywatch.monitor.gases.glenn_abstention import REENTER
from oxywatch.monitor.gases.vq_surroundings import Surroundings
from oxywatch.monitor.signals import FRESH_MIN, SIGNALS

OFF_THE_LUNG = {
    "bypass": "on bypass",
    "arrest": "during circulatory arrest",
    "cerebral_perfusion": "during cerebral perfusion",
    "weaning": "while weaning from bypass",
    "ecmo": "on ECMO",
}

_DUCTAL_GAP_PCT = 5
_NEWBORN_DAYS = 28
_SPO2_CHANGE_PCT = 4
_FULL_SPO2_PCT, _CHANGE_FROM_FULL_PCT = 99, 3
"""The oxygen curve is flat there, so a smaller change means as much."""
_PINK_SPO2_PCT = 97
_MOST_OVER_READ_PCT, _MOST_OVER_READ_IF_PINK_PCT = 15, 10
"""Oximeters over-read most in cyanosis. Chosen."""
_FETAL_P50_MMHG, _FETAL_HB_DAYS = 19.0, 365


def mixing(draw: Draw) -> str | None:
    """Why blood may be passing the lung by, which would perfectly mimic a shunt inside it."""
    if draw.circulation is None:
        return "the circulation is not known to be biventricular: set it in “Bed and limits”"
    if draw.circulation != "biventricular":
        return f"with this circulation ({draw.circulation}), mixing cannot be told from lung shunt"
    probes = filter(None, map(draw.latest.get, ("spo2_pre_pct", "spo2_pct", "spo2_post_pct")))
    spo2 = [probe.value for probe in probes if probe.age_min <= FRESH_MIN]
    if spo2 and max(spo2) - min(spo2) >= _DUCTAL_GAP_PCT:
        return (
            f"SpO2 of {max(spo2):.0f}% and {min(spo2):.0f}% across the duct suggests right-to-left "
            "flow, which cannot be told from lung shunt"
        )
    return None


def right_to_left_note(draw: Draw) -> str:
    """Two ventricles do not rule out a hole between them, and no gas can."""
    note = "shunt includes any right-to-left flow through the heart or a duct"
    if draw.phase == "pre_bypass":
        return f"{note}, which is likely before a repair"
    if draw.age_days is not None and draw.age_days < _NEWBORN_DAYS:
        return f"{note}, which is common in a newborn"
    return note


def changed_fio2(draw: Draw, around: Surroundings) -> str | None:
    """A lung that has changed looks the same, and only the FiO2 can tell which it was."""
    then, now = around.spo2_at_fio2_pct, _spo2_pct(draw)
    full = max(then, now) >= _FULL_SPO2_PCT
    if abs(now - then) >= (_CHANGE_FROM_FULL_PCT if full else _SPO2_CHANGE_PCT):
        return (
            f"SpO2 has gone from {then:.0f}% to {now:.0f}% since FiO2 was recorded, "
            f"{draw.latest['fio2'].age_min:.0f} min before the draw: re-enter the gas with its FiO2"
        )
    return None


def not_arterial(draw: Draw) -> str | None:
    """A venous sample, or one in kPa, would read as a huge shunt."""
    spo2 = draw.latest.get("spo2_pct")
    if not spo2 or spo2.age_min > FRESH_MIN or not {"po2_mmhg", "ph", "pco2_mmhg"} <= {*draw.gas}:
        return None
    po2, ph, pco2 = (draw.gas[name] for name in ("po2_mmhg", "ph", "pco2_mmhg"))
    if "so2_pct" in draw.gas:
        most_pct = max(draw.gas["so2_pct"], 100 * blood.saturation_at(po2, ph, pco2))
    elif draw.age_days is None or draw.age_days < _FETAL_HB_DAYS:
        most_pct = 100 * blood.saturation_at(po2, ph, pco2, _FETAL_P50_MMHG)
    else:
        most_pct = 100 * blood.saturation_at(po2, ph, pco2)
    spo2_pct = min(spo2.value, _spo2_pct(draw))
    pink = spo2_pct >= _PINK_SPO2_PCT
    if spo2_pct - most_pct > (_MOST_OVER_READ_IF_PINK_PCT if pink else _MOST_OVER_READ_PCT):
        return (
            f"a PO2 of {po2:g} mmHg does not fit an SpO2 of {spo2.value:.0f}%: check that the "
            "sample is arterial, and not in kPa"
        )
    return None


def in_the_pages_words(refusal: str) -> str:
    """The model's own refusals name the columns of a table."""
    refusal = refusal.replace("enter the gas in full", REENTER)
    return re.sub(
        r"\w+", lambda word: SIGNALS[word[0]].label if word[0] in SIGNALS else word[0], refusal
    )


def _spo2_pct(draw: Draw) -> float:
    """The median of the last minutes, so that one bad reading decides nothing."""
    recent = [each.value for each in draw.recent.get("spo2_pct", ()) if each.age_min < FRESH_MIN]
    last = draw.latest.get("spo2_pct")
    return median(recent or [last.value if last else math.nan])
