"""Results appear only when all of them are written, so a run that is cut short changes nothing."""

import glob
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from oxywatch.errors import InputError
from oxywatch.formats.catalogue import recordings_in

PART = ".part"
"""Ends the name of a draft that grows slowly, lest one left by a killed run pass for a result."""


def refuse_to_overwrite(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """An input may be a folder of recordings."""
    if taken := [path for path in outputs if path.is_file()]:
        for path in (path for given in inputs for path in recordings_in(given, None)):
            if path.is_file() and any(map(path.samefile, taken)):
                raise InputError(
                    f"{path} is an input and would be overwritten; choose another --out"
                )


@contextmanager
def drafted(out: Path, name: str = "results") -> Iterator[Path]:
    """A private folder, whose files take their places in `out` if the block ends well.

    Any that an earlier run left under this name is removed.
    """
    prefix = f".unfinished-{name[:100]}-"
    out.mkdir(parents=True, exist_ok=True)
    for left in out.glob(glob.escape(prefix) + "?" * 8):
        shutil.rmtree(left, ignore_errors=True)
    with TemporaryDirectory(prefix=prefix, dir=out) as folder:
        yield Path(folder)
        try:
            _publish(Path(folder), out)
        except KeyboardInterrupt:
            # By now, stopping would mix two runs' results.
            _publish(Path(folder), out)
            raise


@contextmanager
def drafted_file(out: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """`mode` is a new file's. One that replaces another takes that one's."""
    if out.exists() and not out.is_file():  # a pipe or a terminal, which cannot be replaced
        with out.open("wb") as file:
            yield file
        return
    out = out.resolve()
    with drafted(out.parent, out.name) as folder:
        (draft := folder / (out.name + PART)).touch(mode)
        with draft.open("wb") as file:
            yield file


def _publish(folder: Path, out: Path) -> None:
    for draft in sorted(folder.iterdir()):
        final = out / draft.name.removesuffix(PART)
        if draft.is_dir():
            final.mkdir(exist_ok=True)
            _publish(draft, final)
        else:
            if final.exists():
                shutil.copymode(final, draft)
            draft.replace(final)
