"""The OBX segments of an order: what each measures, and its value unless it is flagged."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from oxywatch.errors import InputError
from oxywatch.formats.coded.code_map import IGNORED, CodeMap, Sense
from oxywatch.formats.coded.flags import bound_in, doubt_in
from oxywatch.formats.coded.labels import NOT_OURS, UNKNOWN, Label, SentCode, Skipped, skipped
from oxywatch.formats.hl7.segments import Segment, first
from oxywatch.formats.vocabulary.analytes import may_be_analyte
from oxywatch.formats.vocabulary.codes import Meaning, entry_of, plain_code
from oxywatch.formats.vocabulary.values import value_of
from oxywatch.monitor.signals import SIGNALS

WITHDRAWN = {"W", "D"}
NOT_OBTAINED = {"X", "I", "N", "O"}
SPECIMEN_ROW = re.compile(r"(?i)31208-2|66746-9|(specimen|sample)[ _]?(type|source|site)?")

_RADIOMETER_ORIGINS = ("M", "C", "I", "E")
"""Measured, calculated, entered and estimated."""
_RADIOMETER_DEFAULT = "D"
"""A value that nobody entered."""
_NAMING = (3, 4, 17, 18, 20)
"""The fields of the code, channel, method, device and site."""
_WAVEFORMS = ("NA", "MA", "CD", "ED")
_NUMBERED = re.compile(r"(?<![Oo_])\d$")
"""Neither rSO2 nor a reference name is."""
_PDS_MODULE = re.compile(r"21\d\d")
_PDS_NO_VALUE = re.compile(r"-100(\.0*)?")


@dataclass(slots=True)
class Translation:
    events: list[dict[str, Any]] = field(default_factory=list)
    """Ready for `Intake.add`, but with `unnamed` in place of `patient` where the message names
    nobody. That holds the bed and the sender."""
    refusals: list[str] = field(default_factory=list)
    """Why each value or event was left out."""
    ignored: str = ""
    """Why a sound message, or part of one, reaches no patient."""
    skipped: list[Skipped] = field(default_factory=list)
    known: list[tuple[Label, str]] = field(default_factory=list)
    """Each label that stands for a signal."""


class Obx(NamedTuple):
    meaning: Meaning
    label: Label
    status: str
    time: str
    text: str
    value: float | None
    questioned: bool

    def skip(self, why: str, found: Translation) -> None:
        if self.value is not None:
            found.skipped.append(skipped(self.label, why, self.text))


def observations(
    segments: list[Segment], sender: str, codes: CodeMap, found: Translation
) -> list[Obx]:
    """Each OBX of a signal, the preferred sources first. The rest are noted as skipped."""
    panel = Label(tuple(_codes(first(segments, "OBR").parts(4))))
    from_mindray = "mindray" in f"{sender} {panel.text} {panel.key}".lower()
    rows = [segment for segment in segments if segment.name == "OBX"]
    devices = dict(_flagged_devices(rows))
    repeats: Counter[tuple[Label, str]] = Counter()
    results = []
    for obx in rows:
        label, time = _label(obx.as_sent(*_NAMING), from_mindray), stated_time(obx.get(14))
        repeats[label, time] += 1
        if (count := repeats[label, time]) > 1:
            label = label._replace(channel=f"{label.channel}#{count}")
        # A structured number is `^7.4`, or `>^20` when it is only a bound.
        text = "".join(obx.parts(5))
        sense = codes.sense(label, panel) or _by_name(label, codes)
        if sense and sense.meaning.signal and obx.get(2).upper() not in _WAVEFORMS:
            inherited = [doubt for path, doubt in devices.items() if label.channel.startswith(path)]
            found.known.append((label, sense.meaning.signal))
            value = _value(obx, text, sense, label, "".join(inherited[:1]), found)
            status = obx.get(11).upper()
            results.append(Obx(sense.meaning, label, status, time, text, value, "?" in text))
        elif text and not (sense and sense.meaning == IGNORED) and not describes_specimen(obx):
            found.skipped.append(skipped(label, NOT_OURS if sense else UNKNOWN, text))
    return sorted(results, key=lambda observation: observation.meaning.rank)


def describes_specimen(obx: Segment) -> bool:
    return any(map(SPECIMEN_ROW.fullmatch, obx.parts(3)))


def stated_time(text: str) -> str:
    """Mindray writes zeros for no time."""
    return text if text.strip("0") else ""


def flags_of(obx: Segment) -> list[str]:
    return [flag for repeat in obx.repeats(8) for flag in repeat[:1]]


def _codes(parts: list[str]) -> Iterator[SentCode]:
    for at in (0, 3, 9):
        code, text, system = [*parts[at : at + 3], "", "", ""][:3]
        if code or text:
            yield SentCode(code or text, system, text)


@lru_cache(maxsize=4096)
def _label(naming: tuple[str, ...], from_mindray: bool) -> Label:
    """`naming` is an OBX's `_NAMING` fields as sent, which a monitor repeats in every message."""
    separators, *texts = naming
    obx = Segment(separators, ["OBX", *texts])
    code_at, channel_at, method_at, device_at, site_at = range(1, len(naming))
    codes, channel = tuple(_codes(obx.parts(code_at))), "^".join(obx.parts(channel_at))
    if len(codes) == 1 and not codes[0].system:
        code, _, text = codes[0]
        short = code.isdecimal() and len(code) <= 4
        if short and (from_mindray or _PDS_MODULE.fullmatch(channel)):
            codes = (SentCode(code, "PDS", text),)
        elif text in _RADIOMETER_ORIGINS:
            codes = (SentCode(code, "Radiometer"),)
    site, method = (tuple(filter(None, obx.parts(at)[:2])) for at in (site_at, method_at))
    if channel in ("", "0"):
        channel = next((code.text for code in codes if _numbers_a_probe(code)), "")
    elif channel[0].isalpha():  # such as "Skin" or "Left"
        method += (channel,)
    return Label(codes, channel, site, method, "" if channel else obx.get(device_at))


