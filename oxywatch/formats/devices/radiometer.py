"""The patient log of a Radiometer ABL blood gas analyser, exported as CSV."""

import re
import unicodedata
from collections import Counter
from datetime import UTC, datetime
from functools import lru_cache
from itertools import groupby, pairwise
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple

from oxywatch.errors import InputError
from oxywatch.formats.files.clocks import place
from oxywatch.formats.files.device_tables import ExportedRow, table_rows
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.patient_choice import UNNAMED, chosen
from oxywatch.formats.files.stamps import Stamps, parse_stamps
from oxywatch.formats.hl7.results import questioned_by_analyser
from oxywatch.formats.pseudonyms import load_pseudonyms
from oxywatch.formats.vocabulary.codes import RADIOMETER, meaning_of
from oxywatch.formats.vocabulary.units import is_unit
from oxywatch.formats.vocabulary.values import value_of
from oxywatch.monitor.numerals import count_values, record_number, whole_number
from oxywatch.monitor.sites import CONTROL, is_control, site_of, unusable
from oxywatch.settings import load_settings

_DEFAULT_FIO2 = 0.21
_DESCRIBING = {
    "time", "draw time", "sample #", "patient id", "sample type", "sample site", "approval status",
}  # fmt: skip
_ERROR_CODE = "error code"
_NOTES = {
    "questioned": "gases with a value that the analyser questioned, kept with a `reason`: {}",
    "default": "gases whose FiO2 is left out, since 21% is also the analyser's default: {}",
    "unsited": "gases that no model scores, since they state no site and --site gives none: {}",
}


class _Result(NamedTuple):
    column: int
    name: str
    unit: str


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    rows = list(table_rows(path, "Sample #", options, intake))
    patients = _patients({_record(row) for row in rows} - {""}, options, intake)
    # Every patient's dates help to settle the order of day and month.
    stamps = parse_stamps([_drawn(row) for row in rows], options)
    wanted = []
    for index, row in enumerate(rows):
        if _record(row) in patients:
            wanted.append(index)
        elif not _record(row) and not options.patient:
            intake.reject(UNNAMED, intake.source, row.line)
    rows = [rows[index] for index in wanted]
    stamps = Stamps(*(column[wanted] for column in stamps))
    time_ms = place(stamps, options, intake, [row.line for row in rows])

    found = {signal for header in {row.header for row in rows} for signal in _results(header)}
    if absent := [names.split()[0] for signal, names in RADIOMETER.items() if signal not in found]:
        intake.note(f"it has no column for {', '.join(absent)}")
    _count_unused(rows, intake)
    counts: Counter[str] = Counter()
    for row, at_ms in zip(rows, time_ms.tolist(), strict=True):
        if isnan(at_ms) or not (gas := _gas(row, options, intake)):
            continue
        if gas.get("fio2") == _DEFAULT_FIO2:
            del gas["fio2"]
            counts["default"] += 1
        counts.update(questioned="reason" in gas, unsited=gas["site"] is None)
        gas["patient"] = patients[_record(row)]
        gas["time"] = datetime.fromtimestamp(at_ms / 1000, UTC)
        intake.add(gas, intake.source, row.line)
    for name, count in (+counts).items():
        intake.note(_NOTES[name].format(count))


def _count_unused(rows: list[ExportedRow], intake: FileIntake) -> None:
    for header, same in groupby(rows, key=lambda row: row.header):
        read = {results[-1].column for results in _results(header).values()}
        columns = zip(header, zip(*(row.cells for row in same), strict=False), strict=False)
        for column, (name, cells) in enumerate(columns):
            if column not in read and name.lower() not in (*_DESCRIBING, _ERROR_CODE):
                intake.skip("columns", name.replace('"', ""), count_values(cells))


def _patients(records: set[str], options: ReadOptions, intake: FileIntake) -> dict[str, str]:
    """For each record number that is to be read, its name in events."""
    if options.patient or not records:
        return {chosen(records, [intake.patient], intake): intake.patient}
    pseudonyms = load_pseudonyms(load_settings())
    return {record: pseudonyms.patient(record) for record in records}


