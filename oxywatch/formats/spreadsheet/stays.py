"""A child may come back, and by then the monitor has let go of their size and age."""

from collections.abc import Mapping

import numpy as np

from oxywatch.formats.spreadsheet.findings import Findings
from oxywatch.models.oxygen import Column
from oxywatch.monitor.state import RELEASE_MS
from oxywatch.monitor.times import Integers


def stay_starts_ms(patients: Mapping[str, Integers], time_ms: Column, findings: Findings) -> Column:
    """For each row that has a time, when its patient's record began or last began again."""
    starts_ms = np.full(len(time_ms), np.nan)
    for patient, rows in patients.items():
        if len(timed := rows[~np.isnan(time_ms[rows])]):
            own_ms = np.sort(time_ms[timed])
            first_ms, last_ms = findings.carried.get(("stay", patient), (np.inf, own_ms[0]))
            again_ms = own_ms[np.diff(own_ms, prepend=last_ms) >= RELEASE_MS]
            each_ms = np.append(min(first_ms, own_ms[0]), again_ms)
            starts_ms[timed] = each_ms[each_ms.searchsorted(time_ms[timed], "right") - 1]
            findings.carried["stay", patient] = each_ms[-1], max(last_ms, own_ms[-1])
    return starts_ms