def _numbers_a_probe(code: SentCode) -> bool:
    """As T1 and T2 do, under a code that does not say where the probe lies."""
    entry = entry_of(code.code, code.system)
    return bool(entry and entry.anywhere and _NUMBERED.search(code.text))


def _by_name(label: Label, codes: CodeMap) -> Sense | None:
    """For a code that is not known: its reference name, a PDS line's label or an analyte's name."""
    systems = {plain_code(code.code, code.system)[1] for code in label.codes}
    if not label.codes or systems & {"ln", "sct"}:
        return None
    code, system, text = label.codes[0]
    if text.startswith(("MDC_", "NOM_")):
        name = SentCode(text, "MDC")
    elif system == "PDS" and ("-" in text or text == "EtCO2"):
        name = SentCode(text, system)
    elif text != _RADIOMETER_DEFAULT and may_be_analyte(code, system, text):
        name = SentCode(code, "Radiometer", text)
    else:
        return None
    return codes.sense(label._replace(codes=(name,)))


def _flagged_devices(rows: list[Segment]) -> Iterator[tuple[str, str]]:
    """In IHE's tree, the flags of a device such as 1.2.0.0 hold for all that starts `1.2.`."""
    for obx in rows:
        if obx.get(4).endswith(".0") and not obx.get(5) and (doubt := doubt_in(flags_of(obx))):
            yield re.sub(r"(\.0)+$", "", obx.get(4)) + ".", doubt


def _value(
    obx: Segment, text: str, sense: Sense, label: Label, doubt: str, found: Translation
) -> float | None:
    signal, flags = sense.meaning.signal, flags_of(obx)
    is_pds = label.codes[0].system == "PDS"
    if obx.get(11).upper() in WITHDRAWN or (is_pds and _PDS_NO_VALUE.fullmatch(text)):
        return None
    # A gas that its analyser questions is kept, and says so. A monitor will soon send another.
    questioned = "?" in text and sense.meaning.event != "gas"
    doubt = doubt or doubt_in([*flags, "?" * questioned])
    if obx.get(11).upper() in NOT_OBTAINED:
        doubt = doubt or doubt_in(["NAV"])
    if doubt:
        if any(map(str.isdecimal, text)):
            found.skipped.append(skipped(label, doubt, text.lstrip("?")))
        return None
    units = (SIGNALS[signal].unit,) if is_pds and not obx.get(6) else obx.parts(6)[:2]
    try:
        if sum(map(bool, obx.parts(5)[1:])) > 1:
            raise InputError(f"{signal} is not a number")
        if any(any(repeat) for repeat in obx.repeats(5)[1:]):
            raise InputError(f"{signal} has several values in one OBX")
        number = text.lstrip("? ")
        bound = "" if number[:1] in "<>" else bound_in(flags)
        return value_of(signal, bound + number, *sense.units(*units))
    except InputError as error:
        found.refusals.append(str(error))
        return None
