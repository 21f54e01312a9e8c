"""The V/Q row of an arterial gas."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from oxywatch.models.lung.estimate import FIO2_CERTAIN_MIN, Estimates, estimate
from oxywatch.models.lung.inputs import (
    INPUTS,
    SECOND_FIO2_STEP,
    SVO2_SD_RANGE_PCT,
    arterial_so2_pct,
    caval_sd_pct,
    in_kpa,
    refusals,
    usual_vco2_ml_min,
)
from oxywatch.models.lung.network import VqNetwork
from oxywatch.models.oxygen import Column
from oxywatch.monitor.colours import AMBER, BLUE, CYAN, GREY, RED, VIOLET
from oxywatch.monitor.columns import Field, Row, shown
from oxywatch.monitor.gases import vq_objections
from oxywatch.monitor.gases.draws import Draw
from oxywatch.monitor.gases.vq_surroundings import Surroundings, VenousSaturation
from oxywatch.monitor.signals import SIGNALS

SECOND_GAS_MAX_AGE_MIN = 60
SECOND_GAS_PCO2_CHANGE = 0.15
OSI_MAX_SPO2_PCT = 97
"""Above this the oxygen curve is flat, and SpO2 says little of PaO2 (PALICC-2)."""

# An earlier gas's pH or tensions never stand in for this one's, so only these may be held.
_BEDSIDE = {
    "fio2",
    "hb_g_dl",
    "vco2_ml_min",
    "rq",
    "cardiac_output_l_min",
    "mean_alveolar_pco2_mmhg",
}
_NOTHING_MORE = Surroundings()


# fmt: off
_ESTIMATES = (
    shown("shunt_pct", "Shunt", "%", RED,
          "Blood flow through unventilated lung, with any right-to-left flow outside it"),
    shown("log_sd", "logSD", "", VIOLET,
          "Spread of V/Q; needs PaN2, capnography or a second FiO2", decimals=2),
    shown("mean_vq", "Mean V/Q", "", BLUE,
          "Geometric mean V/Q of ventilated lung, weighted by blood flow", decimals=2),
    shown("venous_admixture_pct", "Venous admixture", "%", AMBER, "Shunt and low V/Q together"),
    shown("vdz1_pct", "VDz1", "%", GREY, "Alveolar ventilation of unperfused lung (VDz1)"),
)
# fmt: on


def _with_interval(estimate: Field) -> tuple[Field, ...]:
    return (
        estimate,
        Field(f"{estimate.name}_lo", "Lower end of its 90% interval", estimate.unit),
        Field(f"{estimate.name}_hi", "Upper end of its 90% interval", estimate.unit),
    )


ESTIMATE_FIELDS = (
    Field("status", "scored, abstained or withdrawn", kind="text"),
    Field("reason", "Why there is no score", kind="text"),
    *chain.from_iterable(map(_with_interval, _ESTIMATES)),
    Field("inputs", "The measurements that the score used", kind="text"),
    Field("note", "What was withheld or set aside, and why", kind="text"),
    Field("model", "Version of the lung model, which was fitted to simulation", kind="text"),
)

FIELDS = (
    *ESTIMATE_FIELDS,
    Field("fio2", "FiO2 at the draw"),
    Field("fio2_age_min", "How long before the draw FiO2 was recorded", "min"),
    Field("hb_used_g_dl", "Hb at the draw, from this gas or an earlier measurement", "g/dL"),
    Field("hb_age_min", "How long before the draw Hb was measured", "min"),
    Field("svo2_used_pct", "The venous saturation that the score used", "%"),
    Field("svo2_sd_pct", "Its error, as a measure of mixed venous blood", "points"),
    Field("svo2_source", "mixed_venous, svc, catheter or estimate", kind="text"),
    Field("barometric_mmhg", "Barometric pressure, from the profile", "mmHg"),
    shown("pf_ratio_mmhg", "PaO2/FiO2", "mmHg", CYAN, "PaO2 / FiO2"),
    shown("oi", "OI", "", GREY, "Oxygenation index: mean airway pressure × FiO2 × 100 / PaO2", 1),
    shown(
        "osi",
        "OSI",
        "",
        GREY,
        "Oxygen saturation index: OI with SpO2, when 97% or less, for PaO2",
        1,
    ),
)


def score_vq(
    draw: Draw, earlier: Sequence[Draw], model: VqNetwork, around: Surroundings = _NOTHING_MORE
) -> Row:
    """Scores an arterial gas. `earlier` holds the patient's earlier gases, oldest first."""
    context = _context(draw) | {"barometric_mmhg": around.barometric_mmhg}
    if where := vq_objections.OFF_THE_LUNG.get(draw.phase):
        return _abstention(f"arterial blood does not reflect the lung {where}", model) | context
    measured = _measured(draw) | {"barometric_mmhg": around.barometric_mmhg}
    case = _one_case(measured)
    if in_kpa(case)[0]:  # even the plain ratios would be wrong
        return _abstention(refusals(case)[0], model) | context
    context |= _indices(draw)
    if reason := (
        vq_objections.mixing(draw)
        or vq_objections.not_arterial(draw)
        or vq_objections.changed_fio2(draw, around)
    ):
        return _abstention(reason, model) | context

    venous = _as_mixed_venous(around.venous, case) if around.venous else {}
    measured |= _second_gas(draw, earlier, around.barometric_mmhg) | venous
    usual_vco2 = usual_vco2_ml_min(age_days=draw.age_days, bsa_m2=draw.bsa_m2)
    estimates = estimate(_one_case(measured), model, usual_vco2)
    row = _row(estimates, 0, model, decimals=4) | context
    if row["status"] == "scored":
        note = vq_objections.right_to_left_note(draw)
        row["note"] = f"{note}; {row['note']}" if "note" in row else note
    else:
        row["reason"] = vq_objections.in_the_pages_words(estimates.reasons[0])
    if around.venous and estimates.used["svo2_pct"][0]:
        row["svo2_used_pct"], row["svo2_sd_pct"] = venous["svo2_pct"], venous["svo2_sd_pct"]
        row["svo2_source"] = around.venous.source
    return row


