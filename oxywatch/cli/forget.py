"""`forget`: erases a patient or a run."""

import sys
from typing import Annotated

import typer

from oxywatch.api.options import configured_kit
from oxywatch.cli.export import Patient, Run, chosen
from oxywatch.errors import InputError


def forget(
    patient: Patient = None,
    run: Run = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Erase what is stored of a patient or a run, and say what must wait for retention."""
    from oxywatch.settings import load_settings
    from oxywatch.streams import forgetting

    subject = chosen(run, patient)
    if not (yes or (sys.stdin and sys.stdin.isatty())):
        raise InputError("nothing was erased: with no terminal to ask at, give --yes")

    def confirm(what: str) -> None:
        if not yes:
            typer.confirm(f"Erase {what}? This cannot be undone", abort=True, err=True)

    print(*forgetting.forget(load_settings(), configured_kit(), subject, confirm), sep="\n")
