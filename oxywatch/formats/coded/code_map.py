"""The `[codes]` of a map: what a site says that a code, or one channel of it, holds."""

from pathlib import Path
from typing import NamedTuple

from oxywatch.errors import InputError
from oxywatch.formats.coded.labels import Label
from oxywatch.formats.coded.meanings import meaning_in
from oxywatch.formats.files.map_file import Mapped, entries_in, faults_of_map, load_map
from oxywatch.formats.vocabulary.codes import Meaning, entry_of, plain_code
from oxywatch.formats.vocabulary.units import conversion, unit_named, usual_units
from oxywatch.monitor.signals import SIGNALS

IGNORE = "ignore"
IGNORED = Meaning("", IGNORE)


class Sense(NamedTuple):
    meaning: Meaning
    unit: str = ""
    """In place of the sender's."""
    usual_unit: str = ""
    """Where the sender states none."""

    def units(self, *stated: str) -> tuple[str, ...]:
        return (self.unit,) if self.unit else stated if any(stated) else (self.usual_unit,)


class CodeMap:
    """The vocabulary, overruled by the map file."""

    def __init__(self, path: Path | None = None) -> None:
        self._senses: dict[tuple[str, str, str], Sense] = {}
        self.entries = entries_in(load_map(path).codes)
        with faults_of_map(path):
            for key, entry in self.entries.items():
                name, _, channel = key.partition("@")
                system, _, code = name.rpartition("|")
                place = (*plain_code(code, system), channel.strip().lower())
                if not code.strip() or place in self._senses:
                    raise InputError(f"{key!r} must be a code, and be mapped only once")
                self._senses[place] = _sense(key, entry, entry_of(code, system), channel)

    def sense(self, label: Label, panel: Label | None = None) -> Sense | None:
        """None where neither the map nor the vocabulary knows any of its codes."""
        if mapped := self._senses and self._mapped(label):
            return mapped
        meaning = meaning_in(label, panel)
        return meaning and Sense(meaning)

    def _mapped(self, label: Label) -> Sense | None:
        for channel in (label.channel.lower(), ""):
            for sent in label.codes:
                code, system = plain_code(sent.code, sent.system)
                for place in ((code, system, channel), (code, "", channel)):
                    if place in self._senses:
                        return self._senses[place]
        return None


def _sense(key: str, entry: Mapped, known: Meaning | None, channel: str) -> Sense:
    entry.check(key, (IGNORE, *SIGNALS))
    if entry.signal == IGNORE:
        return Sense(IGNORED)
    if entry.unit:
        conversion(entry.signal, unit_named(entry.unit))
    # What a site has chosen comes first, unless it only adds a unit to a known code.
    meaning = Meaning(entry.signal, "", -2 if channel else -1)
    if meaning.event != "gas":  # a gas's place is its blood
        meaning = meaning._replace(place=key)
    if known and known.signal == entry.signal and entry.unit and not channel:
        meaning = known
    if entry.site and meaning.event == "gas":
        meaning = meaning._replace(place="venous" if entry.site == "other" else entry.site)
    own = usual_units(entry.signal)[0]
    return Sense(meaning, entry.unit, "" if own in ("%", "fraction") else own)
