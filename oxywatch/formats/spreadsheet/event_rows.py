"""A table of oxywatch's own events: a `type` in each row, and field names as headers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.spreadsheet.layout import Sheet
from oxywatch.formats.spreadsheet.measures import read_numbers, to_measures
from oxywatch.models.oxygen import Column
from oxywatch.monitor.events import EVENT_FIELDS
from oxywatch.monitor.numerals import is_missing
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import Integers, rfc3339

_DETAILS = {"type", "run"}.union(*EVENT_FIELDS.values()) - {*SIGNALS, "limits", "readings"}


def add_event_rows(
    table: Sheet,
    patients: Mapping[str, Integers],
    time_ms: Column,
    received_ms: Column | None,
    options: ReadOptions,
    intake: FileIntake,
) -> None:
    events: list[dict[str, Any]] = [{} for _ in table.lines]
    measures = to_measures(read_numbers(table, options, intake), table, intake)
    for measure in sorted(measures, key=lambda measure: -measure.meaning.rank):
        for row, value in zip(measure.rows.tolist(), measure.values.tolist(), strict=True):
            events[row][measure.name] = value
    details = [column for column in table.columns if column.label.lower() in _DETAILS]
    for column in details:
        for event, cell in zip(events, column.cells, strict=True):
            if not is_missing(cell):
                event[column.label.lower()] = cell
    for patient, rows in patients.items():
        for row in rows[~np.isnan(time_ms[rows])].tolist():
            event = events[row] | {"patient": patient, "time": rfc3339(int(time_ms[row]))}
            if received_ms is not None and not np.isnan(received_ms[row]):
                event["received"] = rfc3339(int(received_ms[row]))
            intake.add(event, intake.source, int(table.lines[row]))
    for column in table.columns:
        if not column.name and column.label.lower() not in _DETAILS:
            intake.skip("columns", column.label, column.cells.count_values())
