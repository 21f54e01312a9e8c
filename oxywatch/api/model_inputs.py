"""Finds a model's inputs among a table's columns, under their own names or their usual ones."""

import re
from collections.abc import Sequence

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.unstated_units import converted, fitting_units
from oxywatch.formats.spreadsheet.vocabulary import choice_of, meaning_of, stated_unit
from oxywatch.formats.vocabulary.units import conversions, in_own_unit, known_as, usual_units
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import is_missing

_ALSO = {
    ("pao2_mmhg", ""): ("po2_mmhg",),
    ("sao2_pct", ""): ("so2_pct",),
    ("so2_pct", "svc"): ("svc_so2_pct", "svo2_pct"),
    ("so2_pct", "mixed_venous"): ("svo2_pct",),
}
"""By signal and site, the inputs that models know by another name."""
_EXACT = -np.inf


def inputs_among(labels: Sequence[str], wanted: Sequence[str]) -> dict[str, list[int]]:
    """For each input that is there, the columns that give it best."""
    ranks: dict[str, dict[int, float]] = {}
    for at, label in enumerate(labels):
        if _plain(label) in wanted:
            ranks.setdefault(_plain(label), {})[at] = _EXACT
        elif meaning := meaning_of(label):
            own = (meaning.name,) if meaning.site in ("", "arterial") else ()
            for name in {*own, *_ALSO.get((meaning.name, meaning.site), ())} & set(wanted):
                ranks.setdefault(name, {})[at] = meaning.rank
    return {
        name: [at for at, rank in each.items() if rank == min(each.values())]
        for name, each in ranks.items()
    }


def positions_of(
    what: str, labels: Sequence[str], required: Sequence[str], optional: Sequence[str]
) -> dict[str, int]:
    """Of each input that is there, and of the `site` of a table of blood gases."""
    found = inputs_among(labels, [*required, *optional, *["site"] * ("po2_mmhg" in required)])
    if absent := [name for name in required if name not in found]:
        raise InputError(f"{what} lacks {', '.join(absent)}")
    if repeated := [name for name, positions in found.items() if len(positions) > 1]:
        raise InputError(f"{what} repeats {', '.join(repeated)}")
    return {name: at for name, (at,) in found.items()}


def in_models_unit(name: str, label: str, values: Column) -> Column:
    """Raises InputError where neither the label nor the values show the unit."""
    if name == "fio2":
        # A fraction keeps every digit, which the exact lung model needs.
        return np.array([v if v <= 1 else in_own_unit(name, v, "") for v in values.tolist()])
    meaning = meaning_of(label)
    if _plain(label) == name or not meaning:
        return values
    units = fitting_units(meaning.name, values)
    if stated_unit(label):
        units = [unit] if (unit := known_as(meaning.unit, conversions(meaning.name))) else []
    if len(units) != 1:
        choices = " or ".join(units or usual_units(meaning.name))
        raise InputError(f"{label!r} needs a unit after it in brackets: {choices}")
    return converted(meaning.name, values, units[0])


def is_not_arterial(site: str) -> bool:
    """A column `Site` may also name a hospital, which says nothing of the blood."""
    return not is_missing(site) and choice_of("site", site) not in (None, "arterial")


def _plain(label: str) -> str:
    return re.sub(r"[\s_-]+", "_", label.lower())
