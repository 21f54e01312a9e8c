"""The delimited text that devices and research databases export, under a header that is known."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions

_REPORT_EVERY = 4_096


class ExportedRow(NamedTuple):
    line: int
    header: tuple[str, ...]
    """A logger that is restarted writes a new one, perhaps with other columns."""
    cells: list[str]
    columns: Mapping[str, int]
    """Where each of the header's names, in lower case, stands."""


def numbered_lines(
    path: Path, options: ReadOptions, intake: FileIntake
) -> Iterator[tuple[int, str]]:
    """Only ASCII matters in these formats, so a stray byte is escaped and costs nothing."""
    size = max(1, path.stat().st_size)
    with path.open("rb") as raw:
        data = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
        number, previous = 0, ""
        for text in _intact(
            io.TextIOWrapper(data, options.text_encoding, "backslashreplace", newline=""), path
        ):
            # Radiometer ends a line with CR CR LF.
            if not (text == "\r\n" and previous.endswith("\r")):
                number += 1
                yield number, text.rstrip("\r\n")
            previous = text
            if number % _REPORT_EVERY == 0:
                intake.report(raw.tell() / size)


def table_rows(
    path: Path,
    heading: str,
    options: ReadOptions,
    intake: FileIntake,
    rows_in: Callable[[str], list[str]] = lambda text: [text],
) -> Iterator[ExportedRow]:
    """The rows under each line that has a column named `heading`."""
    spelt = heading.replace("_", "[_ ]?")
    is_header = re.compile(rf"""(?i)(?:^|[;,\t|])[" ]*(?:{spelt})[" ]*(?:$|[;,\t|])""").search
    header: tuple[str, ...] = ()
    delimiter = ","
    lines = numbered_lines(path, options, intake)
    for line, text in ((line, row) for line, whole in lines for row in rows_in(whole)):
        # Rows of data nearly always start with a number, which saves searching them.
        if not (header and text.lstrip('"')[:1].isdigit()) and is_header(text):
            delimiter = max(";,\t|", key=text.count)
            names = [cell.strip() for cell in _cells(text, delimiter)]
            while names and not names[-1]:
                names.pop()
            header = tuple(names)
            columns = {name.lower(): column for column, name in enumerate(header)}
        elif header and text.strip('; ,\t|"\x1a'):
            cells = _cells(text, delimiter)
            if len(cells) == len(header) or cells[len(header) :] == [""]:
                yield ExportedRow(line, header, cells, columns)
            else:
                reason = f"{len(cells)} fields under a header of {len(header)}: cut off or shifted"
                intake.reject(reason, str(path), line)
    if not header:
        raise InputError(
            f"{path.name} has no header with a column {heading}; "
            "if it is UTF-16, give --encoding utf-16"
        )


def _intact(lines: Iterator[str], path: Path) -> Iterator[str]:
    try:
        yield from lines
    except (EOFError, zlib.error):
        raise InputError(f"{path.name} is cut short or damaged") from None


def _cells(text: str, delimiter: str) -> list[str]:
    # One line at a time, so that a lost quote cannot swallow the rows after it.
    return next(csv.reader([text], delimiter=delimiter)) if '"' in text else text.split(delimiter)
