"""Pump runs as a regression: a row for each minute whose change the model can predict.

The equilibrium term, κ (log VO2i − log demand), is linear in log VO2i and in the terms of log
demand. So κ is the coefficient of log VO2i, and each demand coefficient is −β/κ.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oxywatch.errors import InputError
from oxywatch.models.garix.demand import Demand, natural_spline, size_terms
from oxywatch.models.garix.dynamics import SERIES, Dynamics, expit
from oxywatch.models.garix.perfusion import Features
from oxywatch.models.oxygen import Column
from oxywatch.training.garix.cohort import PumpRun

PAPER_LAGS = 5
SIZE = ["age", "weight", "age_weight"]
UNSETTLED = ["temp_lead_3", "temp_lead_10", "delivery_lead_3", "delivery_lead_20"]
"""How far temperature and log delivery are ahead of their running means over so many minutes.
All are zero in a steady state."""
MIN_TEMP_SPAN_C = 4.0
_SPLINE_KNOTS = 5


def lag_names(lags: int, series: Sequence[str] = SERIES) -> list[str]:
    """Lag 0 is the change to come: planned for an input, and for OER the response itself."""
    return [f"{name}_{lag}" for name in series for lag in range(name == "logit_oer", lags + 1)]


@dataclass(frozen=True, slots=True)
class Design:
    rows: pd.DataFrame
    lags: int
    knots_c: tuple[float, ...]

    @classmethod
    def of(cls, runs: Sequence[PumpRun], lags: int = PAPER_LAGS) -> "Design":
        parts = [_columns(run, lags) for run in runs]
        rows = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
        rows["operation"] = pd.factorize(rows["operation"])[0]
        temp_c = rows["temp_c"].to_numpy()
        span_c = np.ptp(np.quantile(temp_c, (0.02, 0.98))) if len(temp_c) else 0.0
        if span_c < MIN_TEMP_SPAN_C:
            raise InputError(
                f"temperatures span only {span_c:.1f} °C in minutes with {lags} minutes of "
                f"history, and demand's curve needs {MIN_TEMP_SPAN_C:g}"
            )
        knots = tuple(np.linspace(temp_c.min(), temp_c.max(), _SPLINE_KNOTS).tolist())
        for i, values in enumerate(np.eye(len(knots)).tolist()):
            rows[f"knot_{i}"] = natural_spline(knots, tuple(values), temp_c)
        return cls(rows.assign(constant=1.0), lags, knots)

    @property
    def response(self) -> Column:
        return self.rows["logit_oer_0"].to_numpy()

    @property
    def operation(self) -> NDArray[np.int64]:
        """Numbered from zero."""
        return self.rows["operation"].to_numpy()

    @property
    def operations(self) -> int:
        return int(self.operation.max()) + 1

    @property
    def spline(self) -> list[str]:
        """A column for the value at each knot. They sum to one, so they include the constant."""
        return [f"knot_{i}" for i in range(len(self.knots_c))]

    @property
    def equilibrium(self) -> list[str]:
        return ["log_vo2i", *SIZE, *self.spline]

    @property
    def garix(self) -> list[str]:
        return [*lag_names(self.lags), *self.equilibrium]

    def matrix(self, names: Sequence[str]) -> Column:
        return self.rows[list(names)].to_numpy(dtype=np.float64)

    def cross_products(self, names: Sequence[str]) -> Column:
        """[X y]ᵀ[X y] for each operation. Any resample's least-squares fit follows from sums."""
        xy = self.matrix([*names, "logit_oer_0"])
        blocks = (xy[self.operation == i] for i in range(self.operations))
        return np.array([block.T @ block for block in blocks])


def least_squares(products: Column) -> Column:
    """Coefficients from summed `cross_products`. A signal that never moved gets zero."""
    gram = products[:-1, :-1]
    return np.asarray(np.linalg.solve(gram + 1e-9 * np.eye(len(gram)), products[:-1, -1]), float)


def squared_error(products: Column, coefficients: Column) -> float:
    weights = np.append(coefficients, -1.0)
    return float(weights @ products @ weights)


def parameters(
    beta: dict[str, float], sigma: float, lags: int, curve: dict[float, float]
) -> tuple[Demand, Dynamics]:
    """A model from regression coefficients, and the fitted temperature term at each knot.

    Raises ValueError where they describe no stable system.
    """
    kappa = beta["log_vo2i"]
    by_series = {name: tuple(beta[x] for x in lag_names(lags, [name])) for name in SERIES}
    dynamics = Dynamics(kappa=kappa, sigma=sigma, **by_series)
    age, weight, both = (-beta[name] / kappa for name in SIZE)
    vo2i = tuple(float(np.exp(-value / kappa)) for value in curve.values())
    return Demand(knots_c=tuple(curve), vo2i_at_knots=vo2i, size=(age, weight, both)), dynamics


def usable_minutes(run: PumpRun, lags: int = PAPER_LAGS) -> int:
    return int((Features.of(run.perfusion).steps > lags).sum())


def _columns(run: PumpRun, lags: int) -> dict[str, NDArray[np.generic]]:
    features = Features.of(run.perfusion)
    following = np.flatnonzero(features.steps > lags)
    now = following - 1
    columns = {
        f"{name}_{lag}": changes[following - lag]
        for name, changes in zip(SERIES, features.changes, strict=True)
        for lag in range(lags + 1)
    }
    levels = {
        "temp": features.levels[-1],
        "delivery": np.log(run.perfusion.demand_vo2i) - features.log_need,
    }
    for name in UNSETTLED:
        series, _, minutes = name.split("_")
        level = pd.Series(levels[series])
        columns[name] = (level - level.ewm(com=int(minutes)).mean()).to_numpy()[now]
    return {
        **columns,
        "oer": run.perfusion.oer[now],
        **dict(zip(SIZE, size_terms(run.age_days[now], run.weight_kg[now]), strict=True)),
        "log_vo2i": levels["delivery"][now] + np.log(expit(features.levels[0, now])),
        "temp_c": run.perfusion.temp_c[now],
        "age_days": run.age_days[now],
        "weight_kg": run.weight_kg[now],
        "female": np.full(len(now), np.nan if run.female is None else float(run.female)),
        "minute": run.perfusion.minute[now],
        "operation": np.full(len(now), run.operation),
    }
