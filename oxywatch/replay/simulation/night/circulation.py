"""Saturations from flows, by Fick's principle and the shunt equation."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from oxywatch.models.oxygen import HUFNER_ML_G, Column

_HIGHEST_EXTRACTION = 0.78
_ML_L_PER_G_DL_PCT = HUFNER_ML_G / 10
_HB_G_DL = {"biventricular": 11.5, "fontan": 13.0, "glenn": 14.0, "mixing": 14.5}
# For a circulation in series: its resting extraction, and the share of flow that misses the lungs.
_SERIES = {
    "biventricular": (0.29, (0.01, 0.08)),
    "fontan": (0.33, (0.04, 0.25)),
    "glenn": (0.30, (0.33, 0.50)),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Flows:
    """All that decides the saturations. Flows are in L/min/m²."""

    parallel: bool
    """Whether the lungs are fed mixed blood, as after a Norwood, or else venous blood."""
    systemic: Column
    pulmonary: Column
    hb_g_dl: Column
    pulmonary_vein_pct: Column
    demand_ml_min_m2: Column

    @property
    def needed_gap_pct(self) -> Column:
        """The fall from artery to vein that would meet demand."""
        return self.demand_ml_min_m2 / (self.systemic * self.hb_g_dl * _ML_L_PER_G_DL_PCT)

    def saturations(self) -> tuple[Column, Column]:
        """Arterial and venous, once they have settled."""
        # The lungs add what the body takes, so each point of gap costs the artery this many.
        cost = self.systemic / self.pulmonary - (0 if self.parallel else 1)
        widest = _HIGHEST_EXTRACTION * self.pulmonary_vein_pct / (1 + _HIGHEST_EXTRACTION * cost)
        # A rounded minimum: uptake falls short of demand as extraction nears its limit.
        gap = (self.needed_gap_pct**-12 + widest**-12) ** (-1 / 12)
        sao2_pct = self.pulmonary_vein_pct - cost * gap
        return sao2_pct, sao2_pct - gap


def draw_rest(
    circulation: str, demand_ml_min_m2: float, extraction: float | None, rng: Generator
) -> Flows:
    """Draws resting saturations, and works back to the flows that give them.

    A mixing circulation follows the catheter studies of the Single Ventricle Reconstruction trial.
    """
    hb_g_dl = _HB_G_DL[circulation] * rng.lognormal(0, 0.09)
    if circulation == "mixing":
        vein_pct = max(100 - rng.gamma(1.2, 2.65), 85)
        sao2_pct = min(rng.normal(75, 5.4), vein_pct - 8)
        extraction = extraction or float(np.clip(0.315 * rng.lognormal(0, 0.285), 0.12, 0.58))
        gap_pct = extraction * sao2_pct
        qp_qs = gap_pct / (vein_pct - sao2_pct)
    else:
        usual, shunts = _SERIES[circulation]
        vein_pct = max(100 - rng.gamma(1.2, 1.5), 90)
        extraction = extraction or min(usual * rng.lognormal(0, 0.18), 0.46)
        qp_qs = 1 - rng.uniform(*shunts)
        gap_pct = extraction * vein_pct / (1 + extraction * (1 / qp_qs - 1))
    systemic = demand_ml_min_m2 / (gap_pct * hb_g_dl * _ML_L_PER_G_DL_PCT)
    return Flows(
        parallel=circulation == "mixing",
        systemic=np.array([systemic]),
        pulmonary=np.array([systemic * qp_qs]),
        hb_g_dl=np.array([hb_g_dl]),
        pulmonary_vein_pct=np.array([vein_pct]),
        demand_ml_min_m2=np.array([demand_ml_min_m2]),
    )
