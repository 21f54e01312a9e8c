"""Hands a table's samples to the intake, a patient's rows at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.sources import has_coarse_clock, reject_clashes
from oxywatch.formats.spreadsheet.layout import Sheet
from oxywatch.formats.spreadsheet.measures import Measure, Placed
from oxywatch.formats.spreadsheet.rivals import trace_of
from oxywatch.models.oxygen import Column


class SampleRows:
    def __init__(
        self, table: Sheet, placed: Placed, patients: Sequence[str], intake: FileIntake
    ) -> None:
        self._placed, self._patients, self._intake = placed, patients, intake
        self._rows = placed.by_patient(np.arange(len(placed.owner)))
        self._rows.pop(-1, None)
        clocks = [placed.time_ms[rows] for rows in self._rows.values()]
        self._steady = all((np.diff(time_ms) > 0).all() for time_ms in clocks)
        self._coarse = not table.parameters and all(map(has_coarse_clock, clocks))

    def add(self, feed: str, measures: Sequence[Measure]) -> None:
        layers: list[dict[str, Column]] = []
        for measure in measures:
            for column in self._columns(self._without_clashes(measure)):
                if all(measure.name in layer for layer in layers):
                    layers.append({})
                next(layer for layer in layers if measure.name not in layer)[measure.name] = column
        for layer in layers:
            used = ~np.logical_and.reduce([np.isnan(column) for column in layer.values()])
            for owner, own in self._rows.items():
                rows = own[used[own]]
                columns = {name: column[rows] for name, column in layer.items()}
                patient, time_ms = self._patients[owner], self._placed.time_ms[rows]
                self._intake.add_columns(feed, patient, time_ms, columns, self._intake.source)

    def add_cardiac_index(self, measure: Measure) -> None:
        measure = self._without_clashes(measure)
        for owner, at in self._placed.by_patient(measure.rows).items():
            own = self._placed.time_ms[measure.rows[at]], measure.values[at]
            kept = self._intake.spill.keep(own, 2 * at.nbytes)
            self._intake.cardiac_indices.append((self._patients[owner], measure.label, kept))

    def _without_clashes(self, measure: Measure) -> Measure:
        if self._coarse or (self._steady and (np.diff(measure.rows) > 0).all()):
            return measure
        kept = np.zeros(len(measure.rows), dtype=bool)
        for at in self._placed.by_patient(measure.rows).values():
            trace = trace_of(measure.only(at), self._placed)
            kept[at] = ~reject_clashes(trace, self._intake.source, self._intake)
        return measure.only(kept)

    def _columns(self, measure: Measure) -> Iterator[Column]:
        """Its values by row. One that was joined from several series gives a column for each."""
        starts = np.flatnonzero(np.diff(measure.rows) <= 0) + 1
        for rows, values in zip(
            *(np.split(x, starts) for x in (measure.rows, measure.values)), strict=True
        ):
            column = np.full(len(self._placed.owner), np.nan)
            column[rows] = values
            yield column
