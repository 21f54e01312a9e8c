"""A bedside monitor's named channels, as `vitals`: which to use, in what unit, and when."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.sources import Trace, add_vitals, has_coarse_clock, without_clashes
from oxywatch.formats.files.unstated_units import fitting_units
from oxywatch.formats.files.zeros import without_dropouts
from oxywatch.formats.vocabulary.names import Source, source_named
from oxywatch.formats.vocabulary.units import in_own_unit, unit_named
from oxywatch.models.oxygen import Column
from oxywatch.monitor.times import MINUTE_MS


class Channel(NamedTuple):
    name: str
    unit: str
    time_ms: Column
    values: Column
    lines: Sequence[int] = ()


def add_channels(channels: Iterable[Channel], options: ReadOptions, intake: FileIntake) -> None:
    """Adds the channels whose names are known, and counts the values of the others."""
    traces = []
    for channel in channels:
        if (source := source_named(channel.name)) is None:
            intake.skip("channels", channel.name, int(np.isfinite(channel.values).sum()))
            continue
        unit = options.units.get(channel.name) or channel.unit or source.unit
        try:
            trace = _trace(channel, source, unit_named(unit), intake)
        except InputError as error:
            intake.reject(f"{error}; state it with --unit '{channel.name}=UNIT'", intake.source)
            continue
        if not has_coarse_clock(channel.time_ms):
            trace = without_clashes(trace, intake.source, intake)
        traces.append(trace)
    add_vitals(traces, intake.patient, intake.source, intake)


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


def _trace(channel: Channel, source: Source, unit: str, intake: FileIntake) -> Trace:
    values = without_dropouts(source.signal, channel.name, channel.values, intake)
    present = np.isfinite(channel.time_ms) & np.isfinite(values)
    if not unit and source.signal == "etco2_mmhg":
        unit = "".join(fitting_units(source.signal, values[present]))
    distinct, index = np.unique(values[present], return_inverse=True)
    own = np.array([in_own_unit(source.signal, value, unit) for value in distinct.tolist()])
    lines = np.asarray(channel.lines) if channel.lines else np.zeros(len(present), dtype=np.int64)
    return Trace(channel.name, source, channel.time_ms[present], own[index], lines[present])
