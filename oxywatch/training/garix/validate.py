"""`validate garix`: the paper's analyses, then checks that the paper did not make."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from oxywatch.models.garix.model import Garix
from oxywatch.replay.recording import from_events
from oxywatch.replay.simulation.scenario_file import Norwood, Operation, Scenario
from oxywatch.replay.simulation.scenarios import simulate
from oxywatch.training.findings import Finding, Report
from oxywatch.training.garix.accuracy import EARLY_MIN, accuracy
from oxywatch.training.garix.calibration import PAPER_KAPPA, PAPER_Q10
from oxywatch.training.garix.cohort import PumpRun, virtual_cohort
from oxywatch.training.garix.fit import checked_design, fit
from oxywatch.training.garix.paper import GarixStudy
from oxywatch.training.garix.records import pump_runs
from oxywatch.training.garix.recovery import KAPPA_TOLERANCE, Q10_TOLERANCE, recovery_errors

# Physiology that shares no equation with GARIX: cooling to 19 °C, dips in flow, and faults.
_THEATRE = Scenario(
    version=1,
    group=[
        Operation(),
        Operation(nadir_c=(28, 35)),
        Operation(second_run=True),
        Operation(fault="low_flow"),
        Operation(fault="haemodilution"),
        Operation(fault="demand_surge"),
        Norwood(),
    ],
)


def validate(
    model: Garix,
    records: Sequence[PumpRun] | None,
    *,
    seed: int,
    quick: bool,
    out: Path,
    report: Report,
) -> list[Finding]:
    """Without records, the regressions run on a virtual cohort that follows the model."""
    rng = np.random.default_rng(seed)
    runs = virtual_cohort(model, rng) if records is None else records
    study = GarixStudy(
        model=model,
        runs=runs,
        design=checked_design(runs),
        virtual=records is None,
        rng=rng,
        quick=quick,
        out=out,
    )
    steps: dict[str, Callable[[], Iterator[Finding]]] = {
        "Fitting the nested models": study.equilibrium,
        "Comparing age groups": study.age_groups,
        "Comparing demand with steady uptake": study.steady_uptake,
        "Testing each term": study.likelihood_ratios,
        "Cross-validating the length of history": study.history,
        "Checking residuals": study.residuals,
        "Shuffling term groups": study.importance,
        "Stepping each setting": study.steps,
        "Bootstrapping Fox82": study.fox82,
        "Recovering known models": lambda: _recovery(study),
        "Scoring forecasts": lambda: _forecasts(study, seed),
    }
    findings: list[Finding] = []
    for done, (step, run) in enumerate(steps.items()):
        report(step, done / len(steps))
        findings.extend(run())
    return findings


def _forecasts(study: GarixStudy, seed: int) -> Iterator[Finding]:
    if not study.virtual:
        note = "in sample, if the model was fitted to them"
        yield from _accuracy("Forecasts, your records", study.model, study.runs, note)
        return

    def operations(noise: float, seed: int) -> list[PumpRun]:
        simulation = simulate(_THEATRE, patients=42 if study.quick else 140, seed=seed, noise=noise)
        return pump_runs(from_events(simulation.events))

    note = "simulated, not by GARIX"
    runs = {noise: operations(noise, seed) for noise in (0.5, 1.0, 2.5)}
    for noise, noisy in runs.items():
        yield from _accuracy(f"Forecasts, {noise:g}× noise", study.model, noisy, note)
    refit = fit(checked_design(operations(1.0, seed + 1)))
    yield from _accuracy("Forecasts, refitted", refit, runs[1.0], "fitted to other operations")
    q10 = f"{refit.provenance.figures['q10']:.1f}"
    yield Finding("Forecasts, refitted", "its Q10", "", q10, "the hidden Q10 is 2.0 to 2.9")


def _accuracy(section: str, model: Garix, runs: Sequence[PumpRun], note: str) -> Iterator[Finding]:
    found = accuracy(model, runs)
    for figure, ours in {
        "90% interval covers": f"{found.coverage:.1%} of {found.minutes:,} minutes",
        f"in a run's first {EARLY_MIN} minutes": f"{found.early_coverage:.1%}",
        "RMSE at 1 minute against persistence": str(found.next_minute),
        "at 10 minutes, settings held": str(found.held_10),
        "at 10 minutes, plan known": str(found.planned_10),
    }.items():
        yield Finding(section, figure, "", ours, note)


def _recovery(study: GarixStudy) -> Iterator[Finding]:
    cohorts = 1 if study.quick else 10
    for kappa, q10 in ((PAPER_KAPPA, PAPER_Q10), (-0.08, 2.0)):
        errors = np.array([recovery_errors(kappa, q10, study.rng) for _ in range(cohorts)]).T
        for name, found, tolerance in zip(
            (f"κ = {kappa}", f"Q10 = {q10}"), errors, (KAPPA_TOLERANCE, Q10_TOLERANCE), strict=True
        ):
            ours = f"{np.sum(found <= tolerance)}/{cohorts}; largest error {found.max():.2g}"
            note = "refits on 293 operations made by a known GARIX"
            yield Finding("Recovery", f"{name} within {tolerance}", "", ours, note)
