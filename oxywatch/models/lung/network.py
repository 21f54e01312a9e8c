"""The trained network: from bedside measurements to the lung, with 90% intervals."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from oxywatch.errors import InputError
from oxywatch.models.lung.features import FORMAT_1_WIDTH, features
from oxywatch.models.lung.inputs import Cases, at_sea_level
from oxywatch.models.oxygen import Column
from oxywatch.models.runtime import WEIGHTS, open_onnx

FILE_NAME = "vq.onnx"
FORMAT = "2"
"""Changes whenever the features or the outputs do."""

PARAMETERS = ("shunt_pct", "log_sd", "mean_vq")
TARGETS = {
    "shunt_pct": (0.0, 75.0),
    "log_sd": (0.25, 2.8),
    "mean_vq": (0.05, 4.5),
    "venous_admixture_pct": (0.0, 90.0),
    "alveolar_pco2_ratio": (0.05, 1.25),
}
"""Each output's range in training. The last is what capnography would read, over PaCO2, if every
alveolus were perfused."""
_FORMAT_1_TARGETS = TARGETS | {
    "shunt_pct": (0.0, 50.0),
    "log_sd": (0.4, 2.0),
    "mean_vq": (0.3, 3.0),
}
ENDS = ("", "_lo", "_hi")
"""The network gives all the means, then all the lower ends, then all the upper ones."""
_EDGE_WIDTH = 0.01


class VqNetwork:
    def __init__(self, path: Path, version: str) -> None:
        self._path = path
        self.version = version

    @classmethod
    def load(cls, path: Path | None = None) -> "VqNetwork":
        """The weights at `path`, a file or its folder, or the shipped ones. Opened on first use."""
        path = path or WEIGHTS
        if path.is_dir():
            path /= FILE_NAME
        try:
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            raise InputError(f"cannot read the lung model {path}: {error.strerror}") from error
        return cls(path, f"vq-simulated-{digest[:8]}")

    def open(self) -> None:
        """Otherwise the first gas does it."""
        _ = self._session

    @cached_property
    def is_format_1(self) -> bool:
        """Such a network met only log-normal lungs, at sea level, and no venous blood."""
        return _format_of(self._session) == "1"

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return _FORMAT_1_TARGETS if self.is_format_1 else TARGETS

    @cached_property
    def _session(self) -> Any:
        session = open_onnx(self._path)
        if (found := _format_of(session)) not in ("1", FORMAT):
            raise InputError(
                f"{self._path} has lung model format {found}; this oxywatch reads 1 to {FORMAT}"
            )
        return session

    def predict(self, cases: Cases) -> dict[str, Column]:
        """Every target with its `_lo` and `_hi`, whether or not the inputs determine it."""
        if self.is_format_1:
            seen = features(at_sea_level(cases))[:, :FORMAT_1_WIDTH].copy()
        else:
            seen = features(cases)
        (outputs,) = self._session.run(None, {"features": seen})
        low, high = np.array(list(self.ranges.values())).T
        shaped = outputs.astype(float).reshape(-1, len(ENDS), len(TARGETS))
        mean, lo, hi = np.clip(shaped, low, high).transpose(1, 2, 0)
        # Clipping must not squeeze an interval to nothing at the edge of the range.
        margin = _EDGE_WIDTH * (high - low)
        lo = np.minimum(np.minimum(lo, mean), (high - margin)[:, None])
        hi = np.maximum(np.maximum(hi, mean), (low + margin)[:, None])
        return {
            name + end: values[target]
            for target, name in enumerate(TARGETS)
            for end, values in zip(ENDS, (mean, lo, hi), strict=True)
        }


def _format_of(session: Any) -> str:
    return str(session.get_modelmeta().custom_metadata_map.get("oxywatch_vq_format", "none"))
