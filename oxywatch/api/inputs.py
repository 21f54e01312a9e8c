"""Reads what a notebook holds: DataFrames, paths and events."""

import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oxywatch.api.frames import rows_of
from oxywatch.api.messages import as_keywords
from oxywatch.api.options import AnyPath, as_path
from oxywatch.errors import InputError
from oxywatch.formats.catalogue import recordings_in
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.reader import read_rows, read_sheets
from oxywatch.monitor.events import MAX_NAME
from oxywatch.replay.drafts import refuse_to_overwrite
from oxywatch.replay.recording import Recording, gather
from oxywatch.replay.simulation.scenarios import Simulation
from oxywatch.replay.sources import Input

_One = pd.DataFrame | AnyPath | Simulation | Mapping[str, Any]
Data = _One | Iterable[_One]
"""A mapping is an event, or DataFrames by patient."""

FRAME = "frame"
"""The patient of a DataFrame that names none."""
_PACKAGE = str(Path(__file__).parent)


def read(data: Data, options: ReadOptions, outputs: Iterable[Path] = ()) -> Recording:
    """Warns of an input that cannot be read, and raises where none can."""
    inputs = list(_inputs(data, options))
    refuse_to_overwrite((Path(each.name) for each in inputs), outputs)
    recording = gather(inputs, options)
    if not recording.frames:
        raise InputError("\n".join(recording.failures) or "there is nothing to read")
    for failure in recording.failures:
        warn(f"not read: {failure}")
    return recording


def warn(message: str) -> None:
    """Points at the caller's line, so that each call warns afresh."""
    depth, frame = 1, inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        depth, frame = depth + 1, frame.f_back
    warnings.warn(as_keywords(message), stacklevel=depth)


def _inputs(data: Data, options: ReadOptions) -> Iterator[Input]:
    single = isinstance(data, pd.DataFrame | pd.Series | str | bytes | Mapping | IOBase)
    items: Iterable[object] = data if isinstance(data, Iterable) and not single else [data]
    events: list[Mapping[str, Any]] = []
    frames: list[pd.DataFrame] = []
    paths: dict[Path, None] = {}
    for item in items:
        if isinstance(item, Mapping) and not any(
            isinstance(v, pd.DataFrame) for v in item.values()
        ):
            events.append(item)
        elif isinstance(item, Mapping):
            for patient, frame in item.items():
                yield Input(f"{FRAME} {patient}", str(patient)[:MAX_NAME], partial(_frame, frame))
        elif isinstance(item, Simulation):
            events += item.events
        elif isinstance(item, pd.DataFrame | pd.Series):
            frames.append(pd.DataFrame(item))
        elif isinstance(item, str | PathLike):
            paths |= dict.fromkeys(recordings_in(as_path(item), options.format))
        else:
            raise InputError(f"give DataFrames, paths or events, not {type(item).__name__}")
    yield from map(Input.of_file, paths)
    numbered = {f"{FRAME} {number}": frame for number, frame in enumerate(frames, 1)}
    if len(frames) > 1 and not (options.patient or options.offsets_s):
        yield Input("frames", FRAME, partial(_frames, numbered))
    else:
        for name, frame in numbered.items():
            yield Input(name if len(frames) > 1 else FRAME, FRAME, partial(_frame, frame))
    if events:
        yield Input("events", "events", partial(_events, events))


def _frame(frame: object, options: ReadOptions, intake: FileIntake) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"it is a {type(frame).__name__}, among DataFrames")
    read_rows(rows_of(frame, ColumnMap(options)), options, intake)


def _frames(frames: Mapping[str, pd.DataFrame], options: ReadOptions, intake: FileIntake) -> None:
    """Like tabs, they may be one child's pump and gases, or an operation apiece."""
    names = ColumnMap(options)
    read_sheets({name: rows_of(frame, names) for name, frame in frames.items()}, options, intake)


def _events(events: list[Mapping[str, Any]], _: ReadOptions, intake: FileIntake) -> None:
    if not any("type" in event for event in events):
        raise InputError("none has a `type`; if they are a table, give pd.DataFrame(data)")
    for line, event in enumerate(events, 1):
        # `to_dict("records")` fills each event's absent fields with NaN.
        known = {name: _plain(value) for name, value in event.items() if not _is_absent(value)}
        intake.add(known, intake.source, line)


def _is_absent(value: object) -> bool:
    return value is pd.NA or value is pd.NaT or (isinstance(value, float) and value != value)


def _plain(value: object) -> object:
    if isinstance(value, pd.Timestamp):
        return value.isoformat()
    return value.item() if isinstance(value, np.generic) else value
