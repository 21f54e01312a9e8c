"""Some of a table's rows, each with as many cells as it was written with, and its line."""

import csv
import io
import pickle
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oxywatch.errors import InputError
from oxywatch.formats.files.spill import Kept, Spill
from oxywatch.formats.files.texts import Texts
from oxywatch.monitor.times import Flags, Integers

HEAD_LINES = 100
"""The header is among these, which the first block holds."""
BLOCK_CELLS = 400_000
_CHARACTERS_A_CELL = 6
_LONGEST_LINE = 10_000_000
_TIME_OR_NUMBER = re.compile(r"\d[\d.,]*$|\d+[-:/.]\w")

Cells = tuple[str, ...]


@dataclass(frozen=True)
class Block:
    lines: Integers
    cells: Any
    """An Arrow array, with a list of strings for each row."""

    @classmethod
    def of(cls, lines: Sequence[int], rows: Sequence[Sequence[str]]) -> "Block":
        return cls(np.array(lines, np.int64), pa.array(rows, pa.list_(pa.string())))

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        if len(blocks) < 2:
            return blocks[0] if blocks else cls.of([], [])
        lines = np.concatenate([block.lines for block in blocks])
        return cls(lines, pa.concat_arrays([block.cells for block in blocks]))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> "Block":
        return Block(self.lines[rows], self.cells[rows])

    def at(self, rows: Integers) -> "Block":
        if len(rows) and (np.diff(rows) == 1).all():
            return self[int(rows[0]) : int(rows[-1]) + 1]
        return self.copy_at(rows)

    def copy_at(self, rows: Integers) -> "Block":
        return Block(self.lines[rows], self.cells.take(rows))

    def where(self, wanted: Flags) -> "Block":
        return self if wanted.all() else self.at(np.flatnonzero(wanted))

    def rows(self) -> list[Cells]:
        return [*map(tuple, self.cells.to_pylist())]

    @cached_property
    def _offsets(self) -> Integers:
        return np.asarray(self.cells.offsets, np.int64)

    @cached_property
    def _flat(self) -> Texts:
        return Texts(self.cells.values)

    @cached_property
    def widths(self) -> Integers:
        return np.diff(self._offsets)

    def column(self, position: int) -> Texts:
        """Empty for a row that ends before it."""
        return self._flat.at_or_empty(self._offsets[:-1] + position, self.widths > position)

    def is_filled_at(self, position: int | Integers) -> Flags:
        filled = (self.widths > position) & (self.widths > 0)
        filled[filled] = self._flat.filled[(self._offsets[:-1] + position)[filled]]
        return filled

    def is_filled_from(self, position: int) -> Flags:
        if self._flat.filled.all():
            return self.widths > position
        so_far = np.append(0, self._flat.filled.cumsum(dtype=np.int32))
        starts, stops = self._offsets[:-1], self._offsets[1:]
        return np.asarray(so_far[stops] > so_far[np.minimum(starts + position, stops)])

    def has_numbers(self) -> Flags:
        """Which rows have a cell that starts with a digit."""
        found, rows = np.zeros(len(self), dtype=bool), np.arange(len(self))
        for position in range(self.widths.max(initial=0)):
            cells = self._flat.at_or_empty(
                self._offsets[rows] + position, self.widths[rows] > position
            )
            found[rows] = cells.start_with_digits()
            if not len(rows := rows[~found[rows]]):
                break
        return found

    def stripped(self) -> "Block":
        cells = pa.ListArray.from_arrays(self.cells.offsets, self._flat.stripped().array)
        return Block(self.lines, cells)

    def kept_in(self, spill: Spill) -> Kept["Block"]:
        kept = spill.keep_bytes(_packed(self))
        return lambda: _unpacked(kept())


def row_blocks(numbered: Iterable[tuple[int, Cells]]) -> Iterator[Block]:
    lines, rows, count = [], [], 0
    for line, cells in numbered:
        lines.append(line)
        rows.append(cells)
        count += len(cells) + 1
        if count >= BLOCK_CELLS and line >= HEAD_LINES:
            yield Block.of(lines, rows)
            lines, rows, count = [], [], 0
    yield Block.of(lines, rows)


def text_blocks(head: str, file: TextIO, separator: str) -> Iterator[Block]:
    """`head` is the lines that were already read of the file."""
    line = 1
    while text := head + file.read(BLOCK_CELLS * _CHARACTERS_A_CELL) + next_line(file):
        head = ""
        if '"' in text:
            block, count = _quoted(text, file, separator, line)
        else:
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            lines = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").values
            count = len(lines)
            block = Block(line + np.arange(count), pc.split_pattern(lines, separator))
        line += count
        yield block.stripped()


def next_line(file: TextIO) -> str:
    if len(line := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
        raise InputError(f"it has a line of over {_LONGEST_LINE:,} characters, so is no table")
    return line


def split_line(line: str, separator: str) -> Cells:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return tuple(map(str.strip, cells))


def _quoted(text: str, file: TextIO, separator: str, first_line: int) -> tuple[Block, int]:
    """Also gives the number of lines. A quoted cell may run on beyond the text, into the file."""
    own = io.StringIO(text, newline="").readlines()
    reader = csv.reader(chain(own, file), delimiter=separator, skipinitialspace=True)
    lines, rows, done = [], [], 0
    with suppress(csv.Error):  # a cell has run on for longer than any that is meant
        for cells in reader:
            inner = reader.line_num - done - 1
            if inner > HEAD_LINES or (inner and _swallows_rows(cells, separator)):
                break
            lines.append(first_line + done)
            rows.append(tuple(cells))
            if (done := reader.line_num) >= len(own):
                return Block.of(lines, rows), done
    if reader.line_num == done + 1:
        raise InputError(f"a cell on line {first_line + done} is too long for a table")
    raise InputError(f"the quotation mark on line {first_line + done} is never closed")


def _swallows_rows(cells: Sequence[str], separator: str) -> bool:
    """Whether a cell of several lines has a row's separators, and a time or number among them."""
    return any(
        _TIME_OR_NUMBER.match(piece)
        for cell in cells
        if cell.count(separator) >= max(2, len(cells) - 1)
        for line in cell.splitlines()[1:]
        for piece in line.split(separator)
    )


def _packed(block: Block) -> bytes:
    """With lengths in place of Arrow's offsets, which do not compress."""
    cells = block.cells.flatten()
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    steps = np.diff(block.lines, prepend=0), block.widths.astype(np.int32), np.diff(ends)
    buffers = *map(pa.py_buffer, steps), data[ends[0] : ends[-1]]
    return pickle.dumps([(pa.compress(each, "lz4", asbytes=True), len(each)) for each in buffers])


def _unpacked(packed: bytes) -> Block:
    steps, widths, lengths, data = (pa.decompress(*each, "lz4") for each in pickle.loads(packed))
    ends = _offsets_of(lengths)
    cells = pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), data)
    lines = np.frombuffer(steps, np.int64).cumsum()
    return Block(lines, pa.ListArray.from_arrays(_offsets_of(widths), cells))


def _offsets_of(lengths: Any) -> np.ndarray:
    offsets = np.zeros(len(lengths) // 4 + 1, np.int32)
    np.frombuffer(lengths, np.int32).cumsum(dtype=np.int32, out=offsets[1:])
    return offsets