def score_table(table: Mapping[str, Column], model: VqNetwork, *, exact: bool) -> list[Row]:
    """Scores each case of a table of `INPUTS`, all taken to be biventricular.

    As in the monitor, an impossible value costs that value: a case abstains only if it needs it.
    """
    faults: dict[int, list[str]] = defaultdict(list)
    possible = {name: column.copy() for name, column in table.items()}
    for name, column in possible.items():
        signal = SIGNALS.get(name.removeprefix("second_"))
        for case in np.flatnonzero(~np.isnan(column)).tolist():
            if signal and (refusal := signal.refusal(column[case])):
                faults[case].append(refusal)
                column[case] = np.nan
    estimates = estimate(possible, model)
    if exact:
        from oxywatch.models.lung.exact import refine  # numba stays out of the live path

        estimates = refine(possible, estimates)
    decimals = 6 if exact else 4
    rows = [_row(estimates, case, model, decimals=decimals) for case in range(len(table["ph"]))]
    for case, refusals_of_case in faults.items():
        row = rows[case]
        remark = "note" if row["status"] == "scored" else "reason"
        set_aside = [f"{refusal}, so set aside" for refusal in refusals_of_case]
        row[remark] = "; ".join(filter(None, [*set_aside, row.get(remark)]))
    return rows


def _abstention(reason: str, model: VqNetwork) -> Row:
    return {"status": "abstained", "reason": reason, "model": model.version}


