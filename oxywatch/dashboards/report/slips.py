"""Values that are possible, so are counted, but look like a slip of the pen."""

from collections.abc import Iterator
from datetime import tzinfo

import numpy as np

from oxywatch.dashboards.report.documents import clock
from oxywatch.dashboards.report.measures import Measurer
from oxywatch.monitor.signals import SIGNALS

_FOLD = {"hb_g_dl": 1.8, "sao2_pct": 1.8, "ci_l_min_m2": 2.5}
"""How many times above or below both its neighbours a value must be."""
_SHOWN = 3


def slips(measurer: Measurer, zone: tzinfo) -> Iterator[str]:
    """A caution for lone values that delivery on bypass rests on."""
    rows, found = measurer.rows, []
    stood_min = np.bincount(measurer.delivery.row, minlength=len(rows.minute))
    for name, fold in _FOLD.items():
        measured = rows["hb_age_min"] < 1 if name == "hb_g_dl" else rows[name] > 0
        at = np.flatnonzero(measurer.carried & measurer.assessed & measured)
        before, value, after = (rows[name][each] for each in (at[:-2], at[1:-1], at[2:]))
        lone = (fold * value < np.minimum(before, after)) | (
            value > fold * np.maximum(before, after)
        )
        if name == "ci_l_min_m2":
            # Flow is often turned down for a minute. On a chart, one row counts for several.
            lone &= stood_min[at[1:-1]] > 1
        found += [
            f"{SIGNALS[name].label} of {value[n]:.3g} at {clock(rows.minute.item(at[n + 1]), zone)}"
            f", between {before[n]:.3g} and {after[n]:.3g}"
            for n in np.flatnonzero(lone)
        ]
    if found:
        more = f"; and {len(found) - _SHOWN} more" * (len(found) > _SHOWN)
        yield f"The figures count what may be mistyped: {'; '.join(found[:_SHOWN])}{more}."
