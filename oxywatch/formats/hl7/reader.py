"""A file of HL7 v2 messages: one, a batch, or a capture that still has its frames."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from oxywatch.errors import InputError
from oxywatch.formats.coded.coded_file import CodedFile
from oxywatch.formats.files.clocks import zone
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.hl7.messages import translate
from oxywatch.formats.hl7.results import CORRECTED
from oxywatch.formats.hl7.segments import FRAMING, parse

_BATCH_SEGMENTS = (b"FHS", b"BHS", b"BTS", b"FTS")


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    scan(path, options, intake).deliver()


def scan(path: Path, options: ReadOptions, intake: FileIntake) -> CodedFile:
    file = CodedFile(options, intake)
    localise = partial(_localise, file.options.timezone)
    corrections: Counter[tuple[object, str]] = Counter()
    data = path.read_bytes()
    if file.options.encoding:  # otherwise each message says its own
        data = data.decode(file.encoding).encode()
    for line, message in _messages(data, intake):
        try:
            found = translate(parse(message), file.pseudonyms, localise, file.feed)
        except InputError as error:
            intake.reject(str(error), intake.source, line)
            continue
        for reason in filter(None, [*found.refusals, found.ignored]):
            intake.reject(reason, intake.source, line)
        intake.understood |= bool(found.ignored)
        file.note(found.known, found.skipped)
        for event in found.events:
            if event.get("revision") == CORRECTED and "sample" in event:
                # A file has no times of arrival, so its order says which correction is the last.
                event["revision"] += corrections[event.get("patient"), event["sample"]]
                corrections[event.get("patient"), event["sample"]] += 1
            file.events.append((line, event))
    return file


def _messages(data: bytes, intake: FileIntake) -> Iterator[tuple[int, bytes]]:
    """Each message, with the line on which it starts."""
    lines = data.splitlines()
    start, segments = 1, list[bytes]()
    for number, text in enumerate(lines, 1):
        # A frame may end, and the next begin, with no line break between them.
        for piece in text.replace(b"\x01", b"\x0b").split(b"\x0b"):
            segment = piece.strip(FRAMING)
            if segment.startswith(b"MSH") and segments:
                yield start, b"\r".join(segments)
                segments = []
                intake.report(number / len(lines))
            if segment and not segment.startswith(_BATCH_SEGMENTS):
                start = start if segments else number
                segments.append(segment)
    if segments:
        yield start, b"\r".join(segments)


def _localise(name: str | None, moment: datetime) -> datetime:
    if name is None:
        raise InputError("its times name no time zone; give the sender's with --timezone")
    earlier, later = (moment.replace(tzinfo=zone(name), fold=fold) for fold in (0, 1))
    if earlier.utcoffset() != later.utcoffset():
        raise InputError(
            "its time falls in a change of the clocks; give the offset, as in --timezone +01:00"
        )
    return earlier.astimezone(UTC)
