"""Numbers as people, spreadsheets and devices write them. Every route reads them here."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from math import nan

from oxywatch.errors import InputError

_MISSING = re.compile(
    r"[-–—.?*_/ ]*|#?n/?a|nan|null|none|no data|nil|nd|n\.[ad]\.|\\n|<na>", re.IGNORECASE
)
_NUMBER = re.compile(
    r"([+-]?(?:\d{1,3}(?:[ '’]\d{3})+|\d*)[\d.,]*(?<=[\d.,])(?:e[+-]?\d{1,2})?)"
    r" ?([^\d.,:+-][^:]*)?",
    re.ASCII | re.IGNORECASE,
)
_MAYBE_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FORMS = {
    "point": re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?(e.*)?", re.IGNORECASE),
    "comma": re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?(e.*)?", re.IGNORECASE),
}
_PLAIN = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "\u2009": " "})
_PLAIN |= {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width forms
_LONGEST = 40
_GROUPED = re.compile(r"\d{1,3}([,.\s'’]\d{3})+")
_WITH_EXPONENT = re.compile(r"(\d)[.,](\d+)[eE]\+(\d\d)")
_SHOWN_IN_FULL = 6
"""The digits that a spreadsheet keeps when it writes an exponent."""
_UNMISTAKABLE = re.compile(r"-?\d{1,9}(\.(\d\d?|\d{4,20}))?", re.ASCII)
_MARKED = re.compile(r"(?P<bound>[<>≤≥]=?|=)?\s*(?P<number>.*)", re.DOTALL)
_BRACKETED = re.compile(r"[(\[][^()\[\]]*\d[^()\[\]]*[)\]]")
_LOW_IS_DANGEROUS = (
    "hb_g_dl", "hct_pct", "po2_mmhg", "pao2_mmhg", "so2_pct", "sao2_pct", "svo2_pct", "spo2_pct",
    "spo2_pre_pct", "spo2_post_pct", "nirs_left_pct", "nirs_right_pct", "nirs_cerebral_pct",
    "nirs_somatic_pct",
)  # fmt: skip
_BOUND_STANDS = {"lactate_mmol_l": ">≥", "ph": "<≤>≥", "pco2_mmhg": "<≤>≥"}
_BOUND_STANDS |= dict.fromkeys(_LOW_IS_DANGEROUS, "<≤")
"""A bound on the dangerous side is taken as its number, so that a pH of "<6.8" alerts."""
_LABORATORY_FLAG = re.compile(r"(?<=\d) {1,3}(HH?|LL?)$")
"""High or low. Only for blood values and saturations, whose units it cannot be."""


class AmbiguousNumberError(InputError):
    """A number such as 1,250, which only its sender can settle."""


def read_number(signal: str, text: str, mark: str | None = "either") -> tuple[float, str]:
    """A signal's number, NaN if it is missing, and any unit after it. Raises InputError."""
    if _UNMISTAKABLE.fullmatch(text):
        return float(text), ""
    if _BRACKETED.fullmatch(text := text.strip()):
        raise InputError(f"{signal} is in brackets, which mark it as unreliable")
    parts = _MARKED.fullmatch(_LABORATORY_FLAG.sub("", text) if signal in _BOUND_STANDS else text)
    assert parts
    if (parts["bound"] or "=")[0] not in "=" + _BOUND_STANDS.get(signal, ""):
        raise InputError(f"{signal} is beyond the device's range, so it has no value")
    try:
        # No pH is in the thousands.
        return parse_number(parts["number"], "either" if signal == "ph" else mark)
    except AmbiguousNumberError:
        raise
    except ValueError:
        raise InputError(f"{signal} is not a number") from None


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def count_values(cells: Iterable[str]) -> int:
    """How many cells are not missing."""
    return sum(count for cell, count in Counter(cells).items() if not is_missing(cell))


@lru_cache(maxsize=4096)
def whole_number(cell: str) -> str:
    """The digits of a counter that a spreadsheet wrote as 2843.0, 2,843 or 2.843E+03."""
    return record_number(cell.strip().translate(_PLAIN))


@lru_cache(maxsize=4096)
def record_number(cell: str) -> str:
    """An identifier without the ".0", grouping or exponent that a spreadsheet gave it.

    Raises InputError where it was rounded, since two patients could then share it.
    """
    if found := _WITH_EXPONENT.fullmatch(cell):
        digits, length = found[1] + found[2], int(found[3]) + 1
        if len(digits) < length > _SHOWN_IN_FULL:
            raise InputError(
                "a spreadsheet has rounded its identifiers, as in 1.23457E+11; "
                "export them again as text"
            )
        return cell if digits[length:].strip("0") else digits.ljust(length, "0")[:length]
    return without_point_zero(ungrouped(cell))


def without_point_zero(name: str) -> str:
    """A spreadsheet takes bed 3 for a number, and may save it as 3.0."""
    return name[:-2] if name[-2:] in (".0", ",0") and name[:-2].isdecimal() else name


def ungrouped(identifier: str) -> str:
    """Without marks between its thousands, which a spreadsheet may have added or taken out."""
    return re.sub(r"\D", "", identifier) if _GROUPED.fullmatch(identifier) else identifier


def decimal_mark(cells: Iterable[str], separator: str = "") -> str | None:
    """`point` or `comma`, if the cells that can be read only one way agree.

    With no such cell, semicolons between cells mean that `either` marks decimals. Else None.
    """
    marks: set[str] = set()
    for cell in set(cells):
        digits = _split(cell)[0]
        if not _MAYBE_GROUPED.fullmatch(digits):
            fitting = [mark for mark, form in _FORMS.items() if form.fullmatch(digits)]
            marks.update(fitting if len(fitting) == 1 else ())
    if not marks and separator == ";":
        return "either"
    return marks.pop() if len(marks) == 1 else None


def parse_number(cell: str, mark: str | None) -> tuple[float, str]:
    """The value, NaN if it is missing, and any unit after it.

    Raises AmbiguousNumberError if the mark would decide its meaning, or else ValueError.
    """
    if is_missing(cell):
        return nan, ""
    digits, unit = _split(cell)
    if not _MAYBE_GROUPED.fullmatch(digits):
        mark = next((mark for mark, form in _FORMS.items() if form.fullmatch(digits)), None)
        if mark is None:
            raise ValueError(cell)
    elif mark is None and "," in digits:
        raise AmbiguousNumberError(f"the comma in {cell!r} could mark decimals or thousands")
    elif mark not in _FORMS:
        mark = "comma" if "," in digits else "point"
    if mark == "comma":
        return float(digits.replace(".", "").replace(",", ".")), unit
    return float(digits.replace(",", "")), unit


def _split(cell: str) -> tuple[str, str]:
    found = len(cell) <= _LONGEST and _NUMBER.fullmatch(cell.translate(_PLAIN).removeprefix("'"))
    return (re.sub("[ '’]", "", found[1]), found[2] or "") if found else ("?", "")
