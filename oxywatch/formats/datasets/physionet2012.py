"""A stay from the PhysioNet/CinC Challenge 2012: rows of elapsed time, parameter and value."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import zip_longest
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.grids import Cells, read_grids
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.sources import Trace, add_vitals, without_clashes
from oxywatch.formats.files.zeros import ZEROS
from oxywatch.formats.vocabulary.names import Source
from oxywatch.formats.vocabulary.values import can_be_zero
from oxywatch.monitor.events import LIVE
from oxywatch.monitor.intake import rejection
from oxywatch.monitor.numerals import count_values, decimal_mark, parse_number, read_number
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import MINUTE_MS, to_ms

DEFAULT_DATE = date(2012, 1, 1)
_UNKNOWN = -1
_HEADER = ("time", "parameter", "value")

_CASE = {"age": "age_days", "height": "height_cm", "weight": "weight_kg"}
# Each signal's sources, best first.
_VITALS = {
    parameter: Source(signal, rank)
    for signal, parameters in {
        "hr_bpm": "hr",
        "map_mmhg": "map nimap",
        "sbp_mmhg": "sysabp nisysabp",
        "dbp_mmhg": "diasabp nidiasabp",
        "temp_c": "temp",
        "fio2": "fio2",
    }.items()
    for rank, parameter in enumerate(parameters.split())
}
_SEXES = {0: "female", 1: "male"}
_GAS = {
    "ph": "ph",
    "pao2": "po2_mmhg",
    "paco2": "pco2_mmhg",
    "sao2": "so2_pct",
    "hct": "hct_pct",
    "lactate": "lactate_mmol_l",
}
_SIGNALS = _CASE | _GAS | {parameter: source.signal for parameter, source in _VITALS.items()}


class _Line(NamedTuple):
    line: int
    minute: int
    parameter: str
    label: str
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
    vitals: dict[str, list[_Line]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.minute):
        line, minute, parameter, label, value = entry
        if value == _UNKNOWN or parameter == "recordid":
            continue
        if parameter == "gender" and value in _SEXES:
            case["sex"] = _SEXES[int(value)]
            continue
        if not (name := _SIGNALS.get(parameter)):
            intake.skip("parameters", label)
            continue
        if value == 0 and not can_be_zero(name):
            intake.skip(ZEROS, label)
            continue
        value *= 365.25 if parameter == "age" else 1
        if refusal := SIGNALS[name].refusal(value):
            intake.rejected.append(rejection(refusal, source, line, LIVE, patient))
        elif parameter in _CASE:
            intake.skip("later sizes", label, case.setdefault(name, value) != value)
        elif parameter in _VITALS:
            vitals[parameter].append(entry)
        elif value not in gases[minute][name]:
            gases[minute][name].append(value)

    traces = []
    for parameter, own in vitals.items():
        lines, minutes, _, labels, numbers = map(np.array, zip(*own, strict=True))
        time_ms = to_ms(start) + minutes * MINUTE_MS
        trace = Trace(str(labels[0]), _VITALS[parameter], time_ms, numbers, lines)
        traces.append(without_clashes(trace, source, intake, first_stands=True))
    add_vitals(traces, patient, source, intake)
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
            if elapsed is None or any(row[len(header) :]):
                raise ValueError
            if signal := _SIGNALS.get(parameter.lower()):
                value, unit = read_number(signal, cell, mark)
            else:
                value, unit = parse_number(cell, mark)
            if unit:
                raise ValueError
        except InputError as error:
            intake.reject(str(error), intake.source, line)
            continue
        except (ValueError, IndexError):
            intake.reject("not a row of `HH:MM,parameter,number`", intake.source, line)
            continue
        if not isnan(value):
            minute = int(elapsed[1]) * 60 + int(elapsed[2])
            yield _Line(line, minute, parameter.lower(), parameter, value)


def _header_score(cells: Cells) -> int:
    """The header, or in a stay without one, its first row."""
    names = {cell.lower() for cell in cells}
    return 2 if names.issuperset(_HEADER) else int(len(cells) > 2 and ":" in cells[0][:5])
