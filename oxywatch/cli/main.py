"""The `oxywatch` command."""

import errno
import os
import signal
import sys
from typing import Annotated

import typer

from oxywatch.cli.backup import backup, restore
from oxywatch.cli.balance import train_balance, validate_balance
from oxywatch.cli.dashboards import dashboards
from oxywatch.cli.demo import demo
from oxywatch.cli.doctor import doctor
from oxywatch.cli.draft_map import draft_map
from oxywatch.cli.export import export
from oxywatch.cli.forget import forget
from oxywatch.cli.garix import train_garix, validate_garix, what_if
from oxywatch.cli.glenn import predict_glenn, train_glenn, validate_glenn
from oxywatch.cli.replay import replay
from oxywatch.cli.report import report
from oxywatch.cli.schemas import schemas
from oxywatch.cli.score import convert, score
from oxywatch.cli.serve import serve
from oxywatch.cli.simulate import simulate
from oxywatch.cli.tune import tune
from oxywatch.cli.users import users
from oxywatch.cli.vq import predict_vq, train_vq, validate_vq
from oxywatch.cli.worker import store, worker
from oxywatch.errors import InputError, NoRoomError, missing_extra

# Arrow's own allocator reserves a gigabyte of addresses, which counts against `ulimit -v`.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

app = typer.Typer(
    help="Monitor oxygen supply and demand in children's heart surgery and intensive care.",
    no_args_is_help=True,
    # A traceback's local variables would hold patient values and secrets.
    pretty_exceptions_enable=False,
)
train = typer.Typer(help="Fit a model.", no_args_is_help=True)
validate = typer.Typer(
    help="Measure a model, beside its paper if it has one.", no_args_is_help=True
)
predict = typer.Typer(help="Score each row of a table and print a CSV.", no_args_is_help=True)
app.add_typer(train, name="train")
app.add_typer(validate, name="validate")
app.add_typer(predict, name="predict")
app.add_typer(dashboards, name="dashboards")
app.add_typer(users, name="users")
app.command()(demo)
app.command()(serve)
app.command()(score)
app.command()(convert)
app.command()(draft_map)
app.command()(report)
app.command()(tune)
app.command()(simulate)
app.command()(schemas)
app.command()(replay)
app.command()(worker)
app.command()(store)
app.command()(export)
app.command()(forget)
app.command()(backup)
app.command()(restore)
app.command()(doctor)
app.command()(what_if)
train.command("garix")(train_garix)
validate.command("garix")(validate_garix)
train.command("balance")(train_balance)
validate.command("balance")(validate_balance)
train.command("glenn")(train_glenn)
validate.command("glenn")(validate_glenn)
predict.command("glenn")(predict_glenn)
train.command("vq")(train_vq)
validate.command("vq")(validate_vq)
predict.command("vq")(predict_vq)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"oxywatch {version('oxywatch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the release.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # As for Ctrl-C, unfinished results are then removed and a server's host is closed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except (InputError, NoRoomError) as error:
        sys.exit(f"oxywatch: {error}")
    except MemoryError:
        sys.exit("oxywatch: there is not enough memory; free some, or split the input")
    except ModuleNotFoundError as error:
        sys.exit(f"oxywatch: {missing_extra(error)}")
    except OSError as error:
        if error.filename is None and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        sys.exit(f"oxywatch: {error.filename or 'cannot write'}: {error.strerror}")
