"""The two fitted classifiers: the paper's, on a snapshot, and the monitor's, with history."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oxywatch.errors import InputError
from oxywatch.models.glenn.circulation import MECHANISMS
from oxywatch.models.glenn.differential import CAUSES, OUTCOMES
from oxywatch.models.glenn.features import (
    MAX_AGE_MIN,
    PAPER_RANGES,
    RANGES,
    SCORED_SATURATION_PCT,
    Matrix,
    Visit,
    bedside_features,
    snapshot,
)
from oxywatch.models.oxygen import Column
from oxywatch.models.runtime import WEIGHTS, open_onnx

FORMAT = 2
MANIFEST_FILE = "glenn.json"
SNAPSHOT_FILE = "glenn_snapshot.onnx"
BEDSIDE_FILE = "glenn_bedside.onnx"


@dataclass(frozen=True, slots=True)
class Scope:
    """What a bedside classifier was trained on, and so may be asked about."""

    outcomes: tuple[tuple[str, ...], ...]
    """In the order of its outputs."""
    ranges: Mapping[str, tuple[float, float]]
    saturation_pct: tuple[float, float]
    max_age_min: float
    """Of a vital sign."""
    takes_context: bool
    """Whether it knows temperature and CO2."""

    @property
    def causes(self) -> list[str]:
        return [cause for cause in CAUSES if (cause,) in self.outcomes]


_SCOPES = {
    1: Scope(
        (*((name,) for name in MECHANISMS), ()), PAPER_RANGES, (60, 85), 15, takes_context=False
    ),
    FORMAT: Scope(OUTCOMES, RANGES, SCORED_SATURATION_PCT, MAX_AGE_MIN, takes_context=True),
}


class TrainingSpread(msgspec.Struct, frozen=True):
    """Where the training patients' snapshots lie."""

    mean: list[float]
    covariance: list[list[float]]
    limit: float
    """The squared Mahalanobis distance past which a snapshot is unlike them."""


class Manifest(msgspec.Struct, frozen=True):
    format: int
    version: str
    seed: int
    envelope: TrainingSpread


class _Stamp(msgspec.Struct):
    format: int


class GlennModel:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder = folder
        self._envelope = manifest.envelope
        self.version = manifest.version
        self.scope = _SCOPES[manifest.format]
        self._places = [OUTCOMES.index(outcome) for outcome in self.scope.outcomes]

    @classmethod
    def load(cls, path: Path | None = None) -> "GlennModel":
        """The shipped model, or the one that `oxywatch train glenn` wrote to the folder `path`."""
        folder = path or WEIGHTS
        for name in (MANIFEST_FILE, SNAPSHOT_FILE, BEDSIDE_FILE):
            if not (folder / name).is_file():
                raise InputError(f"{folder} is not a Glenn model's folder: it has no {name}")
        try:
            text = (folder / MANIFEST_FILE).read_bytes()
            if (found := msgspec.json.decode(text, type=_Stamp).format) not in _SCOPES:
                raise InputError(
                    f"the Glenn model in {folder} has format {found}, "
                    f"and this oxywatch reads up to format {FORMAT}"
                )
            return cls(folder, msgspec.json.decode(text, type=Manifest))
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(f"cannot read {folder / MANIFEST_FILE}: {error}") from error

    def classify_snapshots(self, markers: Matrix) -> Matrix:
        """The paper's classifier: rows of `PAPER_MARKERS` to probabilities of `MECHANISMS`."""
        return _normalised(_run(self._snapshot, markers))

    def classify(self, now: Visit, baseline: Visit, baseline_age_h: Column) -> Matrix:
        """The probabilities of `OUTCOMES`. Those outside the model's scope have none."""
        known = self._bedside.get_inputs()[0].shape[1]
        features = bedside_features(now, baseline, baseline_age_h)[:, :known]
        outcomes = np.zeros((len(features), len(OUTCOMES)))
        outcomes[:, self._places] = _normalised(_run(self._bedside, features))
        return outcomes

    def is_unfamiliar(self, visit: Visit) -> bool:
        """Whether one visit's known markers, taken together, are unlike any training patient's."""
        offset = snapshot(visit)[0] - self._envelope.mean
        known = np.isfinite(offset)
        covariance = np.array(self._envelope.covariance)[known][:, known]
        distance = offset[known] @ np.linalg.solve(covariance, offset[known])
        return bool(distance > self._envelope.limit)

    def open(self) -> None:
        """Otherwise the first gas does it."""
        _ = self._snapshot, self._bedside

    @cached_property
    def _snapshot(self) -> Any:
        return open_onnx(self._folder / SNAPSHOT_FILE)

    @cached_property
    def _bedside(self) -> Any:
        return open_onnx(self._folder / BEDSIDE_FILE)


def _run(session: Any, inputs: Any) -> Matrix:
    (probabilities,) = session.run(["probabilities"], {"inputs": inputs.astype(np.float32)})
    return np.asarray(probabilities, dtype=np.float64)


def _normalised(probabilities: Matrix) -> Matrix:
    # The floor keeps a row whose every probability underflowed from dividing by zero.
    floored = np.maximum(probabilities, 1e-30)
    total: Matrix = floored.sum(axis=1, keepdims=True)
    return floored / total
