"""oxywatch's own events: one JSON object a line, or JSON laid out over many lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.monitor.intake import MAX_MESSAGE_BYTES

MAX_DOCUMENT_BYTES = 500_000_000
_REPORT_EVERY = 20_000
PART_BYTES = 8_000_000
"""How much is read before its events are put away."""
_MAX_FAULTS = 100
"""A document with more is no JSON, and placing each fault takes a pass over it."""
_WHOLE_LINE = re.compile(rb'(?m)^\{".*\}\r?$')
_BETWEEN_EVENTS = re.compile(r"[\s,\[\]]*")


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    size = path.stat().st_size
    with path.open("rb") as file:
        if not options.encoding and not _is_document(file.read(MAX_MESSAGE_BYTES), path):
            file.seek(0)
            intake.add_lines(_lines(file, size, intake), intake.source)
            return
    if size > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"it is over {MAX_DOCUMENT_BYTES // 1_000_000} MB; write one event a line, in UTF-8"
        )
    _add_document(path.read_text(encoding=options.text_encoding), intake)


def _is_document(head: bytes, path: Path) -> bool:
    """Whether it opens with a lone brace or a long array, or ends its lines with CR alone."""
    # A first line that is broken, or far too long, must cost only itself.
    if len(_WHOLE_LINE.findall(head)) > 1 or (
        path.suffix.lower() in (".jsonl", ".ndjson") and not re.search(rb"[\r\n]", head)
    ):
        return False
    # Reading other encodings as text names the cause once, and not on every line.
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return True
    first = head.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0].strip()
    return (
        first == b"{" or b"}\r{" in first or (first.startswith(b"[") and not first.endswith(b"]"))
    )


def _lines(file: BinaryIO, size: int, intake: FileIntake) -> Iterator[bytes]:
    """Each line; of one that is too long, only enough to show that."""
    put_away_at = PART_BYTES
    read_bytes = 0
    while line := file.readline(MAX_MESSAGE_BYTES + 1):
        yield line
        # Short lines count for more, since each may leave a rejection.
        read_bytes += len(line) + 50
        while len(line) > MAX_MESSAGE_BYTES and not line.endswith(b"\n"):
            line = file.readline(MAX_MESSAGE_BYTES + 1)
        if read_bytes >= put_away_at:
            put_away_at += PART_BYTES
            intake.put_away()
            intake.report(file.tell() / size if size else 0)


def _add_document(text: str, intake: FileIntake) -> None:
    decode = json.JSONDecoder().raw_decode
    start = end = count = faults = 0
    line = 1
    while (gap := _BETWEEN_EVENTS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            event, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            faults += 1
            if faults > _MAX_FAULTS or not isinstance(error, json.JSONDecodeError):
                raise InputError(f"not JSON: {error}") from error
            intake.reject(f"not JSON: {error}", intake.source, line)
            if (end := text.find("{", max(error.pos, start + 1))) < 0:
                return
            continue
        intake.add(event, intake.source, line)
        count += 1
        if count % _REPORT_EVERY == 0:
            intake.put_away()
            intake.report(end / len(text))
