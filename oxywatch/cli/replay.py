"""`replay`: recordings in, Kafka out."""

import math
import sys
from typing import Annotated

import typer

from oxywatch.cli.inputs import Inputs, reading, reads_recordings
from oxywatch.cli.progress import progress_bar
from oxywatch.errors import InputError
from oxywatch.formats.files.options import ReadOptions
from oxywatch.wording import counted


@reads_recordings
def replay(
    inputs: Inputs,
    speed: Annotated[str, typer.Option(metavar="N|max", help="Times real speed.")] = "1",
    run: Annotated[str | None, typer.Option(help="The run's name. Never `live`.")] = None,
    keep_times: Annotated[
        bool, typer.Option("--keep-times", help="Do not shift times to the present.")
    ] = False,
    as_devices: Annotated[
        bool, typer.Option("--as-devices", help="Send single events to the device topics.")
    ] = False,
    *,
    options: ReadOptions,
) -> None:
    """Feed recordings to Kafka, under a run name of their own, which is printed."""
    from oxywatch.replay.player import restaged, run_name, shift_to_present_ms
    from oxywatch.replay.to_kafka import send
    from oxywatch.settings import load_settings
    from oxywatch.streams.host import wall_ms

    factor, name, settings = _speed(speed), run_name(run), load_settings()
    with reading(inputs, options) as recording:
        if recording.frames:
            shift_ms = 0 if keep_times else shift_to_present_ms(recording, factor, wall_ms())
            staged = restaged(recording, name, shift_ms)
            print(name, flush=True)
            with progress_bar() as report:
                send(staged, settings, factor, as_devices=as_devices, report=report)
            patients, rejected = len(staged.frames), len(staged.rejected)
            print(f"{counted(patients, 'patient')} replayed, {rejected} rejected.", file=sys.stderr)


def _speed(text: str) -> float | None:
    if text == "max":
        return None
    try:
        if 0 < (factor := float(text)) < math.inf:
            return factor
    except ValueError:
        pass
    raise InputError(f"--speed must be a number above 0, or `max`, not {text!r}")
