"""Looks up the codes of `codes.toml`, under which devices and laboratories report each signal."""

import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from oxywatch.monitor.signals import SIGNALS


class Meaning(NamedTuple):
    """One entry of the table, whose header explains each field."""

    signal: str
    """Empty for a measurement that is known not to be ours."""
    place: str
    rank: int = 0
    """Of a signal's sources the lowest is preferred, as a line is to a cuff."""
    broad: bool = False
    panel: bool = False
    of: str = ""
    words: str = ""
    anywhere: bool = False
    prefer: str = ""
    in_a_gas: str = ""
    among_vitals: str = ""
    in_a_pair: str = ""

    @property
    def event(self) -> str:
        events = SIGNALS[self.signal].events
        return next(kind for kind in ("vitals", "gas", "case", "cpb") if kind in events)

    @property
    def stands_alone(self) -> bool:
        """Whether its code is enough to take a value for the signal."""
        return bool(self.signal) and not self.panel and self.place != "unlabelled"

    @property
    def specimen(self) -> str:
        """What the code itself says of a gas's blood, in words that `sites.site_of` reads."""
        return self.place if self.event == "gas" else ""


class Code(NamedTuple):
    system: str
    code: str
    source: str
    names: list[str]
    meaning: Meaning


_SYSTEMS = {
    "mdil": "mdc",
    "urn:iso:std:iso:11073:10101": "mdc",
    "urn:oid:2.16.840.1.113883.6.24": "mdc",
    "loinc": "ln",
    "http://loinc.org": "ln",
    "https://loinc.org": "ln",
    "urn:oid:2.16.840.1.113883.6.1": "ln",
    "snm": "sct",
    "snomed": "sct",
    "snomed-ct": "sct",
    "http://snomed.info/sct": "sct",
}


def _load() -> tuple[Mapping[str, str], list[Meaning], list[Code]]:
    table: dict[str, Any] = tomllib.loads((files(__package__) / "codes.toml").read_text("utf-8"))
    sources, meanings, codes = table.pop("sources"), [], []
    for signal, entries in table.items():
        for rank, entry in enumerate(entries):
            lines = entry.pop("codes", [])
            meanings.append(Meaning("" if signal == "other" else signal, rank=rank, **entry))
            for system, code, source, *names in map(str.split, lines):
                codes.append(Code(system, code, source, names, meanings[-1]))
    return sources, meanings, codes


@lru_cache(maxsize=4096)
def plain_code(code: str, system: str) -> tuple[str, str]:
    """One spelling for a code and its system, whether HL7 v2 or FHIR wrote them."""
    system = system.strip().lower().rstrip("/")
    code = re.sub(r"^nom_", "mdc_", mdc_number(code.strip().lower()))
    return code, _SYSTEMS.get(system, system)


def mdc_number(code: str) -> str:
    """Philips writes an MDC number as partition and term in hex. Other codes pass unchanged."""
    if parts := re.fullmatch(r"([0-9a-f]{4})-([0-9a-f]{4})", code):
        return str(int(parts[1] + parts[2], 16))
    return code


SOURCES, MEANINGS, CODES = _load()
_KNOWN = {
    plain_code(name, code.system): code.meaning
    for code in CODES
    for name in (code.code, *code.names)
}
RADIOMETER = {code.meaning.signal: code.code for code in CODES if code.system == "Radiometer"}
"""The name under which Radiometer's analysers report each signal."""


def entry_of(code: str, system: str) -> Meaning | None:
    """Whatever the table says of a code, even that it is not ours."""
    code, system = plain_code(code, system)
    if system:
        return _KNOWN.get((code, system))
    return _KNOWN.get((code, "mdc")) or _KNOWN.get((code, "ln"))


def meaning_of(code: str, system: str = "") -> Meaning | None:
    """The signal of a code, or of a reference name such as NOM_TEMP_RECT or MDC_TEMP_RECT.

    `system` is an HL7 v2 name such as MDC, MDIL or LN, a FHIR address, or `radiometer`.
    """
    entry = entry_of(code, system)
    return entry if entry and entry.stands_alone else None
