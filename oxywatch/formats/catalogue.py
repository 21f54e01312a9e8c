"""The formats of recordings, and how a file's is recognised."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions

Reader = Callable[[Path, ReadOptions, FileIntake], None]

FORMATS = {
    "jsonl": "jsonl",
    "csv": "spreadsheet.reader",
    "physionet2012": "datasets.physionet2012",
    "mimic3": "datasets.mimic3",
    "cdi500": "devices.cdi500",
    "radiometer": "devices.radiometer",
    "wfdb": "devices.wfdb",
    "vital": "devices.vital",
    "vscapture": "devices.vscapture",
    "hl7": "hl7.reader",
    "fhir": "fhir.reader",
}
"""Each format's module, which is imported only when a file needs it."""

_BY_SUFFIX = {
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".xlsx": "csv", ".xlsm": "csv",
    ".parquet": "csv", ".hea": "wfdb", ".vital": "vital", ".hl7": "hl7",
}  # fmt: skip
_BY_FIRST_BYTES = {
    "jsonl": rb"\A(\xef\xbb\xbf)?\s*[{\[]\s*[{\"]",
    "hl7": rb"(\A(\xef\xbb\xbf)?|[\r\n\x01\x02\x0b])(MSH|FHS|BHS)\|\^~",
    "physionet2012": rb"(?is)\A(?=.*\bparameter\b.*\brecordid\b|[\W\d]*:00\W+recordid\b)",
    "radiometer": rb"(?is)\A(?=.*sample #)(?=.*(sample type|error code))",
    "vscapture": rb"(?im)\b(ECG_HR\b.*\b(NIBP_Systolic|P1_Mean)|System ?Local ?Time)"
    rb"|\bRelative ?Time\b.*\bNOM[_ ]|^\W*Time\W+NOM_",
    # A time, then 18 fields of exactly four characters. One saved as CSV is known too, so that
    # the reader can say so: by a logger's stamp, or by a time and a pH with no header above them.
    "cdi500": rb"\d\d:\d\d:\d\d(\t[^\t\r\n]{4}){18}"
    rb"|:\d\d\.\d{3}\] +\d\d:\d\d:\d\d\"?[,;]"
    rb"|\A(\xef\xbb\xbf)?[\s,;\"]*(\[\d[^\]]*\])?\W*\d\d?:\d\d:\d\d\"?[,;][\" ]*([67][.,]\d|--)",
}
_FHIR = rb'(?s)\A(\xef\xbb\xbf)?\s*[{\[].*"resourceType"\s*:'
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".psv")
_MIMIC_TABLES = {"icustays", "chartevents", "labevents"}


def reader_for(path: Path, options: ReadOptions) -> Reader:
    name = options.format or recognise(path) or ("csv" if options.map and path.is_file() else None)
    if name is None:
        if path.is_dir():
            raise InputError("the folder holds no recording that is recognised")
        raise InputError(f"its format is not recognised; --format takes {', '.join(FORMATS)}")
    if name not in FORMATS:
        raise InputError(f"the format {name!r} is not one of {', '.join(FORMATS)}")
    reader: Reader = import_module(f"oxywatch.formats.{FORMATS[name]}").read
    return reader


def recordings_in(path: Path, name: str | None) -> list[Path]:
    """What an input stands for: itself, or the recordings directly inside a folder."""
    if not path.is_dir() or name == "mimic3" or recognise(path) == "mimic3":
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.is_file() and file.name[0] not in ".~"]
    return [file for file in files if (found := recognise(file)) and name in (None, found)] or [
        path
    ]


def recognise(path: Path) -> str | None:
    if path.is_dir():
        tables = {file.name.lower().partition(".")[0] for file in path.iterdir()}
        return "mimic3" if tables & _MIMIC_TABLES else None
    suffix = path.suffix.lower()
    if _BY_SUFFIX.get(suffix, "jsonl") != "jsonl":
        return _BY_SUFFIX[suffix]
    with path.open("rb") as file:
        head = file.read(8192)
    if re.search(_FHIR, head):
        return "fhir"
    if suffix in _BY_SUFFIX:
        return "jsonl"
    for name, pattern in _BY_FIRST_BYTES.items():
        if re.search(pattern, head):
            return name
    return "csv" if suffix in _TABLE_SUFFIXES else None
