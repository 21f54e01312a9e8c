"""`export`: the journal out, as events."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oxywatch.api.options import configured_kit
from oxywatch.cli.progress import progress_bar
from oxywatch.errors import InputError
from oxywatch.wording import counted

if TYPE_CHECKING:
    from oxywatch.streams.subject import Subject

Patient = Annotated[str | None, typer.Option(help="One patient: in every run, unless --run.")]
Run = Annotated[str | None, typer.Option(help="One run, such as `live`.")]


def chosen(run: str | None, patient: str | None) -> "Subject":
    from oxywatch.streams.subject import Subject

    # A script's unset variable must not widen the choice to a whole run, or to every run.
    if "" in (run, patient):
        raise InputError("--patient and --run cannot be empty")
    if run is None and patient is None:
        raise InputError("give --patient, --run or both")
    return Subject(run or "", patient)


def export(
    patient: Patient = None,
    run: Run = None,
    out: Annotated[
        Path | None, typer.Option(help="The JSON Lines file. By default, standard output.")
    ] = None,
    pending: Annotated[
        bool, typer.Option("--pending", help="Include input that the monitor has not yet reached.")
    ] = False,
) -> None:
    """Write the journal of a patient or a run as events, which `score` reads."""
    from oxywatch.monitor.times import rfc3339
    from oxywatch.replay.drafts import drafted_file
    from oxywatch.replay.export import Export
    from oxywatch.replay.journals import gather
    from oxywatch.settings import load_settings

    subject, settings = chosen(run, patient), load_settings()
    with closing(Export(configured_kit(), subject, pending=pending)) as found:
        with progress_bar() as report:
            expired_ms = gather(found, settings, subject, report)
        if expired_ms:
            lost = (
                "its input, but not its case or last declared phase"
                if settings.kafka
                else "its samples, but not its case or other events"
            )
            print(
                f"oxywatch: the journal from before {rfc3339(expired_ms)} has expired, "
                f"so an earlier part of a stay lacks {lost}.",
                file=sys.stderr,
            )
        if not found.patients:
            raise InputError(f"the journal holds nothing of {subject}")
        if found.left_out:
            print(
                f"oxywatch: {found.left_out} values and events are not yet due; "
                "--pending includes them.",
                file=sys.stderr,
            )
        if out:
            with drafted_file(out, 0o600) as file:
                file.writelines(found.lines())
        else:
            sys.stdout.buffer.writelines(found.lines())
    print(f"{counted(found.patients, 'patient')} exported.", file=sys.stderr)
