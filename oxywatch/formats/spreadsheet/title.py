"""The patient's age and size, where an export gives them above its header."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.grids import Cells
from oxywatch.formats.files.unstated_units import converted
from oxywatch.formats.spreadsheet.layout import Sheet
from oxywatch.formats.spreadsheet.vocabulary import Heading, meaning_of
from oxywatch.formats.vocabulary.units import conversions, known_as
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import is_missing, parse_number
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import Integers, rfc3339
from oxywatch.monitor.validation import quoted


def add_titled_case(
    table: Sheet, patients: Mapping[str, Integers], time_ms: Column, intake: FileIntake
) -> None:
    """Adds what the title states beyond doubt, and names the rest. A column overrules it."""
    in_columns = {series.name for series in table.series if any(series.cells)}
    fields: dict[str, float] = {}
    for label, meaning, cell, following in _statements(table.title):
        if meaning.name in in_columns or is_missing(cell):
            continue
        value = _value(meaning, cell, following)
        if value is None or len(patients) > 1:
            intake.note(
                f"{quoted(label)} above the header was not used: it needs a plain number "
                "and its unit, in a table of one patient"
            )
        elif fields.setdefault(meaning.name, value) != value:
            intake.note(f"{quoted(label)} is given twice above the header; the first was used")
    for patient, rows in patients.items():
        if fields and not np.isnan(time_ms[rows]).all():
            start = rfc3339(int(np.nanmin(time_ms[rows])))
            case = {"type": "case", "patient": patient, "time": start, **fields}
            intake.add(case, intake.source, None)


def _statements(title: Sequence[Cells]) -> Iterator[tuple[str, Heading, str, str]]:
    """Each label of an age or size, with its meaning and the two cells after it."""
    for row in title:
        parts = [part.strip() for cell in row for part in cell.split(":") if part.strip()]
        for label, (cell, following) in zip(parts, pairwise([*parts[1:], ""]), strict=False):
            meaning = meaning_of(label)
            if meaning and meaning.name in SIGNALS and "case" in SIGNALS[meaning.name].events:
                yield label, meaning, cell, following


def _value(meaning: Heading, cell: str, following: str) -> float | None:
    # The comma in 3,2 kg may have been taken to separate cells.
    if following[:1].isdigit():
        return None
    try:
        value, written = parse_number(cell, None)
    except (InputError, ValueError):
        return None
    known = conversions(meaning.name)
    unit = known_as(written or meaning.unit or following, known)
    if len(known) == 1 and not written and not meaning.unit:
        (unit,) = known
    return converted(meaning.name, np.array(value), unit).item() if unit else None
