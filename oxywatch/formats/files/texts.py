"""A column of cells as text, worked on as a whole or by its distinct values."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import is_missing
from oxywatch.monitor.times import Flags, Integers

_PLAIN_NUMBER = re.compile(r"-?\d+([.,]\d+)?", re.ASCII)
_ZERO, _ONE, _NINE = b"019"


class Texts(Sequence[str]):
    """Patterns are Arrow's, which are RE2's."""

    def __init__(self, array: Any) -> None:
        self.array = array

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Texts":
        return cells if isinstance(cells, Texts) else cls(pa.array(cells, pa.string()))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, at: Any) -> Any:
        return Texts(self.array[at]) if isinstance(at, slice) else self.array[int(at)].as_py()

    def __iter__(self) -> Iterator[str]:
        cells: list[str] = self.array.to_pylist()
        return iter(cells)

    @cached_property
    def _encoded(self) -> Any:
        return self.array.dictionary_encode()

    @cached_property
    def words(self) -> "Texts":
        """Each different cell, in the order of its first appearance."""
        return Texts(self._encoded.dictionary)

    @cached_property
    def distinct(self) -> list[str]:
        return list(self.words)

    @cached_property
    def codes(self) -> Integers:
        """Each cell's place among `words`."""
        return np.asarray(self._encoded.indices, np.int64)

    @cached_property
    def lengths(self) -> Integers:
        """In bytes."""
        return np.asarray(pc.binary_length(self.array))

    @cached_property
    def filled(self) -> Flags:
        return self.lengths > 0

    @property
    def first(self) -> str:
        """The first cell that is not empty, or ''."""
        return str(self[self.filled.argmax()]) if len(self) else ""

    @cached_property
    def shapes(self) -> "Texts":
        """The `words` with every digit made a 1, but for a zero that opens a number.

        Numbers of one shape are read in one way, and a column has few shapes however long it is.
        """
        words = self.words.array
        if not self.words.filled.any():
            return self.words
        _, offsets, data = words.buffers()
        starts = np.frombuffer(offsets, np.int32)[: len(words)]
        chars = np.frombuffer(data, np.uint8)
        kept = np.zeros(len(chars) + 2, dtype=bool)
        kept[starts] = kept[starts + 1] = True  # the second may follow a sign
        digit = (chars > _ZERO) & (chars <= _NINE) | (chars == _ZERO) & ~kept[:-2]
        ones = pa.py_buffer(np.where(digit, np.uint8(_ONE), chars))
        return Texts(pa.StringArray.from_buffers(len(words), offsets, ones))

    def at(self, rows: Integers) -> "Texts":
        return Texts(self.array.take(rows))

    def each(self, value_of: Callable[[str], Any], kind: type = bool) -> np.ndarray:
        """For each cell, what this gives. It is asked once for each different one."""
        return np.array([*map(value_of, self.distinct)], kind)[self.codes]

    def mapped(self, text_of: Callable[[str], str]) -> "Texts":
        return Texts.of([*map(text_of, self.distinct)]).at(self.codes)

    def counts(self) -> dict[str, int]:
        return dict(zip(self.distinct, np.bincount(self.codes).tolist(), strict=True))

    def are_values(self) -> Flags:
        """Which cells are not missing."""
        return np.asarray(~self.shapes.each(is_missing)[self.codes])

    def count_values(self) -> int:
        return int(self.are_values().sum())

    def plain_numbers(self, read: Callable[[str], tuple[float, str]]) -> Column:
        """For each of the `words`: its number, if `read` takes its shape at face value, or NaN."""

        def is_plain(shape: str) -> bool:
            with suppress(ValueError):
                if _PLAIN_NUMBER.fullmatch(shape):
                    return read(shape) == (float(shape.replace(",", ".")), "")
            return False

        plain, numbers = self.shapes.each(is_plain), np.full(len(self.words), np.nan)
        with_points = pc.replace_substring(self.words.array.filter(plain), ",", ".")
        numbers[plain] = with_points.cast(pa.float64())
        return numbers

    def matching(self, pattern: str) -> Flags:
        return np.asarray(pc.match_substring_regex(self.array, pattern), bool)

    def any_starts_with(self, *starts: str) -> bool:
        return any(pc.any(pc.starts_with(self.array, start)).as_py() for start in starts)

    def start_with_digits(self) -> Flags:
        from_zero, to_nine = pc.greater_equal(self.array, "0"), pc.less(self.array, ":")
        return np.asarray(pc.and_(from_zero, to_nine), bool)

    def replaced(self, pattern: str, by: str) -> "Texts":
        return Texts(pc.replace_substring_regex(self.array, pattern, by, max_replacements=1))

    def stripped(self) -> "Texts":
        return Texts(pc.utf8_trim_whitespace(self.array))

    def lowered(self) -> "Texts":
        return Texts(pc.utf8_lower(self.array))

    def equals(self, text: str) -> Flags:
        return np.asarray(pc.equal(self.array, text), bool)

    def cut(self, characters: int) -> tuple["Texts", "Texts"]:
        """So many of each cell's first characters, and the rest."""
        before = pc.utf8_slice_codeunits(self.array, 0, characters)
        return Texts(before), Texts(pc.utf8_replace_slice(self.array, 0, characters, ""))

    def around(self, mark: str) -> tuple["Texts", "Texts"]:
        """What stands before and after each cell's first such mark. Both are '' if it has none."""
        halves = pc.split_pattern(self.array, mark, max_splits=1)
        offsets, parts = np.asarray(halves.offsets), Texts(halves.values)
        found = np.diff(offsets) == 2
        return parts.at_or_empty(offsets[:-1], found), parts.at_or_empty(offsets[:-1] + 1, found)

    def at_or_empty(self, rows: Integers, wanted: Flags) -> "Texts":
        if wanted.all():
            return self.at(rows)
        return Texts(self.array.take(pa.array(rows, mask=~wanted)).fill_null(""))

    def beside(self, others: "Texts") -> "Texts":
        """Each cell, a space, and the other's."""
        return Texts(pc.binary_join_element_wise(self.array, others.array, " "))
