"""What a table's rows say in words: sites, beds, phases and comments."""

from collections.abc import Container, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.spreadsheet.comments import MARKS, Said, said_in
from oxywatch.formats.spreadsheet.layout import Series, Sheet
from oxywatch.formats.spreadsheet.vocabulary import CHOICES
from oxywatch.monitor.numerals import is_missing, without_point_zero
from oxywatch.monitor.times import Flags, Integers
from oxywatch.monitor.validation import quoted

WORD_ROLES = (*CHOICES, "sample", "bed")
_UNKNOWN_SHOWN = 10


class Words(NamedTuple):
    """One role's word in each row."""

    choices: list[str]
    """In order, so the first is '', for a row that has none."""
    codes: Integers

    @property
    def rows(self) -> Integers:
        return np.flatnonzero(self.codes)

    @property
    def present(self) -> set[str]:
        return {self.choices[code] for code in np.bincount(self.codes).nonzero()[0] if code}

    def get(self, row: int) -> str | None:
        return self.choices[self.codes.item(row)] or None

    def among(self, words: Container[str]) -> Flags:
        return np.array([choice in words for choice in self.choices])[self.codes]

    def or_else(self, others: Mapping[int, str]) -> "Words":
        """With these choices, by row, where it has none."""
        codes = np.zeros_like(self.codes)
        codes[list(others)] = [self.choices.index(word) for word in others.values()]
        return Words(self.choices, np.where(self.codes, self.codes, codes))


def words_in(table: Sheet, role: str, owner: Integers, intake: FileIntake) -> Words:
    read = [(s, _meanings(s, table, intake)) for s in table.series if s.name == role]
    choices = sorted({"", *CHOICES.get(role, ()), *(w for _, own in read for w in own.values())})
    code_of = {word: code for code, word in enumerate(choices)}
    codes = np.zeros(len(owner), np.int64)
    for series, meanings in read:
        by_cell = [code_of[meanings.get(cell, "")] for cell in series.cells.distinct]
        own = np.array(by_cell, np.int64)[series.cells.codes]
        codes[series.rows[own > 0]] = own[own > 0]
    return Words(choices, codes * (owner >= 0))


def comments_in(
    table: Sheet, phases: Words, owner: Integers, intake: FileIntake
) -> Iterator[tuple[int, Said]]:
    """What rows say has happened, apart from a phase where the phase column gives one."""
    for series in (s for s in table.series if s.name in ("comment", "phase")):
        cells, rows = series.cells, series.rows
        said = [said_in(cell) for cell in cells.distinct]
        telling = np.array([*map(bool, said)], dtype=bool)[cells.codes]
        if series.name == "comment":
            intake.skip("comments", series.label, cells.at(np.flatnonzero(~telling)).count_values())
        marks = np.array([any(s.what in MARKS for s in each) for each in said], dtype=bool)
        wanted = telling & (owner[rows] >= 0) & (marks[cells.codes] | (phases.codes[rows] == 0))
        for at in np.flatnonzero(wanted & ~_copied_down(series, table)).tolist():
            row = rows.item(at)
            own = said[cells.codes[at]]
            yield from ((row, s) for s in own if s.what in MARKS or not phases.get(row))


def _copied_down(series: Series, table: Sheet) -> Flags:
    """Words that stand in their patient's row before happened once."""
    owner, codes = table.owner[series.rows], series.cells.codes
    order = np.argsort(owner, kind="stable")
    copied = np.zeros(len(order), dtype=bool)
    copied[order[1:]] = (np.diff(owner[order]) == 0) & (np.diff(codes[order]) == 0)
    if len(order):
        first, last = ((owner.item(at), series.cells[at]) for at in order[[0, -1]])
        copied[order[0]] = table.findings.carried.get(("above", series.label)) == first
        table.findings.carried["above", series.label] = last
    return copied


def _meanings(series: Series, table: Sheet, intake: FileIntake) -> dict[str, str]:
    role, names = series.name, table.whole.names
    cells = [cell for cell in series.cells.distinct if not is_missing(cell)]
    cells = [cell for cell in cells if role != "site" or not names.unusable(cell)]
    word_of = partial(names.choice, role) if role in CHOICES else without_point_zero
    words = {cell: word_of(cell) for cell in cells}
    unknown = {
        c for c, word in words.items() if word is None and not (role == "phase" and said_in(c))
    }
    if unknown:
        topic, carried = ("unknown", table.source, series.label), table.findings.carried
        carried[topic] = sorted(unknown.union(carried.get(topic, ())))[:_UNKNOWN_SHOWN]
        intake.note(
            f"{series.label!r} holds {', '.join(map(quoted, carried[topic]))}, not one of "
            f"{', '.join(CHOICES[role])}; [words] in a --map can say which",
            topic,
        )
    # A site that is not understood is still not the one that --site names.
    return {cell: word or ("other" if role == "site" else "") for cell, word in words.items()}
