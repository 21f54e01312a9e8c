"""Finds the table in a text file, a workbook or a Parquet file, and gives its cells as text."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from oxywatch.errors import InputError, NoRoomError
from oxywatch.formats.files.blocks import (
    BLOCK_CELLS,
    HEAD_LINES,
    Block,
    next_line,
    row_blocks,
    split_line,
    text_blocks,
)
from oxywatch.formats.files.blocks import Cells as Cells
from oxywatch.formats.files.headers import Headers, Stacking
from oxywatch.formats.files.spill import Kept, Spill
from oxywatch.formats.files.typed_cells import block_of, text_of
from oxywatch.monitor.times import Integers

MAX_CELLS = 100_000_000
"""Of a table that must be held whole."""
_SEPARATORS = ",;\t|"
_ONE_TABLE = Stacking()

HeaderScore = Callable[[Cells], int]
"""How much a row looks like the header; 0 for not at all."""
Report = Callable[[float], None]


@dataclass(frozen=True)
class Grid:
    header: Cells
    header_line: int
    title: Sequence[Cells]
    """The rows above the header."""
    separator: str
    sheet: str
    kept_empty_lines: list[Kept[Integers]] = field(default_factory=list)
    kept: list[Kept[Block]] = field(default_factory=list)
    """The rows below it. A large table's are on disk."""
    widths: Counter[int] = field(default_factory=Counter)
    """How many of its `rows` have each number of cells."""
    first_row: Cells = ()

    def blocks(self) -> Iterator[Block]:
        """The rows that are neither empty nor the header again. Their lengths may differ."""
        return (kept() for kept in self.kept)

    def without_first_row(self) -> "Grid":
        first, *rest = self.kept
        widths = self.widths - Counter([len(self.first_row)])
        return replace(self, kept=[lambda: first()[1:], *rest], widths=widths, first_row=())

    @cached_property
    def rows(self) -> list[Cells]:
        _refuse_too_many(self.widths)
        return [row for block in self.blocks() for row in block.rows()]

    @property
    def lines(self) -> list[int]:
        return [line for block in self.blocks() for line in block.lines.tolist()]

    @property
    def empty_lines(self) -> list[int]:
        """The lines of rows that have cells, all of them empty."""
        return [line for kept in self.kept_empty_lines for line in kept().tolist()]


def read_grids(
    path: Path,
    score: HeaderScore,
    encoding: str = "utf-8-sig",
    report: Report = lambda done: None,
    stacking: Stacking = _ONE_TABLE,
) -> list[Grid]:
    """The file's tables, or each sheet's. One in which no row scores has an empty header.

    Tables that stand one above another are named like sheets: `part 2`.
    """
    if path.is_fifo():
        raise InputError("it is a pipe, which can be read only once; save it as a file")
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"\xd0\xcf\x11\xe0":
        raise InputError("it is an .xls or a password-protected workbook; save it as plain .xlsx")
    if signature == b"PK\x03\x04":
        return _workbook(path, score, stacking, report)
    if signature == b"PAR1":
        return _parquet(path, score, report)
    with path.open(encoding=encoding, newline="") as text:
        return _text(text, path.stat().st_size, score, stacking, report)


def grid_of(rows: Iterable[Cells], score: HeaderScore) -> Grid:
    """The table among rows that are already in memory, numbered as a file's lines would be."""
    return _grids(row_blocks(enumerate(rows, 1)), score, _ONE_TABLE, lambda line: None, Spill())[0]


def _text(
    file: TextIO, size: int, score: HeaderScore, stacking: Stacking, report: Report
) -> list[Grid]:
    lines = iter(partial(next_line, file), "")
    top = [line.removeprefix("\ufeff") for line in islice(lines, HEAD_LINES)]
    if any("\0" in line for line in top):
        raise UnicodeError("NUL characters")

    score = cache(score)  # The same rows decide the separator, and then the header.

    def best_score(separator: str) -> int:
        return max((score(split_line(line, separator)) for line in top), default=0)

    separator = max(_SEPARATORS, key=best_score)
    blocks = text_blocks("".join(top), file, separator)
    return _grids(
        blocks, score, stacking, lambda _: report(file.buffer.tell() / size), Spill(), separator
    )


