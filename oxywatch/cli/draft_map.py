"""`draft-map`: a first `--map` for a spreadsheet export, or a file of HL7 or FHIR."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from oxywatch.cli.inputs import reads_recordings
from oxywatch.errors import InputError
from oxywatch.formats.files.options import ReadOptions


@reads_recordings
def draft_map(
    table: Annotated[Path, typer.Argument(help="A CSV, TSV, xlsx, Parquet, HL7 or FHIR file.")],
    out: Annotated[Path | None, typer.Option(help="A new file, in place of printing.")] = None,
    *,
    options: ReadOptions,
) -> None:
    """Draft a --map from a spreadsheet export or a sample of a feed, to edit."""
    try:
        text = _draft(table, options)
    except InputError as error:
        raise InputError(f"{table}: {error}") from error
    if out is None:
        sys.stdout.write(text)
    else:
        with out.open("x", encoding="utf-8") as file:
            file.write(text)


def _draft(path: Path, options: ReadOptions) -> str:
    from oxywatch.formats import catalogue
    from oxywatch.formats.coded import draft as of_codes
    from oxywatch.formats.fhir import reader as fhir
    from oxywatch.formats.files.faults import named_faults
    from oxywatch.formats.files.file_intake import FileIntake
    from oxywatch.formats.hl7 import reader as hl7
    from oxywatch.formats.spreadsheet import draft as of_columns

    with named_faults():
        name = options.format or catalogue.recognise(path)
        if scan := {"hl7": hl7.scan, "fhir": fhir.scan}.get(name or ""):
            return of_codes.draft_map(scan(path, options, FileIntake(str(path), path.stem)))
    return of_columns.draft_map(path, options)
