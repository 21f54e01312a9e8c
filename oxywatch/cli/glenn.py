"""`train glenn`, `validate glenn` and `predict glenn`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from oxywatch.api.fitting import Job, fit_glenn, measure_glenn
from oxywatch.cli.fitting import Out, Quick, Seed, fit_and_say, measure_and_say

Model = Annotated[
    Path | None, typer.Option(help="A folder from `train glenn`, in place of the shipped model.")
]


def train_glenn(quick: Quick = False, seed: Seed = 0, out: Out = Path("trained")) -> None:
    """Fit the paper's Glenn classifier and the bedside one to virtual patients."""
    fit_and_say(fit_glenn, Job(out, quick, seed), "glenn_model")


def validate_glenn(
    quick: Quick = False, seed: Seed = 1, out: Out = Path("validation/glenn"), model: Model = None
) -> None:
    """Reproduce the Glenn paper, and measure the monitor's score on fresh virtual patients."""
    measure_and_say(measure_glenn, Job(out, quick, seed), model)


def predict_glenn(
    table: Annotated[Path, typer.Argument(help="A CSV with a header.")], model: Model = None
) -> None:
    """The paper's classifier, which was fitted to simulation only, on each row of a table.

    The columns are spo2_pct, hr_bpm, map_mmhg, hb_g_dl, glenn_mmhg and svc_so2_pct.
    """
    from oxywatch.api.snapshots import glenn_answers
    from oxywatch.cli.predicting import print_answers, read_columns

    print_answers(glenn_answers(partial(read_columns, table), model))
