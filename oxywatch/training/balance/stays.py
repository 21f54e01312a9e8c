"""Recordings as the balance model's evidence, read by the code that reads it live."""

import numpy as np

from oxywatch.models.balance.estimate import Evidence, Waypoint, estimate, waypoint_by
from oxywatch.models.balance.filtering import Filter
from oxywatch.models.balance.physiology import FROM_GASES, READINGS
from oxywatch.monitor.chart.balance import readings
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.events import Frame
from oxywatch.monitor.times import MINUTE_MS
from oxywatch.replay.scoring import whole_chart
from oxywatch.training.balance.accuracy import Estimated

_VENOUS_GAS, _CATHETER = READINGS.index("venous_gas"), READINGS.index("catheter")
_GIVEN_ONE_IN, _CATHETER_EVERY_MIN = 4, 5


def evidence_of(frame: Frame) -> Evidence:
    return _evidence(whole_chart(frame), frame)


def _evidence(chart: Chart, frame: Frame) -> Evidence:
    stop = (frame.last_ms() or 0) // MINUTE_MS + 1
    return readings(chart, chart.timeline(stop), chart.means, Waypoint().before, stop, stop)


def venous_gases(evidence: Evidence) -> list[int]:
    """Their positions, off the pump."""
    found: list[int] = np.flatnonzero(
        (evidence.values[:, _VENOUS_GAS] > 0) & ~evidence.pumped
    ).tolist()
    return found


def predict_gases(model: Filter, evidence: Evidence) -> Estimated:
    """Each venous gas, and what was expected just before it."""
    gases = venous_gases(evidence)
    _, waypoints = estimate(model, Waypoint(), _part(evidence, 0, gases[-1] + 1))
    expected = []
    for at in gases:
        since = waypoint_by(waypoints, int(evidence.minute[at]))
        before = _part(evidence, int(evidence.minute.searchsorted(since.before)), at + 1)
        before.values[-1, FROM_GASES] = np.nan
        columns = estimate(model, since, before)[0].columns
        expected.append([columns["svo2_est_pct"][-1], columns["svo2_sd"][-1]])
    measured, (mean, sd) = evidence.values[gases, _VENOUS_GAS], np.transpose(expected)
    return Estimated(measured, mean, sd, np.append(np.nan, measured[:-1]))


def predict_catheter(model: Filter, frame: Frame) -> Estimated:
    """A catheter's readings, at most one in five minutes. One in four is given as a gas, in
    place of any real one, and the others are estimated; and so on for each of the four."""
    chart = whole_chart(frame)
    minute, measured = chart.means.observed("catheter_svo2_pct")
    spaced = np.unique(minute // _CATHETER_EVERY_MIN, return_index=True)[1]
    if not len(spaced):
        return Estimated.joined([])
    evidence, measured = _evidence(chart, frame), measured[spaced]
    at, number, parts = evidence.minute.searchsorted(minute[spaced]), np.arange(len(spaced)), []
    for first in range(min(_GIVEN_ONE_IN, len(spaced))):
        last_given = number - (number - first) % _GIVEN_ONE_IN
        given, hidden = last_given == number, (last_given >= 0) & (last_given < number)
        evidence.values[:, [_CATHETER, _VENOUS_GAS]] = np.nan
        evidence.values[at[given], _VENOUS_GAS] = measured[given]
        columns = estimate(model, Waypoint(), evidence)[0].columns
        mean, sd = (columns[name][1:][at[hidden]] for name in ("svo2_est_pct", "svo2_sd"))
        parts.append(Estimated(measured[hidden], mean, sd, measured[last_given[hidden]]))
    return Estimated.joined(parts)


def _part(evidence: Evidence, start: int, stop: int) -> Evidence:
    own = slice(start, stop)
    return Evidence(evidence.minute[own], evidence.values[own].copy(), evidence.pumped[own])
