"""`oxywatch simulate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from oxywatch.errors import InputError


def simulate(
    scenario: Annotated[
        str,
        typer.Argument(
            help="routine, low-flow, norwood, glenn, ards, ecmo, first-night, ward, or a TOML file."
        ),
    ],
    out: Annotated[Path, typer.Option(help="Where to write the events, one JSON object a line.")],
    patients: Annotated[int | None, typer.Option(help="How many; else the scenario says.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same patients.")] = 0,
    start: Annotated[str | None, typer.Option(help="The first event's time, in RFC 3339.")] = None,
    interval: Annotated[int, typer.Option(help="Seconds between samples.")] = 60,
    noise: Annotated[float, typer.Option(help="Sensor error, as a multiple of the usual.")] = 1.0,
    truth: Annotated[Path | None, typer.Option(help="Also write the hidden truth as JSON.")] = None,
) -> None:
    """Write the events of simulated patients."""
    import msgspec

    from oxywatch.api.simulating import simulated

    if truth and truth.resolve() == out.resolve():
        raise InputError("--out and --truth name the same file")
    simulation = simulated(
        scenario, patients=patients, seed=seed, start=start, interval=interval, noise=noise
    )
    _write(out, msgspec.json.Encoder().encode_lines(simulation.events))
    if truth:
        document = {"version": 1, "start": simulation.start, "patients": simulation.truth}
        _write(truth, msgspec.json.encode(document))
    print(
        f"Wrote {len(simulation.events):,} events to {out} (patients: {len(simulation.truth):,})",
        file=sys.stderr,
    )


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
