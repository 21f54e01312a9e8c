"""What ordinary headers, and the words in cells, mean."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, get_args

from oxywatch.errors import InputError
from oxywatch.formats.files.options import SITES
from oxywatch.formats.vocabulary.sites import site_of
from oxywatch.formats.vocabulary.units import is_unit as is_measure
from oxywatch.monitor.events import PHASES, Circulation
from oxywatch.monitor.signals import SIGNALS


class Heading(NamedTuple):
    name: str
    """A signal, or one of `ROLES`."""
    unit: str = ""
    site: str = ""
    standby: bool = False
    """Used only if no other column gives the signal, as a cuff's pressure is."""


_ROLES = {
    "time": "timestamp|date time|date and time|clock|clock time|time of day|chart time|local time|"
    "sample time|draw time|collection time|recorded at|measured at|zeit|uhrzeit|heure|hora|tijd",
    "date": "day|datum|fecha",
    "elapsed": "elapsed time|time elapsed|relative time|bypass time|cpb time|pump time|"
    "time on bypass|run time",
    "received": "received at|result time|store time",
    "patient": "patient id|pat id|pid|case|case id|case no|case number|subject|subject id|"
    "study id|stay id|pseudonym",
    "record_number": "mrn|medical record number|hospital number|nhs number",
    "patient_name": "full name|last name|surname",
    "parameter": "signal|variable|measurement|measure|item|label|name|channel|test|analyte|metric",
    "value": "result|reading|value num",
    "unit": "units|uom|value uom",
    "site": "sample site|sample type|specimen|specimen type|gas site|gas type",
    "sample": "sample id|sample no|sample number",
    "phase": "",
    "circulation": "",
    "sex": "gender",
    "bed": "",
    "ignore": "",
}
ROLES = tuple(_ROLES)

