"""When the cross-clamp was on, from the marks that people made."""

from collections.abc import Iterable
from itertools import zip_longest

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.times import MINUTE_MS, NEVER_MS, Integers

_EARLY_MS = 5 * MINUTE_MS


def clamp_changes_ms(marks: Iterable[tuple[int, str]], run_start_ms: int) -> list[int]:
    """When the clamp went on and came off, by turns, from each mark's time and name.

    One that went on just before the run counts, as the pump's feed may start late. A repeated mark
    changes nothing.
    """
    changes_ms: list[int] = []
    for time_ms, what in marks:
        due = ("clamp_on", "clamp_off")[len(changes_ms) % 2]
        if time_ms >= run_start_ms - _EARLY_MS and what == due:
            undone_before = what == "clamp_off" and time_ms <= run_start_ms
            changes_ms = [] if undone_before else [*changes_ms, time_ms]
    return changes_ms


def clamp_min(changes_ms: list[int], end_ms: Integers) -> Column:
    """The time clamped up to each of these moments."""
    clamped_ms = np.zeros(len(end_ms))
    for on_ms, off_ms in zip_longest(changes_ms[::2], changes_ms[1::2], fillvalue=NEVER_MS):
        clamped_ms += np.maximum(np.minimum(end_ms, off_ms) - on_ms, 0)
    return clamped_ms / MINUTE_MS
