"""What ordinary headers, and the words in cells, mean."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, get_args

from oxywatch.errors import InputError
from oxywatch.formats.files.options import SITES
from oxywatch.formats.spreadsheet.comments import MARKS, said_in
from oxywatch.formats.vocabulary.names import EXPLICIT, is_elsewhere, key, name_key, source_named
from oxywatch.formats.vocabulary.units import is_unit as is_measure
from oxywatch.formats.vocabulary.units import known_as
from oxywatch.monitor.events import PHASES, Circulation
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.sites import site_of, unusable


class Heading(NamedTuple):
    name: str
    """A signal, or one of `ROLES`."""
    unit: str = ""
    site: str = ""
    rank: int = EXPLICIT
    """Of the columns that give one thing, the lowest is preferred, as a line is to a cuff."""
    anywhere: bool = False
    origin: str = ""
    """`UNSURE` for a name that both pumps and bedside charts use, or `MEASURED`."""


UNSURE, MEASURED = "unsure", "measured"
MEASURED_INDEX = "cardiac_index"
"""What a map calls an index of the heart's own output."""


_ROLES = {
    "time": "timestamp|date time|date and time|clock|clock time|time of day|chart time|local time|"
    "sample time|draw time|collection time|recorded at|measured at|zeit|uhrzeit|heure|hora|tijd",
    "date": "day|datum|fecha|date of surgery|surgery date|date of operation|operation date|op date|"
    "date of procedure|procedure date|case date|dos|op datum",
    "born": "dob|date of birth|birth date|geburtsdatum",
    "elapsed": "elapsed time|time elapsed|relative time|bypass time|cpb time|pump time|"
    "time on bypass|run time",
    "received": "received at|result time|store time",
    "patient": "patient id|pat id|pid|case|case id|case no|case number|subject|subject id|"
    "study id|stay id|pseudonym|patient unit stay id",
    "record_number": "mrn|medical record number|hospital number|nhs number",
    "patient_name": "full name|last name|surname",
    "parameter": "signal|variable|measurement|measure|item|label|name|channel|test|analyte|metric",
    "value": "result|reading|value num",
    "unit": "units|uom|value uom",
    "flag": "flags|abnormal flag|quality|validity|status|result status",
    "site": "sample site|sample type|specimen|specimen type|gas site|gas type",
    "sample": "sample id|sample no|sample number",
    "phase": "",
    "comment": "comments|event|events|note|notes|remark|remarks|annotation|annotations|marker|"
    "event marker|events comments|comments events|event comment|comment event|events notes|"
    "notes events|comments notes|kommentar|bemerkung",
    "circulation": "",
    "sex": "gender",
    "bed": "",
    "ignore": "",
}
ROLES = tuple(_ROLES)

# Bedside signals have their names in `vocabulary.names`.
_SIGNALS = {
    "flow_l_min": "arterial flow|cpb flow|bypass flow|ecmo flow|pump flow rate|pump blood flow",
    "ci_l_min_m2": "pump index|pump ci|pump flow index|blood flow index|indexed flow",
    "hb_g_dl": "hgb|thb|cthb|haemoglobin|hemoglobin",
    "hct_pct": "haematocrit|hematocrit|hkt",
    "sao2_pct": "arterial sat|arterial so2",
    "arterial_temp_c": "arterial temp|t art|temp art|arterial line temp|arterial blood temp|"
    "arterial outlet temp",
    "venous_temp_c": "venous temp|t ven|temp ven|venous line temp|venous blood temp|"
    "venous inlet temp",
    "lactate_mmol_l": "lac|lact|clac|laktat",
    "weight_kg": "wt|body weight|gewicht",
    "height_cm": "length|body length",
    "bsa_m2": "body surface area",
}
_OF_ORIGIN = {
    ("flow_l_min", UNSURE): "flow|flow rate|blood flow|q|qb",
    ("ci_l_min_m2", UNSURE): "ci|cardiac index",
    ("ci_l_min_m2", MEASURED): "measured ci|measured cardiac index|cci|continuous cardiac index",
    ("sao2_pct", UNSURE): "sao2",
}
_CHARTED_AS_CORE = "temp|patient temp|body temp"
"""A monitor's unnamed probe may lie anywhere, but a person charts the one that counts."""
_AIRWAY_UNITS = ("cmH2O", "mbar", "hPa")
_LONGEST_HEADER = 80
_NUMBER_OR_TIME = re.compile(r"-?[0-9][0-9 .,:/+TZ-]*")
_BRACKETS = re.compile(r"(?s)(.+?)[(\[]([^()\[\]]*)[)\]][^\w%]*")
_NESTED_BRACKETS = re.compile(r"(?s)(.+?)[(\[]([^()\[\]]*[(\[][^()\[\]]*[)\]][^()\[\]]*)[)\]]\W*")
_WORDS = {
    "pre_bypass": "pre cpb|pre",
    "bypass": "cpb|on bypass|on pump",
    "arrest": "dhca|circulatory arrest",
    "cerebral_perfusion": "acp|sacp",
    "weaning": "wean|coming off",
    "ultrafiltration": "muf|modified ultrafiltration",
    "post_bypass": "post cpb|post",
    "icu": "picu|cicu",
    "female": "f",
    "male": "m",
}
CHOICES: Mapping[str, tuple[str, ...]] = {
    "site": SITES,
    "phase": PHASES,
    "circulation": get_args(Circulation),
    "sex": ("female", "male"),
}


def is_unit(text: str) -> bool:
    """Whether it could stand after a header's name, or in a row of units."""
    return key(text) == "utc" or is_measure(text)


