"""The `[columns]` and `[words]` of a map, for a table whose own names do not say enough."""

from oxywatch.errors import InputError
from oxywatch.formats.files.map_file import (
    Mapped,
    entries_in,
    faults_of_map,
    load_map,
    with_settings,
)
from oxywatch.formats.files.options import SITES, ReadOptions
from oxywatch.formats.spreadsheet.vocabulary import (
    CHOICES,
    MEASURED,
    MEASURED_INDEX,
    ROLES,
    Heading,
    choice_of,
    in_its_unit,
    may_be_name,
    meaning_of,
    stated_unit,
)
from oxywatch.monitor.numerals import is_missing
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.sites import unusable

UNDECIDED = "?"
TARGETS = (*ROLES, *SIGNALS, MEASURED_INDEX)


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


class ColumnMap:
    """Ordinary names, overruled by the map file, overruled by the command line."""

    def __init__(self, options: ReadOptions) -> None:
        file = load_map(options.map)
        self.options, columns = with_settings(options, file), entries_in(file.columns)
        with faults_of_map(options.map):
            _check(columns, file.words)
        self._entries = {_folded(name): entry for name, entry in columns.items()}
        self._words = {_folded(word): choice for word, choice in file.words.items()}
        self._units = {_folded(name): unit for name, unit in options.units.items()}
        self._named = [*file.columns]

    def meaning(self, label: str, unit: str = "", repeat: int = 1) -> Heading | None:
        """`unit` is one given beside the label. A repeated label is mapped as `label #2`."""
        if not (self._entries or may_be_name(label)):
            return None
        name = _folded(label if repeat == 1 else f"{label} #{repeat}")
        found, unit = meaning_of(label), "" if is_missing(unit) else unit
        if entry := self._entries.get(name):
            found = _mapped(entry, found, stated_unit(label) or unit)
        if found is None:
            return None
        bare = name.partition("(")[0].partition("[")[0].strip()
        unit = self._units.get(name) or self._units.get(bare) or found.unit or unit
        found = found._replace(unit="" if unit == UNDECIDED else unit)
        return found if entry else in_its_unit(found)

    def choice(self, role: str, cell: str) -> str | None:
        mapped = self._words.get(_folded(cell))
        return mapped if mapped in CHOICES[role] else choice_of(role, cell)

    def unusable(self, specimen: str) -> str | None:
        """Why a specimen is no patient's blood, unless the map gives it a site."""
        return None if self._words.get(_folded(specimen)) in SITES else unusable(specimen)

    def absent(self, labels: list[str]) -> list[str]:
        """The map's columns that a table lacks."""
        present = set(map(_folded, labels))
        return [name for name in self._named if _folded(name) not in present]


def _mapped(entry: Mapped, recognised: Heading | None, stated: str) -> Heading:
    name, origin = entry.signal, ""
    if name == MEASURED_INDEX:
        name, origin = "ci_l_min_m2", MEASURED
    # A signal's name states its unit, unless the table states another.
    unit = entry.unit or stated or (SIGNALS[name].unit if name in SIGNALS else "")
    # A cuff that a drafted map names is still a cuff.
    meaning = recognised if recognised and recognised.name == name else Heading(name)
    return meaning._replace(unit=unit, site=entry.site, origin=origin)


def _check(columns: dict[str, Mapped], words: dict[str, str]) -> None:
    for column, entry in columns.items():
        entry.check(column, TARGETS)
    choices = [choice for group in CHOICES.values() for choice in group]
    for word, choice in words.items():
        if choice not in choices:
            raise InputError(f"the word {word!r} must stand for one of {', '.join(choices)}")
