"""What the `train` and `validate` commands share."""

from pathlib import Path
from typing import Annotated

import typer

from oxywatch.errors import InputError

Quick = Annotated[bool, typer.Option("--quick", help="A small run, to check that it works.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the virtual patients.")]
Out = Annotated[Path, typer.Option(help="The folder to write to.")]


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error


def model_path(out: Path, name: str, inputs: list[Path]) -> Path:
    """Where to write a model: `out` itself if it is a .json file, or else `name` inside it."""
    path = out if out.suffix == ".json" else out / name
    if path.resolve() in [source.resolve() for source in inputs]:
        raise InputError(f"{path} is one of the inputs; choose another name")
    make_folder(path.parent)
    return path
