"""A bedside monitor's named channels, as `vitals`: which to use, in what unit, and when."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.zeros import without_dropouts
from oxywatch.formats.vocabulary.units import in_own_unit, unit_named
from oxywatch.models.oxygen import Column
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import MINUTE_MS

# The names of WFDB, Vital Recorder and VSCapture, in tiers. Only the first tier that has values is
# used, so two probes are never mixed. Within a tier, later names fill the gaps of earlier ones.
_NAMES: Mapping[str, Sequence[str]] = {
    "hr_bpm": (
        "HR ECG_HR NOM_ECG_CARD_BEAT_RATE "
        "PULSE PLETH_HR NOM_PLETH_PULS_RATE NOM_PULS_OXIM_PULS_RATE NOM_PULS_RATE",
    ),
    "spo2_pct": ("SpO2 PLETH_SPO2 PLETH_SAT_O2 NOM_PULS_OXIM_SAT_O2",),
    "map_mmhg": (
        "ABP_MEAN ART_MEAN ART_MBP ABPm ARTm MAP FEM_MBP UAP_MEAN NOM_PRESS_BLD_ART_ABP_MEAN "
        "NOM_PRESS_BLD_ART_MEAN NOM_PRESS_BLD_ART_UMB_MEAN "
        "NBP_MEAN NBPm NIBP_MEAN NIBP_MBP NOM_PRESS_BLD_NONINV_MEAN",
    ),
    "cvp_mmhg": ("CVP_MEAN CVPm CVP NOM_PRESS_BLD_VEN_CENT_MEAN",),
    "atrial_mmhg": (
        "LAP_MEAN LAP NOM_PRESS_BLD_ATR_LEFT_MEAN",
        "RAP_MEAN RAP NOM_PRESS_BLD_ATR_RIGHT_MEAN",
    ),
    "temp_c": (
        "Tblood BLOODT BT_PA NOM_TEMP_BLD",
        "Tcore TEMP_CORE NOM_TEMP_CORE",
        "Tnaso TEMP_NASOPH NOM_TEMP_NASOPH",
        "Tesoph TEMP_ESOPH NOM_TEMP_ESOPH",
        "Trect TEMP_RECT NOM_TEMP_RECT",
        "TEMP BT T1_Temp NOM_TEMP",
        "T2_Temp",
    ),
    "svo2_pct": ("SvO2 NOM_SAT_O2_VEN", "ScvO2 NOM_SAT_O2_VEN_CENT"),
    "glenn_mmhg": ("GLENN GLENN_MEAN",),
    "nirs_left_pct": ("SCO2_L",),
    "nirs_right_pct": ("SCO2_R",),
    "fio2": ("FIO2 O2_FI O2_INSP NOM_CONC_AWAY_O2_INSP",),
    "mean_airway_cmh2o": ("NOM_PRESS_AWAY_INSP_MEAN",),
    "cardiac_output_l_min": ("CO CCO NOM_OUTPUT_CARD NOM_OUTPUT_CARD_CTS",),
}


class Trace(NamedTuple):
    """Values of one signal in its own unit, with no NaN."""

    time_ms: Column
    values: Column
    lines: np.ndarray
    """Where each stands in its file, or 0."""


class Channel(NamedTuple):
    name: str
    unit: str
    time_ms: Column
    values: Column
    lines: Sequence[int] = ()


class Source(NamedTuple):
    signal: str
    tier: int
    place: int


def _key(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.rpartition("/")[2].lower())


_SOURCES = {
    _key(name): Source(signal, tier, place)
    for signal, tiers in _NAMES.items()
    for tier, names in enumerate(tiers)
    for place, name in enumerate((f"{signal} {names}" if tier == 0 else names).split())
}


def is_known(name: str) -> bool:
    """Case, punctuation and a device's name before a slash do not count."""
    return _key(name) in _SOURCES


