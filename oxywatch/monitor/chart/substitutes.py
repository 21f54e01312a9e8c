"""Signals that serve for another while it has no fresh value, as a preductal SpO2 does."""

from collections.abc import Mapping

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.signals import DUCTAL_SPO2, FRESH_MIN
from oxywatch.monitor.times import NEVER_MS, Flags, Integers

SUBSTITUTES: Mapping[str, tuple[str, ...]] = {"spo2_pct": DUCTAL_SPO2, "glenn_mmhg": ("cvp_mmhg",)}
"""For each signal, those that may serve for it, the best first."""


def may_serve(spare: str, minute: Integers, chart: Chart) -> Flags:
    """A CVP serves only while its line is marked as lying in the SVC."""
    by_case = [spare != "cvp_mmhg" or case.cvp_is_glenn_pressure for case in chart.history.cases]
    return np.array(by_case)[chart.history.positions(minute)]


def served(name: str, chart: Chart) -> tuple[Integers, Column]:
    """As `Means.observed`, with the minutes in which a substitute serves."""
    minute, values = chart.means.observed(name)
    for spare in SUBSTITUTES.get(name, ()):
        spare_minute, spare_values = chart.means.observed(spare)
        if len(spare_minute):
            last = np.append(-NEVER_MS, minute)[minute.searchsorted(spare_minute, side="right")]
            used = (spare_minute - last > FRESH_MIN) & may_serve(spare, spare_minute, chart)
            at = minute.searchsorted(spare_minute[used])
            minute = np.insert(minute, at, spare_minute[used])
            values = np.insert(values, at, spare_values[used])
    return minute, values
