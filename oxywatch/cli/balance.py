"""`train balance` and `validate balance`."""

from pathlib import Path
from typing import Annotated

import typer

from oxywatch.api.fitting import BALANCE_SEED, Job, fit_balance, measure_balance, model_path
from oxywatch.api.options import configured_kit
from oxywatch.cli.fitting import Out, Quick, Seed, fit_and_say, measure_and_say, with_records
from oxywatch.cli.inputs import Inputs, reads_recordings
from oxywatch.formats.files.options import ReadOptions


@reads_recordings
def train_balance(
    inputs: Inputs,
    out: Annotated[
        Path, typer.Option(help="A .json file, or a folder to write balance.json in.")
    ] = Path("trained"),
    quick: Quick = False,
    *,
    options: ReadOptions,
) -> None:
    """Refit the estimate of venous saturation to your unit's venous gases."""
    path = model_path(out, "balance.json", inputs)
    with with_records(Job(path, quick, seed=0), inputs, options) as job:
        fit_and_say(fit_balance, job, "balance_model")


@reads_recordings
def validate_balance(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[INPUT...]", help="Your records, in any form that score reads."),
    ] = None,
    out: Out = Path("validation/balance"),
    model: Annotated[Path | None, typer.Option(help="A file from `train balance`.")] = None,
    quick: Quick = False,
    seed: Seed = BALANCE_SEED,
    *,
    options: ReadOptions,
) -> None:
    """Measure the estimate of venous saturation on your gases, or else on simulated nights."""
    measured = configured_kit(balance_model=model).balance.model
    typer.echo(f"{measured.version}: {measured.provenance.note}")
    with with_records(Job(out, quick, seed), inputs, options) as job:
        measure_and_say(measure_balance, job, model)
