"""The arguments and options shared by every command that reads recordings."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oxywatch.api.options import read_options
from oxywatch.cli.progress import progress_bar
from oxywatch.formats.files.options import ReadOptions

if TYPE_CHECKING:
    from oxywatch.replay.recording import Recording

Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Recordings to read.")]
OptionalInputs = Annotated[
    list[Path] | None, typer.Argument(metavar="[INPUT]...", help="Recordings to read.")
]


def _option(help_text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help_text, rich_help_panel="Reading", **settings)


def _read_options(
    format: Annotated[str | None, _option("The format, where it is not recognised.")] = None,
    map: Annotated[Path | None, _option("A TOML file that says what columns hold.")] = None,
    patient: Annotated[str | None, _option("The patient, for files that name none.")] = None,
    circulation: Annotated[
        str | None, _option("biventricular, glenn, fontan or mixing, where a file does not say.")
    ] = None,
    timezone: Annotated[str | None, _option("The zone of times with none: Europe/London.")] = None,
    date: Annotated[
        datetime | None, _option("The first day, for times with no date.", formats=["%Y-%m-%d"])
    ] = None,
    day_order: Annotated[str | None, _option("dmy or mdy, for dates like 03/04/2027.")] = None,
    site: Annotated[
        str | None, _option("arterial, svc, mixed_venous or other, for gases with no site.")
    ] = None,
    encoding: Annotated[str | None, _option("Of text that is not UTF-8: cp1252, utf-16.")] = None,
    decimal: Annotated[str | None, _option("point or comma, for numbers like 1,250.")] = None,
    unit: Annotated[
        list[str] | None, _option("A column's unit. Repeat for more.", metavar="COLUMN=UNIT")
    ] = None,
    offset: Annotated[
        list[str] | None,
        _option("Seconds to add to one file's times. Repeat for more.", metavar="FILE=SECONDS"),
    ] = None,
    all_unused: Annotated[
        bool, _option("Name all that is skipped, not only the commonest.", "--all-unused")
    ] = False,
) -> ReadOptions:
    return read_options(**locals())


def reads_recordings(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the reading options, gathered into its keyword parameter `options`."""
    shared = inspect.signature(_read_options).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        options = _read_options(**{name: arguments.pop(name) for name in shared})
        command(**arguments, options=options)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {p.name: p.annotation for p in parameters}
    return gathered


@contextmanager
def reading(inputs: list[Path], options: ReadOptions) -> Iterator["Recording"]:
    """Gives what could be read. After the work, any input that could not makes the status 1."""
    from oxywatch.replay.recording import load

    with progress_bar() as report:
        recording = load(inputs, options, report)
    for message in (*recording.notes, *recording.failures):
        print(f"oxywatch: {message}", file=sys.stderr)
    yield recording
    if recording.failures:
        raise typer.Exit(1)
