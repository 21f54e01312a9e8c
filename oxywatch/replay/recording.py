"""Reads files into one recording: a frame for each patient, and what was refused."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.catalogue import reader_for, recordings_in
from oxywatch.formats.coded.reading_together import reading_together
from oxywatch.formats.files.cardiac_index import outputs_of
from oxywatch.formats.files.faults import named_faults
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.unused import unused_notes
from oxywatch.monitor.amendments import standing, with_ids_fixed
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import MAX_NAME, Event, Frame, Who
from oxywatch.monitor.intake import Intake
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.signals import SAMPLED
from oxywatch.monitor.times import end_of_recording_ms


@dataclass(frozen=True, slots=True)
class Recording:
    frames: list[Frame]
    end_ms: Mapping[str, int]
    """For each run, the clock at which it ends."""
    rejected: list[Row] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """A message for each input that could not be read."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of those that could, such as the columns not used."""


@reading_together()
def load(
    inputs: Sequence[Path],
    options: ReadOptions | None = None,
    report: Callable[[str, float], None] = lambda step, fraction_done: None,
) -> Recording:
    """Reads every input that can be read. The same patient in several files is one timeline."""
    options = options or ReadOptions()
    paths = [*dict.fromkeys(p for given in inputs for p in recordings_in(given, options.format))]
    offsets_ms = _offsets_ms(paths, options.offsets_s)
    frames: list[Frame] = []
    intakes: dict[Path, FileIntake] = {}
    failures = []
    for done, path in enumerate(paths):

        def report_file(fraction_done: float, done: int = done) -> None:
            report("Reading", (done + fraction_done) / len(paths))

        report_file(0)
        intake = FileIntake(str(path), options.patient or path.stem[:MAX_NAME], report_file)
        intakes[path] = intake
        try:
            found = _read(path, options, intake)
        except InputError as error:
            failures.append(f"{path}: {error}")
            intake.cardiac_indices.clear()
        else:
            frames += [_shifted(frame, offsets_ms[path]) for frame in found]
    frames = _merged(frames)
    for path, intake in intakes.items():
        if intake.cardiac_indices:
            frames = _merged(frames + outputs_of(intake, frames, offsets_ms[path]))
    rejected = [row for intake in intakes.values() for row in intake.rejected]
    notes = [f"{path}: {note}" for path, intake in intakes.items() for note in intake.notes]
    notes += unused_notes({i.source: i.unused for i in intakes.values()}, options.all_unused)
    if shared := sum(map(_shared_instants, frames)):
        notes.append(
            f"{shared} values share their time with another value of their signal, "
            "and are averaged; of two far apart, the more dangerous stands"
        )
    if options.circulation:
        for frame in frames:
            _state_circulation(frame, options.circulation)
    return Recording(frames, _ends_ms(frames), _in_order(rejected), failures, notes)


def from_events(events: Iterable[Mapping[str, Any]], source: str = "events") -> Recording:
    """A recording of events held as dictionaries, such as a simulation's."""
    intake = Intake()
    for line, event in enumerate(events, 1):
        intake.add(event, source, line)
    frames = intake.frames()
    return Recording(frames, _ends_ms(frames), _in_order(intake.rejected))


def first_ms(frame: Frame) -> int:
    """The earliest time, measured or received, of anything in the frame."""
    times = [min(event.time_ms, event.received_ms) for event in frame.events]
    if len(frame.samples):
        times += frame.samples.earliest_ms()
    return min(times)


def _read(path: Path, options: ReadOptions, intake: FileIntake) -> list[Frame]:
    with named_faults():
        reader_for(path, options)(path, options, intake)
    frames = intake.frames()
    if not (frames or intake.understood or intake.cardiac_indices):
        first = [f": {row['reason']}" for row in intake.rejected[:1]]
        raise InputError("".join(["it holds no usable event", *first]))
    return frames


def _shared_instants(frame: Frame) -> int:
    """What no reader can settle: events as a feed sent them, overlapping files, coarse clocks."""
    places = np.sort(frame.samples.time_ms * len(SAMPLED) + frame.samples.signal, kind="stable")
    if np.diff(places).all():
        return 0
    samples = frame.samples.by_source().distinct()
    return int(((np.diff(samples.time_ms) == 0) & (np.diff(samples.signal) == 0)).sum())


def _offsets_ms(paths: Sequence[Path], offsets_s: Mapping[str, float]) -> dict[Path, int]:
    offsets_ms = dict.fromkeys(paths, 0)
    for name, seconds in offsets_s.items():
        named = [p for p in paths if p.name == name or p.resolve() == Path(name).resolve()]
        if not named:
            raise InputError(f"--offset names {name}, which is not one of the inputs")
        offsets_ms |= dict.fromkeys(named, round(seconds * 1000))
    return offsets_ms


def _shifted(frame: Frame, by_ms: int) -> Frame:
    if by_ms:
        frame.samples = frame.samples.shifted(by_ms)
        frame.clock_ms = frame.clock_ms and frame.clock_ms + by_ms
        frame.events = [
            Event(event.type, event.time_ms + by_ms, event.received_ms + by_ms, event.fields)
            for event in with_ids_fixed(frame.events)
        ]
    return frame


def _merged(frames: Iterable[Frame]) -> list[Frame]:
    """One frame for each run and patient."""
    parts: dict[Who, list[Frame]] = defaultdict(list)
    for frame in frames:
        parts[frame.run, frame.patient].append(frame)
    for first, *others in parts.values():
        if others:
            first.samples = Samples.joined([frame.samples for frame in (first, *others)])
            first.events += [event for frame in others for event in frame.events]
            tick_ms = max(frame.clock_ms or 0 for frame in (first, *others))
            first.clock_ms = tick_ms if tick_ms > max(first.last_ms() or 0, 0) else None
    return [parts[key][0] for key in sorted(parts)]


def _ends_ms(frames: Iterable[Frame]) -> dict[str, int]:
    end_ms: dict[str, int] = {}
    for frame in frames:
        closes_ms = end_of_recording_ms(frame.last_ms() or 0)
        end_ms[frame.run] = max(closes_ms, end_ms.get(frame.run, closes_ms))
    return end_ms


def _in_order(rejected: Iterable[Row]) -> list[Row]:
    return sorted(rejected, key=lambda row: (row["source"], row.get("line", 0)))


def _state_circulation(frame: Frame, circulation: str) -> None:
    """Gives a circulation to a patient whose own events state none."""
    frame.events = with_ids_fixed(frame.events)
    cases = standing([event for event in frame.events if event.type == "case"])
    if any("circulation" in case.fields for case in cases):
        return
    if not cases:
        cases = [Event("case", first_ms(frame), first_ms(frame), {})]
        frame.events += cases
    first = min(cases, key=lambda case: case.content)
    stated = msgspec.structs.replace(first, fields=first.fields | {"circulation": circulation})
    frame.events = [stated if event.content == first.content else event for event in frame.events]
