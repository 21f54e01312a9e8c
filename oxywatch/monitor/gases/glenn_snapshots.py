"""The paper's classifier on a table of snapshots, with no history."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from oxywatch.models.glenn.circulation import MECHANISMS
from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.models.glenn.features import PAPER_MARKERS, PAPER_RANGES, PAPER_SPO2_PCT
from oxywatch.models.oxygen import Column
from oxywatch.monitor.columns import Row
from oxywatch.monitor.gases.glenn_score import probability_cells

HEADER = (*(f"p_{name}" for name in MECHANISMS), "status", "reason", "model")


def score_snapshots(columns: Mapping[str, Column], model: GlennModel) -> Iterator[Row]:
    """One row for each snapshot, in order. It answers for all that pass the broad filters."""
    markers = np.column_stack([columns[name] for name in PAPER_MARKERS])
    if not len(markers):
        return
    low, high = zip(*(PAPER_RANGES[name] for name in PAPER_MARKERS), strict=True)
    probabilities = model.classify_snapshots(np.clip(markers, low, high))
    for values, answer in zip(markers.tolist(), probabilities, strict=True):
        named = dict(zip(PAPER_MARKERS, values, strict=True))
        if faults := [fault for item in named.items() if (fault := _fault(*item))]:
            yield {"status": "abstained", "reason": "; ".join(faults), "model": model.version}
            continue
        row = {"status": "scored", "model": model.version, **probability_cells(answer)}
        if not PAPER_SPO2_PCT[0] <= named["spo2_pct"] <= PAPER_SPO2_PCT[1]:
            row["reason"] = "Extrapolated: fitted to an SpO2 of {} to {}".format(*PAPER_SPO2_PCT)
        yield row


def _fault(name: str, value: float) -> str | None:
    low, high = PAPER_RANGES[name]
    if math.isnan(value):
        return f"{name} is missing"
    if not low <= value <= high:
        return f"{name} {value:g} is outside the model's range of {low:g} to {high:g}"
    return None
