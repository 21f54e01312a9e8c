"""`validate glenn`: the paper's analyses in its own order, then the monitor's score."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.training.findings import Finding, Report
from oxywatch.training.glenn import bedside, cohort, honesty, paper, plots, sensitivity


def validate(model: GlennModel, seed: int, quick: bool, out: Path, report: Report) -> list[Finding]:
    """Writes the plots to the folder `out`."""
    # A stream of its own, so that no seed tests a model on the patients that trained it.
    rng = np.random.default_rng([seed, 1])
    states, patients = (3_000, 20) if quick else (cohort.STATES_PER_MECHANISM, 1_000)

    report("Generating the cohort", 0)
    study = paper.run_study(rng, states, cohort.Assumptions())
    findings = [*paper.cohort_findings(study, rng), *paper.marker_findings(study)]
    report("Classifiers, forest and bootstrap", 0.02)
    findings += paper.classifier_findings(study, model, rng, quick)
    report("Sensitivity and stress tests", 0.2)
    findings += sensitivity.scenario_findings(rng, states)
    findings += sensitivity.dependence_findings(study, rng, states)
    findings += sensitivity.stress_findings(study, rng, states)
    findings += paper.rule_findings(study)
    if quick:
        note = f"A quick run, with {states:,} states a mechanism: expect a tenth of every count"
        findings[0] = replace(findings[0], note=note)

    report("Monitor: through `score`", 0.25)
    followed = bedside.sample_patients(rng, patients, bedside.CONDITIONS["Drift 0.5"])
    judged = bedside.judge_through_score(followed, model)
    findings += bedside.bedside_findings("Drift 0.5, through `score`", judged)
    monitored = {}
    for index, (name, conditions) in enumerate(bedside.CONDITIONS.items()):
        report(f"Monitor: {name}", 0.5 + 0.3 * index / len(bedside.CONDITIONS))
        judged = bedside.judge(bedside.sample_patients(rng, patients, conditions), model)
        findings += bedside.bedside_findings(name, judged)
        monitored[name] = judged.predictions()
    findings += bedside.healthy_findings(rng, patients, model)

    report("Monitor: the second simulator", 0.8)
    findings += honesty.honesty_findings(rng, patients, model)

    report("Plotting", 0.97)
    snapshot = {"The paper's snapshot": study.primary()}
    drifts = {f"Monitor, {n.lower()}": p for n, p in monitored.items() if n.startswith("Drift")}
    plots.plot_markers(study, out / "markers.png")
    plots.plot_information(study, out / "information.png")
    plots.plot_confusion(
        snapshot | {"Monitor, with a baseline": monitored["Drift 0.5"]}, out / "confusion.png"
    )
    plots.plot_calibration(snapshot | drifts, out / "calibration.png")
    return findings