def _meanings() -> dict[str, Heading]:
    known: dict[str, Heading] = {}
    for name, aliases in (*_ROLES.items(), *_SIGNALS.items()):
        known |= dict.fromkeys(aliases.split("|"), Heading(name))
    known |= {role: Heading(role) for role in ROLES}
    for name, signal in SIGNALS.items():
        own_unit = signal.unit if "_" in name else ""
        known[name] = Heading(name, own_unit)
        if not source_named(signal.label):
            known[signal.label] = Heading(name)
    for (name, origin), aliases in _OF_ORIGIN.items():
        known |= dict.fromkeys(aliases.split("|"), Heading(name, origin=origin))
    core = source_named("core temp")
    assert core
    known |= dict.fromkeys(_CHARTED_AS_CORE.split("|"), Heading("temp_c", rank=core.rank))
    known["observation offset"] = Heading("elapsed", "min")  # eICU's
    for word, unit in (
        ("minute", "min"),
        ("min", "min"),
        ("second", "s"),
        ("sec", "s"),
        ("hour", "h"),
    ):
        known |= dict.fromkeys((word, word + "s"), Heading("elapsed", unit, rank=0))
    for label, name in (
        ("ph", "ph"),
        ("po2", "po2_mmhg"),
        ("pco2", "pco2_mmhg"),
        ("so2", "so2_pct"),
    ):
        for site, words in (
            ("arterial", "arterial|art|a|abg"),
            ("svc", "svc"),
            ("mixed_venous", "mixed venous"),
            ("other", "venous|ven|v|vbg"),
        ):
            for word in words.split("|"):
                for alias in (word + label, label + word, *[word + name] * ("_" in name)):
                    unit = SIGNALS[name].unit if "_" in alias else ""
                    known.setdefault(alias, Heading(name, unit, site))
    known |= {
        "svc sat": Heading("so2_pct", site="svc"),
        "paco2": Heading("pco2_mmhg", site="arterial"),
        "pvo2": Heading("po2_mmhg", site="other"),
        "pvco2": Heading("pco2_mmhg", site="other"),
    }
    return {name_key(alias): meaning for alias, meaning in known.items() if alias}


_MEANINGS = _meanings()
_WORD_MEANINGS = {key(alias): word for word, text in _WORDS.items() for alias in text.split("|")}


@lru_cache(maxsize=4096)
def meaning_of(header: str) -> Heading | None:
    if len(header) > _LONGEST_HEADER:
        return None
    whole = _named(header)
    # "MAP (mmHg)" has the letters of the field `map_mmhg`, but says less.
    if whole and key(header) == key(whole.name) and header.strip().lower() != whole.name:
        unsure = (whole.name, UNSURE) in _OF_ORIGIN
        return _in_parts(header) or whole._replace(origin=UNSURE * unsure)
    if whole:
        return whole._replace(unit="%") if "%" in header and not whole.unit else whole
    return _in_parts(header)


def _in_parts(header: str) -> Heading | None:
    """A name and then a unit. Words in brackets that are no unit may make it another thing."""
    if bracketed := _bracketed(header):
        name, unit = bracketed
        place, _, last = unit.rpartition(",")
        if place and is_unit(last):
            name, unit = f"{name} ({place})", last.strip()
        found = meaning_of(name)
        if found and found.name in SIGNALS:
            qualified = found.unit and not is_unit(found.unit)
            if qualified or is_elsewhere(found.name, unit):
                return None
            if "gas" in SIGNALS[found.name].events and not is_unit(unit):
                if unusable(unit):
                    return None
                if SIGNALS[found.name].events == ("gas",) and (site := choice_of("site", unit)):
                    return found._replace(site=site)
        if found:
            return found._replace(unit=unit or found.unit)
    for gap in re.finditer(r"[\s_,/.]+(?:in )?", header):
        found, unit = _named(header[: gap.start()]), header[gap.end() :]
        if found and is_unit(unit):
            return found._replace(unit=unit)
    return None


def _bracketed(header: str) -> tuple[str, str] | None:
    """A name, and what is in its last brackets. A unit may have its own, as mm[Hg] does."""
    nested = _NESTED_BRACKETS.fullmatch(header)
    found = nested if nested and is_unit(nested[2]) else _BRACKETS.fullmatch(header)
    return (found[1].strip(), found[2].strip()) if found else None


def may_be_name(cell: str) -> bool:
    """A quick test, since most of the cells among which a header is sought are values."""
    return not _NUMBER_OR_TIME.fullmatch(cell)


def in_its_unit(meaning: Heading) -> Heading:
    """A neonatal chart's MAP in cmH2O is the mean airway pressure."""
    if meaning.name == "map_mmhg" and known_as(meaning.unit, _AIRWAY_UNITS):
        return Heading("mean_airway_cmh2o", meaning.unit, rank=0)
    return meaning


def _named(name: str) -> Heading | None:
    if found := _MEANINGS.get(name_key(name)):
        return found
    if source := source_named(name):
        return Heading(source.signal, source.unit, rank=source.rank, anywhere=source.anywhere)
    return None


def stated_unit(header: str) -> str:
    """The unit in a header whose name may mean nothing to us."""
    if found := meaning_of(header):
        return found.unit
    bracketed = _bracketed(header[-_LONGEST_HEADER:])
    return bracketed[1] if bracketed and is_unit(bracketed[1]) else ""


def choice_of(role: str, cell: str) -> str | None:
    """Which of the role's choices a cell names."""
    own = {key(choice): choice for choice in CHOICES[role]}
    choice = own.get(key(cell)) or _WORD_MEANINGS.get(key(cell))
    if role == "site" and choice not in SITES:
        with suppress(InputError):
            choice = site_of(cell)
    if role == "phase" and choice is None:
        choice = next((s.what for s in said_in(cell) if s.what not in MARKS), None)
    return choice if choice in CHOICES[role] else None
