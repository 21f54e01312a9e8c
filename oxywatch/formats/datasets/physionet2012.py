"""A stay from the PhysioNet/CinC Challenge 2012: rows of elapsed time, parameter and value."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import zip_longest
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.grids import Cells, read_grids
from oxywatch.formats.files.options import ReadOptions
from oxywatch.monitor.events import LIVE
from oxywatch.monitor.intake import rejection
from oxywatch.monitor.numerals import count_values, decimal_mark, parse_number
from oxywatch.monitor.signals import SIGNALS

DEFAULT_DATE = date(2012, 1, 1)
_UNKNOWN = -1
_HEADER = ("time", "parameter", "value")

_CASE = {"age": "age_days", "height": "height_cm", "weight": "weight_kg"}
_VITALS = {"hr": "hr_bpm", "map": "map_mmhg", "nimap": "map_mmhg", "temp": "temp_c", "fio2": "fio2"}
_GAS = {
    "ph": "ph",
    "pao2": "po2_mmhg",
    "paco2": "pco2_mmhg",
    "sao2": "so2_pct",
    "hct": "hct_pct",
    "lactate": "lactate_mmol_l",
}
_SIGNALS = _CASE | _VITALS | _GAS


class _Line(NamedTuple):
    line: int
    minute: int
    parameter: str
    value: float


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    source = str(path)
    entries = list(_entries(path, options, intake))
    records = [f"{entry.value:.0f}" for entry in entries if entry.parameter == "recordid"]
    if len(set(records)) != 1:
        raise InputError("a PhysioNet 2012 stay needs one row `00:00,RecordID,<number>`")
    patient = records[0]
    start = datetime.combine(options.date or DEFAULT_DATE, time(), UTC)

    def add(kind: str, minute: int, fields: dict[str, Any], line: int | None = None) -> None:
        moment = start + timedelta(minutes=minute)
        intake.add({"type": kind, "patient": patient, "time": moment, **fields}, source, line)

    # The set is of adults in general intensive care.
    case: dict[str, Any] = {"circulation": options.circulation or "biventricular"}
    gases: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    invasive = {e.minute for e in entries if e.parameter == "map" and e.value > 0}
    for line, minute, parameter, value in sorted(entries, key=lambda entry: entry.minute):
        name = _SIGNALS.get(parameter)
        if not name or value == _UNKNOWN or (parameter == "nimap" and minute in invasive):
            continue
        value *= 365.25 if parameter == "age" else 1
        if refusal := SIGNALS[name].refusal(value):
            intake.rejected.append(rejection(refusal, source, line, LIVE, patient))
        elif parameter in _CASE:
            case.setdefault(name, value)
        elif parameter in _VITALS:
            add("vitals", minute, {name: value}, line)
        elif value not in gases[minute][name]:
            gases[minute][name].append(value)

    add("case", 0, case)
    for minute, results in gases.items():
        for values in zip_longest(*results.values()):
            gas: dict[str, Any] = dict(zip(results, values, strict=True))
            # A lone saturation, lactate or haematocrit may be venous.
            arterial = gas.get("po2_mmhg") or gas.get("pco2_mmhg")
            add("gas", minute, gas | {"site": "arterial" if arterial else None})


def _entries(path: Path, options: ReadOptions, intake: FileIntake) -> Iterator[_Line]:
    grid = read_grids(path, _header_score, options.text_encoding, intake.report)[0]
    header = [cell.lower() for cell in grid.header]
    rows = list(zip(grid.lines, grid.rows, strict=True))
    positions = [0, 1, 2]
    if set(_HEADER) <= set(header):
        positions = [header.index(name) for name in _HEADER]
        for at, name in enumerate(grid.header):
            if at not in positions:
                intake.skip(
                    "columns", name, count_values(c for r in grid.rows for c in r[at : at + 1])
                )
    elif header:
        rows.insert(0, (grid.header_line, grid.header))
    values = (row[positions[2]] for _, row in rows if len(row) > positions[2])
    mark = options.decimal or decimal_mark(values, grid.separator)
    for line, row in rows:
        try:
            clock, parameter, cell = (row[position] for position in positions)
            elapsed = re.fullmatch(r"(\d{1,4}):([0-5]\d)(:00(\.0+)?)?", clock)
            value, unit = parse_number(cell, mark)
            if elapsed is None or unit or any(row[len(header) :]):
                raise ValueError
        except (ValueError, IndexError):
            intake.reject("not a row of `HH:MM,parameter,number`", intake.source, line)
            continue
        if not isnan(value):
            yield _Line(line, int(elapsed[1]) * 60 + int(elapsed[2]), parameter.lower(), value)


def _header_score(cells: Cells) -> int:
    """The header, or in a stay without one, its first row."""
    names = {cell.lower() for cell in cells}
    return 2 if names.issuperset(_HEADER) else int(len(cells) > 2 and ":" in cells[0][:5])
