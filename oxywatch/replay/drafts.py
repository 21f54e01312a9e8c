"""Results appear only when all of them are written, so a run that is cut short changes nothing."""

import glob
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PART = ".part"
"""Ends the name of a draft that grows slowly, lest one left by a killed run pass for a result."""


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