_SIGNALS = {
    "flow_l_min": "flow|blood flow|arterial flow|art flow|q|qb|cpb flow|flow rate|pump flow rate",
    "ci_l_min_m2": "ci|cardiac index|pump index|pump flow index|blood flow index|indexed flow",
    "hb_g_dl": "hgb|thb|cthb|haemoglobin|hemoglobin",
    "hct_pct": "haematocrit|hematocrit|hkt",
    "sao2_pct": "arterial sat|arterial so2",
    "svo2_pct": "scvo2|venous sat|mixed venous sat",
    "temp_c": "core temp|patient temp|body temp",
    "arterial_temp_c": "arterial temp|t art|temp art|arterial line temp|arterial blood temp|"
    "arterial outlet temp",
    "venous_temp_c": "venous temp|t ven|temp ven|venous line temp|venous blood temp|"
    "venous inlet temp",
    "hr_bpm": "hr|ecg hr",
    "spo2_pct": "pulse oximetry",
    "map_mmhg": "mean arterial pressure|abp mean|abpm|art mean|artm|mean bp|mbp|mean abp|"
    "arterial pressure mean",
    "cvp_mmhg": "central venous pressure|cvp mean|cvpm",
    "glenn_mmhg": "glenn|svc pressure",
    "atrial_mmhg": "lap|left atrial pressure|common atrial pressure",
    "nirs_left_pct": "nirs l|left nirs|rso2 left|rso2 l|left rso2|left cerebral nirs|"
    "cerebral nirs left|cerebral rso2 left|cerebral rso2 l",
    "nirs_right_pct": "nirs r|right nirs|rso2 right|rso2 r|right rso2|right cerebral nirs|"
    "cerebral nirs right|cerebral rso2 right|cerebral rso2 r",
    "nirs_somatic_pct": "somatic nirs|renal nirs|nirs renal|rso2 somatic|somatic rso2",
    "mean_airway_cmh2o": "pmean|paw mean|mean paw|mpaw",
    "cardiac_output_l_min": "co|cco",
    "lactate_mmol_l": "lac|lact|clac|laktat",
    "weight_kg": "wt|body weight|gewicht",
    "height_cm": "length|body length",
    "bsa_m2": "body surface area",
}
_STANDBY = {
    "hr_bpm": "pulse|pulse rate",
    "map_mmhg": "nibp mean|nbp mean|nibpm|nbpm|nimap",
    "temp_c": "nasopharyngeal temp|naso temp|oesophageal temp|esophageal temp|rectal temp|"
    "bladder temp|np temp|esoph temp|oesoph temp",
}
_SHORT_FORMS = {
    "(?<=[a-z])02": "o2", "(oxygen|o2)?sat(uration)?": "sat", "temperature?": "temp",
    "arterial": "art", "venous": "ven",
}  # fmt: skip
_WORDS = {
    "pre_bypass": "pre cpb|pre",
    "bypass": "cpb|on bypass|on pump",
    "arrest": "dhca|circulatory arrest",
    "cerebral_perfusion": "acp|sacp",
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


def key(text: str) -> str:
    """What is left of a name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def is_unit(text: str) -> bool:
    """Whether it could stand after a header's name, or in a row of units."""
    return key(text) == "utc" or is_measure(text)


def _name_key(header: str) -> str:
    """The same for a name's long and short forms, and where a zero was typed for the O of O2."""
    name = key(header)
    for long, short in _SHORT_FORMS.items():
        name = re.sub(long, short, name)
    return name


def _meanings() -> dict[str, Heading]:
    known: dict[str, Heading] = {}
    for table in (_ROLES, _SIGNALS, _STANDBY):
        for name, aliases in table.items():
            known |= dict.fromkeys(aliases.split("|"), Heading(name, standby=table is _STANDBY))
    known |= {role: Heading(role) for role in ROLES}
    for name, signal in SIGNALS.items():
        own_unit = signal.unit if "_" in name else ""
        known |= {signal.label: Heading(name), name: Heading(name, own_unit)}
    for word, unit in (
        ("minute", "min"),
        ("min", "min"),
        ("second", "s"),
        ("sec", "s"),
        ("hour", "h"),
    ):
        known |= dict.fromkeys((word, word + "s"), Heading("elapsed", unit, standby=True))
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
    return {_name_key(alias): meaning for alias, meaning in known.items() if alias}


_MEANINGS = _meanings()
_WORD_MEANINGS = {key(alias): word for word, text in _WORDS.items() for alias in text.split("|")}


@lru_cache(maxsize=4096)
def meaning_of(header: str) -> Heading | None:
    if len(header) > 80:
        return None
    if found := _MEANINGS.get(_name_key(header)):
        return found._replace(unit="%") if "%" in header and not found.unit else found
    if bracketed := re.fullmatch(r"(.+?)[(\[]([^()\[\]]*)[)\]]\W*", header, re.DOTALL):
        found = meaning_of(bracketed[1])
        return found and found._replace(unit=bracketed[2].strip() or found.unit)
    for gap in re.finditer(r"[\s_,/.]+(?:in )?", header):
        found, unit = _MEANINGS.get(_name_key(header[: gap.start()])), header[gap.end() :]
        if found and is_unit(unit):
            return found._replace(unit=unit)
    return None


def stated_unit(header: str) -> str:
    """The unit in a header whose name may mean nothing to us."""
    if found := meaning_of(header):
        return found.unit
    bracketed = re.search(r"[(\[]([^()\[\]]*)[)\]]\W*$", header)
    return bracketed[1] if bracketed and is_unit(bracketed[1]) else ""


def choice_of(role: str, cell: str) -> str | None:
    """Which of the role's choices a cell names."""
    own = {key(choice): choice for choice in CHOICES[role]}
    choice = own.get(key(cell)) or _WORD_MEANINGS.get(key(cell))
    if role == "site" and choice not in SITES:
        with suppress(InputError):
            choice = site_of(cell)
    return choice if choice in CHOICES[role] else None
