"""What an export states above its header: labels, each with its value."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oxywatch.formats.files.grids import Cells
from oxywatch.formats.spreadsheet.vocabulary import Heading, is_unit, meaning_of
from oxywatch.monitor.numerals import is_missing
from oxywatch.monitor.signals import carried_by

SIZES = carried_by("case")
_NUMERIC = (*SIZES, "date", "born")
_STATED = (*_NUMERIC, "sex", "circulation", "bed", "patient", "record_number", "patient_name")
_BREAKS = re.compile(r"[;|\n]|\s{2,}|, (?=[^\W\d])| [-–—] ")
_COLON = re.compile(r"(?<!\d):|:(?!\d)|=")
_HT = re.compile(r"(?i)^ht\b")
_LONGEST_CELL = 300
_LABEL_WORDS = 4


class Statement(NamedTuple):
    label: str
    """Empty for words that stand alone."""
    meaning: Heading
    cell: str
    following: str = ""
    """The next cell, which may be a unit."""


class _Token(NamedTuple):
    text: str
    is_label: bool


def statements(title: Sequence[Cells]) -> list[Statement]:
    """A label stands before its value, or in a row of labels above it."""
    found, rows = [], [row for row in title if any(row)]
    while rows:
        row = rows.pop(0)
        if rows and _is_row_of_labels(row, rows[0]):
            pairs = zip(row, rows.pop(0), strict=False)
            found += [Statement(label.rstrip(": "), _meaning(label), cell) for label, cell in pairs]
        else:
            found += _paired([token for cell in row for token in _tokens(cell[:_LONGEST_CELL])])
    # "NA" may be someone's initials, which only the other cases can show.
    return [s for s in found if not is_missing(s.cell) or (s.cell.isalpha() and not s.meaning.name)]


def _meaning(label: str) -> Heading:
    # Over a column, "Ht" may be the haematocrit. Here it needs a unit of length to be used.
    meaning = meaning_of(_HT.sub("height", label.rstrip(": ")))
    return meaning if meaning and meaning.name in _STATED else Heading("")


def _is_row_of_labels(row: Cells, below: Cells) -> bool:
    known = [bool(_meaning(cell).name) for cell in row if cell]
    adjoining = any(known[at] and known[at + 1] for at in range(len(known) - 1))
    valued = any(cell[:1].isdigit() for cell in row)
    return adjoining and not valued and not any(_meaning(cell).name for cell in below)


def _tokens(cell: str) -> Iterator[_Token]:
    for piece in _BREAKS.split(cell):
        *labelled, last = (part.strip() for part in _COLON.split(piece))
        for position, part in enumerate(labelled):
            value, label = _before_label(part) if position else ("", part)
            yield from (_Token(t, is_label) for t, is_label in ((value, False), (label, True)) if t)
        bare = None if labelled else re.fullmatch(r"(\D+) (\d.*)", last)
        if bare and _meaning(bare[1]).name in _NUMERIC:
            yield from (_Token(bare[1], True), _Token(bare[2], False))
        elif last:
            yield _Token(last, not labelled and bool(_meaning(last).name))


def _before_label(part: str) -> tuple[str, str]:
    """Splits what lies between two colons, as in `Weight: 3 kg Date of birth: ...`."""
    words = part.split()
    starts = range(max(len(words) - _LABEL_WORDS, 0), len(words))
    at = next((at for at in starts if _meaning(" ".join(words[at:])).name), len(words) - 1)
    return " ".join(words[:at]), " ".join(words[at:])


def _paired(tokens: list[_Token]) -> Iterator[Statement]:
    while tokens:
        text, is_label = tokens.pop(0)
        if tokens and not tokens[0].is_label and (is_label or text[:1].isalpha()):
            cell = tokens.pop(0).text
            following = tokens[0].text if tokens else ""
            yield Statement(text, _meaning(text), cell, following)
            if is_unit(following):
                del tokens[:1]
        elif not is_label:
            yield Statement("", Heading(""), text)
