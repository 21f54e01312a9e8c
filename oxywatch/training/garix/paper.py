"""Each analysis of the paper, repeated and set beside its published result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from oxywatch.errors import InputError
from oxywatch.models.garix.dynamics import MAX_LAGS
from oxywatch.models.garix.model import Garix
from oxywatch.training.findings import Finding
from oxywatch.training.garix import experiments, inference, plots, selection, steady
from oxywatch.training.garix.cohort import PumpRun
from oxywatch.training.garix.design import Design, lag_names
from oxywatch.training.garix.inference import Coefficient

_TESTS = (
    ("equilibrium term", "plain", "bGARIX", "2e-46"),
    ("size, added first", "bGARIX", "bGARIX + size", "1e-9"),
    ("spline, added second", "bGARIX + size", "GARIX", "9e-11"),
    ("spline, added first", "bGARIX", "bGARIX + spline", "9e-11"),
    ("size, added second", "bGARIX + spline", "GARIX", "1e-9"),
    ("size and spline", "bGARIX", "GARIX", "2e-19"),
)
_AGE_GROUPS = {
    "neonates, under 1 month": 365.25 / 12,
    "infants, 1 to 6 months": 365.25 / 2,
    "toddlers, 6 months to 3 years": 3 * 365.25,
    "children, over 3 years": np.inf,
}
"""With the age in days at which each ends."""
_FEWEST_IN_A_GROUP = 5
_SIGNS = {
    "logit_oer": "all −",
    "log_ci": "all −",
    "log_hb": "−, then weakly −",
    "log_sao2": "+, then weakly −",
    "temp_c": "all +",
}
_IMPORTANCE_PCT = {"history": 5.9, "future": 5.8, "equilibrium": 1.4}
_SETTLING = {"CI": "tens of minutes", "Hb": "tens of minutes", "temperature": "minutes"}
_FOX = {
    "a": "24.3 (16.0 to 36.7); Fox 35",
    "b": "0.66 (0.25 to 1.23); Fox 0.42",
    "r_squared": "0.70 (0.48 to 0.94); Fox 0.65",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class GarixStudy:
    """Regressions use the runs; simulated experiments use the model."""

    model: Garix
    runs: Sequence[PumpRun]
    design: Design
    virtual: bool
    """Whether the model made the runs, so that finding it again tests only the method."""
    rng: Generator
    quick: bool
    out: Path

    @property
    def _target(self) -> str:
        """The note for a property of the model that the shipped one was made to have."""
        return "calibration target" if self.model.provenance.origin == "calibrated" else ""

    @property
    def _built_in(self) -> str:
        """The note for such a property when a regression finds it again."""
        return self._target if self.virtual else ""

    def equilibrium(self) -> Iterator[Finding]:
        design, section = self.design, "Models"
        yield Finding(
            section,
            "operations; minutes",
            "293; 20,443",
            f"{design.operations}; {len(design.rows):,}",
            f"virtual, made by {self.model.version}" if self.virtual else "your records",
        )
        models = inference.nested_models(design)
        for name in ("plain", "bGARIX", "GARIX"):
            r_squared = inference.regress(design.rows, models[name]).rsquared
            yield Finding(section, f"R² of {name}", "", f"{r_squared:.1%}", "in sample")
        kappa = inference.coefficients(design)["log_vo2i"]
        yield Finding(section, "κ", "−0.05", _interval(kappa, 3), self._built_in)
        yield Finding(section, "p of κ", "2e-190", f"{kappa.p:.0e}", "clustered by operation")
        yield Finding(section, "Q10", "2.5", _interval(inference.q10(design), 2), self._built_in)
        plots.demand(self.model, design, self.out)

    def age_groups(self) -> Iterator[Finding]:
        """bGARIX within each of the paper's groups, beside what their children take up."""
        rows, names = self.design.rows, inference.nested_models(self.design)["bGARIX"]
        group = np.digitize(rows["age_days"], list(_AGE_GROUPS.values()))
        for at, name in enumerate(_AGE_GROUPS):
            own = rows[group == at]
            operations = own["operation"].nunique()
            ours = f"{operations} operations, {len(own):,} minutes"
            if operations >= _FEWEST_IN_A_GROUP:
                kappa = inference.regress(own, names).params["log_vo2i"]
                ours += (
                    f"; κ {kappa:.3f}; median OER {own['oer'].median():.2f} and uptake "
                    f"{np.exp(own['log_vo2i'].median()):.0f} at {own['temp_c'].median():.1f} °C"
                )
            yield Finding("Age groups", name, "", ours.replace("κ -", "κ −"))

    def steady_uptake(self) -> Iterator[Finding]:
        for band in steady.agreement(self.model.demand, self.design):
            ours = f"demand {band.demand_vo2i:.0f} against {band.uptake_vo2i:.0f} mL/min/m²"
            note = "" if band.holds else f"disagrees by over {steady.TOLERANCE:.0%}"
            yield Finding("Steady uptake", f"{band.low_c} to {band.high_c} °C", "", ours, note)

    def likelihood_ratios(self) -> Iterator[Finding]:
        section, models = "Likelihood ratio, p", inference.nested_models(self.design)
        note = "the effect is built in" if self.virtual else ""
        for name, smaller, larger, paper in _TESTS:
            p = inference.likelihood_ratio_p(self.design.rows, models[smaller], models[larger])
            yield Finding(section, name, paper, f"{p:.0e}", note)
        for name, paper in (("bGARIX", "0.8"), ("GARIX", "0.5")):
            sex = inference.sex_p(self.design, models[name])
            ours = "not tested: the cases give no sex, or only one" if sex is None else f"{sex:.2g}"
            note = "no effect is built in" if self.virtual else ""
            yield Finding(section, f"sex, added to {name}", paper, ours, note)

    def history(self) -> Iterator[Finding]:
        longest = Design.of(self.runs, MAX_LAGS)
        r_squared = selection.r_squared_by_lags(longest, self.rng, 2 if self.quick else 10)
        mean = r_squared.mean(axis=0)
        ours = f"{mean.argmax() + 1} (R² {mean.max():.1%} on {len(longest.rows):,} minutes)"
        yield Finding("Lags", "best N", "5", ours, self._built_in)
        estimates = inference.coefficients(self.design)
        note = ", ".join(filter(None, [self._built_in, "? spans zero"]))
        for series, paper in _SIGNS.items():
            signs = " ".join(_sign(estimates.get(x)) for x in lag_names(self.design.lags, [series]))
            yield Finding("Lags", f"signs of Δ {series}", paper, signs, note)
        plots.lags(r_squared, estimates, self.design.lags, self.out)

    def residuals(self) -> Iterator[Finding]:
        found = inference.regress(self.design.rows, self.design.garix).resid.to_numpy()
        independent = self.rng.normal(size=len(found))
        curves = {}
        for name, paper, values, reference in (
            ("residuals", "in a supplement", found, independent),
            ("absolute residuals", "some", np.abs(found), np.abs(independent)),
        ):
            ours, chance = (
                inference.pooled_autocorrelation(self.design, x) for x in (values, reference)
            )
            curves[name] = ours, chance
            largest = f"{np.nanmax(np.abs(ours)):.3f} (chance {np.nanmax(np.abs(chance)):.3f})"
            note = "the variance built in is constant" if self.virtual else ""
            yield Finding("Autocorrelation", f"largest, {name}", paper, largest, note)
        plots.autocorrelation(curves, self.out)

    def importance(self) -> Iterator[Finding]:
        lost = selection.permutation_importance(self.design, self.rng, 10 if self.quick else 100)
        for group, shuffles in lost.items():
            paper = f"{_IMPORTANCE_PCT[group]}%" if group in _IMPORTANCE_PCT else ""
            ours = f"{shuffles.mean():.1%} ± {1.96 * shuffles.std():.1%}"
            note = "depends on the assumed cohort" if self.virtual else ""
            yield Finding("Permutation importance", group, paper, ours, note)
        plots.importance(lost, _IMPORTANCE_PCT, self.out)

    def steps(self) -> Iterator[Finding]:
        try:
            paths = experiments.step_responses(self.model)
        except InputError as error:
            yield Finding("Steps", "all", "", "not run", str(error))
            return
        yield Finding("Steps", "OER at baseline", "0.22", f"{paths['CI'][0]:.3f}", self._target)
        for name, path in paths.items():
            ours = f"{experiments.settling_min(path)} minutes, to {path[-1]:.3f}"
            paper = f"{_SETTLING[name]}, to 0.17"
            yield Finding("Steps", f"90% settled, {name}", paper, ours, self._target)
        plots.steps(paths, self.out)

    def fox82(self) -> Iterator[Finding]:
        model, section = self.model, "Fox82"
        plateau = float(model.demand.reference_vo2i(np.array(experiments.FOX_TEMP_C)))
        if np.isnan(plateau):
            yield Finding(section, "all", "", "not run", "the model covers no infant at 20 °C")
            return
        trials = {wait: experiments.fox_trial(model, self.rng, wait) for wait in (10, 100)}
        for wait, paper, note in ((10, "24.3, 0.66", self._target), (100, "a sharper bend", "")):
            ours = f"{trials[wait].a:.1f}, {trials[wait].b:.2f}"
            yield Finding(section, f"a, b in one trial of {wait} minutes", paper, ours, note)
        yield Finding(section, "asymptote, mL/min/m²", "plotted only", f"{plateau:.1f}")

        replicates = 50 if self.quick else 1000
        bootstrap = experiments.fox_bootstrap(model, self.design, self.rng, replicates)
        yield Finding(section, "stable bootstrap refits", "1000", f"{len(bootstrap)}/{replicates}")
        for name, paper in _FOX.items() if bootstrap else ():
            found = np.quantile([getattr(x, name) for x in bootstrap], (0.5, 0.025, 0.975))
            ours = _interval(Coefficient(*found), 1 if name == "a" else 2)
            yield Finding(section, f"bootstrap {name}", paper, ours, self._built_in)
        plots.fox(model, trials, bootstrap, self.out)


def _interval(estimate: Coefficient, decimals: int) -> str:
    value, low, high = (f"{x:.{decimals}f}" for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})".replace("-", "−")


def _sign(estimate: Coefficient | None) -> str:
    if estimate is None or estimate.low <= 0 <= estimate.high:
        return "?"
    return "+" if estimate.value > 0 else "−"
