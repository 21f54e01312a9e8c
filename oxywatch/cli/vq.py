"""`train vq`, `validate vq` and `predict vq`."""

from pathlib import Path
from typing import Annotated

import typer

from oxywatch.cli.fitting import Out, Quick, Seed, make_folder
from oxywatch.cli.progress import progress_bar

Model = Annotated[
    Path | None, typer.Option(help="A folder from `train vq`, in place of the shipped model.")
]


def train_vq(quick: Quick = False, seed: Seed = 0, out: Out = Path("trained")) -> None:
    """Simulate lungs and fit the V/Q network to them."""
    from oxywatch.training.lung.train import train

    make_folder(out)
    with progress_bar() as report:
        path = train(out, seed=seed, quick=quick, report=report)
    typer.echo(f"Wrote {path}")


def validate_vq(
    quick: Quick = False, seed: Seed = 1, out: Out = Path("validation/vq"), model: Model = None
) -> None:
    """Reproduce the lung paper, and measure the V/Q network on fresh simulated lungs."""
    from oxywatch.models.lung.network import VqNetwork
    from oxywatch.training.findings import publish
    from oxywatch.training.lung.validate import validate

    network = VqNetwork.load(model)
    make_folder(out)
    with progress_bar() as report:
        findings = validate(network, out, seed=seed, quick=quick, report=report)
    publish(findings, out)


def predict_vq(
    table: Annotated[Path, typer.Argument(help="A CSV with an arterial gas in each row.")],
    exact: Annotated[
        bool, typer.Option("--exact", help="Take the paper's ten inputs as free of error.")
    ] = False,
    barometric_mmhg: Annotated[
        float | None,
        typer.Option(min=450, max=800, help="For rows that state none. Otherwise sea level."),
    ] = None,
    model: Model = None,
) -> None:
    """Estimate shunt, logSD and mean V/Q. Any right-to-left flow counts as shunt."""
    import numpy as np

    from oxywatch.cli.tables import print_rows, read_numbers
    from oxywatch.models.lung.inputs import INPUTS, REQUIRED
    from oxywatch.models.lung.network import VqNetwork
    from oxywatch.monitor.gases.vq_score import ESTIMATE_FIELDS, score_table

    cases = read_numbers(table, REQUIRED, [name for name in INPUTS if name not in REQUIRED])
    if barometric_mmhg:
        stated = cases["barometric_mmhg"]
        stated[np.isnan(stated)] = barometric_mmhg
    rows = score_table(cases, VqNetwork.load(model), exact=exact)
    print_rows([field.name for field in ESTIMATE_FIELDS], rows)
