"""Values that are possible, so are counted, but look like a slip of the pen."""

from collections.abc import Iterator
from datetime import tzinfo

import numpy as np

from oxywatch.dashboards.report.documents import clock
from oxywatch.dashboards.report.measures import Measurer
from oxywatch.models.oxygen import Column
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import Flags

_FOLD = {"hb_g_dl": 1.8, "sao2_pct": 1.8, "ci_l_min_m2": 2.5}
"""How many times above or below both its neighbours a value must be."""
_APART_C = 5
_SHOWN = 3


def slips(measurer: Measurer, zone: tzinfo) -> Iterator[str]:
    """A caution for lone values that delivery on bypass, or its target, rests on."""
    rows, found = measurer.rows, []
    stood_min = np.bincount(measurer.delivery.row, minlength=len(rows.minute))
    for name in (*_FOLD, "temp_c"):
        measured = rows["hb_age_min"] < 1 if name == "hb_g_dl" else rows[name] > 0
        if len(at := np.flatnonzero(measurer.carried & measurer.assessed & measured)) < 3:
            continue
        # The first and the last have one neighbour, which serves for both.
        value, padded = rows[name][at], np.pad(rows[name][at], 1, mode="reflect")
        before, after = padded[:-2], padded[2:]
        lone = _is_lone(name, value, before, after)
        if name in ("ci_l_min_m2", "temp_c"):
            lone[[0, -1]] = False  # these do change fast as a run begins and ends
        if name == "ci_l_min_m2":
            # Flow is often turned down for a minute. On a chart, one row counts for several.
            lone &= stood_min[at] > 1
        for n in np.flatnonzero(lone):
            among = f"between {before[n]:.3g} and" if 0 < n < len(at) - 1 else "beside"
            time = clock(rows.minute.item(at[n]), zone)
            found.append(
                f"{SIGNALS[name].label} of {value[n]:.3g} at {time}, {among} {after[n]:.3g}"
            )
    if found:
        more = f"; and {len(found) - _SHOWN} more" * (len(found) > _SHOWN)
        yield f"The figures count what may be mistyped: {'; '.join(found[:_SHOWN])}{more}."


def _is_lone(name: str, value: Column, before: Column, after: Column) -> Flags:
    lower, higher = np.minimum(before, after), np.maximum(before, after)
    if name == "temp_c":
        return (value < lower - _APART_C) | (value > higher + _APART_C)
    return (_FOLD[name] * value < lower) | (value > _FOLD[name] * higher)
