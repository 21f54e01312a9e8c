"""What the `train` and `validate` commands share."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oxywatch.api.fitting import FittedModel, Job, make_folder
from oxywatch.cli.inputs import reading
from oxywatch.cli.progress import progress_bar
from oxywatch.formats.files.options import ReadOptions
from oxywatch.wording import counted

if TYPE_CHECKING:
    from oxywatch.training.findings import Finding

Quick = Annotated[bool, typer.Option("--quick", help="A small run, to check that it works.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the virtual patients.")]
Out = Annotated[Path, typer.Option(help="The folder to write to.")]


@contextmanager
def with_records(job: Job, inputs: list[Path] | None, options: ReadOptions) -> Iterator[Job]:
    if not inputs:
        yield job
        return
    make_folder(job.out.parent if job.out.suffix == ".json" else job.out)  # before a long read
    with reading(inputs, options) as recording:
        patients = set(recording.patients)
        read = counted(len(patients), "patient")
        rejected = counted(len(recording.rejected), "value")
        left_out = f" Left out: {len(patients & {*job.leave_out})} of {len(job.leave_out)} listed."
        print(
            f"{read} read, {rejected} rejected.{left_out if job.leave_out else ''}",
            file=sys.stderr,
        )
        yield replace(job, recording=recording)


def fit_and_say(fit: Callable[[Job], FittedModel], job: Job, setting: str) -> None:
    with progress_bar() as report:
        model = fit(replace(job, report=report))
    typer.echo(f"Wrote {model.version} to {model.path}. {model.note}".strip())
    typer.echo(f"To use it, set OXYWATCH_{setting.upper()}={model.path.resolve()}")


def measure_and_say(
    measure: Callable[[Job, Path | None], "Sequence[Finding]"], job: Job, model: Path | None
) -> None:
    from oxywatch.training.findings import publish

    with progress_bar() as report:
        findings = measure(replace(job, report=report), model)
    publish(findings, job.out)
