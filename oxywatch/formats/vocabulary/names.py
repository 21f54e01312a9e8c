"""The names that people, monitors and databases give to bedside signals.

A name stands for a code, so its place among a signal's sources is the one in the code table.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from oxywatch.formats.vocabulary.codes import MEANINGS, meaning_of
from oxywatch.monitor.signals import SIGNALS, carried_by

EXPLICIT = -1
"""The rank of a source that its user named as the signal itself."""


class Source(NamedTuple):
    signal: str
    rank: int = EXPLICIT
    """The lowest is preferred, as a line is to a cuff."""
    anywhere: bool = False
    """The probe may be on a toe, so it never stands in for another."""
    unit: str = ""
    """The one that the name implies."""


def _both_orders(first: str, second: str) -> str:
    return "|".join(f"{a} {b}|{b} {a}" for a, b in product(first.split("|"), second.split("|")))


def _temperature(places: str) -> str:
    return _both_orders("temp|t", places)


def _nirs(places: str) -> str:
    return _both_orders("nirs|rso2|sto2|sco2", places)


_LEFT, _RIGHT = (_both_orders("cerebral", side) + f"|{side}" for side in ("left|l", "right|r"))
# By a code or reference name, or else a signal. From WFDB, Vital Recorder, VSCapture and eICU.
_NAMES: Mapping[str, str] = {
    "NOM_ECG_CARD_BEAT_RATE": "ecg hr|hr ecg",
    "8867-4": "hr|heart rate",
    "NOM_PLETH_PULS_RATE": "pleth hr|spo2 pr",
    "NOM_PULS_RATE": "pulse|pulse rate",
    "NOM_PULS_OXIM_SAT_O2": "spo2|pleth spo2|pleth sat o2|pulse oximetry|pulse ox|sats",
    "NOM_PULS_OXIM_SAT_O2_ART_RIGHT": "spo2 r|spo2 right",
    "NOM_PULS_OXIM_SAT_O2_ART_LEFT": "spo2 l|spo2 left",
    "spo2_pre_pct": _both_orders("spo2|sat|sats", "preductal|pre|right hand|r hand") + "|preductal",
    "spo2_post_pct": _both_orders("spo2|sat|sats", "postductal|post|foot") + "|postductal|spo2po",
    "NOM_PRESS_BLD_VEN_CENT_MEAN": "cvp mean|cvpm|mean cvp",
    "NOM_PRESS_BLD_VEN_CENT": "cvp|central venous pressure",
    "glenn_mmhg": "glenn|glenn mean|svc pressure",
    "NOM_PRESS_BLD_ATR_LEFT_MEAN": "lap|lap mean|lapm|left atrial pressure|common atrial pressure",
    "NOM_PRESS_BLD_ATR_RIGHT_MEAN": "rap|rap mean|rapm|right atrial pressure",
    "NOM_TEMP_BLD": _temperature("blood") + "|bt pa",
    "NOM_TEMP_CORE": _temperature("core|central"),
    "NOM_TEMP_NASOPH": _temperature("naso|nasal|nasoph|nasopharyngeal|np"),
    "NOM_TEMP_ESOPH": _temperature("eso|esoph|oesoph|esophageal|oesophageal"),
    "NOM_TEMP_RECT": _temperature("rect|rectal"),
    "NOM_TEMP_VESICAL": _temperature("bladder|vesic|vesical|foley"),
    "NOM_TEMP_TYMP": _temperature("tymp|tympanic"),
    "NOM_TEMP": "temp|bt|t1 temp|temp 1",
    "NOM_TEMP_AXIL": _temperature("axil|axilla|axillary"),
    "NOM_SAT_O2_VEN": "svo2|venous sat|mixed venous sat",
    "MDC_SAT_O2_VEN_CENT": "scvo2",
    "nirs_left_pct": _nirs(_LEFT) + "|left cerebral nirs|cerebral nirs left|cerebral rso2 left|"
    "cerebral rso2 l",
    "nirs_right_pct": _nirs(_RIGHT) + "|right cerebral nirs|cerebral nirs right|"
    "cerebral rso2 right|cerebral rso2 r",
    "nirs_somatic_pct": _nirs("somatic|renal|flank") + "|rrso2|srso2",
    "nirs_cerebral_pct": _nirs("cerebral|brain|head") + "|crso2|scto2|cerebral oximetry|"
    "cerebral sat",
    "NOM_SAT_O2_TISSUE": "nirs|rso2",
    "NOM_CONC_AWAY_O2_INSP": "fio2|o2 fi|o2 insp|insp o2",
    "NOM_VENT_CONC_AWAY_O2_INSP": "set fio2|fio2 set|vent set fio2",
    "MDC_PRESS_AWAY_MEAN": "pmean|paw mean|mean paw|mpaw|mawp|mawp mbar|vent mawp",
    "NOM_AWAY_CO2_ET": "etco2|petco2|co2 et|away co2 et|end tidal co2",
    "NOM_OUTPUT_CARD": "co|cardiac output",
    "NOM_OUTPUT_CARD_CTS": "cco",
}
_IMPLIED_UNITS = {"mawpmbar": "mbar", "ventmawp": "mbar"}
_SECOND_PROBE = "t2temp"

# An arterial pressure is named by its place and its part. The first place also takes a letter
# for the part, as in ABPm.
_PRESSURE_PLACES = {
    "NOM_PRESS_BLD_ART_ABP": "abp|ibp|invasive|invasive bp|systemic|art line|art bp|art pressure|"
    "art blood pressure",
    "NOM_PRESS_BLD_ART": "art",
    "NOM_PRESS_BLD_ART_FEMORAL": "fap|fem|femoral",
    "NOM_PRESS_BLD_ART_UMB": "uap|uac",
    "NOM_PRESS_BLD_NONINV": "nbp|nibp|cuff|ni|non invasive|non invasive bp|"
    "non invasive blood pressure",
}
_PRESSURE_PARTS = (
    ("_SYS", "8480-6", "sbp|systolic|sys"),
    ("_DIA", "8462-4", "dbp|diastolic|dia|dias"),
    ("_MEAN", "8478-0", "mbp|map"),
)
_SHORT_FORMS = {
    "(?<=[a-z])02": "o2", "(oxygen|o2)?sat(uration)?": "sat", "temperature?": "temp",
    "arterial": "art", "venous": "ven",
}  # fmt: skip
_TRACK = re.compile(r"(?P<device>[A-Za-z][\w .+-]*)/(?P<name>[A-Za-z][\w%]*)")
_NO_DEVICE = re.compile(r"(?i).*o2|fo?etal|maternal|mother|target|set|alarm|limit")
"""PaO2/FiO2 is a ratio, and Target/SpO2 is no reading."""


def key(text: str) -> str:
    """What is left of a name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def name_key(text: str) -> str:
    """The same for a name's long and short forms, and where a zero was typed for the O of O2."""
    name = key(text)
    for long, short in _SHORT_FORMS.items():
        name = re.sub(long, short, name)
    return name