@lru_cache(maxsize=4096)
def signal_of(name: str) -> str:
    return _SOURCES[_key(name)].signal


def add_channels(channels: Iterable[Channel], options: ReadOptions, intake: FileIntake) -> None:
    """Adds channels whose names are known."""
    offered: dict[str, list[tuple[Source, str, Trace]]] = defaultdict(list)
    for channel in channels:
        source = _SOURCES[_key(channel.name)]
        try:
            values = without_dropouts(source.signal, channel.name, channel.values, intake)
            unit = options.units.get(channel.name, channel.unit)
            series = _series(channel._replace(values=values), source.signal, unit)
        except InputError as error:
            intake.reject(f"{error}; state it with --unit '{channel.name}=UNIT'", intake.source)
            continue
        if len(series.values):
            offered[source.signal].append((source, channel.name, series))
    for signal, candidates in offered.items():
        candidates.sort(key=lambda candidate: candidate[0])
        used = [(name, one) for source, name, one in candidates if source[1] == candidates[0][0][1]]
        if len(candidates) > 1:
            intake.note(f"{signal} is from {', else '.join(name for name, _ in used)}")
        add_best(signal, [series for _, series in used], intake.patient, intake.source, intake)


def add_best(
    signal: str, sources: Iterable[Trace], patient: str, origin: str, intake: FileIntake
) -> None:
    """Adds each value unless an earlier source has a possible one less than a minute away."""
    taken_ms = np.array([-np.inf, np.inf])
    traces = list(sources)
    # A loose lead gives a heart rate of zero, which any source that still reads must overrule.
    reading = [Trace(*(column[t.values != 0] for column in t)) for t in traces]
    for series in reading + [Trace(*(column[t.values == 0] for column in t)) for t in traces]:
        after = taken_ms.searchsorted(series.time_ms)
        gap_ms = np.minimum(taken_ms[after] - series.time_ms, series.time_ms - taken_ms[after - 1])
        time_ms, values, lines = (column[gap_ms >= MINUTE_MS] for column in series)
        numbers = [line or None for line in lines.tolist()]
        whole_ms = np.rint(time_ms).astype(np.int64)
        intake.add_columns("vitals", patient, whole_ms, {signal: values}, origin, numbers)
        possible = (values >= SIGNALS[signal].low) & (values <= SIGNALS[signal].high)
        taken_ms = np.union1d(taken_ms, time_ms[possible])


def without_steps_back(time_ms: Column, lines: Sequence[int], intake: FileIntake) -> Column:
    """Rejects the rows of a log whose clock has jumped back over time that it already covered."""
    rows = np.flatnonzero(~np.isnan(time_ms))
    known_ms = time_ms[rows]
    steps_ms = np.diff(known_ms)
    if len(rows) < 3 or (steps_ms < -MINUTE_MS).sum() > max(1, len(rows) / 20):
        return time_ms  # sorted some other way, so its order says nothing of its clock
    # Two rows must agree on how far the clock has got, or one stray time would cost all the rest.
    reached_ms = np.maximum.accumulate(np.minimum(known_ms[:-1], known_ms[1:]))
    checked_ms = time_ms.copy()
    for row in rows[1:][known_ms[1:] < reached_ms - MINUTE_MS].tolist():
        reason = "the clock jumped back; put these rows in a file of their own, with --offset"
        intake.reject(reason, intake.source, lines[row])
        checked_ms[row] = np.nan
    return checked_ms


def _series(channel: Channel, signal: str, unit: str) -> Trace:
    present = np.isfinite(channel.time_ms) & np.isfinite(channel.values)
    distinct, index = np.unique(channel.values[present], return_inverse=True)
    named = unit_named(unit)
    converted = np.array([in_own_unit(signal, value, named) for value in distinct.tolist()])
    lines = np.asarray(channel.lines) if channel.lines else np.zeros(len(present), dtype=np.int64)
    return Trace(channel.time_ms[present], converted[index], lines[present])
