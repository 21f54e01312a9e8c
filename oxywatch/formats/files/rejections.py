"""Rejections, however many, in order of source and line."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from oxywatch.formats.files.spill import Kept, Spill
from oxywatch.monitor.columns import Row

_PAGE_ROWS = 128
_ROW_BYTES = 500


@dataclass(frozen=True, slots=True, eq=False)
class Rejections(Sequence[Row]):
    """Sorted runs, which are merged as they are read, with a page of each in memory."""

    runs: Sequence[Sequence[Kept[list[Row]]]] = ()
    size: int = 0
    run_name: str | None = None
    """Where it is given, the run that they all belong to."""

    @classmethod
    def of(cls, rows: Iterable[Row], spill: Spill) -> "Rejections":
        run = sorted(rows, key=_place)
        pages = (run[start : start + _PAGE_ROWS] for start in range(0, len(run), _PAGE_ROWS))
        kept = [spill.keep(page, _ROW_BYTES * len(page)) for page in pages]
        return cls([kept] if kept else [], len(run))

    @classmethod
    def joined(cls, parts: Sequence["Rejections"]) -> "Rejections":
        return cls([run for part in parts for run in part.runs], sum(map(len, parts)))

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Row]:
        rows = heapq.merge(*map(_rows_of, self.runs), key=_place)
        return (row | {"run": self.run_name} if self.run_name else row for row in rows)

    def __getitem__(self, at: Any) -> Any:
        wanted = range(self.size)[at]
        if isinstance(wanted, int):
            return next(islice(self, wanted, None))
        rows = list(islice(self, max(wanted, default=-1) + 1))
        return [rows[number] for number in wanted]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


def _rows_of(run: Sequence[Kept[list[Row]]]) -> Iterator[Row]:
    return (row for page in run for row in page())


def _place(row: Row) -> tuple[str, int]:
    return row["source"], row.get("line", 0)
