"""How a sender named one value, and why a value may be skipped."""

import re
from typing import NamedTuple

from oxywatch.formats.vocabulary.codes import entry_of, plain_code

UNKNOWN, NOT_OURS = "not known", "another measurement"
NOT_BLOOD, SECOND_PROBE = "not of blood", "another probe gives the signal"
CONTRADICTED = "a pulse contradicts it"

_MAX_TEXT = 80


class SentCode(NamedTuple):
    code: str
    system: str = ""
    text: str = ""


class Label(NamedTuple):
    codes: tuple[SentCode, ...]
    channel: str = ""
    """Tells apart the probes that share a code."""
    site: tuple[str, ...] = ()
    """Codes and words for where on the body it was measured."""
    words: tuple[str, ...] = ()
    """Anything else that describes it, such as its method."""
    device: str = ""
    """Which of a gateway's devices measured it, where it has no channel."""

    @property
    def key(self) -> str:
        """Its most specific code as a map spells it: `SYSTEM|code@channel`."""
        code, system, _ = min(self.codes, key=_is_broad, default=SentCode("no code"))
        if "/" in system or ":" in system:
            short = plain_code(code, system)[1]
            system = short.upper() if short.isalpha() else system
        key = f"{system}|{code}" if system else code
        return printable(f"{key}@{self.channel}" if self.channel else key, 2 * _MAX_TEXT)

    @property
    def text(self) -> str:
        texts = [code.text for code in sorted(self.codes, key=_is_broad)] + list(self.words)
        return printable(next(filter(None, texts), ""))


class Skipped(NamedTuple):
    """A value that reached no signal."""

    label: Label
    why: str
    example: str


def skipped(label: Label, why: str, value: str) -> Skipped:
    """Only a short number serves as an example: other values may identify a patient."""
    return Skipped(label, why, value if re.fullmatch(r"[<>-]?\d{1,4}([.,]\d+)?", value) else "")


def printable(text: str, longest: int = _MAX_TEXT) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text[:longest])


def _is_broad(code: SentCode) -> bool:
    entry = entry_of(code.code, code.system)
    return bool(entry and entry.broad)
