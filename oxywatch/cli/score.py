"""`score` and `convert`: recordings in, files out, with no server."""

import re
import sys
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oxywatch.api.options import configured_kit
from oxywatch.cli.inputs import Inputs, reading, reads_recordings
from oxywatch.cli.progress import progress_bar
from oxywatch.formats.files.options import ReadOptions
from oxywatch.wording import counted

if TYPE_CHECKING:
    from oxywatch.monitor.columns import Row

_KINDS_SHOWN, _KINDS_COUNTED = 8, 10_000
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
    from oxywatch.replay.drafts import refuse_to_overwrite
    from oxywatch.replay.table_files import table_paths, write_scores

    refuse_to_overwrite(inputs, table_paths(out))
    load_kit = partial(configured_kit, profile)
    load_kit()  # a bad profile or model should fail before a long read
    with reading(inputs, options) as recording:
        if recording.failures and not recording.records:
            print("Nothing could be read, so no table was written.", file=sys.stderr)
            _print_rejected(recording.rejected, options.all_unused)
            return
        with progress_bar() as report:
            rejected = write_scores(recording, load_kit, out, report)
        patients = counted(len(recording.records), "patient")
        print(f"{patients} scored, {rejected} rejected. Tables: {out}", file=sys.stderr)
        _print_rejected(recording.rejected, options.all_unused)


@reads_recordings
def convert(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The JSON Lines file to write.")],
    *,
    options: ReadOptions,
) -> None:
    """Write recordings as events."""
    from oxywatch.replay.drafts import refuse_to_overwrite
    from oxywatch.replay.event_files import events_of, write_events

    refuse_to_overwrite(inputs, [out])
    with reading(inputs, options) as recording:
        if recording.frames:
            events = counted(write_events(events_of(recording.records), out), "event")
            print(f"{events} written, {len(recording.rejected)} rejected.", file=sys.stderr)
        _print_rejected(recording.rejected, options.all_unused)


def _print_rejected(rejected: Iterable["Row"], whole: bool) -> None:
    """The first of each kind, with how many are like it."""
    firsts: dict[str, Row] = {}
    counts: Counter[str] = Counter()
    for row in rejected:
        kind = _NUMBER.sub("", row["reason"])
        if whole or kind in firsts or len(firsts) < _KINDS_COUNTED:
            firsts.setdefault(kind, row)
            counts[kind] += 1
    shown = counts.most_common(None if whole else _KINDS_SHOWN)
    for kind, count in shown:
        row, like = firsts[kind], f" (and {count - 1} like it)" if count > 1 else ""
        print(f"  {row['source']}:{row.get('line', '')}: {row['reason']}{like}", file=sys.stderr)
    if more := len(counts) - len(shown):
        over = "at least " * (len(counts) == _KINDS_COUNTED)
        print(f"  and {over}{more} more kinds, which --all-unused names", file=sys.stderr)
