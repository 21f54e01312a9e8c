"""What the cells of a joined column mean. A cell is read in the light of its whole column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import Literal

from oxywatch.errors import InputError
from oxywatch.monitor.numerals import decimal_mark, is_missing, parse_number

Kind = Literal["yes_no", "stage", "amount", "text"]
STAGES = range(6)

_NOT_YET = re.compile(
    r"pending|awaited|awaiting.*|tb[acd]|unk(nown)?|missing|#[a-z/0]+[!?]|"
    r"not (yet )?(known|recorded|done|available|applicable|assessed)"
)
_NO = ("no", "n", "false", "none", "nil", "absent", "nein", "non")
_YES = ("yes", "y", "true", "present", "ja", "oui")
_ANSWERS = dict.fromkeys(_NO, "no") | dict.fromkeys(_YES, "yes")
_YES_OR_NO = {"yes": 1.0, "1": 1.0, "no": 0.0, "0": 0.0}
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5"}
_STAGE = re.compile(r"(?:(?:aki|kdigo|akin|stat|rachs|stage|grade|class|category|cat) ?)*(\w+)")
_INITIALS = re.compile(r"[a-z]{1,3}")
_STAFF = re.compile(
    r"perfusionist|surgeon|ana?esthe(tist|siol)|initials|staff|operator|consultant|team"
)
_DURATION = re.compile(r"day|hour|stay|\blos\b")
_CODE = re.compile(r"0\d+|\d{6,}")
"""Such as a staff or record number."""
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]\d+)?")


def as_number(cell: str) -> float | None:
    """Of a cell that `tidy` gave."""
    return float(cell) if _NUMBER.fullmatch(cell) else None


def tidy(name: str, cells: Sequence[str], separator: str = "") -> list[str]:
    """One spelling for each answer, number and word, and "" for what is not known."""
    words = [_folded(cell) for cell in cells]
    counts, spellings = Counter(words), dict(zip(words[::-1], cells[::-1], strict=True))
    known = [word for word in counts if not _is_unknown(word)]
    mark = decimal_mark(known, separator)
    read = {word: answer for word in known if (answer := _answer(word, name.casefold(), mark))}

    # Among names and initials, "N" and "NA" are people too.
    others = [word for word in known if word not in read]
    if any(map(_INITIALS.fullmatch, others)) and "yes" not in read.values():
        read = {word: answer for word, answer in read.items() if not _INITIALS.fullmatch(word)}
    mostly_read = 2 * sum(counts[word] for word in read) > sum(counts[word] for word in known)
    if _is_staff(name, counts) or (known and not mostly_read):
        read = {word: answer for word, answer in read.items() if word[0].isdigit()}
        known += ["na", "nd"]
    if kind_of(name, (read[word] for word in words if word in read)) in ("stage", "amount"):
        read = {word: "0" if answer == "no" else answer for word, answer in read.items()}
    meanings = {word: read.get(word) or spellings.get(word, "") for word in known}
    return [meanings.get(word, "") for word in words]


def kind_of(name: str, cells: Iterable[str]) -> Kind:
    """What most of a column's known cells are, so that a stray one does not hide the rest."""
    counts = Counter(cells)
    numbers = {cell: n for cell in counts if (n := as_number(cell)) is not None}
    answered = sum(counts[cell] for cell in {*numbers, "yes", "no"})
    named = _is_staff(name, counts) or any(map(_CODE.fullmatch, numbers))
    if named or 2 * answered <= counts.total():
        return "text"
    if counts["yes"] >= sum(counts[cell] for cell, n in numbers.items() if n not in (0, 1)):
        return "yes_no"
    staged = all(number in STAGES for number in numbers.values())
    return "stage" if staged and not is_duration(name) else "amount"


def is_answer(cell: str) -> bool:
    """Whether it is a number, a stage, yes or no."""
    return _answer(_folded(cell), "", "either") is not None


def is_duration(name: str) -> bool:
    return bool(_DURATION.search(name.casefold()))


def value_of(cell: str, kind: Kind) -> float | None:
    """None for a cell that does not fit its column. Yes is 1, and no is 0."""
    return _YES_OR_NO.get(cell) if kind == "yes_no" else as_number(cell)


def _is_staff(name: str, words: Container[str]) -> bool:
    return bool(_STAFF.search(name.casefold())) and "yes" not in words and "no" not in words


def _folded(cell: str) -> str:
    """Equal for "JS" and "J.S.", and however an accent was encoded."""
    return re.sub(r"(?<=[a-z])\.", "", unicodedata.normalize("NFKC", cell).casefold())


def _is_unknown(word: str) -> bool:
    return (is_missing(word) and word not in _ANSWERS) or bool(_NOT_YET.fullmatch(word))


def _answer(word: str, name: str, mark: str | None) -> str | None:
    first, _, rest = word.partition(" ")
    if word in _ANSWERS:
        return _ANSWERS[word]
    if first.rstrip(",:") == "yes" or (first == "no" and rest in ("aki", *name.split(), name)):
        return first.rstrip(",:")
    if _CODE.fullmatch(word):
        return word
    if stage := _STAGE.fullmatch(word):
        word = _ROMAN.get(stage[1], stage[1])
    try:
        number, unit = parse_number(word, mark)
    except (InputError, ValueError):
        return None
    # Any other unit could differ from its neighbours'.
    fits = not unit or (unit in ("d", "day", "days") and "hour" not in name) or unit in name.split()
    return f"{number:.15g}" if fits and number == number else None
