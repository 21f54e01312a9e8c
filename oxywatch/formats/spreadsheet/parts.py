"""Cuts a table that is too large for memory into parts: whole patients, or hours of a long stay.

What holds for the whole table, such as a column's unit, is first settled on a survey of its rows.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from oxywatch.formats.files.blocks import Block
from oxywatch.formats.files.spill import Kept, Spill
from oxywatch.formats.spreadsheet.layout import positions_by
from oxywatch.formats.spreadsheet.roster import NOBODY, Roster, filled_down
from oxywatch.formats.spreadsheet.whole_table import WholeTable
from oxywatch.models.oxygen import Column
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import HOUR_MS, Integers
from oxywatch.monitor.validation import EARLIEST_MS

PART_CELLS = 800_000
_RUNS, _RUN_ROWS = 32, 512
_WITNESSES = 256
_WINDOW_MS = 6 * HOUR_MS
"""Cut at these hours of the wall clock, the hour that summer time repeats stays in one part."""


class Part(NamedTuple):
    block: Block
    owner: Integers

    def at(self, rows: Integers) -> "Part":
        return Part(self.block.at(rows), self.owner[rows])

    @classmethod
    def joined(cls, parts: Sequence["Part"]) -> "Part":
        """In the file's order."""
        owner = np.concatenate([part.owner for part in parts])
        block = Block.joined([part.block for part in parts])
        return cls(block, owner).at(block.lines.argsort(kind="stable"))


class _Slice(NamedTuple):
    block: Kept[Block]
    owner: Kept[Integers]
    rows: int


def is_large(table: WholeTable) -> bool:
    return table.grid.widths.total() > _part_rows(table)


def survey(table: WholeTable, roster: Roster | None = None) -> tuple[Part, Column]:
    """Runs of rows that follow each other for their patient, from all over the table.

    With them go the first rows to hold each signal and each word, lest a rare one be missed.
    In a long table, each word of the column of parameters is a signal.
    Also gives how many rows each stands for.
    """
    counts = _row_counts(roster) if roster else np.array([table.grid.widths.total(), 0])
    run_starts = np.linspace(0, max(counts.sum() - _RUN_ROWS, 0), _RUNS).astype(np.int64)
    reached = counts.cumsum() - counts
    seen: list[set[object]] = [set() for _ in table.labels]
    named = [at for at, meaning in enumerate(table.meanings) if meaning.name == "parameter"]
    heard: Counter[str] = Counter()
    owners, chosen, in_runs = roster.owners() if roster else None, list[Part](), []
    for block in table.blocks():
        owner = next(owners) if owners else np.zeros(len(block), np.int64)
        place = np.empty(len(block), np.int64)
        for number, rows in positions_by(owner).items():
            place[rows] = reached[number] + np.arange(len(rows))
            reached[number] += len(rows)
        in_run = place - run_starts[run_starts.searchsorted(place, side="right") - 1] < _RUN_ROWS
        wanted = in_run.copy()
        for at, known in enumerate(seen):
            if len(known) < _WITNESSES:
                witnesses = _first_values if table.meanings[at].name in SIGNALS else _first_words
                wanted[witnesses(block, at, known)] = True
        for at in named if table.is_long else ():
            wanted[_first_of_each_signal(block, at, table, heard)] = True
        # An empty copy of each block would pin the memory that the block has freed.
        if len(rows := np.flatnonzero(wanted)) or not chosen:
            chosen.append(Part(block.copy_at(rows), owner[rows]))
            in_runs.append(in_run[rows])
    sampled = np.concatenate(in_runs)
    return Part.joined(chosen), np.where(sampled, counts.sum() / max(sampled.sum(), 1), 1)


def regrouped(
    table: WholeTable,
    roster: Roster,
    in_order: Iterable[Part],
    wall_times_ms: Callable[[Part], Column],
) -> Iterator[Part]:
    """The rows, which must all be someone's, with each patient's together."""
    most, counts, spill = _part_rows(table), _row_counts(roster), Spill()
    long = (counts > most) & (not table.findings.needs_whole_stays)
    group_of = _groups(counts.tolist(), most)
    slices: dict[tuple[int, int], list[_Slice]] = defaultdict(list)
    for part in in_order:
        for group, rows in positions_by(group_of[part.owner]).items():
            own = part.at(rows)
            by_window = {0: own}
            if long[own.owner[0]]:
                windows = _windows(wall_times_ms(own))
                by_window = {n: own.at(some) for n, some in positions_by(windows).items()}
            for window, (block, owner) in by_window.items():
                kept = _Slice(block.kept_in(spill), spill.keep(owner, owner.nbytes), len(block))
                slices[group, window].append(kept)
    for _, keys in groupby(sorted(slices), lambda key: key[0]):
        windows_of_one = [slices[key] for key in keys]
        sizes = [sum(each.rows for each in window) for window in windows_of_one]
        # Smaller arrays are quicker, and here cost no more slices.
        for members in positions_by(_groups(sizes, most // 2)).values():
            together = (each for at in members for each in windows_of_one[at])
            yield Part.joined([Part(each.block(), each.owner()) for each in together])


def _part_rows(table: WholeTable) -> int:
    return max(PART_CELLS // len(table.labels), 1)


def _row_counts(roster: Roster) -> Integers:
    """For each patient, and lastly for nobody."""
    size = len(roster.patients) + 1
    counts = np.zeros(size, np.int64)
    for owner in roster.owners():
        counts += np.bincount(owner % size, minlength=size)
    return counts


def _first_values(block: Block, at: int, known: set[object]) -> list[int]:
    if not block.is_filled_at(at).any():
        return []
    rows = np.flatnonzero(block.column(at).are_values())[: _WITNESSES - len(known)]
    known.update(block.lines[rows].tolist())
    return list(rows.tolist())


def _first_of_each_signal(
    block: Block, at: int, table: WholeTable, heard: Counter[str]
) -> list[int]:
    cells, rows = block.column(at), list[int]()
    for code, cell in enumerate(cells.distinct):
        if heard[cell] < _WITNESSES and table.names.meaning(cell):
            own = np.flatnonzero(cells.codes == code)[: _WITNESSES - heard[cell]]
            heard[cell] += len(own)
            rows += own.tolist()
    return rows


def _first_words(block: Block, at: int, known: set[object]) -> list[int]:
    cells, rows = block.column(at), []
    for code, cell in enumerate(cells.words[: 2 * _WITNESSES]):
        if cell not in known and len(known) < _WITNESSES:
            known.add(cell)
            rows.append(int((cells.codes == code).argmax()))
    return rows


def _groups(sizes: Sequence[int], most: int) -> Integers:
    """Numbers neighbours alike while they fit together. One that is too large stands alone."""
    groups, group, held = [], 0, 0
    for size in sizes:
        if held + size > most:
            group, held = group + 1, 0
        held += size
        groups.append(group)
    return np.array(groups, np.int64)


def _windows(wall_ms: Column) -> Integers:
    """A row with no time stays beside one that has one, to be rejected as it would be there."""
    numbers = wall_ms // _WINDOW_MS - EARLIEST_MS // _WINDOW_MS
    windows = filled_down(np.nan_to_num(numbers, nan=NOBODY).astype(np.int64))
    return filled_down(windows[::-1])[::-1]
