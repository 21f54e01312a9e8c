"""Which header each row stands under, where tables follow one another in a file or a sheet."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from oxywatch.formats.files.blocks import Block, Cells
from oxywatch.formats.files.texts import Texts
from oxywatch.monitor.times import Flags, Integers

_FEWEST_ROWS = 2
"""Names over a single row of values, above the header, are a title."""
_SPARE_ROWS = 4
"""By which a later title may be longer than the first."""

Facts = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Stacking:
    """What starts another table. By default, nothing does."""

    is_header: Callable[[Cells], bool] = lambda cells: False
    is_units: Callable[[Cells], bool] = lambda cells: False
    facts: Callable[[Sequence[Cells]], Facts] = lambda title: frozenset()
    """What a title states of the child and the day."""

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
    title: Sequence[Cells]
    facts: Facts
    units: Block
    """The row of units, or no row."""


class Headers:
    """Follows the rows below the first header. Tables whose heads say the same are one."""

    def __init__(self, top: Block, at: int, best: int, stacking: Stacking) -> None:
        """`at` is the first header's place. Its title runs to the `best` one, or the next title."""
        rows, self._stacking = top.rows(), stacking
        self._is_header = lru_cache(stacking.is_header)
        self._title = [row for row in rows[:at] if any(row)]
        facts = stacking.facts(self._title)
        self._longest_title = len(self._title) + _SPARE_ROWS if facts else 0
        self.heads: list[Head] = []
        self._numbers: dict[tuple[Cells, Cells, Facts], int] = {}
        self._units: dict[Cells, Block] = {}
        """A header that comes again without its row of units keeps them."""
        later, _ = self._title_in(rows[at + 1 : best]) if facts else ((), None)
        title = rows[: best - len(later)]
        self._turn_to(Head(rows[at], top.lines.item(at), title, facts, Block.joined([])))
        self._below_header = True

    def placed(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Integers]]:
        """Gives each row, none of them empty, its place in `heads`, or -1 for a head's own.

        The last rows of a block wait for the next, in case they are the title of its header.
        """
        waiting, places = Block.joined([]), np.zeros(0, np.int64)
        for block in blocks:
            rows = Block.joined([waiting, block]) if len(waiting) else block
            places = np.append(places, np.zeros(len(block), np.int64))
            self._place(rows, places, len(waiting))
            sure = max(len(rows) - self._longest_title, 0)
            yield rows[:sure], places[:sure]
            waiting, places = rows[sure:], places[sure:]
        yield waiting, places

    def _place(self, rows: Block, places: Integers, done: int) -> None:
        repeats = _repeats(self.heads[0].names, rows)
        worded = repeats | ~rows.has_numbers()
        looked_at = np.union1d(np.flatnonzero(worded), np.append(np.flatnonzero(worded) + 1, done))
        looked_at = looked_at[(looked_at >= done) & (looked_at < len(rows))]
        for at, cells in zip(looked_at.tolist(), rows.copy_at(looked_at).rows(), strict=True):
            places[done:at], done, head = self._current, at, self.heads[self._current]
            if self._below_header and self._stacking.is_units(cells):
                self._units[_key(head.names)] = rows.copy_at(np.array([at]))
                self._below_header = False
            elif repeats[at] or (worded[at] and self._is_header(cells)):
                above = slice(max(at - self._longest_title, 0), at)
                title, facts = self._title_ending(rows[above], places[above])
                places[at - len(title) : at] = -1
                if not facts <= head.facts:
                    head = head._replace(title=title, facts=facts)
                head, self._below_header = (
                    head._replace(names=cells, line=rows.lines.item(at)),
                    True,
                )
            else:
                self._below_header = False
                continue
            self._turn_to(head._replace(units=self._units.get(_key(head.names), Block.joined([]))))
            places[at], done = -1, at + 1
        places[done:] = self._current

    def _title_ending(self, above: Block, places: Integers) -> tuple[Sequence[Cells], Facts]:
        return self._title_in(above[np.flatnonzero(places < 0).max(initial=-1) + 1 :].rows())

    def _title_in(self, rows: Sequence[Cells]) -> tuple[Sequence[Cells], Facts]:
        """A later title opens with the first one's words, and states something too."""
        for start in reversed(range(len(rows))):
            opens = any(rows[start]) and _opening(rows[start]) == _opening(self._title[0])
            if opens and (facts := self._stacking.facts(rows[start:])):
                return rows[start:], facts
        return (), frozenset()

    def _turn_to(self, head: Head) -> None:
        said = _key(head.names), _key([*chain(*head.units.rows())]), head.facts
        self._current = self._numbers.setdefault(said, len(self.heads))
        if self._current == len(self.heads):
            self.heads.append(head)


def _opening(cells: Cells) -> str:
    return re.split(r"[:=\d]", next(filter(None, cells)))[0].lower()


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
