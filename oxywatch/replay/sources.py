"""Reads each input of a batch, with what the others show of its units and dates."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from oxywatch.errors import InputError
from oxywatch.formats.catalogue import reader_for
from oxywatch.formats.coded.reading_together import reading_together
from oxywatch.formats.files.conventions import Conventions, agreed_by
from oxywatch.formats.files.faults import named_faults
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.monitor.events import MAX_NAME, Frame
from oxywatch.monitor.times import DAY_MS

_ROUNDS = 2
"""A file's dates may wait for the batch, and only then can it ask about its units."""


class Input(NamedTuple):
    name: str
    patient: str
    """Whose it is, unless it or `--patient` says."""
    read: Callable[[ReadOptions, FileIntake], None]

    @classmethod
    def of_file(cls, path: Path) -> "Input":
        def read(options: ReadOptions, intake: FileIntake) -> None:
            reader_for(path, options)(path, options, intake)

        return cls(str(path), path.stem[:MAX_NAME], read)


class Found(NamedTuple):
    intake: FileIntake
    frames: list[Frame]


@reading_together()
def read_all(
    sources: Sequence[Input], options: ReadOptions, report: Callable[[str, float], None]
) -> list[Found]:
    def read(at: int, agreed: Mapping[Hashable, str]) -> Found:
        def report_source(fraction_done: float) -> None:
            report("Reading", (at + fraction_done) / len(sources))

        report_source(0)
        name, patient = sources[at].name, options.patient or sources[at].patient
        return _read(
            sources[at], options, FileIntake(name, patient, report_source, Conventions(agreed))
        )

    readings = [read(at, {}) for at in range(len(sources))]
    for _ in range(_ROUNDS):
        agreed = agreed_by([reading.intake.conventions for reading in readings])
        for at, reading in enumerate(readings):
            if reading.intake.conventions.open & agreed.keys():
                readings[at] = read(at, agreed)
    _keep_namesakes_apart(readings)
    return readings


def _read(source: Input, options: ReadOptions, intake: FileIntake) -> Found:
    try:
        with named_faults():
            source.read(options, intake)
        frames = intake.frames()
        if not (frames or intake.understood or intake.cardiac_indices):
            first = [f": {row['reason']}" for row in intake.rejected[:1]]
            raise InputError("".join(["it holds no usable event", *first]))
    except InputError as error:
        intake.failures = [str(error)]
        intake.cardiac_indices.clear()
        intake.details.clear()
        return Found(intake, [])
    return Found(intake, frames)


def _keep_namesakes_apart(readings: Sequence[Found]) -> None:
    """Each month's workbook may have a tab `Case 1`. They then take their file's name as well."""
    namesakes: dict[str, list[tuple[FileIntake, Frame]]] = defaultdict(list)
    for intake, frames in readings:
        for frame in (frame for frame in frames if frame.patient in intake.named_by_tab):
            namesakes[frame.patient].append((intake, frame))
    for name, found in namesakes.items():
        if any(_are_two_cases(one, other) for (_, one), (_, other) in combinations(found, 2)):
            for intake, frame in found:
                frame.patient = f"{Path(intake.source).stem[: MAX_NAME // 2]} {name}"[:MAX_NAME]
                intake.rename(name, frame.patient)


def _are_two_cases(one: Frame, other: Frame) -> bool:
    """Otherwise one workbook holds the pump's records, and another the same cases' gases."""
    days_apart = abs((one.last_ms() or 0) - (other.last_ms() or 0)) > 7 * DAY_MS
    mine, theirs = (set(frame.samples.signal.tolist()) for frame in (one, other))
    return days_apart or 2 * len(mine & theirs) > max(len(mine), len(theirs))
