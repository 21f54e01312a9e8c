"""Every command, reader, route and Python call, on a small input and on one ten times the size.

Times are CPU on one core, after a first run that pays for the imports. A route's includes the
client's share. `serve` and `demo` include their start-up, and other commands show theirs apart.
Single jobs: python -m benchmarks --only sweep --jobs 'reader|MLLP'
"""

import gc
import os
import re
import resource
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import typer
from fastapi.routing import iter_route_contexts

import oxywatch
from benchmarks.commands import new_process
from benchmarks.figures import Report
from benchmarks.sweep_jobs import ELSEWHERE, JOBS, TRAINING, Command, Inputs, Job, Work
from oxywatch.cli.main import app
from oxywatch.formats.catalogue import FORMATS

_MOST_GROWTH = 20
"""Linear growth is 10, and quadratic 100. One timing on a shared machine can be out by half."""
_NOISE_S = 0.01
"""Growth is judged as if no small input took less than this."""


def measure_sweep(report: Report, folder: Path, pattern: str | None) -> None:
    """`pattern` chooses jobs by name. Without one, all run but the training."""
    environ = {
        "OXYWATCH_PSEUDONYM_KEY": "a key for the sweep alone",
        # Start-up would otherwise depend on whether this machine keeps compiled modules.
        "PYTHONPYCACHEPREFIX": os.environ.get("PYTHONPYCACHEPREFIX", str(folder / "compiled")),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    with mock.patch.dict(os.environ, environ), new_process() as process:
        report.missed += process.submit(_sweep, folder, pattern).result()


def _sweep(folder: Path, pattern: str | None) -> list[str]:
    jobs = [job for job in JOBS + TRAINING if re.search(pattern, job.name)] if pattern else JOBS
    print(f"  {'CPU ms':<34}{'start-up':>9}{'small':>9}{'large':>9}{'growth':>8}  the large input")
    with ExitStack() as running:
        # The first has inputs of its own, so that no cache holds the answer for the small ones.
        first, small, large = (Inputs(folder, scale, running) for scale in (1, 1, 10))
        missed = [f"growth of {job.name}" for job in jobs if not _time(job, first, small, large)]
        covered = {job.name.partition(",")[0] for job in JOBS + TRAINING} | ELSEWHERE.keys()
        missed += [f"no job for {name}" for name in _offered(first) if name not in covered]
    if not pattern:
        for name, where in ELSEWHERE.items():
            print(f"  {name} is measured {where}")
        print("  Training and validation run with --jobs 'train|validate|fit'")
    return missed


def _time(job: Job, first: Inputs, small: Inputs, large: Inputs) -> bool:
    """Prints the job's line, and gives whether its growth passes."""
    job.prepare(first, job.count)()
    small_s = _cpu_s(work := job.prepare(small, job.count))
    start_up = ""
    if isinstance(work, Command) and "," not in job.name:
        start_up = f"{1000 * (_cpu_s(job.prepare(small, job.count).in_new_process) - small_s):,.0f}"
    line, passes = f"  {job.name:<34}{start_up:>9}{1000 * small_s:>9,.1f}", True
    if count := job.count * large.scale:
        large_s = _cpu_s(job.prepare(large, count))
        passes = large_s / max(small_s, _NOISE_S) <= _MOST_GROWTH
        line += f"{1000 * large_s:>9,.1f}{large_s / small_s:>8.1f}"
        line += f"  {count:,} {job.unit}s at {1000 * large_s / count:.3g} each"
    print(line if passes else f"{line}: MISSED", flush=True)
    return passes


def _cpu_s(work: Work) -> float:
    """Of this process and any that the work starts."""

    def used_s() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    gc.freeze()  # Or one job would pay for searching what the others have left.
    began_s = used_s()
    work()
    return used_s() - began_s


def _offered(inputs: Inputs) -> Iterator[str]:
    yield from _commands("oxywatch", typer.main.get_command(app))
    yield from (f"reader {name}" for name in FORMATS)
    yield from (f"oxywatch.{name}" for name in oxywatch.__all__)
    for route in iter_route_contexts(inputs.server.app.routes):
        for method in (route.methods or {"GET"}) - {"HEAD"}:
            yield f"{method} {route.path}"


def _commands(name: str, command: object) -> Iterator[str]:
    if not (inner := getattr(command, "commands", {})):
        yield name
    for word, each in inner.items():
        yield from _commands(f"{name} {word}", each)