def _row(estimates: Estimates, case: int, model: VqNetwork, *, decimals: int) -> Row:
    if reason := estimates.reasons[case]:
        return _abstention(reason, model)
    used = " ".join(name for name, flags in estimates.used.items() if flags[case])
    row: Row = {"status": "scored", "inputs": used, "model": model.version}
    if note := "; ".join(text for text, flags in estimates.notes.items() if flags[case]):
        row["note"] = note
    for name, column in estimates.values.items():
        if not math.isnan(column[case]):
            row[name] = round(float(column[case]), decimals)
    return row


def _measured(draw: Draw) -> dict[str, float]:
    bedside = {name: reading.value for name, reading in draw.latest.items() if name in _BEDSIDE}
    if fio2 := draw.latest.get("fio2"):
        bedside["fio2_age_min"] = fio2.age_min
    return bedside | {name: value for name, value in draw.gas.items() if name in INPUTS}


def _as_mixed_venous(venous: VenousSaturation, case: Mapping[str, Column]) -> dict[str, float]:
    """Only blood from the pulmonary artery is what the lung receives."""
    sd_pct = venous.sd_pct
    if venous.source != "mixed_venous":
        sd_pct = caval_sd_pct(arterial_so2_pct(case)[0] - venous.pct, sd_pct)
    if not sd_pct <= SVO2_SD_RANGE_PCT[1]:
        return {}
    return {"svo2_pct": round(venous.pct, 4), "svo2_sd_pct": round(float(sd_pct), 4)}


def _one_case(measured: Mapping[str, float]) -> dict[str, Column]:
    return {name: np.array([measured.get(name, np.nan)], dtype=float) for name in INPUTS}


def _second_gas(draw: Draw, earlier: Sequence[Draw], barometric_mmhg: float) -> dict[str, float]:
    """The latest gas that plausibly shows the same lung at another FiO2."""
    now = _measured(draw)
    if not {"fio2", "po2_mmhg", "pco2_mmhg"} <= now.keys():
        return {}
    for other in reversed(earlier):
        if draw.time_ms - other.time_ms > SECOND_GAS_MAX_AGE_MIN * 60_000:
            break
        if (other.site, other.phase) != ("arterial", draw.phase):
            continue
        then = _measured(other) | {"barometric_mmhg": barometric_mmhg}
        step = then.get("fio2", math.nan) - now["fio2"]
        pco2_change = then.get("pco2_mmhg", math.nan) / now["pco2_mmhg"] - 1
        if (
            abs(step) >= SECOND_FIO2_STEP
            and abs(pco2_change) <= SECOND_GAS_PCO2_CHANGE
            and then.get("fio2_age_min", 0) <= FIO2_CERTAIN_MIN
            and not refusals(_one_case(then))[0]
            and not (vq_objections.mixing(other) or vq_objections.not_arterial(other))
        ):
            return {"second_fio2": then["fio2"], "second_po2_mmhg": then["po2_mmhg"]}
    return {}


def _context(draw: Draw) -> Row:
    row: Row = {}
    for signal, value, age in (
        ("fio2", "fio2", "fio2_age_min"),
        ("hb_g_dl", "hb_used_g_dl", "hb_age_min"),
    ):
        if reading := draw.latest.get(signal):
            row[value] = round(float(reading.value), 4)
            row[age] = round(float(reading.age_min), 4)
    return row


def _indices(draw: Draw) -> Row:
    """The ratios that need no model."""
    measured = _measured(draw)
    fio2, po2_mmhg = measured.get("fio2", math.nan), measured.get("po2_mmhg", math.nan)
    indices = {"pf_ratio_mmhg": po2_mmhg / fio2}
    if airway := draw.latest.get("mean_airway_cmh2o"):
        support = airway.value * fio2 * 100
        indices["oi"] = support / po2_mmhg
        if (spo2 := draw.latest.get("spo2_pct")) and spo2.value <= OSI_MAX_SPO2_PCT:
            indices["osi"] = support / spo2.value
    return {name: round(float(v), 4) for name, v in indices.items() if not math.isnan(v)}
