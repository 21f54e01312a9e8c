"""Reads files into one recording: a record for each patient, and what was refused."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, overload

import msgspec
import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.catalogue import recordings_in
from oxywatch.formats.files.cardiac_index import outputs_of
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.records import Record, by_patient
from oxywatch.formats.files.rejections import Rejections
from oxywatch.formats.files.spill import Spill
from oxywatch.formats.files.unused import unused_notes
from oxywatch.monitor.amendments import standing, with_ids_fixed
from oxywatch.monitor.events import Event, Frame
from oxywatch.monitor.intake import Intake
from oxywatch.monitor.times import end_of_recording_ms
from oxywatch.replay.sources import Input, read_all

_END = attrgetter("end_ms")


@dataclass(frozen=True, slots=True)
class _Frames(Sequence[Frame]):
    records: Sequence[Record]

    def __len__(self) -> int:
        return len(self.records)

    @overload
    def __getitem__(self, at: int) -> Frame: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Frame]: ...
    def __getitem__(self, at: int | slice) -> Frame | Sequence[Frame]:
        return _Frames(self.records[at]) if isinstance(at, slice) else self.records[at].frame()


@dataclass(frozen=True, slots=True)
class Recording:
    """A large one waits on disk, and only what is being worked on is in memory."""

    records: Sequence[Record]
    """In order of run and patient."""
    rejected: Rejections = field(default_factory=Rejections)
    failures: list[str] = field(default_factory=list)
    """A message for each input that could not be read."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of those that could, such as the columns not used."""
    details: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By patient and label, what their tables say of a whole case, such as its perfusionist."""

    @property
    def frames(self) -> Sequence[Frame]:
        """Each patient's whole record, fetched whenever it is asked for."""
        return _Frames(self.records)

    @property
    def patients(self) -> list[str]:
        return [record.patient for record in self.records]

    @property
    def end_ms(self) -> dict[str, int]:
        """For each run, the clock at which its last patient ends."""
        return {record.run: record.end_ms for record in sorted(self.records, key=_END)}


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
    records = by_patient(
        record.shifted(offsets_ms[intake.source]) for intake, own in readings for record in own
    )
    details: dict[str, dict[str, str]] = {}
    for intake in intakes:
        if intake.cardiac_indices:
            records = by_patient(records + outputs_of(intake, records, offsets_ms[intake.source]))
        for patient, own in intake.details.items():
            details[patient] = own | details.get(patient, {})
        if options.details is not None and (skipped := intake.unused.pop("columns", None)):
            used = {label for own in intake.details.values() for label in own}
            for label in (label for label in skipped if label not in used):
                intake.skip("columns", label, skipped[label])
    rejected = Rejections.joined([intake.rejections() for intake in intakes])
    failures = [f"{intake.source}: {text}" for intake in intakes for text in intake.failures]
    notes = [f"{intake.source}: {note}" for intake in intakes for note in intake.notes.values()]
    notes += unused_notes({i.source: i.unused for i in intakes}, options.all_unused)
    doubtful = (frame for record in records if record.may_repeat for frame in record.stretches())
    if shared := sum(map(_shared_instants, doubtful)):
        notes.append(
            f"{shared} values share their time with another value of their signal, "
            "and are averaged; of two far apart, the more dangerous stands"
        )
    if options.circulation:
        records = [_with_circulation(record, options.circulation) for record in records]
    return Recording(records, rejected, failures, notes, details)


def from_events(events: Iterable[Mapping[str, Any]], source: str = "events") -> Recording:
    """A recording of events held as dictionaries, such as a simulation's."""
    intake = Intake()
    for line, event in enumerate(events, 1):
        intake.add(event, source, line)
    frames, spill = intake.frames(), Spill()
    records = [Record.of(frame, spill) for frame in frames]
    return Recording(records, Rejections.of(intake.rejected, spill))


def end_ms_of(frame: Frame) -> int:
    """As `Record.end_ms`, for a frame that holds a whole record."""
    return frame.clock_ms or end_of_recording_ms(frame.last_ms() or 0)


def _shared_instants(frame: Frame) -> int:
    """What no reader can settle: events as a feed sent them, overlapping files, coarse clocks."""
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


def _with_circulation(record: Record, circulation: str) -> Record:
    """Gives a circulation to a patient whose own events state none."""
    events = with_ids_fixed(record.events())
    cases = standing([event for event in events if event.type == "case"])
    if any("circulation" in case.fields for case in cases):
        return record.with_events(events)
    if not cases:
        cases = [Event("case", record.first_ms, record.first_ms, {})]
        events += cases
    first = min(cases, key=lambda case: case.content)
    stated = msgspec.structs.replace(first, fields=first.fields | {"circulation": circulation})
    return record.with_events([stated if e.content == first.content else e for e in events])
