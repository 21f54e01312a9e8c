"""Reads each input of a batch, with what the others show of its units and dates."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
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
from oxywatch.formats.files.records import Record
from oxywatch.formats.files.spill import Spill
from oxywatch.monitor.events import MAX_NAME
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


class Taken(NamedTuple):
    intake: FileIntake
    records: list[Record]


@reading_together()
def read_all(
    sources: Sequence[Input], options: ReadOptions, report: Callable[[str, float], None]
) -> list[Taken]:
    spill = Spill()

    def read(at: int, agreed: Mapping[Hashable, str]) -> Taken:
        def report_source(fraction_done: float) -> None:
            report("Reading", (at + fraction_done) / len(sources))

        report_source(0)
        name, patient = sources[at].name, options.patient or sources[at].patient
        return _read(
            sources[at],
            options,
            FileIntake(name, patient, report_source, Conventions(agreed), spill),
        )

    readings = [read(at, {}) for at in range(len(sources))]
    for _ in range(_ROUNDS):
        agreed = agreed_by([reading.intake.conventions for reading in readings])
        for at, reading in enumerate(readings):
            if reading.intake.conventions.open & agreed.keys():
                readings[at] = read(at, agreed)
    _keep_namesakes_apart(readings)
    return readings


def _read(source: Input, options: ReadOptions, intake: FileIntake) -> Taken:
    try:
        with named_faults():
            source.read(options, intake)
        records = intake.records()
        if not (records or intake.understood or intake.cardiac_indices):
            first = [f": {row['reason']}" for row in intake.rejections()[:1]]
            raise InputError("".join(["it holds no usable event", *first]))
    except InputError as error:
        intake.failures = [str(error)]
        intake.records()  # what was read before the fault is dropped
        intake.cardiac_indices.clear()
        intake.details.clear()
        return Taken(intake, [])
    return Taken(intake, records)


def _keep_namesakes_apart(readings: Sequence[Taken]) -> None:
    """Each month's workbook may have a tab `Case 1`. They then take their file's name as well."""
    namesakes: dict[str, list[tuple[Taken, int]]] = defaultdict(list)
    for reading in readings:
        for at, record in enumerate(reading.records):
            if record.patient in reading.intake.named_by_tab:
                namesakes[record.patient].append((reading, at))
    for name, found in namesakes.items():
        own = [reading.records[at] for reading, at in found]
        if any(_are_two_cases(*pair) for pair in combinations(own, 2)):
            books = _book_names([Path(intake.source) for (intake, _), _ in found])
            for ((intake, records), at), book in zip(found, books, strict=True):
                patient = f"{book} {name}"[:MAX_NAME]
                records[at] = replace(records[at], patient=patient)
                intake.rename(name, patient)


def _book_names(paths: Sequence[Path]) -> list[str]:
    """The first way of naming them that tells them all apart."""
    stems = [path.stem for path in paths]
    ways = (
        stems,
        [f"{path.absolute().parent.name} {path.stem}" for path in paths],
        [f"{number} {stem}" for number, stem in enumerate(stems, 1)],
    )
    cut = ([name[: MAX_NAME // 2] for name in way] for way in ways)
    return next(names for names in cut if len(set(names)) == len(names))


def _are_two_cases(one: Record, other: Record) -> bool:
    """Otherwise one workbook holds the pump's records, and another the same cases' gases."""
    days_apart = abs(one.last_ms - other.last_ms) > 7 * DAY_MS
    mine, theirs = one.signals, other.signals
    return days_apart or 2 * len(mine & theirs) > max(len(mine), len(theirs))
