"""Reads files into one recording: a frame for each patient, and what was refused."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.catalogue import recordings_in
from oxywatch.formats.files.cardiac_index import outputs_of
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.unused import unused_notes
from oxywatch.monitor.amendments import standing, with_ids_fixed
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import Event, Frame, Who
from oxywatch.monitor.intake import Intake
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.signals import SAMPLED
from oxywatch.monitor.times import end_of_recording_ms
from oxywatch.replay.sources import Input, read_all


@dataclass(frozen=True, slots=True)
class Recording:
    frames: list[Frame]
    end_ms: Mapping[str, int]
    """For each run, the clock at which its last patient ends."""
    rejected: list[Row] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """A message for each input that could not be read."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of those that could, such as the columns not used."""
    details: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By patient and label, what their tables say of a whole case, such as its perfusionist."""


def load(
    inputs: Sequence[Path],
    options: ReadOptions | None = None,
    report: Callable[[str, float], None] = lambda step, fraction_done: None,
) -> Recording:
    """Reads every input that can be read. The same patient in several files is one timeline."""
    options = options or ReadOptions()
    paths = [*dict.fromkeys(p for given in inputs for p in recordings_in(given, options.format))]
    return gather([Input.of_file(path) for path in paths], options, report)


def gather(
    sources: Sequence[Input],
    options: ReadOptions,
    report: Callable[[str, float], None] = lambda step, fraction_done: None,
) -> Recording:
    """As `load`, for inputs that need not be files."""
    offsets_ms = _offsets_ms([source.name for source in sources], options.offsets_s)
    readings = read_all(sources, options, report)
    intakes = [reading.intake for reading in readings]
    frames = _merged(_shifted(f, offsets_ms[r.intake.source]) for r in readings for f in r.frames)
    details: dict[str, dict[str, str]] = {}
    for intake in intakes:
        if intake.cardiac_indices:
            frames = _merged(frames + outputs_of(intake, frames, offsets_ms[intake.source]))
        for patient, own in intake.details.items():
            details[patient] = own | details.get(patient, {})
    rejected = [row for intake in intakes for row in intake.rejected]
    failures = [f"{intake.source}: {text}" for intake in intakes for text in intake.failures]
    notes = [f"{intake.source}: {note}" for intake in intakes for note in intake.notes]
    notes += unused_notes({i.source: i.unused for i in intakes}, options.all_unused)
    if shared := sum(map(_shared_instants, frames)):
        notes.append(
            f"{shared} values share their time with another value of their signal, "
            "and are averaged; of two far apart, the more dangerous stands"
        )
    if options.circulation:
        for frame in frames:
            _state_circulation(frame, options.circulation)
    return Recording(frames, _ends_ms(frames), _in_order(rejected), failures, notes, details)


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


def end_ms_of(frame: Frame) -> int:
    """A patient ends with their own record, whoever else is in the recording."""
    return frame.clock_ms or end_of_recording_ms(frame.last_ms() or 0)


def _shared_instants(frame: Frame) -> int:
    """What no reader can settle: events as a feed sent them, overlapping files, coarse clocks."""
    places = np.sort(frame.samples.time_ms * len(SAMPLED) + frame.samples.signal, kind="stable")
    if np.diff(places).all():
        return 0
    samples = frame.samples.by_source().distinct()
    return int(((np.diff(samples.time_ms) == 0) & (np.diff(samples.signal) == 0)).sum())


def _offsets_ms(sources: Sequence[str], offsets_s: Mapping[str, float]) -> dict[str, int]:
    offsets_ms = dict.fromkeys(sources, 0)
    for name, seconds in offsets_s.items():
        named = [
            s for s in sources if Path(s).name == name or Path(s).resolve() == Path(name).resolve()
        ]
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
        closes_ms = end_ms_of(frame)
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