def _of_code(code: str) -> Source | None:
    meaning = meaning_of(code)
    if meaning and meaning.event == "vitals":
        return Source(meaning.signal, meaning.rank, meaning.anywhere)
    return None


def _pressure_names() -> Iterator[tuple[str, str]]:
    for suffix, unplaced, words in _PRESSURE_PARTS:
        parts = words + "|mean" * (suffix == "_MEAN")
        yield unplaced, f"{words}|{_both_orders('bp|blood pressure', parts)}"
        for code, places in _PRESSURE_PLACES.items():
            lettered = (place + suffix[1] for place in places.split("|") if place[-1] in "pt")
            yield code + suffix, "|".join([_both_orders(places, parts), *lettered])


def _sources() -> dict[str, Source]:
    known = {}
    for name in carried_by("vitals"):
        known[name_key(SIGNALS[name].label)] = known[name_key(name)] = Source(name)
    for code, names in (*_NAMES.items(), *_pressure_names()):
        source = Source(code) if code in SIGNALS else _of_code(code)
        assert source, code
        for name in map(name_key, names.split("|")):
            known[name] = source._replace(unit=_IMPLIED_UNITS.get(name, ""))
    known[_SECOND_PROBE] = known["temp"]._replace(rank=known["taxil"].rank + 1)
    return known


_SOURCES = _sources()


@lru_cache(maxsize=4096)
def source_named(name: str) -> Source | None:
    """Case and punctuation do not count, and nor does a device's name before a slash."""
    if re.match(r"(?i)(nom|mdc)[\W_]", name):
        return _of_code(re.sub(r"\W+", "_", name))
    return _SOURCES.get(name_key(name)) or _SOURCES.get(name_key(track_of(name)))


def is_elsewhere(signal: str, words: str) -> bool:
    """Whether the words name a place, such as the skin, at which a reading is not this signal."""
    others = (meaning for meaning in MEANINGS if meaning.of == signal and not meaning.signal)
    return any(re.search(rf"\b({other.words})\b", words.lower()) for other in others)


def track_of(name: str) -> str:
    """The HR of Solar8000/HR, or '' where the name is not a device's track."""
    found = _TRACK.fullmatch(name.strip())
    if not found or _NO_DEVICE.fullmatch(found["device"]) or name_key(found["device"]) in _SOURCES:
        return ""
    return found["name"]
