"""Which signal a value is, from all its codes and words. The most specific of them decides."""

import re
from functools import lru_cache

from oxywatch.formats.coded.labels import Label
from oxywatch.formats.vocabulary.codes import MEANINGS, Meaning, entry_of, plain_code
from oxywatch.monitor.sites import is_other_fluid

OTHER = Meaning("", "elsewhere")
"""Something that a broad code of ours also covers."""

GAS_PROPER = {"ph", "po2_mmhg", "pco2_mmhg", "so2_pct"}

_STANDARDS = ("ln", "mdc", "sct")
_ARTERIAL = ("map_mmhg", "sbp_mmhg", "dbp_mmhg")
_MEASURED_IN_MANY_PLACES = (*_ARTERIAL, "temp_c")
_BY_PLACE = {(meaning.signal, meaning.place): meaning for meaning in MEANINGS if not meaning.panel}
# Words for something else count first: an "invasive left atrial pressure" is no arterial line.
_BY_WORDS = [
    (re.compile(rf"\b({meaning.words})\b"), meaning)
    for meaning in sorted(MEANINGS, key=lambda m: (bool(m.signal), m.signal == m.of))
    if meaning.words
]
_NO_READING = re.compile(r"\b(target|goal|limit|threshold|maximum|minimum)\b")
_SETTING = re.compile(r"\bset(ting| ?point| rate| temp\w*| value)\b")
_VITAL_SIGNS = re.compile(r"(?i)\bvital|\b(85353-1|8716-3|74728-7|34565-2|46680005)\b")


@lru_cache(maxsize=4096)
def meaning_in(label: Label, panel: Label | None = None) -> Meaning | None:
    """None where no code is known. `panel` names the whole of which the value is a part."""
    meaning = _of_codes(label)
    if meaning and meaning.signal and _is_no_reading(meaning, _words(label)):
        return OTHER
    if meaning and meaning.broad and panel and meaning.signal in _ARTERIAL:
        whole = _of_codes(panel)
        if (
            whole
            and not whole.broad
            and whole.signal in ("", "cvp_mmhg", "atrial_mmhg", *_ARTERIAL)
        ):
            meaning = _moved(meaning, whole)
        elif place := _of_words(meaning, _words(panel)):
            meaning = _moved(meaning, place)
    if meaning and meaning.signal and meaning.event == "gas" and is_other_fluid(*_texts(label)):
        return OTHER
    return meaning if meaning is None or meaning.stands_alone else OTHER


def in_company(meaning: Meaning, *, of_a_gas: bool, of_vitals: bool) -> Meaning:
    """One code serves for a saturation whether an analyser or a bedside monitor measured it."""
    if of_a_gas and meaning.in_a_gas:
        return Meaning(meaning.in_a_gas, meaning.place, meaning.rank)
    if of_vitals and not of_a_gas and meaning.among_vitals:
        return Meaning(meaning.among_vitals, meaning.place, len(MEANINGS))
    return meaning


def names_vital_signs(*words: str) -> bool:
    """Whether an order or a category is one of vital signs."""
    return any(map(_VITAL_SIGNS.search, words))


def _is_no_reading(meaning: Meaning, words: str) -> bool:
    """A target or an alarm's limit may borrow the code of what it is for. FiO2 is a setting."""
    return bool(_NO_READING.search(words) or (meaning.signal != "fio2" and _SETTING.search(words)))


def _of_codes(label: Label) -> Meaning | None:
    entries = [(code, entry_of(code.code, code.system)) for code in label.codes]
    if not (known := [entry for _, entry in entries if entry]):
        return None
    meaning = min(known, key=_vagueness)
    if meaning.panel and (parts := [e for e in known if e.stands_alone and e.signal in _ARTERIAL]):
        return _moved(parts[0], meaning)
    if not meaning.broad:
        return meaning
    if place := _of_words(meaning, _words(label)):
        # Words may narrow it twice: from a saturation to an oximeter's, and to a postductal one.
        narrower = _of_words(place, _words(label)) if place.broad else None
        return _moved(meaning, narrower or place)
    if meaning.signal not in _MEASURED_IN_MANY_PLACES:
        return meaning
    unknown = (plain_code(code.code, code.system)[1] for code, entry in entries if not entry)
    strange_site = meaning.signal == "temp_c" and meaning.anywhere and any(label.site)
    return OTHER if strange_site or any(system in _STANDARDS for system in unknown) else meaning


def _vagueness(meaning: Meaning) -> tuple[int, ...]:
    """FHIR's profiles give an oximeter's reading a code of SaO2 as well, so a gas comes last."""
    if not meaning.signal:
        return (False,)
    return True, meaning.event == "gas", meaning.broad, not meaning.stands_alone, meaning.rank


def _of_words(meaning: Meaning, words: str) -> Meaning | None:
    family = "map_mmhg" if meaning.signal in _ARTERIAL else meaning.signal
    if not meaning.stands_alone:  # any line is invasive, so that does not make it an artery's
        words = re.sub(r"(?<!non )\binvasive", "", words)
    found = (place for pattern, place in _BY_WORDS if place.of == family and pattern.search(words))
    return next(found, None)


def _moved(meaning: Meaning, place: Meaning) -> Meaning:
    """Of a vein's or an atrium's pressures, only the mean is a signal."""
    if meaning.signal in _ARTERIAL and place.signal in _ARTERIAL:
        return _BY_PLACE[meaning.signal, place.place]
    return OTHER if meaning.signal in ("sbp_mmhg", "dbp_mmhg") else place


def _texts(label: Label) -> list[str]:
    return [*(code.text for code in label.codes), *label.site, *label.words]


def _words(label: Label) -> str:
    """With codes such as PAPm, but without reference names, which only repeat their codes."""
    texts = [*_texts(label), *(code.code for code in label.codes if code.code.isalpha())]
    texts = [text.lower() for text in texts if not text.startswith(("MDC_", "NOM_"))]
    return " ; ".join(re.sub(r"[\W_]+", " ", text) for text in texts)
