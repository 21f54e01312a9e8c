"""Which header each row stands under, where tables follow one another in a file or a sheet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oxywatch.formats.files.blocks import Block, Cells
from oxywatch.formats.files.texts import Texts
from oxywatch.monitor.times import Flags, Integers

_FEWEST_ROWS = 2
"""Names over a single row of values, above the header, are a title."""


@dataclass(frozen=True)
class Stacking:
    """What starts another table. By default, nothing does."""

    is_header: Callable[[Cells], bool] = lambda cells: False
    is_units: Callable[[Cells], bool] = lambda cells: False

    def first_header(self, top: Block, best: int) -> int:
        """The best header's place, unless a whole table stands above it."""
        above = top[:best]
        numbers = above.has_numbers()
        for at, cells in enumerate(above.rows()):
            has_rows = numbers[at + 1 : at + 2 + _FEWEST_ROWS].sum() >= _FEWEST_ROWS
            if has_rows and not numbers[at] and self.is_header(cells):
                return at
        return best


class Head(NamedTuple):
    names: Cells
    line: int
    units: Block
    """The row of units, or no row."""


class Headers:
    """Follows the rows below the first header. Tables with equal names and units are one."""

    def __init__(self, names: Cells, line: int, stacking: Stacking) -> None:
        self.heads = [Head(names, line, Block.joined([]))]
        self._is_header, self._is_units = lru_cache(stacking.is_header), stacking.is_units
        self._numbers: dict[tuple[Cells, Cells], int] = {(_key(names), ()): 0}
        self._latest = {_key(names): 0}
        """A header that comes again without its row of units keeps them."""
        self._current, self._below_header = 0, True

    def places(self, rows: Block) -> Integers:
        """For each of these rows, none empty: its place in `heads`, or -1 for names or units."""
        places = np.zeros(len(rows), np.int64)
        repeats = _repeats(self.heads[0].names, rows)
        worded = np.flatnonzero(repeats | ~rows.has_numbers())
        looked_at = np.union1d(worded, np.append(0, worded + 1))
        looked_at, done = looked_at[looked_at < len(rows)], 0
        for at, cells in zip(looked_at.tolist(), rows.copy_at(looked_at).rows(), strict=True):
            places[done:at], done = self._current, at
            is_units = self._below_header and self._is_units(cells)
            self._below_header = not is_units and bool(repeats[at] or self._heads(cells))
            if is_units:
                head = self.heads[self._current]
                self._turn_to(head._replace(units=rows.copy_at(np.array([at]))), cells)
            elif not self._below_header:
                continue
            elif (known := self._latest.get(_key(cells))) is not None:
                self._current = known
            else:
                self._turn_to(Head(cells, rows.lines.item(at), Block.joined([])), ())
            places[at], done = -1, at + 1
        places[done:] = self._current
        return places

    def _heads(self, cells: Cells) -> bool:
        return not any(cell[:1].isdigit() for cell in cells) and self._is_header(cells)

    def _turn_to(self, head: Head, units: Cells) -> None:
        names = _key(head.names)
        number = self._numbers.setdefault((names, _key(units)), len(self.heads))
        self._current = self._latest[names] = number
        if number == len(self.heads):
            self.heads.append(head)


def _key(cells: Sequence[str]) -> Cells:
    """Whatever their case, and the empty cells that end them."""
    width = max((count for count, cell in enumerate(cells, 1) if cell), default=0)
    return tuple(cell.lower() for cell in cells[:width])


def _repeats(header: Cells, block: Block) -> Flags:
    """Which rows are the header again, in any case."""
    rows, names = np.flatnonzero(block.widths == len(header)), Texts.of(header).lowered()
    for position, name in enumerate(names):
        if len(rows):
            rows = rows[block.at(rows).column(position).lowered().equals(name)]
    repeats = np.zeros(len(block), dtype=bool)
    repeats[rows] = True
    return repeats
