import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from oxywatch.cli.main import app
from oxywatch.errors import InputError
from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.models.glenn.features import PAPER_MARKERS, bedside_features
from oxywatch.models.runtime import WEIGHTS
from oxywatch.training.glenn import bedside, cohort, fick, fit, paper
from oxywatch.training.glenn.follow_up import Conditions
from oxywatch.training.glenn.histories import sample_histories
from oxywatch.training.glenn.honesty import judge_row
from oxywatch.training.glenn.metrics import Predictions


@pytest.fixture(scope="module")
def study():
    return paper.run_study(np.random.default_rng(11), 30_000, cohort.Assumptions())


def test_the_cohort_has_the_papers_counts(study):
    assert len(cohort.within(study.states, cohort.BROAD)) == pytest.approx(127_162, rel=0.01)
    assert np.bincount(study.strict["cause"]) == pytest.approx(
        [21_195, 19_759, 9_163, 10_872, 5_280], rel=0.04
    )


def test_the_shipped_snapshot_classifier_performs_as_the_papers(study):
    markers = study.test[list(PAPER_MARKERS)].to_numpy()

    ours = Predictions(
        study.test["cause"].to_numpy(), GlennModel.load().classify_snapshots(markers)
    )

    assert ours.accuracy() == pytest.approx(0.561, abs=0.03)
    assert ours.macro_auroc() == pytest.approx(0.845, abs=0.02)


@pytest.mark.parametrize(("drift_sd", "limit"), [(0.25, 0.13), (0.5, 0.07), (1.0, 0.13)])
def test_the_shipped_bedside_classifier_is_calibrated_at_any_drift(drift_sd, limit):
    rng = np.random.default_rng(12)

    patients = bedside.sample_patients(rng, 300, Conditions(drift_sd=drift_sd))

    assert bedside.judge(patients, GlennModel.load()).predictions().calibration_error() <= limit


def test_metrics_match_arithmetic_and_scikit_learn(study):
    two = Predictions(np.array([0, 1]), np.array([[0.85, 0.15], [0.65, 0.35]]))
    primary = study.primary()

    assert two.accuracy() == 0.5
    assert two.brier() == pytest.approx(0.15**2 + 0.65**2)
    assert two.calibration_error() == pytest.approx((0.15 + 0.65) / 2)
    assert primary.macro_auroc() == pytest.approx(
        roc_auc_score(primary.cause, primary.probabilities, multi_class="ovr")
    )


def test_onnx_agrees_with_the_trained_models_and_a_seed_repeats_them(study, tmp_path):
    fitted = fit.fit(3, quick=True, report=lambda *_: None)
    version = fit.save(fitted, tmp_path)
    exported = GlennModel.load(tmp_path)
    markers = study.test[list(PAPER_MARKERS)].to_numpy()
    patients = sample_histories(np.random.default_rng(4), 2_000)
    inputs = (patients.now, patients.baseline, patients.baseline_age_h)

    outcomes = exported.classify(*inputs)
    again = CliRunner().invoke(
        app, ["train", "glenn", "--quick", "--seed", "3", "--out", str(tmp_path / "again")]
    )

    assert exported.classify_snapshots(markers) == pytest.approx(
        fitted.snapshot.predict_proba(markers), abs=1e-4
    )
    assert outcomes == pytest.approx(
        fitted.bedside.predict_proba(bedside_features(*inputs)), abs=1e-4
    )
    assert version in again.stdout


def test_quick_validation_covers_the_paper_and_draws_its_plots(tmp_path):
    result = CliRunner().invoke(app, ["validate", "glenn", "--quick", "--out", str(tmp_path)])

    assert result.exit_code == 0, result.exception
    with (tmp_path / "findings.csv").open(encoding="utf-8") as file:
        sections = {row["section"] for row in csv.DictReader(file)}
    assert sections >= {"Cohort", "Table 2", "Section 3.8", "Monitor", "Second simulator"}
    assert sections >= {f"Table 3{panel}" for panel in "ABCDE"}
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_a_newer_format_or_a_missing_model_is_refused_clearly(tmp_path):
    with pytest.raises(InputError, match=r"has no glenn\.json"):
        GlennModel.load(tmp_path)
    for file in WEIGHTS.glob("glenn*"):
        shutil.copy(file, tmp_path)
    (tmp_path / "glenn.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="has format 3"):
        GlennModel.load(tmp_path)


def test_the_second_simulator_obeys_fick_and_starling():
    child = fick.well_child(np.random.default_rng(0))
    well = fick.readings(child)
    failing, dry = (fick.readings(replace(child, **{n: 0.5})) for n in ("contractility", "volume"))

    assert well["atrial_mmhg"] == pytest.approx(child.atrial_mmhg)
    assert dry["atrial_mmhg"] < well["atrial_mmhg"] < failing["atrial_mmhg"] - 5
    assert max(dry["svc_so2_pct"], failing["svc_so2_pct"]) < well["svc_so2_pct"] - 5
    upper_flow = (well["glenn_mmhg"] - well["atrial_mmhg"]) / child.pvr_wood_m2
    taken_ml_l = 0.136 * child.hb_g_dl * (well["spo2_pct"] - well["svc_so2_pct"]) + 0.4
    assert upper_flow * taken_ml_l == pytest.approx(child.upper_uptake_share * child.vo2_ml_min_m2)


def test_a_row_is_judged_on_every_true_cause_and_on_both_kinds_of_column():
    row = {"not_ruled_out": "anaemia; hypovolaemia", "present_anaemia": 0.9, "p_vvc": 0.85}

    assert judge_row(("anaemia",), row) == (True, 2, True)
    assert judge_row(("anaemia", "vvc"), row) == (False, 2, False)
    assert judge_row(("vvc",), row) == (False, 2, True)
