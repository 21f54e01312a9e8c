"""A CSV export by VSCapture, from a GE Datex or a Philips IntelliVue monitor."""

import re
from collections import Counter, defaultdict
from itertools import compress
from math import nan
from pathlib import Path

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.channels import (
    Channel,
    add_channels,
    without_steps_back,
)
from oxywatch.formats.files.clocks import place
from oxywatch.formats.files.device_tables import ExportedRow, table_rows
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.stamps import Stamps, parse_stamps
from oxywatch.formats.vocabulary.names import key, source_named
from oxywatch.formats.vocabulary.values import number_and_unit
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import is_missing
from oxywatch.monitor.times import MINUTE_MS

_CLOCKS = ("date", "time", "relativetime", "systemlocaltime")
_UNSITED_PRESSURE = re.compile(r"(?i)P\d.Mean")
_STAMP = r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d"
_UNBROKEN_ROW = re.compile(rf"(?<=[\d-])(?={_STAMP}|Time,)")


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    lines: list[int] = []
    monitor_times, computer_times = [], []
    # By name and, for a name that a header has twice, its occurrence: rows and their values.
    readings: dict[tuple[str, int], dict[int, float]] = defaultdict(dict)
    header: tuple[str, ...] = ()
    # For each header, how often each set of cells was seen in the columns that are not read.
    unused: dict[tuple[str, ...], Counter[tuple[str, ...]]] = defaultdict(Counter)
    for row in table_rows(path, "Time", options, intake, _rows_in):
        if row.header is not header:
            header = row.header
            clocks = {key(name): n for n, name in enumerate(header) if key(name) in _CLOCKS}
            used = [
                (n, source.signal, readings[name, header[:n].count(name)])
                for n, name in enumerate(header)
                if (source := source_named(name))
            ]
            taken = {*clocks.values(), *(n for n, _, _ in used)}
            spare = [n not in taken for n in range(len(header))]
            others = unused[tuple(compress(header, spare))]
        others[tuple(compress(row.cells, spare))] += 1
        written = {name: row.cells[column].strip() for name, column in clocks.items()}
        monitor_times.append(f"{written.get('date', '')} {written.get('time', '')}")
        computer_times.append(written.get("systemlocaltime", ""))
        for column, signal, values in used:
            values[len(lines)] = _value(row, column, signal, intake)
        lines.append(row.line)

    stamps = _steady_clock(monitor_times, computer_times, options, intake)
    time_ms = without_steps_back(place(stamps, options, intake, lines), lines, intake)
    add_channels(
        (_channel(name, values, time_ms, lines) for (name, _), values in readings.items()),
        options,
        intake,
    )
    for names, rows in unused.items():
        for name, cells in zip(names, zip(*rows, strict=True), strict=True):
            filled = {cell for cell in set(cells) if not is_missing(cell.strip())}
            intake.skip(
                "columns", name, sum(compress(rows.values(), map(filled.__contains__, cells)))
            )
    if any(map(_UNSITED_PRESSURE.fullmatch, intake.unused.get("columns", ()))):
        intake.note(
            "P1_Mean and its like do not say which line they measure; to use one, "
            "rename its column map_mmhg, cvp_mmhg, glenn_mmhg or atrial_mmhg"
        )


def _rows_in(text: str) -> list[str]:
    """Some versions leave out the line break between rows."""
    return _UNBROKEN_ROW.split(text) if re.match(_STAMP, text) else [text]


def _value(row: ExportedRow, column: int, signal: str, intake: FileIntake) -> float:
    try:
        return number_and_unit(signal, row.cells[column])[0]
    except InputError as error:
        intake.reject(str(error), intake.source, row.line)
        return nan


def _channel(name: str, values: dict[int, float], time_ms: Column, lines: list[int]) -> Channel:
    rows = list(values)
    return Channel(name, "", time_ms[rows], np.array([*values.values()]), [lines[n] for n in rows])


def _steady_clock(
    monitor_times: list[str], computer_times: list[str], options: ReadOptions, intake: FileIntake
) -> Stamps:
    """Some versions let a Philips monitor's time wrap after 72 minutes; the computer's runs on."""
    stamps = parse_stamps(monitor_times, options)
    wall_ms = stamps.day_ms + stamps.clock_ms
    if any(computer_times) and (np.diff(wall_ms[~np.isnan(wall_ms)]) < -MINUTE_MS).any():
        intake.note("its Time column jumps back, so SystemLocalTime is used")
        return parse_stamps(computer_times, options)
    return stamps
