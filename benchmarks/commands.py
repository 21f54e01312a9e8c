"""The CPU that an oxywatch command uses beyond its start-up."""

import io
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import typer

from oxywatch.cli.main import app


def new_process(environ: Mapping[str, str] | None = None) -> ProcessPoolExecutor:
    """Held to one core, so that `score` starts no processes whose start-up would be counted."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _enter, (environ or {},))


def cpu_s(job: Callable[..., object], *arguments: Any) -> float:
    began = time.process_time()
    job(*arguments)
    return time.process_time() - began


def command_cpu_s(arguments: Sequence[object], trivial: Sequence[object]) -> float:
    """Less that of `trivial`, the same command on a few lines, which loads models and connects.

    Call it once beforehand in the same process, for the imports.
    """
    return cpu_s(run, arguments) - cpu_s(run, trivial)


def command_peak_mb(arguments: Sequence[object]) -> float:
    """In a process of its own, start-up included."""
    with new_process() as process:
        process.submit(run, arguments).result()
        return process.submit(peak_mb).result()


def peak_mb() -> float:
    """This process's resident memory. `getrusage` would count its parent's before the fork."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def _enter(environ: Mapping[str, str]) -> None:
    os.environ.update(environ)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def run(arguments: Sequence[object]) -> None:
    with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
        status = typer.main.get_command(app).main([*map(str, arguments)], standalone_mode=False)
    if status:
        raise RuntimeError(said.getvalue())