def _gas(row: ExportedRow, options: ReadOptions, intake: FileIntake) -> dict[str, Any] | None:
    def refuse(reason: object) -> None:
        intake.reject(str(reason), intake.source, row.line)

    specimen = _text(row, "sample type"), _text(row, "sample site")
    if reason := CONTROL if is_control(_record(row)) else unusable(*specimen):
        refuse(reason)
        return None
    if _text(row, "approval status").lower() == "rejected":
        refuse("the result was rejected on the analyser")
        return None
    values, questioned, moved = {}, [], _is_rearranged(row.header)
    for signal, (*typed, (column, name, unit)) in _results(row.header).items():
        cell = row.cells[column]
        if moved and any(row.cells[other.column] != cell for other in typed):
            refuse(f"its columns were moved, so nothing shows which {name} was measured")
            continue
        try:
            value = value_of(signal, cell.lstrip("? "), options.units.get(name, unit))
        except InputError as error:
            refuse(error)
            continue
        if value is None:
            continue
        values[signal] = value
        has_codes = not moved and column + 1 in _code_columns(row.header)
        if "?" in cell or (has_codes and row.cells[column + 1].strip()):
            questioned.append(signal)
    if not values.keys() - {"fio2"}:
        refuse("the sample gave no result that oxywatch uses")
        return None
    gas = {"type": "gas", "site": None, "sample": _sample(row), **values}
    try:
        gas["site"] = site_of(*specimen) or options.site
    except InputError as error:
        refuse(error)
    if moved and any(row.cells[column].strip() for column in _code_columns(row.header)):
        return gas | {"reason": questioned_by_analyser(["a result, but moved columns hide which"])}
    return gas | ({"reason": questioned_by_analyser(questioned)} if questioned else {})


def _record(row: ExportedRow) -> str:
    return record_number(_text(row, "patient id"))


def _sample(row: ExportedRow) -> str | None:
    """Gases that share one replace each other, so a cell with no digit must not count."""
    number = whole_number(_text(row, "sample #"))
    return number if re.search(r"[1-9]", number) else None


def _drawn(row: ExportedRow) -> str:
    drawn = _text(row, "draw time")
    return drawn if len(drawn) > len("00:00:00") else _text(row, "time")


def _text(row: ExportedRow, name: str) -> str:
    column = row.columns.get(name)
    return "" if column is None else row.cells[column].strip()


@lru_cache(maxsize=4)
def _code_columns(header: tuple[str, ...]) -> list[int]:
    return [column for column, name in enumerate(header) if name.lower() == _ERROR_CODE]


@lru_cache(maxsize=4)
def _is_rearranged(header: tuple[str, ...]) -> bool:
    """The analyser describes the sample first, and then gives each result and its error code."""
    codes = _code_columns(header)
    results = [result.column for same in _results(header).values() for result in same]
    described = [n for n, name in enumerate(header) if name.lower() in _DESCRIBING]
    if max(described, default=-1) > min([*codes, *results], default=len(header)):
        return True
    paired = all(later - earlier == 2 for earlier, later in pairwise(codes))
    return len(codes) > 1 and not (paired and all(column + 1 in codes for column in results))


@lru_cache(maxsize=4)
def _results(header: tuple[str, ...]) -> dict[str, list[_Result]]:
    """Each signal's columns. Of two named tHb, the first was typed in, and the later measured."""
    results: dict[str, list[_Result]] = {}
    for column, heading in enumerate(header):
        name, unit = unicodedata.normalize("NFKC", heading).replace('"', ""), ""
        # pO2(T) and pO2(v) are other quantities, so only a unit is taken off a name.
        if (found := re.fullmatch(r"(.+?)( *)[(\[]([^(\[]*)[)\]]", name)) and (
            found[2] or is_unit(found[3])
        ):
            name, unit = found[1], found[3]
        if meaning := meaning_of(name.replace(" ", ""), "radiometer"):
            results.setdefault(meaning.signal, []).append(_Result(column, name, unit))
    return results
