"""`train balance` and `validate balance`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from oxywatch.cli.fitting import Out, Quick, Seed, make_folder, model_path
from oxywatch.cli.inputs import Inputs, configured_kit, reading, reads_recordings
from oxywatch.cli.progress import progress_bar
from oxywatch.formats.files.options import ReadOptions

_ROUNDS, _PATIENTS, _QUICK_PATIENTS = 4, 300, 12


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
    from oxywatch.training.balance.fit import refit
    from oxywatch.training.balance.stays import evidence_of, venous_gases

    path = model_path(out, "balance.json", inputs)
    with reading(inputs, options) as recording:
        stays = [stay for stay in map(evidence_of, recording.frames) if venous_gases(stay)]
        with progress_bar() as report:
            model = refit(stays, 1 if quick else _ROUNDS, report)
        model.save(path)
        typer.echo(f"Wrote {model.version} to {path}. {model.provenance.note}")
        typer.echo(f"To use it, set OXYWATCH_BALANCE_MODEL={path.resolve()}")


@reads_recordings
def validate_balance(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[INPUT...]", help="Your records, in any form that score reads."),
    ] = None,
    out: Out = Path("validation/balance"),
    model: Annotated[Path | None, typer.Option(help="A file from `train balance`.")] = None,
    quick: Quick = False,
    seed: Seed = 100,
    *,
    options: ReadOptions,
) -> None:
    """Measure the estimate of venous saturation on your gases, or else on simulated nights."""
    from oxywatch.models.balance.filtering import Filter
    from oxywatch.models.balance.parameters import BalanceModel
    from oxywatch.training.balance.validate import validate_records, validate_simulated
    from oxywatch.training.findings import publish

    make_folder(out)
    kit = configured_kit()
    if model:
        kit = replace(kit, balance=Filter(BalanceModel.load(model)))
    typer.echo(f"{kit.balance.model.version}: {kit.balance.model.provenance.note}")
    if inputs:
        with reading(inputs, options) as recording:
            with progress_bar() as report:
                findings = validate_records(recording, kit, out, report)
            publish(findings, out)
    else:
        with progress_bar() as report:
            findings = validate_simulated(
                kit, _QUICK_PATIENTS if quick else _PATIENTS, seed, out, report
            )
        publish(findings, out)
