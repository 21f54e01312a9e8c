"""Fits the paper's classifier and the bedside one, and writes them as ONNX."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from oxywatch.models.glenn import classifier
from oxywatch.models.glenn.differential import OUTCOMES
from oxywatch.models.glenn.features import PAPER_MARKERS, bedside_features, snapshot
from oxywatch.training.findings import Report
from oxywatch.training.glenn import cohort
from oxywatch.training.glenn.histories import sample_histories

_CANDIDATES_PER_ROUND = 120_000
_UNFAMILIAR_SHARE = 0.001
_CAUTION = 1.14
"""Divides the network's log odds. It is calibrated on its own simulator, and no child is that."""


@dataclass(frozen=True, slots=True)
class Fitted:
    snapshot: Pipeline
    bedside: MLPClassifier
    envelope: classifier.TrainingSpread
    seed: int


def fit_logistic(train: pd.DataFrame, markers: Sequence[str] = PAPER_MARKERS) -> Pipeline:
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return model.fit(train[list(markers)].to_numpy(), train["cause"].to_numpy())


def fit(seed: int, quick: bool, report: Report) -> Fitted:
    rng = np.random.default_rng(seed)
    report("Fitting the paper's classifier", 0)
    states = cohort.generate(rng, cohort.STATES_PER_MECHANISM, cohort.Assumptions())
    train, _ = cohort.split(cohort.balanced(cohort.within(states, cohort.STRICT), rng), rng)
    return Fitted(
        snapshot=fit_logistic(train),
        envelope=_fit_envelope(rng),
        bedside=_fit_network(rng, 1 if quick else 140, report),
        seed=seed,
    )


def save(fitted: Fitted, folder: Path) -> str:
    """Writes what `GlennModel.load` reads, and returns the model's version."""
    files = {
        classifier.SNAPSHOT_FILE: _to_onnx(fitted.snapshot),
        classifier.BEDSIDE_FILE: _to_onnx(fitted.bedside),
    }
    version = "glenn-simulated-" + hashlib.sha256(b"".join(files.values())).hexdigest()[:8]
    manifest = classifier.Manifest(classifier.FORMAT, version, fitted.seed, fitted.envelope)
    files[classifier.MANIFEST_FILE] = msgspec.json.encode(manifest) + b"\n"
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return version


def _fit_network(rng: np.random.Generator, rounds: int, report: Report) -> MLPClassifier:
    """Every round has fresh patients, so there is nothing to overfit."""
    network = MLPClassifier(
        (128, 96),
        alpha=1e-3,
        learning_rate_init=2e-3,
        shuffle=False,
        random_state=int(rng.integers(2**31)),
    )
    late_weights = []
    for done in np.arange(rounds) / rounds:
        report("Fitting the bedside classifier", 0.05 + 0.95 * done)
        patients = sample_histories(rng, _CANDIDATES_PER_ROUND)
        features = bedside_features(patients.now, patients.baseline, patients.baseline_age_h)
        # Growing batches, then the mean of the last weights, settle the fit as a falling rate does.
        network.set_params(batch_size=int(256 * 8**done))
        network.partial_fit(features, patients.outcome, classes=np.arange(len(OUTCOMES)))
        if done >= 0.8:
            late_weights.append([w.copy() for w in (*network.coefs_, *network.intercepts_)])
    for index, weights in enumerate((*network.coefs_, *network.intercepts_)):
        if late_weights:
            weights[:] = np.mean([saved[index] for saved in late_weights], axis=0)
    network.coefs_[-1] /= _CAUTION
    network.intercepts_[-1] /= _CAUTION
    return network


def _fit_envelope(rng: np.random.Generator) -> classifier.TrainingSpread:
    markers = snapshot(sample_histories(rng, _CANDIDATES_PER_ROUND).now)
    markers = markers[np.isfinite(markers).all(axis=1)]
    mean, covariance = markers.mean(axis=0), np.cov(markers.T)
    distance = ((markers - mean) @ np.linalg.inv(covariance) * (markers - mean)).sum(axis=1)
    return classifier.TrainingSpread(
        mean=mean.round(4).tolist(),
        covariance=covariance.round(4).tolist(),
        limit=round(float(np.quantile(distance, 1 - _UNFAMILIAR_SHARE)), 2),
    )


def _to_onnx(model: Pipeline | MLPClassifier) -> bytes:
    graph = convert_sklearn(
        model,
        name="glenn",
        initial_types=[("inputs", FloatTensorType([None, model.n_features_in_]))],
        options={"zipmap": False},
        target_opset={"": 17, "ai.onnx.ml": 3},
    )
    # The converter lists these in a set's order, which would change the version from run to run.
    graph.opset_import.sort(key=lambda opset: opset.domain)
    return bytes(graph.SerializeToString())
