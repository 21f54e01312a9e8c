"""Whether a sender's own code, which is spelt like one of Radiometer's, means the same."""

import re
from functools import lru_cache

from oxywatch.formats.vocabulary.codes import CODES, entry_of
from oxywatch.formats.vocabulary.names import key

_SPELLINGS = {name for c in CODES if c.system == "Radiometer" for name in (c.code, *c.names)}
_LABELS = {
    "pH": r"\b(p|a|v)?ph\b",
    "pCO2": "co2|carbon dioxide|kohlendioxid",
    "pO2": "o2|oxyg|sauerstoff",
    "sO2": "o2|oxyg|sauerstoff|sat",
    "FIO2": "o2|oxyg|sauerstoff",
    "tHb": "hb|hgb|moglobin",
    "Hct": "hct|hkt|pcv|mato[ck]rit|packed cell",
    "Lac": r"la[ck]t|\bc?lac\b",
}
_BY_MEANING = {entry_of(name, "Radiometer"): words for name, words in _LABELS.items()}


@lru_cache(maxsize=4096)
def may_be_analyte(code: str, system: str, label: str) -> bool:
    """Its label decides. With none, another system's code must match even in case, as pH does."""
    if not (words := _BY_MEANING.get(entry_of(code, "Radiometer"))):
        return True  # only a map can give it a meaning
    if system.lower() == "radiometer":
        return True
    if len(label) <= 1:  # one letter says how an analyser came by the value
        return not system or code in _SPELLINGS
    return key(label) == key(code) or bool(re.search(words, label.lower().replace("_", " ")))
