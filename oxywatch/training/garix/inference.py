"""The paper's nested models and the tests between them, by statsmodels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS

from oxywatch.models.oxygen import Column
from oxywatch.training.garix.design import SIZE, Design, lag_names


@dataclass(frozen=True, slots=True)
class Coefficient:
    value: float
    low: float
    high: float
    """A 95% interval that allows for minutes being clustered within operations."""
    p: float = np.nan


def nested_models(design: Design) -> dict[str, list[str]]:
    lags = lag_names(design.lags)
    baseline = [*lags, "constant", "log_vo2i", "temp_c"]
    return {
        "plain": [*lags, "constant"],
        "bGARIX": baseline,
        "bGARIX + size": [*baseline, *SIZE],
        "bGARIX + spline": [*lags, "log_vo2i", *design.spline],
        "GARIX": design.garix,
    }


def regress(rows: pd.DataFrame, names: Sequence[str]) -> Any:
    # A signal that never moves, such as an SaO2 always charted as 100, has no coefficient.
    moving = [name for name in names if rows[name].any()]
    return OLS(rows["logit_oer_0"], rows[moving]).fit()


def coefficients(design: Design) -> dict[str, Coefficient]:
    """GARIX's coefficients; κ is that of `log_vo2i`."""
    fitted = regress(design.rows, design.garix)
    robust = fitted.get_robustcov_results("cluster", groups=design.operation)
    bounds = robust.conf_int().tolist()
    return {
        name: Coefficient(float(value), low, high, float(p))
        for (name, value), (low, high), p in zip(
            fitted.params.items(), bounds, robust.pvalues, strict=True
        )
    }


def q10(design: Design) -> Coefficient:
    """bGARIX's rise in demand for 10 °C, with its interval by the delta method."""
    fitted = regress(design.rows, nested_models(design)["bGARIX"])
    robust = fitted.get_robustcov_results("cluster", groups=design.operation)
    kappa, slope = fitted.params["log_vo2i"], fitted.params["temp_c"]
    gradient = pd.Series({"log_vo2i": slope / kappa**2, "temp_c": -1 / kappa})
    weights = gradient.reindex(fitted.params.index, fill_value=0.0).to_numpy()
    margin = 1.96 * np.sqrt(weights @ robust.cov_params() @ weights)
    return Coefficient(*np.exp(10 * (-slope / kappa + np.array([0, -margin, margin]))).tolist())


def likelihood_ratio_p(rows: pd.DataFrame, smaller: Sequence[str], larger: Sequence[str]) -> float:
    return float(regress(rows, larger).compare_lr_test(regress(rows, smaller))[1])


def sex_p(design: Design, names: Sequence[str]) -> float | None:
    """Whether sex adds to a model, among those whose sex is known. None without both sexes."""
    rows = design.rows.dropna(subset="female")
    if rows["female"].nunique() < 2:
        return None
    return likelihood_ratio_p(rows, names, [*names, "female"])


def pooled_autocorrelation(design: Design, values: Column, lags: int = 20) -> Column:
    """At lags 1 to `lags`, over pairs of rows that far apart in time within one operation."""
    minute, operation = design.rows["minute"].to_numpy(), design.operation
    centred = values - values.mean()
    correlation = np.full(lags, np.nan)
    for lag in range(1, lags + 1):
        paired = (operation[lag:] == operation[:-lag]) & (minute[lag:] - minute[:-lag] == lag)
        if paired.any():
            correlation[lag - 1] = (centred[lag:] * centred[:-lag])[paired].mean() / centred.var()
    return correlation
