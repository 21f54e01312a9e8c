"""The Glenn paper's primary analysis: its cohort, Table 2, and panels A to C of Table 3."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline

from oxywatch.models.glenn.circulation import MECHANISMS, sample_traits
from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.models.glenn.features import PAPER_MARKERS
from oxywatch.monitor.gases.glenn_advice import LABELS
from oxywatch.training.findings import Finding
from oxywatch.training.glenn import cohort
from oxywatch.training.glenn.fit import fit_logistic
from oxywatch.training.glenn.metrics import Predictions

_FIVE = [LABELS[name] for name in MECHANISMS]

LEVELS = {
    "SpO2 alone": (PAPER_MARKERS[:1], 0.261, 0.580),
    "Noninvasive": (PAPER_MARKERS[:4], 0.303, 0.632),
    "Primary": (PAPER_MARKERS, 0.561, 0.845),
    "With NIRS": ((*PAPER_MARKERS, "nirs_pct"), 0.560, 0.845),
}
"""Each information level's markers, and the paper's accuracy and macro-AUROC."""

ABLATIONS = {
    "glenn_mmhg": (0.417, 0.744),
    "svc_so2_pct": (0.461, 0.765),
    "spo2_pct": (0.470, 0.776),
    "map_mmhg": (0.545, 0.838),
    "hr_bpm": (0.559, 0.844),
    "hb_g_dl": (0.558, 0.842),
}

# Lists of five are in the order of MECHANISMS.
_STRICT_COUNTS = (21_195, 19_759, 9_163, 10_872, 5_280)
_RECALL = (
    (0.822, 0.803, 0.843),
    (0.373, 0.347, 0.400),
    (0.640, 0.614, 0.665),
    (0.452, 0.423, 0.479),
    (0.520, 0.493, 0.547),
)
_RULE_RECALL = (0.774, 0.574, 0.158, 0.198, 0.527)
# fmt: off
TABLE_2 = {
    "spo2_pct": ((72.0, 65.4, 79.2), (71.6, 65.4, 79.1), (68.8, 65.2, 76.7), (69.6, 65.2, 78.3),
                 (70.3, 65.3, 78.8)),
    "hr_bpm": ((125.9, 98.1, 155.1), (125.9, 97.5, 154.2), (126.2, 97.8, 154.4),
               (130.1, 101.7, 159.1), (126.1, 97.9, 154.4)),
    "map_mmhg": ((66.6, 55.3, 78.5), (66.9, 55.4, 78.2), (67.6, 56.2, 78.9), (67.7, 56.1, 78.9),
                 (64.3, 53.2, 75.5)),
    "glenn_mmhg": ((17.0, 10.8, 23.2), (10.5, 6.8, 14.4), (11.3, 7.5, 15.6), (11.2, 7.4, 15.6),
                   (9.8, 6.3, 13.8)),
    "svc_so2_pct": ((54.6, 42.4, 67.5), (56.7, 45.7, 69.0), (55.3, 46.5, 67.1), (50.6, 41.0, 64.9),
                    (52.1, 41.4, 66.6)),
    "hb_g_dl": ((15.1, 12.5, 17.9), (15.2, 12.6, 17.9), (15.4, 12.7, 18.1), (15.4, 12.8, 18.1),
                (15.4, 12.6, 18.1)),
}
"""Each marker's median, 2.5th and 97.5th percentile under each mechanism."""
# fmt: on


@dataclass(frozen=True, slots=True)
class GlennStudy:
    """One run of the paper's method."""

    states: pd.DataFrame
    strict: pd.DataFrame
    train: pd.DataFrame
    test: pd.DataFrame
    model: Pipeline

    def primary(self) -> Predictions:
        return predict(self.model, self.test)

    def refitted(self, markers: Sequence[str]) -> Predictions:
        return predict(fit_logistic(self.train, markers), self.test, markers)

    @property
    def balanced_count(self) -> int:
        return len(self.train) + len(self.test)


def run_study(rng: np.random.Generator, count: int, assumptions: cohort.Assumptions) -> GlennStudy:
    states = cohort.generate(rng, count, assumptions)
    strict = cohort.within(states, cohort.STRICT)
    train, test = cohort.split(cohort.balanced(strict, rng), rng)
    return GlennStudy(states, strict, train, test, fit_logistic(train))


def predict(
    model: Pipeline, states: pd.DataFrame, markers: Sequence[str] = PAPER_MARKERS
) -> Predictions:
    probabilities = model.predict_proba(states[list(markers)].to_numpy())
    return Predictions(states["cause"].to_numpy(), probabilities)


def performance(section: str, name: str, paper: Sequence[float], ours: Predictions) -> Finding:
    figures = (paper, (ours.accuracy(), ours.macro_auroc()))
    paper_text, our_text = ("{:.3f}, {:.3f}".format(*pair) for pair in figures)
    return Finding(section, f"{name}: accuracy, macro-AUROC", paper_text, our_text)


def cohort_findings(study: GlennStudy, rng: np.random.Generator) -> Iterator[Finding]:
    by_cause = study.strict["cause"].value_counts().sort_index()
    for name, paper, ours in (
        ("Generated", 150_000, len(study.states)),
        ("Broadly valid", 127_162, len(cohort.within(study.states, cohort.BROAD))),
        ("Strict", 66_269, len(study.strict)),
        *zip((f"Strict, {c}" for c in _FIVE), _STRICT_COUNTS, by_cause, strict=True),
        ("Balanced", 26_400, study.balanced_count),
        ("Training", 19_800, len(study.train)),
        ("Testing", 6_600, len(study.test)),
    ):
        yield Finding("Cohort", name, f"{paper:,}", f"{ours:,}")

    healthy = cohort.within(cohort.observe(sample_traits(rng, 25_000), rng), cohort.BROAD)
    flow, pressure = healthy["qp_l_min_m2"], healthy["glenn_mmhg"]
    yield Finding(
        "Reference state", "Qp, L/min/m²", "2.01 ± 0.34", f"{flow.mean():.2f} ± {flow.std():.2f}"
    )
    yield Finding(
        "Reference state",
        "Glenn pressure, mmHg",
        "11.0 ± 1.8",
        f"{pressure.mean():.1f} ± {pressure.std():.1f}",
    )


