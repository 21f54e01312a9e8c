"""`train vq`, `validate vq` and `predict vq`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from oxywatch.api.fitting import Job, fit_vq, measure_vq
from oxywatch.cli.fitting import Out, Quick, Seed, fit_and_say, measure_and_say

Model = Annotated[
    Path | None, typer.Option(help="A folder from `train vq`, in place of the shipped model.")
]


def train_vq(quick: Quick = False, seed: Seed = 0, out: Out = Path("trained")) -> None:
    """Simulate lungs and fit the V/Q network to them."""
    fit_and_say(fit_vq, Job(out, quick, seed), "vq_model")


def validate_vq(
    quick: Quick = False, seed: Seed = 1, out: Out = Path("validation/vq"), model: Model = None
) -> None:
    """Reproduce the lung paper, and measure the V/Q network on fresh simulated lungs."""
    measure_and_say(measure_vq, Job(out, quick, seed), model)


def predict_vq(
    table: Annotated[Path, typer.Argument(help="A CSV with an arterial gas in each row.")],
    exact: Annotated[
        bool, typer.Option("--exact", help="Take the paper's ten inputs as free of error.")
    ] = False,
    barometric_mmhg: Annotated[
        float | None,
        typer.Option(help="For rows that state none. Otherwise sea level."),
    ] = None,
    model: Model = None,
) -> None:
    """Estimate shunt, logSD and mean V/Q. Any right-to-left flow counts as shunt."""
    from oxywatch.api.snapshots import vq_answers
    from oxywatch.cli.predicting import print_answers, read_columns

    read = partial(read_columns, table)
    print_answers(vq_answers(read, exact=exact, barometric_mmhg=barometric_mmhg, model=model))
