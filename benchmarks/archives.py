"""Large recordings of bedside signals, written a slice at a time so that any size will do."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

VITALS = {
    "hr_bpm": 120, "spo2_pct": 96, "map_mmhg": 60, "cvp_mmhg": 8, "temp_c": 36.5,
    "nirs_left_pct": 70, "nirs_right_pct": 70, "nirs_somatic_pct": 75,
}  # fmt: skip
SHAPES = ("in turn", "interleaved", "one stay")
STAY_ROWS = 10_000
_SLICE_ROWS = 100_000


def write_archive(path: Path, rows: int, shape: str, interval_s: int = 1) -> Path:
    """A wide CSV or JSON Lines, by the suffix. The shapes differ in whose each row is."""
    with path.open("w") as file:
        for table in slices(rows, shape, interval_s):
            if path.suffix == ".csv":
                table.to_csv(file, index=False, header=not file.tell())
            else:
                table.assign(type="vitals").to_json(file, orient="records", lines=True)
    return path


def slices(rows: int, shape: str, interval_s: int = 1) -> Iterator[pd.DataFrame]:
    patients = 1 if shape == "one stay" else max(rows // STAY_ROWS, 1)
    for start in range(0, rows, _SLICE_ROWS):
        row, rng = np.arange(start, min(start + _SLICE_ROWS, rows)), np.random.default_rng(start)
        if shape == "interleaved":
            step, patient = np.divmod(row, patients)
        else:
            step, patient = row, row * patients // rows
        moments = np.datetime64("2026-01-01T00:00:00") + step * interval_s
        table = {
            "patient": np.char.add("child-", patient.astype(str)),
            "time": np.datetime_as_string(moments, timezone="UTC"),
        }
        for name, usual in VITALS.items():
            drift = 1 + 0.03 * np.sin(step * interval_s / 5_000 + patient + usual)
            table[name] = (usual * drift * rng.uniform(0.995, 1.005, len(row))).round(1)
        yield pd.DataFrame(table)
