"""The PaO2 that a scored lung would give at another FiO2, if nothing else changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oxywatch.errors import InputError
from oxywatch.models.lung import blood, forward
from oxywatch.models.lung.exact import arterial_rows, cases_with_chemistry, exchange
from oxywatch.models.lung.features import TYPICAL_CO2_LOAD_ML_L, TYPICAL_HB_G_DL, TYPICAL_RQ
from oxywatch.models.lung.inputs import REQUIRED, Cases, dry_mmhg, venous_gap_ml_dl
from oxywatch.models.oxygen import Column

_LOG_SDS = np.linspace(0.4, 2.0, 9)
_MAX_EXTRACTION = 0.6
_SDS_IN_INTERVAL = 3.29
_NUDGE = 1e-5


def predict_pao2_mmhg(score: Mapping[str, Any], fio2: Column) -> Column:
    """PaO2 at each FiO2, for a scored row of the `vq` table. NaN where no steady state exists.

    Many lungs give the same gas, from all shunt to mostly low V/Q, and they answer oxygen
    differently. Each is weighted by how well it agrees with the score. The curve passes through
    the measured gas.
    """
    if score.get("status") != "scored":
        raise InputError("only a scored gas can predict PaO2")
    if not np.all((fio2 >= 0.2) & (fio2 <= 1)):
        raise InputError("PaO2 can be predicted only for an FiO2 of 0.2 to 1")
    known = _with_metabolism(score)
    mean_vq, shunt_pct = np.array([_lung_giving(known, log_sd) for log_sd in _LOG_SDS]).T
    lungs = {"shunt_pct": shunt_pct, "log_sd": _LOG_SDS, "mean_vq": mean_vq}

    misfit = np.zeros(len(_LOG_SDS))
    for name, least_sd in (("shunt_pct", 1.0), ("log_sd", 0.1)):
        if name in score:
            sd = max((score[f"{name}_hi"] - score[f"{name}_lo"]) / _SDS_IN_INTERVAL, least_sd)
            misfit += ((lungs[name] - score[name]) / sd) ** 2 / 2
    lungs["shunt_pct"] = np.maximum(shunt_pct, 0)

    settings = np.append(fio2, score["fio2"])[:, None]
    causes = {**known, **lungs, "fio2": settings}
    shape = (len(settings), len(_LOG_SDS))
    solved = forward.solve({name: np.broadcast_to(c, shape).ravel() for name, c in causes.items()})
    log_po2 = np.log(solved["po2_mmhg"]).reshape(shape)
    change = log_po2[:-1] - log_po2[-1]
    weights = np.nan_to_num(np.exp(np.fmin.reduce(misfit) - misfit)) * ~np.isnan(change)
    with np.errstate(invalid="ignore"):
        mean_change = np.nansum(weights * change, axis=1) / weights.sum(axis=1)
    return np.asarray(score["po2_mmhg"] * np.exp(mean_change))


def _with_metabolism(score: Mapping[str, Any]) -> dict[str, Column]:
    """What the score's venous saturation implies, or else a typical one."""
    gas = {name: score[name] for name in REQUIRED}
    hb_g_dl = score.get("hb_used_g_dl", TYPICAL_HB_G_DL)
    so2 = blood.saturation_at(gas["po2_mmhg"], gas["ph"], gas["pco2_mmhg"])
    supply_ml_l = 10 * blood.o2_content_ml_dl(hb_g_dl, so2, gas["po2_mmhg"])
    load_ml_l = min(TYPICAL_CO2_LOAD_ML_L, _MAX_EXTRACTION * TYPICAL_RQ * supply_ml_l)
    if "svo2_used_pct" in score:
        gap_ml_dl = venous_gap_ml_dl(hb_g_dl, so2, gas["po2_mmhg"], score["svo2_used_pct"] / 100)
        load_ml_l = 10 * TYPICAL_RQ * gap_ml_dl
    assumed = {
        "barometric_mmhg": score.get("barometric_mmhg", blood.SEA_LEVEL_MMHG),
        "hb_g_dl": hb_g_dl,
        "so2_pct": 100 * so2,
        "rq": TYPICAL_RQ,
        "cardiac_output_l_min": 1.0,
        "vco2_ml_min": load_ml_l,
    }
    return cases_with_chemistry({n: np.array([float(v)]) for n, v in (gas | assumed).items()})


def _lung_giving(known: Cases, log_sd: float) -> tuple[float, float]:
    """The mean V/Q and shunt that give this gas at this logSD, or NaN. PaN2 is found on the way."""

    def trial(unknowns: Column) -> Column:
        log_mean_vq, pn2_hundreds = unknowns
        arterial = arterial_rows({**known, "pn2_mmhg": np.array([100 * pn2_hundreds])})[0]
        return np.array(exchange(arterial, log_sd, log_mean_vq))

    unknowns = np.array([0.0, dry_mmhg(known)[0] * (1 - known["fio2"][0]) / 100])
    for _ in range(25):
        here = trial(unknowns)
        if not np.isfinite(here).all():
            break
        slopes = np.array([trial(unknowns + nudge) - here for nudge in _NUDGE * np.eye(2)]) / _NUDGE
        step = np.linalg.solve(slopes.T[:2], -here[:2])
        length = np.abs(step).sum()
        if length < 1e-5:
            return float(np.exp(unknowns[0])), float(here[2])
        unknowns += step * min(1.0, 0.7 / length)
    return np.nan, np.nan
