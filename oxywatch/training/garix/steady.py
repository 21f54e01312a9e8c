"""Demand, read from what children take up while supply is ample.

The paper infers it from one-minute changes, as a ratio of two small coefficients. Tissues that lag
the probe, and children who differ from each other, then bias it badly. Levels have neither fault.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from pygam import LinearGAM, l, s
from pygam.terms import TermList
from statsmodels.regression.linear_model import OLS

from oxywatch.errors import InputError
from oxywatch.models.garix.demand import Demand
from oxywatch.training.garix.design import SIZE, UNSETTLED, Design
from oxywatch.training.garix.inference import Coefficient

TOLERANCE = 0.15
"""A model's demand may be this far from the typical steady uptake, in any band of temperature."""

_BANDS_C = (10, 22, 26, 30, 34, 41)
_LEAST_MIN, _LEAST_OPERATIONS = 100, 10
_LEAST_OER, _MOST_OER = 0.05, 0.4
_SMOOTHING = 1000.0
_STORED_KNOTS = 7


class Agreement(NamedTuple):
    low_c: int
    high_c: int
    uptake_vo2i: float
    demand_vo2i: float
    chance: float
    """How far apart their logs may be, because the band has only so many children."""

    @property
    def holds(self) -> bool:
        return bool(abs(np.log(self.demand_vo2i / self.uptake_vo2i)) <= TOLERANCE + self.chance)


def q10(design: Design) -> Coefficient:
    """The rise in uptake for 10 °C. Its interval allows for clustering within operations."""
    rows = _ample(design)
    terms = rows[["temp_c", "constant", *SIZE, *UNSETTLED]]
    groups = {"groups": rows["operation"].to_numpy()}
    fitted = OLS(rows["log_vo2i"], terms).fit(cov_type="cluster", cov_kwds=groups)
    per_c = [fitted.params["temp_c"], *fitted.conf_int().loc["temp_c"]]
    return Coefficient(*np.exp(10 * np.array(per_c)).tolist())


def fitted_demand(design: Design) -> Demand:
    """The penalty pulls a thinly covered stretch of the curve towards a constant Q10. It is heavy,
    since the minutes of one operation say little more than any one of them."""
    rows, linear = _ample(design), [*SIZE, *UNSETTLED]
    straight = (l(1 + i, penalties=None) for i in range(len(linear)))
    gam = LinearGAM(TermList(s(0, n_splines=10, lam=_SMOOTHING), *straight), fit_intercept=False)
    gam.fit(rows[["temp_c", *linear]].to_numpy(), rows["log_vo2i"].to_numpy())
    knots_c = np.linspace(design.knots_c[0], design.knots_c[-1], _STORED_KNOTS)
    at_knots = np.column_stack([knots_c, np.zeros((len(knots_c), len(linear)))])
    age, weight, both = gam.coef_[-len(linear) :][: len(SIZE)].tolist()
    return Demand(
        knots_c=tuple(knots_c.tolist()),
        vo2i_at_knots=tuple(np.exp(gam.partial_dependence(0, at_knots)).tolist()),
        size=(age, weight, both),
    )


def agreement(demand: Demand, design: Design) -> Iterator[Agreement]:
    """In each band of temperature that has enough steady minutes."""
    rows = _ample(design)
    rows = rows[(rows["temp_lead_10"].abs() < 1) & (rows["delivery_lead_3"].abs() < 0.05)]
    expected = demand.vo2i(*(rows[name].to_numpy() for name in ("temp_c", "age_days", "weight_kg")))
    rows = rows.assign(demand=expected, uptake=np.exp(rows["log_vo2i"])).dropna(subset="demand")
    band = np.digitize(rows["temp_c"], _BANDS_C[1:-1])
    for at in range(len(_BANDS_C) - 1):
        own = rows[band == at]
        if len(own) >= _LEAST_MIN and own["operation"].nunique() >= _LEAST_OPERATIONS:
            each = np.log(own.groupby("operation")[["uptake", "demand"]].median())
            chance = 2 * (each["uptake"] - each["demand"]).sem()
            figures = *np.exp(each.mean()), chance
            yield Agreement(_BANDS_C[at], _BANDS_C[at + 1], *map(float, figures))


def require_agreement(demand: Demand, design: Design) -> None:
    bands = list(agreement(demand, design))
    if not bands:
        raise InputError(
            f"a fit is checked against steady uptake, which needs {_LEAST_MIN} minutes of steady "
            f"flow and temperature, from {_LEAST_OPERATIONS} operations at a like temperature"
        )
    for band in bands:
        if not band.holds:
            raise InputError(
                f"at {band.low_c} to {band.high_c} °C the fit gives a demand of "
                f"{band.demand_vo2i:.0f} mL/min/m², but steady uptake was {band.uptake_vo2i:.0f}. "
                "Check the temperature, SvO2 and flow of these records"
            )


def _ample(design: Design) -> pd.DataFrame:
    """Leaves out dips and shortages, in which uptake is below demand; and blood so red that its
    uptake is mostly the sensor's error."""
    rows = design.rows
    fallen = (rows["delivery_lead_3"] < -0.15) | (rows["delivery_lead_20"] < -0.3)
    return rows[rows["oer"].between(_LEAST_OER, _MOST_OER) & ~fallen]