def marker_findings(study: GlennStudy) -> Iterator[Finding]:
    for cause, label in enumerate(_FIVE):
        states = study.strict[study.strict["cause"] == cause]
        for marker, published in TABLE_2.items():
            ours = states[marker].quantile([0.5, 0.025, 0.975]).tolist()
            texts = (_interval(values, 1) for values in (published[cause], ours))
            yield Finding("Table 2", f"{label}: {marker}", *texts)

    failing = study.strict[study.strict["cause"] == MECHANISMS.index("ventricular")]
    for stage, low, high, paper in (
        ("Mild", 0, 1 / 3, "64.7, 3.10"),
        ("Moderate", 1 / 3, 0.72, "64.3, 2.20"),
        ("Severe", 0.72, 1, "51.2, 2.06"),
    ):
        states = failing[failing["severity"].between(low, high)]
        yield Finding(
            "Ventricular stages",
            f"{stage}: median MAP, Qs",
            paper,
            f"{states['map_mmhg'].median():.1f}, {states['qs_l_min_m2'].median():.2f}",
            f"Severity {low:.2f} to {high:.2f}; the paper gives no cut-offs",
        )


def classifier_findings(
    study: GlennStudy, shipped: GlennModel, rng: np.random.Generator, quick: bool
) -> Iterator[Finding]:
    for name, (markers, *paper) in LEVELS.items():
        yield performance("Table 3A", name, paper, study.refitted(markers))
    train, test = (part[list(PAPER_MARKERS)].to_numpy() for part in (study.train, study.test))
    primary = study.primary()
    packaged = Predictions(primary.cause, shipped.classify_snapshots(test))
    yield performance("Table 3A", "`predict glenn`", LEVELS["Primary"][1:], packaged)
    forest = RandomForestClassifier(
        20 if quick else 500, class_weight="balanced", random_state=int(rng.integers(2**31))
    ).fit(train, study.train["cause"])
    yield performance("Table 3A", "Random forest", (0.542, 0.831), predict(forest, study.test))

    resamples = [_headline(primary.resampled(rng)) for _ in range(50 if quick else 1000)]
    intervals = np.vstack([_headline(primary), np.quantile(resamples, [0.025, 0.975], axis=0)]).T
    published = (
        ("Table 3A", "Primary: accuracy", (0.561, 0.550, 0.574)),
        ("Table 3A", "Primary: macro-AUROC", (0.845, 0.840, 0.851)),
        *(("Table 3B", f"Recall, {c}", r) for c, r in zip(_FIVE, _RECALL, strict=True)),
    )
    for (section, name, theirs), ours in zip(published, intervals, strict=True):
        yield Finding(section, f"{name} (95% CI)", _interval(theirs, 3), _interval(ours, 3))

    for marker, figures in ABLATIONS.items():
        yield performance("Table 3C", f"Without {marker}", figures, ablated(study, marker))
    for label, shares in zip(_FIVE, primary.confusion(), strict=True):
        ours = " ".join(f"{share:.2f}" for share in shares)
        yield Finding("Confusion", label, "a figure only", ours, "As " + ", ".join(MECHANISMS))
    yield Finding("Calibration", "Brier score", "0.546", f"{primary.brier():.3f}")
    yield Finding("Calibration", "Calibration error", "0.014", f"{primary.calibration_error():.3f}")


def ablated(study: GlennStudy, marker: str) -> Predictions:
    return study.refitted([name for name in PAPER_MARKERS if name != marker])


def rule_findings(study: GlennStudy) -> Iterator[Finding]:
    ruled = Predictions(
        study.test["cause"].to_numpy(), np.eye(len(MECHANISMS))[threshold_rule(study.test)]
    )
    yield Finding("Section 3.8", "Rule: accuracy", "0.446", f"{ruled.accuracy():.3f}")
    for label, paper, ours in zip(_FIVE, _RULE_RECALL, ruled.recall(), strict=True):
        yield Finding("Section 3.8", f"Rule: recall, {label}", f"{paper:.3f}", f"{ours:.3f}")


def threshold_rule(states: pd.DataFrame) -> NDArray[np.intp]:
    """The comparator of section 2.11, with the paper's own thresholds."""
    extracting = states["svc_so2_pct"] <= 54.36
    rules = {
        "pvr": states["glenn_mmhg"] >= 14.18,
        "gas_exchange": (states["spo2_pct"] <= 69.19) & ~extracting,
        "metabolic": extracting & (states["hr_bpm"] >= 128.33) & (states["map_mmhg"] >= 66.10),
        "ventricular": extracting,
    }
    causes = [MECHANISMS.index(name) for name in rules]
    return np.select(list(rules.values()), causes, MECHANISMS.index("vvc"))


def _headline(predictions: Predictions) -> list[float]:
    return [predictions.accuracy(), predictions.macro_auroc(), *predictions.recall()]


def _interval(values: Sequence[float], decimals: int) -> str:
    middle, low, high = (f"{value:.{decimals}f}" for value in values)
    return f"{middle} ({low}–{high})"
