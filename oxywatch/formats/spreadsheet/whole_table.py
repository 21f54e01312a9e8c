"""A table's names, and which of its rows fit under them. The rows wait in blocks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain, zip_longest
from pathlib import Path

from oxywatch.errors import InputError
from oxywatch.formats.files.blocks import Block, Cells
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.grids import Grid, read_grids
from oxywatch.formats.files.headers import Facts, Stacking
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.findings import Findings
from oxywatch.formats.spreadsheet.title import SIZES, statements
from oxywatch.formats.spreadsheet.vocabulary import Heading, is_unit
from oxywatch.monitor.numerals import count_values
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import Flags

TIME_ROLES = ("time", "date", "elapsed")
UNKNOWN = Heading("")
_VALUE = re.compile(r"^\d|\d:\d\d")
_OF_A_TITLE = {*SIZES, "date", "born", "sex", "patient", "record_number", "patient_name"}


class WholeTable:
    def __init__(self, grid: Grid, names: ColumnMap, source: str) -> None:
        self.names, self.source, self.findings = names, source, Findings()
        self.title = statements(grid.title)
        units: Cells = ()
        if grid.first_row and _is_row_of_units(grid.first_row):
            units = tuple(cell.strip("()[] ") for cell in grid.first_row)
            grid = grid.without_first_row()
        self.grid = grid
        # In text, a row with a value beyond the header does not fit.
        width = len(grid.header) if grid.separator else max(grid.widths, default=0)
        header = grid.header + ("",) * (width - len(grid.header))
        seen: Counter[str] = Counter()
        self.labels: list[str] = []
        self.meanings: list[Heading] = []
        for position, (label, unit) in enumerate(zip_longest(header, units, fillvalue=""), 1):
            label = label or f"column {position}"
            seen[label] += 1
            self.labels.append(label if seen[label] == 1 else f"{label} #{seen[label]}")
            self.meanings.append(names.meaning(label, unit, seen[label]) or UNKNOWN)

    def blocks(self) -> Iterator[Block]:
        """The rows that fit, in the file's order."""
        return (block.where(self._fits(block)) for block in self.grid.blocks())

    def checked_blocks(self, intake: FileIntake) -> Iterator[Block]:
        """As `blocks`, rejecting the other rows, whose values may lie under the wrong names."""
        for block in self.grid.blocks():
            fits = self._fits(block)
            misfits = zip(block.lines[~fits].tolist(), block.widths[~fits].tolist(), strict=True)
            for line, width in misfits:
                cause = f"{width} cells under {self._named} names"
                remedy = "a decimal comma needs quotes, or semicolons between the cells"
                if width < self._named:
                    remedy = "end it with a separator for each empty cell"
                reason = f"{cause}, so its values may be in the wrong columns; {remedy}"
                intake.reject(reason, self.source, line)
            yield block.where(fits)

    @cached_property
    def filled(self) -> set[int]:
        """The columns that have a role or a signal, and hold anything."""
        empty = {at for at, meaning in enumerate(self.meanings) if meaning.name}
        wanted = set(empty)
        for block in self.blocks():
            if not (empty := {at for at in empty if not block.is_filled_at(at).any()}):
                break
        return wanted - empty

    def position(self, role: str) -> int | None:
        """Of the first column in this role."""
        found = (at for at in sorted(self.filled) if self.meanings[at].name == role)
        return min(found, key=lambda at: self.meanings[at].rank, default=None)

    @property
    def is_long(self) -> bool:
        has_names = any(meaning.name == "parameter" for meaning in self.meanings)
        return has_names and self.position("value") is not None

    def _fits(self, block: Block) -> Flags:
        header, widths = self.grid.header, block.widths
        if not self.grid.separator or self.grid.widths.keys() <= {len(header)}:
            return widths >= 0
        longer = widths > max(self._usual_width, len(header))
        overflows = longer & ~block.is_filled_at(self._named - 1)
        return ~((widths < self._shortest) | overflows | block.is_filled_from(len(header)))

    @cached_property
    def _named(self) -> int:
        return max(position for position, label in enumerate(self.grid.header, 1) if label)

    @cached_property
    def _usual_width(self) -> int:
        """The median."""
        widths = sorted(self.grid.widths)
        rows_up_to = accumulate(map(self.grid.widths.__getitem__, widths))
        half = self.grid.widths.total() / 2
        return next(width for width, rows in zip(widths, rows_up_to, strict=True) if rows >= half)

    @cached_property
    def _shortest(self) -> int:
        """Some programs leave out the empty cells that end a row, and then no row ends with one."""
        grid, shortest = self.grid, self._named
        trimmed = all(block.is_filled_at(block.widths - 1).all() for block in grid.blocks())
        while trimmed and shortest > 1:
            at = shortest - 1
            rare = self._usual_width <= at < max(grid.widths)
            if not rare and (
                self.meanings[at].name in SIGNALS
                or any(block.column(at).matching(r"^-*\d").any() for block in grid.blocks())
            ):
                break
            shortest = at
        return shortest


def read_tables(path: Path, names: ColumnMap, intake: FileIntake) -> list[WholeTable]:
    score, encoding = partial(header_score, names), names.options.text_encoding
    stacking = Stacking(partial(_heads_a_chart, names), _is_row_of_units, _facts_in)
    grids = read_grids(path, score, encoding, lambda done: intake.report(done / 4), stacking)
    return tables_in(grids, names, intake)


def header_score(names: ColumnMap, cells: Cells) -> int:
    if len(cells) < 2:
        return 0
    found = {meaning.name for cell in cells if cell and (meaning := names.meaning(cell))}
    found.discard("ignore")
    if len(found) > 1:
        # A block of the patient's details may have more names than the chart below it.
        count = 2 if found <= _OF_A_TITLE else 1 + len(found)
        return 1000 * count * (1 + bool(found.intersection(TIME_ROLES)))
    # With no names to go by, the header is the first of the widest rows of words.
    words = sum(cell[:1].isalpha() for cell in cells)
    return min(words, 999) if words > 1 else 0


def tables_in(grids: Sequence[Grid], names: ColumnMap, intake: FileIntake) -> list[WholeTable]:
    for grid in grids:
        if grid.sheet and not grid.header:
            intake.skip("sheets", grid.sheet, count_values(chain.from_iterable(grid.title)))
    if not (grids := [grid for grid in grids if grid.header]):
        raise InputError("found no row of column names in its first 100 lines")
    tabs = len(grids) > 1
    return [WholeTable(g, names, intake.source + f"[{g.sheet}]" * tabs) for g in grids]


def _heads_a_chart(names: ColumnMap, cells: Cells) -> bool:
    """Whether it names times, and something that a title would not."""
    found = {meaning.name for cell in cells if cell and (meaning := names.meaning(cell))}
    return not found.isdisjoint(TIME_ROLES) and bool(found - {*TIME_ROLES, *_OF_A_TITLE, "ignore"})


def _facts_in(title: Sequence[Cells]) -> Facts:
    return frozenset((s.meaning.name, s.cell) for s in statements(title) if s.meaning.name)


def _is_row_of_units(cells: Cells) -> bool:
    has_values = any(_VALUE.search(cell) and not is_unit(cell) for cell in cells)
    return not has_values and any(is_unit(cell) for cell in cells if cell)
