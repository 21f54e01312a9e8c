"""Fitting GARIX to pump runs, demand from steady uptake, then the dynamics around it."""

from collections.abc import Sequence

import msgspec
import numpy as np

from oxywatch.errors import InputError
from oxywatch.models.garix.demand import Demand
from oxywatch.models.garix.dynamics import MAX_OER, SERIES, Dynamics
from oxywatch.models.garix.model import Garix, Provenance
from oxywatch.training.garix import steady
from oxywatch.training.garix.cohort import PumpRun
from oxywatch.training.garix.design import (
    PAPER_LAGS,
    Design,
    lag_names,
    usable_minutes,
)
from oxywatch.training.garix.inference import coefficients, regress

MIN_OPERATIONS = 30
MIN_MINUTES = 2000
MIN_SIZES = 10


def checked_design(runs: Sequence[PumpRun]) -> Design:
    """Raises InputError where the records are too few or too alike to tell the terms apart."""
    usable = [(run.operation, usable_minutes(run)) for run in runs]
    operations = len({operation for operation, minutes in usable if minutes})
    minutes = sum(minutes for _, minutes in usable)
    if operations < MIN_OPERATIONS or minutes < MIN_MINUTES:
        raise InputError(
            f"too little data: {minutes:,} usable minutes in {operations} operations, and a fit "
            f"needs {MIN_MINUTES:,} in {MIN_OPERATIONS}. A usable minute ends {PAPER_LAGS + 2} in "
            "a row on bypass, each with flow, Hb, SaO2, SvO2, temperature and extraction at most "
            f"{MAX_OER}, in a child of known age and weight"
        )
    design = Design.of(runs)
    sizes = design.rows.groupby("operation")[["age_days", "weight_kg"]].first()
    if sizes.nunique().min() < MIN_SIZES:
        raise InputError(f"the size terms need {MIN_SIZES} different ages and as many weights")
    return design


def fit(design: Design) -> Garix:
    """Raises InputError where uptake does not settle, or not at the demand that was fitted."""
    kappa = coefficients(design)["log_vo2i"]
    if kappa.high >= 0:
        raise InputError(
            f"κ is {kappa.value:.3f} (95% interval {kappa.low:.3f} to {kappa.high:.3f}). Unless "
            "it is clearly below zero, uptake does not settle and no demand can be inferred"
        )
    rise = steady.q10(design)
    if rise.low <= 1:
        raise InputError(
            f"Q10 is {rise.value:.2f} (95% interval {rise.low:.2f} to {rise.high:.2f}), so demand "
            "does not clearly rise with temperature. Check the temperature column"
        )

    demand = steady.fitted_demand(design)
    steady.require_agreement(demand, design)
    dynamics, r_squared = _dynamics(design, demand)

    minutes = len(design.rows)
    provenance = Provenance(
        origin="fitted",
        note=f"Fitted to {minutes:,} minutes of {design.operations} operations at this site, "
        "and not validated against outcomes.",
        figures={
            "operations": design.operations,
            "minutes": minutes,
            "kappa_low": kappa.low,
            "kappa_high": kappa.high,
            "q10": rise.value,
            "q10_low": rise.low,
            "q10_high": rise.high,
            "r_squared": r_squared,
        },
    )
    return Garix(provenance=provenance, demand=_limited_to(design, demand), dynamics=dynamics)


def _dynamics(design: Design, demand: Demand) -> tuple[Dynamics, float]:
    """With the share of each minute's change that they explain."""
    child = design.matrix(["temp_c", "age_days", "weight_kg"]).T
    rows = design.rows.assign(gap=design.rows["log_vo2i"] - np.log(demand.vo2i(*child)))
    fitted = regress(rows, [*lag_names(design.lags), "gap"])
    lags = {
        name: tuple(float(fitted.params.get(x, 0.0)) for x in lag_names(design.lags, [name]))
        for name in SERIES
    }
    sigma = float(fitted.resid.std())
    try:
        dynamics = Dynamics(kappa=float(fitted.params["gap"]), sigma=sigma, **lags)
    except ValueError as error:
        raise InputError(f"the fit is unstable: {error}") from error
    return dynamics, float(1 - sigma**2 / design.response.var())


def _limited_to(design: Design, demand: Demand) -> Demand:
    """The model abstains well outside its records. Rounding keeps any one child's figures out."""

    def covered(name: str, limits: tuple[float, float], step: float) -> tuple[float, float]:
        low, high = np.floor(design.rows[name].min() / step), design.rows[name].max() // step + 1
        return max(limits[0], float(low - 1) * step), min(limits[1], float(high + 1) * step)

    return msgspec.structs.replace(
        demand,
        temp_range_c=covered("temp_c", demand.temp_range_c, 2.0),
        age_range_days=covered("age_days", demand.age_range_days, 365.25),
        weight_range_kg=covered("weight_kg", demand.weight_range_kg, 5.0),
    )
