"""Writes result tables as CSV files that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import msgspec
import numpy as np

from oxywatch.formats.files.records import Record
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import PHASES, Frame
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.results import MinuteRows
from oxywatch.monitor.tables import TABLES
from oxywatch.monitor.times import DAY_MS
from oxywatch.replay.batch import map_patients
from oxywatch.replay.drafts import PART, drafted
from oxywatch.replay.recording import Recording
from oxywatch.replay.scoring import Scored, only, score_in_stretches, score_patient

LONG_SAMPLES, _LONG_MS = 1_000_000, 14 * DAY_MS
"""A longer stay is scored a stretch at a time, in this process."""
_ROWS_AT_ONCE = 4_096


class TableLines(NamedTuple):
    by_table: dict[str, str]
    rejected: int


def as_text(cell: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + cell
    return cell


def write_rows(file: TextIO, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """These columns of the rows, with no header."""
    csv.writer(file).writerows(map(as_text, map(row.get, columns)) for row in rows)


def csv_text(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    write_rows(text, columns, rows)
    return text.getvalue()


def render(scored: Scored) -> dict[str, str]:
    """The CSV lines of each table."""
    return {
        name: "".join(_minute_lines(some) for block in scored.minutes for some in _cut(block))
        if name == "minutes"
        else csv_text(table.columns, scored.rows(name))
        for name, table in TABLES.items()
    }


def table_paths(out: Path) -> list[Path]:
    return [out / f"{name}.csv" for name in TABLES]


def write_scores(
    recording: Recording,
    load_kit: Callable[[], Kit],
    out: Path,
    report: Callable[[str, float], None] = lambda step, fraction_done: None,
) -> int:
    """Scores the recording into a file for each table, and gives the number of rejections."""
    with closing(_all_lines(recording, load_kit, report)) as parts:
        return write_tables(parts, out)


def write_tables(parts: Iterable[TableLines], out: Path) -> int:
    """Gives the number of rejections."""
    rejected = 0
    with drafted(out) as folder, ExitStack() as stack:
        paths = {name: folder / f"{name}.csv{PART}" for name in TABLES}
        files = {
            name: stack.enter_context(path.open("w", encoding="utf-8", newline=""))
            for name, path in paths.items()
        }
        for name, file in files.items():
            csv.writer(file).writerow(TABLES[name].columns)
        for lines in parts:
            rejected += lines.rejected
            for name, text in lines.by_table.items():
                files[name].write(text)
    return rejected


def patient_lines(frame: Frame, end_ms: int, kit: Kit) -> TableLines:
    return lines_of(score_patient(frame, end_ms, kit))


def _all_lines(
    recording: Recording, load_kit: Callable[[], Kit], report: Callable[[str, float], None]
) -> Generator[TableLines]:
    unread = iter(recording.rejected)
    while rows := list(islice(unread, _ROWS_AT_ONCE)):
        yield lines_of(Scored(others=rows))
    usual = Recording([record for record in recording.records if not _is_long(record)])
    kit = cache(load_kit)
    with closing(map_patients(patient_lines, usual, load_kit)) as each:
        for done, record in enumerate(recording.records, 1):
            if _is_long(record):
                yield from map(lines_of, score_in_stretches(record, kit()))
            else:
                yield next(each)
            report("Scoring", done / len(recording.records))


def _is_long(record: Record) -> bool:
    long_in_time = record.last_ms - record.first_ms > _LONG_MS and len(record.pieces) > 1
    return long_in_time or record.sample_count > LONG_SAMPLES


def lines_of(scored: Scored) -> TableLines:
    return TableLines(render(scored), len(scored.rows("rejected")))


def _cut(block: MinuteRows) -> Iterator[MinuteRows]:
    """As Python's numbers, rows take several times the room."""
    every = np.arange(len(block.minute))
    return (only(block, every[start : start + _ROWS_AT_ONCE]) for start in every[::_ROWS_AT_ONCE])


@lru_cache(maxsize=256)
def _cells(*texts: str) -> str:
    return csv_text(texts, [{text: text for text in texts}]).removesuffix("\r\n")


def _minute_lines(block: MinuteRows) -> str:
    # JSON's number printer is many times faster than `csv`'s, and writes NaN as null.
    numbers = msgspec.json.encode(block.numbers.tolist())[2:-2].translate(None, b"nul").decode()
    who = _cells(block.patient, block.run)
    columns = (block.times(), block.revision.tolist(), block.phase.tolist(), numbers.split("],["))
    texts = (
        block.reasons(),
        [block.model] * len(block.profile),
        block.profile,
        block.balance_models(),
        block.stand_ins(),
    )
    return "".join(
        f"{who},{time},{revision},{PHASES[phase]},{cells},{_cells(*words)}\r\n"
        for time, revision, phase, cells, *words in zip(*columns, *texts, strict=True)
    )
