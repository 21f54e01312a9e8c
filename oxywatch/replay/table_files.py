"""Writes result tables as CSV files that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import msgspec

from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.results import MinuteRows
from oxywatch.monitor.tables import TABLES
from oxywatch.replay.scoring import Scored


def as_text(cell: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + cell
    return cell


def csv_text(columns: Sequence[str], rows: Iterable[Row]) -> str:
    """These columns of the rows, with no header."""
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, map(row.get, columns)) for row in rows)
    return text.getvalue()


def render(scored: Scored) -> dict[str, str]:
    """The CSV lines of each table."""
    return {
        name: "".join(map(_minute_lines, scored.minutes))
        if name == "minutes"
        else csv_text(table.columns, scored.rows(name))
        for name, table in TABLES.items()
    }


def write_tables(parts: Iterable[dict[str, str]], out: Path) -> None:
    """Writes every table, with its header, from what `render` gave."""
    out.mkdir(parents=True, exist_ok=True)
    files = {name: (out / f"{name}.csv").open("w", encoding="utf-8", newline="") for name in TABLES}
    try:
        for name, file in files.items():
            csv.writer(file).writerow(TABLES[name].columns)
        for part in parts:
            for name, lines in part.items():
                files[name].write(lines)
    finally:
        for file in files.values():
            file.close()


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
