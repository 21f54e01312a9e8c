"""`score` and `convert`: recordings in, files out, with no server."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oxywatch.api.options import configured_kit
from oxywatch.cli.inputs import Inputs, reading, reads_recordings
from oxywatch.cli.progress import progress_bar
from oxywatch.errors import InputError
from oxywatch.formats.files.options import ReadOptions
from oxywatch.wording import counted

if TYPE_CHECKING:
    from oxywatch.monitor.columns import Row
    from oxywatch.monitor.events import Frame
    from oxywatch.monitor.kit import Kit

_KINDS_SHOWN = 8
_NUMBER = re.compile(r"(?<![\w.])-?\d[\d.,e+]*")


@reads_recordings
def score(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The folder for the tables.")],
    profile: Annotated[Path | None, typer.Option(help="An alert profile to use.")] = None,
    *,
    options: ReadOptions,
) -> None:
    """Run the monitor over recordings, and write its tables as CSV."""
    from oxywatch.replay.batch import map_patients
    from oxywatch.replay.scoring import Scored
    from oxywatch.replay.table_files import render, write_tables

    load_kit = partial(configured_kit, profile)
    load_kit()  # a bad profile or model should fail before a long read
    with reading(inputs, options) as recording:
        rejected = len(recording.rejected)

        def parts() -> Iterator[dict[str, str]]:
            nonlocal rejected
            yield render(Scored(others=recording.rejected))
            with progress_bar() as report:
                each = map_patients(_lines, recording, load_kit)
                for done, (lines, refused) in enumerate(each, 1):
                    rejected += refused
                    yield lines
                    report("Scoring", done / len(recording.frames))

        write_tables(parts(), out)
        patients = len(recording.frames)
        print(
            f"{counted(patients, 'patient')} scored, {rejected} rejected. Tables: {out}",
            file=sys.stderr,
        )
        _print_rejected(recording.rejected, options.all_unused)


def _lines(frame: "Frame", end_ms: int, kit: "Kit") -> tuple[dict[str, str], int]:
    """One patient's CSV lines, and how many of their values the monitor refused."""
    from oxywatch.replay.scoring import score_patient
    from oxywatch.replay.table_files import render

    scored = score_patient(frame, end_ms, kit)
    return render(scored), len(scored.rows("rejected"))


@reads_recordings
def convert(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The JSON Lines file to write.")],
    *,
    options: ReadOptions,
) -> None:
    """Write recordings as events."""
    from oxywatch.replay.event_files import to_events, write_events

    if any(path.exists() and out.exists() and path.samefile(out) for path in inputs):
        raise InputError(f"{out} is one of the inputs; choose another name")
    with reading(inputs, options) as recording:
        if recording.frames:
            count = write_events(to_events(recording.frames), out)
            print(
                f"{counted(count, 'event')} written, {len(recording.rejected)} rejected.",
                file=sys.stderr,
            )
        _print_rejected(recording.rejected, options.all_unused)


def _print_rejected(rejected: list["Row"], whole: bool) -> None:
    """The first of each kind, with how many are like it."""
    kinds = defaultdict(list)
    for row in rejected:
        kinds[_NUMBER.sub("", row["reason"])].append(row)
    shown = sorted(kinds.values(), key=len, reverse=True)[: None if whole else _KINDS_SHOWN]
    for row, *others in shown:
        like = f" (and {len(others)} like it)" if others else ""
        print(f"  {row['source']}:{row.get('line', '')}: {row['reason']}{like}", file=sys.stderr)
    if more := len(kinds) - len(shown):
        print(f"  and {more} more kinds, which --all-unused names", file=sys.stderr)
