"""`backup` and `restore` of the embedded store."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from oxywatch.api.options import configured_kit
from oxywatch.errors import InputError


def backup(file: Annotated[Path, typer.Argument(help="The new file to write.")]) -> None:
    """Copy the embedded store to one file. The server can keep running."""
    from oxywatch.formats.pseudonyms import KEY_FILE
    from oxywatch.streams.embedded.backup import back_up

    folder = _folder()
    back_up(folder, file)
    print(f"Backed up {folder} to {file}.", file=sys.stderr)
    if (folder / KEY_FILE).exists():
        print(
            f"{folder / KEY_FILE} is not in it: keep a copy apart from the data. "
            "Without that key, feeds would give every patient a new pseudonym.",
            file=sys.stderr,
        )


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite the store that is there.")
    ] = False,
) -> None:
    """Put a backup in place of the embedded store. The server must be stopped."""
    from oxywatch.streams.embedded import backup

    folder = _folder()
    backup.restore(file, folder, configured_kit(), replace=replace)
    print(f"Restored {file} to {folder}.", file=sys.stderr)


def _folder() -> Path:
    from oxywatch.settings import load_settings

    settings = load_settings()
    if settings.kafka:
        raise InputError("kafka is set, so the data is in Kafka and InfluxDB: use their own tools")
    return settings.data_folder
