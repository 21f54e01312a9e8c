"""The lung paper's results beside ours, and the bedside network's figures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import linregress

from oxywatch.models.lung.estimate import estimate
from oxywatch.models.lung.exact import INCOMPLETE, UNFITTED, refine
from oxywatch.models.lung.inputs import PAPER_INPUTS, Cases
from oxywatch.models.lung.network import PARAMETERS, VqNetwork
from oxywatch.training.findings import Finding, Report
from oxywatch.training.lung import bedside, cases, plots
from oxywatch.training.lung.replica import fit_replica, mean_absolute_shap

TEST_CASES = 50_000
REPLICA_CASES = 300_000
REPLICA_PASSES = 12
_EXPLAINED = 500
_TITRATED = 1000
_TABLE_3 = {
    "shunt_pct": ("0.999", "1.001 (1.001 to 1.002)"),
    "log_sd": ("0.986", "0.980 (0.979 to 0.981)"),
    "mean_vq": ("0.996", "0.992 (0.991 to 0.993)"),
}


def validate(
    network: VqNetwork, out: Path, *, seed: int, quick: bool, report: Report
) -> list[Finding]:
    """Writes the plots into the folder `out`."""
    share = 0.04 if quick else 1.0
    # A stream of its own, so that no seed repeats the cases that `train` drew.
    rng = np.random.default_rng([seed, 1])

    def test_set(population: cases.Population, count: int) -> cases.Table:
        return cases.for_testing(population, count, rng, paired_share=1.0)

    report("Simulating the test sets", 0.0)
    drawn = round(share * TEST_CASES)
    adults, children = test_set(cases.adults, drawn), test_set(cases.children, drawn // 2)
    kept = f"{len(adults['ph']):,} of {drawn:,}"
    findings = [Finding("Cases", "within the test range", "43,915 of 50,000", kept)]
    plots.plot_fio2(adults, out / "fio2.png")

    report("Refining through the forward model", 0.05)
    findings += _exact("Exact", adults, network)
    findings += _exact("Exact, children", children, network)
    findings += _replica(adults, share, rng, out, report)

    report("Scoring with bedside error", 0.85)
    findings += bedside.by_input_set("Bedside", adults, network, rng)
    findings.append(bedside.caval_gas(adults, network, rng))
    findings += bedside.by_input_set("Bedside, children, wide range", children, network, rng)
    findings += bedside.dead_space(adults, network, rng)
    findings.append(bedside.titration(adults, network, round(share * _TITRATED), rng))
    bedside.plot_with_error(adults, network, rng, out / "bedside.png")
    reported = test_set(cases.reported_children, drawn // 2)
    findings += bedside.by_input_set("Bedside, children, reported range", reported, network, rng)
    report("Scoring other families of lungs", 0.93)
    findings += bedside.other_lungs(network, drawn // 10, rng)
    return findings


def _exact(section: str, truth: Cases, network: VqNetwork) -> Iterator[Finding]:
    given = cases.keeping(truth, PAPER_INPUTS)
    found = refine(given, estimate(given, network))
    inexact = (found.notes[INCOMPLETE] | found.notes[UNFITTED]).sum()
    abstained = sum(map(bool, found.reasons))
    yield Finding(section, "abstained; not exact", "", f"{abstained}; {inexact}")
    for name in PARAMETERS:
        paper = f"{1 - float(_TABLE_3[name][0]):.3f}"
        ours = f"{bedside.unexplained(truth[name], found.values[name]):.1e}"
        yield Finding(section, f"{name}: 1 − R²", paper, ours)


def _replica(
    truth: Cases, share: float, rng: np.random.Generator, out: Path, report: Report
) -> Iterator[Finding]:
    section, count = "The paper's network", round(share * REPLICA_CASES)
    lungs = cases.simulate(
        cases.adults, count, rng, progress=lambda f: report("Simulating its cases", 0.15 + 0.1 * f)
    )
    replica = fit_replica(
        lungs, PAPER_INPUTS, REPLICA_PASSES, rng, lambda f: report("Fitting it", 0.25 + 0.25 * f)
    )
    blind = fit_replica(
        lungs,
        [name for name in PAPER_INPUTS if name != "pn2_mmhg"],
        REPLICA_PASSES,
        rng,
        lambda f: report("Fitting it without PaN2", 0.5 + 0.25 * f),
    )
    report("Ranking its inputs", 0.75)
    importance = mean_absolute_shap(replica, truth, round(share * _EXPLAINED), rng)
    found, found_blind = replica.predict(truth), blind.predict(truth)
    plots.plot_recovery(truth, found, "The paper's network, free of error", out / "replica.png")
    plots.plot_shap(importance, out / "shap.png")

    effort = f"{count:,} cases × {REPLICA_PASSES} passes; the paper's had 2,010,000 × 200"
    for name, (r2, slope) in _TABLE_3.items():
        line = linregress(truth[name], found[name])
        low, high = line.slope - 1.96 * line.stderr, line.slope + 1.96 * line.stderr
        r2_blind = linregress(truth[name], found_blind[name]).rvalue ** 2
        yield Finding(section, f"{name}: R²", r2, f"{line.rvalue**2:.3f}", effort)
        yield Finding(
            section, f"{name}: slope (95% CI)", slope, f"{line.slope:.3f} ({low:.3f} to {high:.3f})"
        )
        yield Finding(section, f"{name}: R² without PaN2", "not given", f"{r2_blind:.3f}")
        ranking = " > ".join(importance[name])
        yield Finding(section, f"{name}: SHAP", "PaN2, FiO2 high; VCO2, R, QT low", ranking)
