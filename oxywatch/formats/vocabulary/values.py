"""A value as its sender wrote it: its number, bound and unit, and what a zero means."""

from functools import lru_cache
from math import isnan

from oxywatch.errors import InputError
from oxywatch.formats.vocabulary.units import conversions, in_own_unit, known_as, unit_named
from oxywatch.monitor.numerals import read_number
from oxywatch.monitor.signals import SIGNALS


def can_be_zero(signal: str) -> bool:
    """A heart rate or a pump's flow can. For the rest, zero is how devices write "no signal"."""
    return SIGNALS[signal].low <= 0


@lru_cache(maxsize=8192)
def number_and_unit(signal: str, text: str, mark: str | None = "either") -> tuple[float, str]:
    """As `read_number`, where whatever follows the number must be a unit of this signal."""
    number, written = read_number(signal, text, mark)
    unit = written and known_as(written, conversions(signal))
    if written and not unit:
        raise InputError(f"{signal} is not a number")
    return number, unit or ""


@lru_cache(maxsize=8192)
def value_of(signal: str, text: str, *units: str) -> float | None:
    """The value in the signal's own unit, or None where the sender had none.

    `units` are spellings of its unit, such as a code and its text. A comparator goes before the
    number, as in ">20". Raises InputError, which never quotes the text. The range is not checked.
    """
    number, unit = number_and_unit(signal, text)
    if isnan(number) or (number == 0 and not can_be_zero(signal)):
        return None
    return in_own_unit(signal, number, unit or unit_named(*units))
