"""Finds the table in a text file, a workbook or a Parquet file, and gives its cells as text."""

import csv
import datetime
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from oxywatch.errors import InputError

MAX_BYTES = 500_000_000
MAX_CELLS = 100_000_000
_HEADER_WITHIN_LINES = 100
_SEPARATORS = ",;\t|"
_REPORT_ROWS = 20_000

Cells = tuple[str, ...]
HeaderScore = Callable[[Cells], int]
"""How much a row looks like the header; 0 for not at all."""
Report = Callable[[float], None]


@dataclass(frozen=True, slots=True)
class Grid:
    header: Cells
    header_line: int
    rows: list[Cells]
    """Those that are neither empty nor the header again. In text, their lengths may differ."""
    lines: list[int]
    separator: str = ""
    sheet: str = ""
    title: Sequence[Cells] = ()
    """The rows above the header."""
    empty_lines: Sequence[int] = ()
    """The lines of rows that have cells, all of them empty."""


def read_grids(
    path: Path, score: HeaderScore, encoding: str = "utf-8-sig", report: Report = lambda done: None
) -> list[Grid]:
    """The file's table, or each sheet's. One in which no row scores has an empty header."""
    if path.is_fifo():
        raise InputError("it is a pipe, which can be read only once; save it as a file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than {MAX_BYTES // 1_000_000} MB; split it")
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"\xd0\xcf\x11\xe0":
        raise InputError("it is an .xls or a password-protected workbook; save it as plain .xlsx")
    if signature == b"PK\x03\x04":
        return _workbook(path, score, report)
    if signature == b"PAR1":
        return [_parquet(path, score, report)]
    with path.open(encoding=encoding, newline="") as text:
        return [_text(text, path.stat().st_size, score, report)]


def grid_of(rows: Iterable[Cells], score: HeaderScore) -> Grid:
    """The table among rows that are already in memory, numbered as a file's lines would be."""
    return _grid(enumerate(rows, 1), score, lambda line: None)


def _text(file: TextIO, size: int, score: HeaderScore, report: Report) -> Grid:
    top = [line.removeprefix("\ufeff") for line in islice(file, _HEADER_WITHIN_LINES)]
    if any("\0" in line for line in top):
        raise UnicodeError("NUL characters")

    def best_score(separator: str) -> int:
        return max(
            (score(cells) for line in top for _, cells in _split([line], separator)), default=0
        )

    separator = max(_SEPARATORS, key=best_score)
    rows = _split(chain(top, file), separator)
    return _grid(rows, score, lambda _: report(file.buffer.tell() / size), separator=separator)


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, Cells]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        if reader.line_num > line + _HEADER_WITHIN_LINES or (
            reader.line_num > line and _swallows_rows(cells, separator)
        ):
            raise InputError(f"the quotation mark on line {line} is never closed")
        yield line, tuple(map(str.strip, cells))
        line = reader.line_num + 1


def _swallows_rows(cells: Sequence[str], separator: str) -> bool:
    """Whether a cell of several lines holds what look like whole rows."""
    inner = [line for cell in cells for line in cell.splitlines()[1:]]
    return any(
        line[:1].isdigit() and line.count(separator) >= max(2, len(cells) - 1) for line in inner
    )


def _grid(
    numbered: Iterator[tuple[int, Cells]],
    score: HeaderScore,
    report_line: Callable[[int], None],
    separator: str = "",
    sheet: str = "",
) -> Grid:
    top = list(islice(numbered, _HEADER_WITHIN_LINES))
    scores = [score(cells) for _, cells in top]
    if not any(scores):
        return Grid((), 0, [], [], separator, sheet, [cells for _, cells in top])
    position = scores.index(max(scores))
    header_line, header = top[position]
    folded = [name.casefold() for name in header]
    rows, lines, empty_lines, count = [], [], [], 0
    for seen, (line, cells) in enumerate(chain(top[position + 1 :], numbered), 1):
        count += len(cells)
        if count > MAX_CELLS:
            raise InputError(f"it holds more than {MAX_CELLS:,} cells; split it")
        if seen % _REPORT_ROWS == 0:
            report_line(line)
        if not any(cells):
            if len(cells) > 1:
                empty_lines.append(line)
        elif cells[0].casefold() != folded[0] or [cell.casefold() for cell in cells] != folded:
            rows.append(cells)
            lines.append(line)
    title = [cells for _, cells in top[:position]]
    return Grid(header, header_line, rows, lines, separator, sheet, title, empty_lines)


def _workbook(path: Path, score: HeaderScore, report: Report) -> list[Grid]:
    import openpyxl

    def sheet_grid(sheet: Any) -> Grid:
        last_line = sheet.max_row or 1
        # Some programs store a wrong size, which would cut the table short.
        sheet.reset_dimensions()
        rows = enumerate((tuple(map(_cell_text, row)) for row in sheet.iter_rows()), 1)
        return _grid(rows, score, lambda line: report(min(line / last_line, 1)), sheet=sheet.title)

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return [sheet_grid(sheet) for sheet in book.worksheets]
        except InputError:
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
            raise InputError(f"not readable as an .xlsx workbook: {error}") from error


def _cell_text(cell: Any) -> str:
    if type(cell.value) in (int, float) and cell.number_format.endswith("%"):
        # 0.75 is shown as 75%, unless the sign is escaped.
        scale = 1 if cell.number_format.endswith("\\%") else 100
        return f"{cell.value * scale:.10g}%"
    return text_of(cell.value)


def _parquet(path: Path, score: HeaderScore, report: Report) -> Grid:
    import pyarrow
    from pyarrow import parquet

    def rows(file: Any) -> Iterator[Cells]:
        yield tuple(file.schema_arrow.names)
        for batch in file.iter_batches(_REPORT_ROWS):
            columns = [map(text_of, column.to_pylist()) for column in batch.columns]
            yield from zip(*columns, strict=True)

    try:
        with parquet.ParquetFile(path) as file:
            count = file.metadata.num_rows + 1
            return _grid(enumerate(rows(file), 1), score, lambda line: report(line / count))
    except (pyarrow.ArrowException, OverflowError) as error:
        raise InputError(f"not readable as Parquet: {error}") from error


def text_of(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime.timedelta):
        minutes, ms = divmod(round(value.total_seconds() * 1000), 60_000)
        return f"{minutes // 60}:{minutes % 60:02}:{ms / 1000:06.3f}"
    return str(value).strip()