def _grids(
    blocks: Iterator[Block],
    score: HeaderScore,
    stacking: Stacking,
    report_line: Callable[[int], None],
    spill: Spill,
    separator: str = "",
    sheet: str = "",
) -> list[Grid]:
    first = next(blocks, Block.joined([]))
    top = first[:HEAD_LINES].rows()
    scores = [score(cells) for cells in top]
    if not any(scores):
        return [Grid((), 0, top, separator, sheet)]
    best = scores.index(max(scores))
    at, kept_empty_lines = stacking.first_header(first, best), list[Kept[Integers]]()
    headers, grids = Headers(first[:HEAD_LINES], at, best, stacking), list[Grid]()

    def filled_rows() -> Iterator[Block]:
        read = Counter[int]()
        for block in chain([first[at + 1 :]], blocks):
            if sheet:
                read.update(block.widths.tolist())
                _refuse_too_many(read)
            filled = block.is_filled_from(0)
            empty_lines = block.lines[~filled & (block.widths > 1)]
            kept_empty_lines.append(spill.keep(empty_lines, empty_lines.nbytes))
            if filled.any():
                yield block.where(filled)

    for rows, places in headers.placed(filled_rows()):
        for head in headers.heads[len(grids) :]:
            grids.append(
                Grid(head.names, head.line, head.title, separator, sheet, kept_empty_lines)
            )
        for place in np.unique(places[places >= 0]).tolist():
            own = rows.where(places == place)
            if not grids[place].kept:
                own = Block.joined([headers.heads[place].units, own])
                grids[place] = replace(grids[place], first_row=own[:1].rows()[0])
            grids[place].kept.append(own.kept_in(spill))
            widths, counts = np.unique(own.widths, return_counts=True)
            grids[place].widths.update(dict(zip(widths.tolist(), counts.tolist(), strict=True)))
        if len(rows):
            report_line(rows.lines.item(-1))
    grids = [grid for grid in grids if grid.kept] or grids[:1]
    if len(grids) == 1:
        return grids
    return [replace(g, sheet=f"{sheet} part {n}".strip()) for n, g in enumerate(grids, 1)]


def _refuse_too_many(widths: Counter[int]) -> None:
    if sum(width * rows for width, rows in widths.items()) > MAX_CELLS:
        raise InputError(f"it holds more than {MAX_CELLS:,} cells; split it")


def _workbook(path: Path, score: HeaderScore, stacking: Stacking, report: Report) -> list[Grid]:
    import openpyxl

    spill = Spill()

    def sheet_grids(sheet: Any) -> list[Grid]:
        last_line = sheet.max_row or 1
        # Some programs store a wrong size, which would cut the table short.
        sheet.reset_dimensions()
        rows = enumerate((tuple(map(_cell_text, row)) for row in sheet.iter_rows()), 1)
        return _grids(
            row_blocks(rows),
            score,
            stacking,
            lambda line: report(min(line / last_line, 1)),
            spill,
            sheet=sheet.title,
        )

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return [grid for sheet in book.worksheets for grid in sheet_grids(sheet)]
        except (InputError, NoRoomError):
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
            raise InputError(f"not readable as an .xlsx workbook: {error}") from error


def _cell_text(cell: Any) -> str:
    if type(cell.value) in (int, float) and cell.number_format.endswith("%"):
        # 0.75 is shown as 75%, unless the sign is escaped.
        scale = 1 if cell.number_format.endswith("\\%") else 100
        return f"{cell.value * scale:.10g}%"
    return text_of(cell.value)


def _parquet(path: Path, score: HeaderScore, report: Report) -> list[Grid]:
    import pyarrow
    from pyarrow import parquet

    def blocks(file: Any) -> Iterator[Block]:
        names, line = file.schema_arrow.names, 2
        head = [Block.of([1], [names])]
        for batch in file.iter_batches(max(BLOCK_CELLS // (len(names) + 1), HEAD_LINES)):
            yield Block.joined([*head, block_of(batch, line)])
            head, line = [], line + len(batch)
        yield from head

    try:
        with parquet.ParquetFile(path) as file:
            count = file.metadata.num_rows + 1
            return _grids(blocks(file), score, _ONE_TABLE, lambda n: report(n / count), Spill())
    except (pyarrow.ArrowException, OverflowError) as error:
        raise InputError(f"not readable as Parquet: {error}") from error
