"""What the network sees: quantities that a physiologist would work out first."""

import numpy as np
from numpy.typing import NDArray

from oxywatch.models.lung import blood
from oxywatch.models.lung.inputs import (
    REQUIRED,
    SVO2_SD_RANGE_PCT,
    Cases,
    arterial_so2_pct,
    caval_sd_pct,
    co2_load_ml_l,
    dry_mmhg,
    venous_gap_ml_dl,
)
from oxywatch.models.oxygen import Column

# These only keep the derived features defined. The network is told what was really measured.
TYPICAL_HB_G_DL = 12.0
TYPICAL_RQ = 0.85
TYPICAL_CO2_LOAD_ML_L = 42.0
_MEASURED_UPTAKE_SD, _TYPICAL_UPTAKE_SD = 0.17, 0.45
"""Of its logarithm."""

FORMAT_1_WIDTH = 31
"""Networks of format 1 read only this many columns, so those must stay as they are."""


def features(cases: Cases) -> NDArray[np.float32]:
    """A row for each case, free of body size. What rests on an unknown input is zero."""
    fio2, ph, po2, pco2 = (cases[name] for name in REQUIRED)
    dry = dry_mmhg(cases)
    measured_load = co2_load_ml_l(cases)
    hb = _or(cases["hb_g_dl"], TYPICAL_HB_G_DL)
    rq = _or(cases["rq"], TYPICAL_RQ)
    load = _or(measured_load, TYPICAL_CO2_LOAD_ML_L)
    uptake = load / rq / 10

    standard_so2 = blood.saturation_at(po2, ph, pco2)
    so2_gap = cases["so2_pct"] / 100 - standard_so2
    # On the steep part of the curve, SaO2 reveals P50. On the flat part it is mostly error.
    spread = (0.4 * standard_so2 * (1 - standard_so2)) ** 2
    so2 = standard_so2 + _or(so2_gap, 0.0) * spread / (spread + 0.0075**2)
    so2 = np.clip(so2, 0.001, 0.99999)
    p50 = blood.p50_mmhg(po2, so2, ph, pco2)

    def deficit_ml_dl(fio2: Column, po2: Column) -> Column:
        ideal_po2 = np.maximum(blood.ideal_po2_mmhg(fio2, pco2, rq, dry), po2)
        ideal_so2, so2 = (blood.saturation_at(p, ph, pco2, p50) for p in (ideal_po2, po2))
        deficit: Column = blood.o2_content_ml_dl(hb, ideal_so2 - so2, ideal_po2 - po2)
        return deficit

    deficit = deficit_ml_dl(fio2, po2)
    admixture = blood.venous_admixture(deficit, uptake)
    second_fio2, second_po2 = cases["second_fio2"], cases["second_po2_mmhg"]
    second_admixture = blood.venous_admixture(deficit_ml_dl(second_fio2, second_po2), uptake)
    ideal_po2 = blood.ideal_po2_mmhg(fio2, pco2, rq, dry)
    n2_gap = cases["pn2_mmhg"] - (dry - ideal_po2 - pco2)
    alveolar_pco2 = cases["mean_alveolar_pco2_mmhg"]

    # Venous blood gives a second measure of uptake. The two are pooled by their precision.
    svo2_sd = svo2_sd_pct(cases)
    venous_uptake = venous_gap_ml_dl(hb, so2, po2, cases["svo2_pct"] / 100)
    disagreement = np.log(venous_uptake / uptake)
    venous_variance = (blood.o2_content_ml_dl(hb, svo2_sd / 100, 0) / venous_uptake) ** 2
    variance = np.where(np.isnan(measured_load), _TYPICAL_UPTAKE_SD, _MEASURED_UPTAKE_SD) ** 2
    trust = variance / (variance + venous_variance)
    pooled_uptake = uptake * np.exp(_or(trust * disagreement, 0.0))

    optional = (cases["hb_g_dl"], so2_gap, measured_load, cases["rq"], n2_gap, alveolar_pco2)
    columns = (
        *(np.isnan(column) for column in (*optional, second_admixture)),
        fio2,
        np.log(1.03 - fio2),
        ph,
        np.log(po2),
        np.log(pco2),
        np.log(blood.bicarbonate_mmol_l(ph, pco2)),
        hb,
        rq,
        np.log(load),
        so2,
        np.log(p50),
        np.arcsinh((ideal_po2 - po2) / 30),
        np.log(deficit + 0.1),
        admixture,
        uptake / blood.o2_content_ml_dl(hb, so2, po2),
        n2_gap,
        np.arcsinh(n2_gap / 15),
        n2_gap / (np.maximum(ideal_po2 - po2, 0) + 30),
        np.log(alveolar_pco2 / pco2),
        second_fio2 - fio2,
        np.log(second_fio2 / fio2),
        np.log(second_po2 / po2),
        second_admixture - admixture,
        (second_admixture - admixture) * np.sign(second_fio2 - fio2),
        np.log(dry / blood.DRY_MMHG),
        np.log(dry * fio2),
        np.isnan(venous_uptake),
        so2 - cases["svo2_pct"] / 100,
        np.log(svo2_sd),
        trust,
        disagreement,
        np.log(pooled_uptake),
        blood.venous_admixture(deficit, pooled_uptake),
    )
    stacked = np.array(columns, dtype=np.float32)
    stacked[np.isnan(stacked)] = 0
    return np.ascontiguousarray(stacked.T)


def svo2_sd_pct(cases: Cases) -> Column:
    """The error that the network is told of. NaN where there is no venous saturation."""
    caval = caval_sd_pct(arterial_so2_pct(cases) - cases["svo2_pct"])
    stated = np.isfinite(cases["svo2_sd_pct"] + cases["svo2_pct"])
    return np.where(stated, cases["svo2_sd_pct"], caval).clip(*SVO2_SD_RANGE_PCT)


def _or(values: Column, typical: float) -> Column:
    return np.where(np.isnan(values), typical, values)
