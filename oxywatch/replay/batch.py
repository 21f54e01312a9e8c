"""Applies a function to each patient of a recording, on every core when the batch repays it."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from oxywatch.formats.files.records import Record
from oxywatch.monitor.events import Frame
from oxywatch.monitor.kit import Kit
from oxywatch.replay.recording import Recording

Result = TypeVar("Result")
Work = Callable[[Frame, int, Kit], Result]
"""Takes a patient's frame, the clock at which their record ends, and the kit."""
_Chunk = list[tuple[Frame, int]]

# Rough costs of scoring, which decide only how the work is shared out.
_PATIENT_S, _EVENT_S, _SAMPLE_S = 5e-3, 1.2e-3, 3e-7
_WORTH_A_PROCESS_S = 2.0
"""A new process needs about a second to import and load the models."""
_CHUNK_S = 0.1
_MOST_SAMPLES_QUEUED = 8_000_000
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

_job: tuple[Work[Any], Kit]
"""In a worker process: what it applies, and its own kit."""


def map_patients(
    work: Work[Result],
    recording: Recording,
    load_kit: Callable[[], Kit],
    *,
    passes: int = 1,
    processes: int | None = None,
) -> Generator[Result]:
    """Each patient's result, in the recording's order.

    `work` and `load_kit` may be sent to other processes, so each is a module's function or a
    partial of one. `passes` says how many scorings of a patient `work` costs.
    """
    records = recording.records
    if processes is None:
        cost_s = passes * sum(map(_cost_s, records))
        processes = min(_cores(), len(records), int(cost_s / _WORTH_A_PROCESS_S))
    if processes < 2:
        kit = load_kit()
        yield from (work(record.frame(), record.end_ms, kit) for record in records)
        return

    # Forking would copy locks held by the progress bar's and the libraries' threads.
    context = multiprocessing.get_context("spawn")
    with _one_thread_each():
        pool = ProcessPoolExecutor(processes, context, _start_worker, (work, load_kit))
        pending: deque[tuple[Future[list[Result]], int]] = deque()
        try:
            for chunk in _chunks(records, passes):
                size = sum(len(frame.samples) for frame, _ in chunk)
                pending.append((pool.submit(_apply, chunk), size))
                # A short queue keeps input and results from piling up ahead of a slow writer.
                while len(pending) > 4 * processes or (
                    len(pending) > 2 and sum(n for _, n in pending) > _MOST_SAMPLES_QUEUED
                ):
                    yield from pending.popleft()[0].result()
            while pending:
                yield from pending.popleft()[0].result()
        finally:
            pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cost_s(record: Record) -> float:
    return _PATIENT_S + _EVENT_S * record.event_count + _SAMPLE_S * record.sample_count


def _chunks(records: Sequence[Record], passes: int) -> Iterator[_Chunk]:
    start, cost_s = 0, 0.0
    for stop, record in enumerate(records, 1):
        cost_s += passes * _cost_s(record)
        if cost_s >= _CHUNK_S or stop == len(records):
            yield [(each.frame(), each.end_ms) for each in records[start:stop]]
            start, cost_s = stop, 0.0


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """Libraries read these at import, so a worker must inherit them."""
    before = {name: os.environ[name] for name in _THREAD_LIMITS if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    try:
        yield
    finally:
        for name in _THREAD_LIMITS:
            del os.environ[name]
        os.environ.update(before)


def _start_worker(work: Work[Any], load_kit: Callable[[], Kit]) -> None:
    global _job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _job = work, load_kit()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _apply(chunk: _Chunk) -> list[Any]:
    work, kit = _job
    return [work(frame, end_ms, kit) for frame, end_ms in chunk]
