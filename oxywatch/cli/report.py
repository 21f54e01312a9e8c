"""`oxywatch report`."""

import sys
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oxywatch.api.options import configured_kit
from oxywatch.cli.inputs import OptionalInputs, reading, reads_recordings
from oxywatch.cli.progress import progress_bar
from oxywatch.errors import InputError
from oxywatch.formats.files.options import ReadOptions
from oxywatch.wording import counted

if TYPE_CHECKING:
    from oxywatch.dashboards.report.cohort import Written

Attributes = Annotated[
    list[Path] | None,
    typer.Option(
        "--attributes", "--outcomes", help="A CSV or workbook with a row for each patient."
    ),
]
_DAY = ["%Y-%m-%d"]
Key = Annotated[str | None, typer.Option(help="That table's column of patients, if not `patient`.")]


def _stored(help_text: str, *names: str, **settings: Any) -> Any:
    panel = "Monitored stays, with no INPUT (or one of them, by --patient)"
    return typer.Option(*names, help=help_text, rich_help_panel=panel, **settings)


@reads_recordings
def report(
    out: Annotated[Path, typer.Option(help="The folder for the pages and tables.")],
    inputs: OptionalInputs = None,
    group_by: Annotated[
        list[str] | None,
        typer.Option(help="A case attribute or any column; age_band by default. Repeatable."),
    ] = None,
    attributes: Attributes = None,
    key: Key = None,
    profile: Annotated[Path | None, typer.Option(help="An alert profile to use.")] = None,
    first_day: Annotated[
        datetime | None, _stored("That began on this day or later.", "--from", formats=_DAY)
    ] = None,
    last_day: Annotated[
        datetime | None, _stored("That began on this day or earlier.", "--to", formats=_DAY)
    ] = None,
    bed: Annotated[str, _stored("That were ever in this bed.")] = "",
    run: Annotated[str, _stored("Of this replay, and not of `live`.")] = "",
    *,
    options: ReadOptions,
) -> None:
    """Write a printable report of each recorded or monitored case, and of the cohort."""
    from oxywatch.dashboards.report.attributes import read_attributes
    from oxywatch.dashboards.report.cohort import FILES, Request, write_report
    from oxywatch.dashboards.report.stored import Choice, write_stored_report
    from oxywatch.formats.files.clocks import zone
    from oxywatch.monitor.events import LIVE
    from oxywatch.replay.drafts import refuse_to_overwrite
    from oxywatch.settings import load_settings

    chosen = first_day or last_day or bed or run
    if inputs and chosen:
        raise InputError("--from, --to, --bed and --run choose monitored stays, so give no INPUT")
    if not (inputs or chosen or options.patient):
        raise InputError("give recordings, or choose monitored stays by --patient or --from")
    refuse_to_overwrite([*(inputs or []), *(attributes or [])], (out / name for name in FILES))
    tables = [read_attributes(path, key) for path in attributes or []]
    request = Request(out, tables, group_by or ["age_band"], zone(options.timezone or "UTC"))
    load_kit = partial(configured_kit, profile)
    # A bad profile should fail before a long read.
    kit = load_kit()
    if not inputs:
        days = (day and day.date() for day in (first_day, last_day))
        choice = Choice(run or LIVE, options.patient, bed, *days)
        with progress_bar() as progress:
            written = write_stored_report(load_settings(), choice, kit, request, progress)
        return _say(written, out)
    with reading(inputs, replace(options, details=tuple(request.group_by))) as recording:
        if not recording.frames:
            raise InputError("there is no case to report")
        with progress_bar() as progress:
            written = write_report(recording, load_kit, request, progress)
        return _say(written, out)


def _say(written: "Written", out: Path) -> None:
    cases = counted(written.cases, "case")
    done = f"{cases}, {written.rejected} rejected. Report: {out / 'index.html'}"
    print(*written.notes, done, sep="\n", file=sys.stderr)
