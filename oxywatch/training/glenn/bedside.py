"""How the monitor's Glenn score does on fresh virtual patients. An abstention counts as wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oxywatch.models.glenn.circulation import MECHANISMS
from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.monitor.columns import Row
from oxywatch.monitor.gases.glenn_advice import LABELS
from oxywatch.monitor.gases.glenn_score import score_glenn
from oxywatch.monitor.kit import Kit
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from oxywatch.training.findings import Finding
from oxywatch.training.glenn.follow_up import Conditions, FollowedChild, follow_up
from oxywatch.training.glenn.metrics import Predictions

CONDITIONS = {
    "Drift 0.5": Conditions(),
    "Drift 0.25": Conditions(drift_sd=0.25),
    "Drift 1.0": Conditions(drift_sd=1.0),
    "Atrial line": Conditions(atrial_line=True),
    "Atrial line and SaO2": Conditions(atrial_line=True, co_oximeter=True),
    "One charted sample a visit": Conditions(minutes=1),
    "Baseline without an SVC gas": Conditions(baseline_svc_gas=False),
    "No baseline": Conditions(baseline=False),
    "Already ill at baseline": Conditions(already_ill=True),
    "2× noise": Conditions(error_scale=2),
    "Over-reading oximeter": Conditions(biased_oximeter=True),
    "Over-reading oximeter and SaO2": Conditions(biased_oximeter=True, co_oximeter=True),
}


@dataclass(frozen=True, slots=True)
class Judged:
    """Rows of the `glenn` table, each beside the outcome that was simulated."""

    outcomes: Sequence[str]
    rows: Sequence[Row]

    def scored(self) -> list[tuple[str, Row]]:
        pairs = zip(self.outcomes, self.rows, strict=True)
        return [(outcome, row) for outcome, row in pairs if row["status"] == "scored"]

    def predictions(self) -> Predictions:
        return Predictions(
            np.array([MECHANISMS.index(outcome) for outcome, _ in self.scored()]),
            np.array([[row[f"p_{name}"] for name in MECHANISMS] for _, row in self.scored()]),
        )

    def accuracy(self) -> float:
        return int(self.predictions().correct.sum()) / len(self.rows)

    def called_none(self) -> float:
        """The share of all patients for whom no mechanism was likelier than any one of the five."""
        return sum(
            row["p_none"] > (1 - row["p_none"]) * max(row[f"p_{name}"] for name in MECHANISMS)
            for _, row in self.scored()
        ) / len(self.rows)


def sample_patients(
    rng: np.random.Generator,
    count: int,
    conditions: Conditions,
    outcomes: Sequence[str] = MECHANISMS,
) -> list[FollowedChild]:
    return [patient for name in outcomes for patient in follow_up(rng, name, count, conditions)]


def judge(patients: Sequence[FollowedChild], model: GlennModel) -> Judged:
    return Judged(
        [patient.outcome for patient in patients],
        [score_glenn(patient.draws[-1], patient.draws[:-1], model) for patient in patients],
    )


def judge_through_score(patients: Sequence[FollowedChild], model: GlennModel) -> Judged:
    """As `judge`, but from raw events through the whole monitor, as `oxywatch score` runs it."""
    kit = replace(Kit.load(), glenn=model)
    rows = [score(from_events(p.events("virtual")), kit).rows("glenn")[-1] for p in patients]
    return Judged([patient.outcome for patient in patients], rows)


def bedside_findings(name: str, judged: Judged) -> Iterator[Finding]:
    predictions, scored = judged.predictions(), judged.scored()
    kept = [row["not_ruled_out"].split("; ") for _, row in scored]
    covered = [LABELS[outcome] in causes for (outcome, _), causes in zip(scored, kept, strict=True)]
    yield Finding(
        "Monitor",
        f"{name}: accuracy, macro-AUROC, calibration error",
        "",
        f"{judged.accuracy():.3f}, {predictions.macro_auroc():.3f}, "
        f"{predictions.calibration_error():.3f}",
        f"{len(judged.rows):,} patients; {1 - len(scored) / len(judged.rows):.1%} abstained; "
        f"{judged.called_none():.1%} called none; the {np.mean(list(map(len, kept))):.1f} causes "
        f"not ruled out held the true one in {np.mean(covered):.1%}",
    )


def healthy_findings(rng: np.random.Generator, count: int, model: GlennModel) -> Iterator[Finding]:
    for name in ("Drift 0.5", "No baseline"):
        judged = judge(sample_patients(rng, count, CONDITIONS[name], ["none"]), model)
        figure = f"{name}: patients with no mechanism who were called none"
        yield Finding("Monitor", figure, "", f"{judged.called_none():.3f}")
