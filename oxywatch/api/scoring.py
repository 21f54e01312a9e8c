"""`oxywatch.score`, and what it gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import partial
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from oxywatch.api.inputs import Data, read
from oxywatch.api.messages import as_keywords, worded_for_python
from oxywatch.api.options import AnyPath, Options, as_path, configured_kit, read_options
from oxywatch.api.tables import frames_of
from oxywatch.errors import InputError
from oxywatch.formats.files.clocks import zone
from oxywatch.monitor.tables import TABLES
from oxywatch.replay.batch import map_patients
from oxywatch.replay.scoring import Scored, score_patient
from oxywatch.replay.table_files import lines_of, table_paths, write_tables
from oxywatch.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The tables that `oxywatch score` writes, with times in UTC."""

    minutes: pd.DataFrame
    alerts: pd.DataFrame
    glenn: pd.DataFrame
    vq: pd.DataFrame
    gases: pd.DataFrame
    cases: pd.DataFrame
    events: pd.DataFrame
    rejected: pd.DataFrame
    """Each value or row that was refused. A DataFrame's first row is `line` 2, as in its CSV."""
    notes: list[str]
    """What was skipped, such as columns that mean nothing to the monitor."""
    failures: list[str]
    """Why any input could not be read at all."""
    timezone: tzinfo = UTC
    """In which `plot` shows times."""

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in TABLES}

    @property
    def patients(self) -> list[str]:
        tables = self.minutes, self.gases, self.cases, self.events
        return sorted({patient for table in tables for patient in table["patient"].unique()})

    @worded_for_python
    def plot(self, patient: str | None = None) -> "Figure":
        """One case's trends, phases and alerts. `patient` is needed only among several."""
        from oxywatch.api.plotting import plot_case

        patients = self.patients
        if patient is None and len(patients) == 1:
            patient = patients[0]
        if str(patient) not in patients:
            listed = ", ".join(map(repr, patients[:_SHOWN])) + ", ..." * (len(patients) > _SHOWN)
            raise InputError(f"name the patient to plot, one of {listed}")
        own = {name: t[t["patient"] == str(patient)] for name, t in self.tables.items()}
        return plot_case(str(patient), own["minutes"], own["alerts"], own["gases"], self.timezone)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} {len(table):,}" for name, table in self.tables.items())
        refused = [f"rejected: {reason}" for reason in self.rejected["reason"].unique()[:_SHOWN]]
        lines = [f"Result of {counted(len(self.patients), 'patient')}. Rows: {sizes}"]
        return "\n  ".join([*lines, *self.failures[:_SHOWN], *self.notes[:_SHOWN], *refused])


@worded_for_python
def score(
    data: Data,
    *,
    profile: AnyPath | None = None,
    out: AnyPath | None = None,
    garix_model: AnyPath | None = None,
    glenn_model: AnyPath | None = None,
    vq_model: AnyPath | None = None,
    balance_model: AnyPath | None = None,
    processes: int = 1,
    **options: Unpack[Options],
) -> Result:
    """Runs the monitor over a DataFrame, a path, events, or a list of them.

    The keywords are the options of `oxywatch score`. With `out`, its CSV files are written too.
    A script that asks for several `processes` must guard its `__main__`.
    """
    reading = read_options(**options)
    models = {"garix_model": garix_model, "glenn_model": glenn_model, "vq_model": vq_model}
    load_kit = partial(configured_kit, profile, balance_model=balance_model, **models)
    load_kit()  # a bad profile or model should fail before a long read
    shown_in = zone(reading.timezone) if reading.timezone else _zone_of(data)
    recording = read(data, reading, () if out is None else table_paths(as_path(out)))
    scored = Scored(others=list(recording.rejected))
    for patient in map_patients(score_patient, recording, load_kit, processes=processes):
        scored.minutes.extend(patient.minutes)
        scored.others.extend(patient.others)
    if out is not None:
        write_tables([lines_of(scored)], as_path(out))
    notes, failures = ([*map(as_keywords, each)] for each in (recording.notes, recording.failures))
    return Result(**frames_of(scored), notes=notes, failures=failures, timezone=shown_in)


def plot(data: Result | Data, name: str | None = None, /, **options: Unpack[Options]) -> "Figure":
    """Plots the patient of this name, or the only one, from a result or what `score` takes."""
    result = data if isinstance(data, Result) else score(data, **options)
    return result.plot(name or options.get("patient"))


def _zone_of(data: Data) -> tzinfo:
    dtypes = [data.index.dtype, *data.dtypes] if isinstance(data, pd.DataFrame) else []
    return next((dtype.tz for dtype in dtypes if isinstance(dtype, pd.DatetimeTZDtype)), UTC)
