"""What a specimen is and where it was drawn, from the words and codes that describe it.

Letter codes such as BLDA and PLR are from HL7's tables 0070 and 0487, and numbers from SNOMED CT.
"""

import re
import unicodedata
from functools import lru_cache

from oxywatch.errors import InputError

CONTROL = "a quality-control sample"
OTHER_FLUID = "a specimen that is not blood"


def _any_of(*phrases: str) -> re.Pattern[str]:
    """Whole words. `^` and `$` bound one description, for letters that mean nothing in a phrase."""
    return re.compile(rf"\b({'|'.join(phrases)})\b", re.MULTILINE)


_ELSEWHERE = _any_of(
    "capillary|kapillar|^cap$|bldc|122554006|heel ?(stick|prick)",
    "cord|bldco|ecmo|circuit|oxygenator|(pre|post) ?(membrane|oxy)",
    "jugular bulb|coronary sinus|left atri(um|al)|(left|right) ventricle|intraosseous",
)
_MIXED = _any_of(
    "mix|mixed( ?venous)?|gemischt ?venos|bldmv|^mv$|116176007",
    "pulmonary arter(y|ial)|pa (line|catheter)|swan ganz",
)
_SVC = _any_of("svc|superior vena cava|vena cava superior|glenn|48345005")
_VENOUS = _any_of(
    "ven|venous|(zentral)?venos|vein|bldv|vbg|^v$|122555007",
    "central line|cvc|cvl|uvc|picc|jugular|ivc|inferior vena cava|right atri(um|al)",
)
_ARTERIAL = _any_of("art|arterial|arteriell|artery|blda|abg|^a$|a ?line|uac|122552005")
_OTHER_FLUID = _any_of(
    "csf|cerebrospinal|spinal(?! an(a?esth))|liquor|258450006",
    "urine?|urinalysis|^ur[ct]?$|122575003",
    "pleural?|plr|418564007|pericardial|peritoneal|ascit(es|ic)|synovial|snv|amniotic|amn",
    "fluid|fld|^flu$|drain(age)?|dialysate|effluent|gastric|bile|stool|saliva|sputum|sweat",
    # Blood, but not the child's.
    "cardioplegia|prime|perfusate|cell saver|^prbcs?$|(p?rbc|blood|donor) (unit|bag)|donor blood",
    "packed (red )?(blood )?cells|fo?etal (scalp|blood)|maternal blood",
)
_FLUID_NAME = (
    "((left|right) )?(csf|liquor|urine|dialysate|(cerebro ?spinal|spinal|pleural|pericardial"
    "|peritoneal|ascitic|synovial|amniotic|gastric|(chest )?drain|body) fluid)"
)
_SPECIMEN = "(specimen|sample)"
_FLUID_ALONE = re.compile(f"{_FLUID_NAME}( {_SPECIMEN})?")
_FLUID_STATED = re.compile(
    f"{_SPECIMEN}( type| source)?( is| of)? ({_FLUID_NAME}|pleural|ascites|fluid)"
)
_BLOOD = _any_of("blood|bld|wb")
_CONTROL = _any_of(
    r"proficiency|quality (check|assurance|assessment)|^quality$|[ei]?qc|controls?",
    r"calibrat\w+|verification|demo",
)
_NO_CONTROL = _any_of(
    "(press(ure)?|vol(ume)?|assist(ed)?|flow|dual|adaptive|simv|a ?c|[pv]c) controls?",
    "(glucose|glyca?emic|infection|pain|rate|source|temperature) control",
    r"control (mode|mandatory|vent\w*)",
)


def site_of(*descriptions: str) -> str | None:
    """A gas event's `site`, or None where nothing states one. Plain venous blood is `other`."""
    text = _words(descriptions)
    if _ELSEWHERE.search(text):
        return "other"
    text, mixed = _MIXED.subn("", text)
    svc = _SVC.search(text)
    venous, arterial = mixed or svc or _VENOUS.search(text), _ARTERIAL.search(text)
    if venous and arterial:
        raise InputError("the specimen is called both arterial and venous, so its site is left out")
    if venous:
        return "svc" if svc else "mixed_venous" if mixed else "other"
    return "arterial" if arterial else None


def is_other_fluid(*descriptions: str) -> bool:
    """Whether the specimen is something other than blood, such as spinal fluid or urine."""
    return bool(_OTHER_FLUID.search(_words(descriptions)))


def notes_other_fluid(note: str) -> bool:
    """Whether free text is a fluid's name, or says "Specimen: CSF". A mention is not enough."""
    if "?" in note:
        return False
    clauses = map(_plain, re.split(r"[.,;(]", note))
    return bool(_FLUID_ALONE.fullmatch(_plain(note))) or any(map(_FLUID_STATED.fullmatch, clauses))


def is_blood(*descriptions: str) -> bool:
    """Whether the specimen is said to be blood, or to come from a vessel."""
    text = _words(descriptions)
    return any(kind.search(text) for kind in (_BLOOD, _ARTERIAL, _VENOUS, _SVC, _MIXED, _ELSEWHERE))


def is_control(*descriptions: str) -> bool:
    """Whether the specimen is a test of the analyser. A ventilator's "Pressure Control" is not."""
    return bool(_CONTROL.search(_NO_CONTROL.sub("", _words(descriptions))))


def unusable(*descriptions: str) -> str | None:
    """Why the specimen's results are not those of a patient's blood, or None."""
    if is_control(*descriptions):
        return CONTROL
    return OTHER_FLUID if is_other_fluid(*descriptions) else None


def _words(descriptions: tuple[str, ...]) -> str:
    """A line of plain words and numbers for each description."""
    return "\n".join(map(_plain, descriptions))


@lru_cache(maxsize=1024)
def _plain(description: str) -> str:
    unaccented = unicodedata.normalize("NFKD", description).lower().replace("\u0308", "")
    return " ".join(re.findall(r"[a-z]+|\d+", unaccented))
