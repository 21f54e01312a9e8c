"""Turns a true course into the events that theatre and bedside devices would send."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from oxywatch.models.oxygen import Column
from oxywatch.monitor.signals import SIGNALS
from oxywatch.replay.simulation.course import STEPS_PER_MIN, Course

Event = dict[str, Any]
Received = tuple[int, Event]
"""An event, after the second at which it becomes known."""


class _Sensor(NamedTuple):
    decimals: int
    sd: float = 0.0
    relative_sd: float = 0.0


_SENSORS = {
    "flow_l_min": _Sensor(3, relative_sd=0.012),
    "hb_g_dl": _Sensor(1, 0.1),
    "sao2_pct": _Sensor(1, 0.15),
    "svo2_pct": _Sensor(1, 0.7),
    "pao2_mmhg": _Sensor(0, relative_sd=0.02),
    "temp_c": _Sensor(1, 0.05),
    "arterial_temp_c": _Sensor(1, 0.05),
    "venous_temp_c": _Sensor(1, 0.05),
    "hr_bpm": _Sensor(0, 1.5),
    "spo2_pct": _Sensor(0, 0.8),
    "map_mmhg": _Sensor(0, 1.3),
    "sbp_mmhg": _Sensor(0, 1.8),
    "dbp_mmhg": _Sensor(0, 1.3),
    "etco2_mmhg": _Sensor(0, 0.7),
    "cvp_mmhg": _Sensor(0, 0.5),
    "glenn_mmhg": _Sensor(0, 0.5),
    "atrial_mmhg": _Sensor(0, 0.5),
    "nirs_left_pct": _Sensor(0, 1.0),
    "nirs_right_pct": _Sensor(0, 1.0),
    "nirs_somatic_pct": _Sensor(0, 1.0),
    "fio2": _Sensor(2),
    "mean_airway_cmh2o": _Sensor(0, 0.2),
    "ph": _Sensor(2, 0.007),
    "po2_mmhg": _Sensor(0, relative_sd=0.018),
    "pco2_mmhg": _Sensor(0, relative_sd=0.014),
    "so2_pct": _Sensor(1, 0.5),
    "lactate_mmol_l": _Sensor(1, relative_sd=0.05),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Devices:
    """The devices around one patient."""

    patient: str
    stamp: Callable[[int], str]
    """RFC 3339 for a second of the simulation."""
    next_bed: Callable[[str], str]
    """Takes the next free bed of a unit."""
    interval_s: int
    noise: float
    rng: Generator

    def record(self, course: Course) -> Iterator[Received]:
        """Events of one instant come in the order that the monitor applies them."""
        yield from self._declarations(course)
        for feed, signals in course.feeds.items():
            yield from self._samples(feed, signals, course)
        yield from self._gases(course)

    def event(self, kind: str, minute: int, **fields: object) -> Received:
        second = 60 * minute
        return second, {"type": kind, "patient": self.patient, "time": self.stamp(second), **fields}

    def _declarations(self, course: Course) -> Iterator[Received]:
        child, phases = course.child, course.declared or course.truth.phase
        yield self.event(
            "case",
            0,
            age_days=child.age_days,
            weight_kg=child.weight_kg,
            height_cm=child.height_cm,
            circulation=course.circulation,
            bed=self.next_bed("ICU" if phases[0] in ("icu", "ecmo") else "Theatre"),
        )
        for minute, (before, phase) in enumerate(pairwise([None, *phases])):
            if before == "transport" and phase == "icu":
                yield self.event("case", minute, bed=self.next_bed("ICU"))
            if phase != before:
                yield self.event("phase", minute, phase=phase)
        for minute, what in course.marks:
            yield self.event("mark", minute, what=what)

    def _measure(self, name: str, true: Column) -> Column:
        """Adds one calibration error to all the values, and an equally large one to each."""
        sensor, signal = _SENSORS[name], SIGNALS[name]
        error = self.noise * (self.rng.normal() + self.rng.normal(size=len(true)))
        read = true + error * (sensor.sd + sensor.relative_sd * true)
        return np.clip(read.round(sensor.decimals), signal.low, signal.high)

    def _samples(self, feed: str, signals: dict[str, Column], course: Course) -> Iterator[Received]:
        seconds = np.arange(0, 60 * len(course.truth.phase), max(self.interval_s, course.chart_s))
        step = seconds * STEPS_PER_MIN // 60
        table = np.array([self._measure(name, true[step]) for name, true in signals.items()])
        present = ~np.isnan(table)
        # Signals seldom come and go, so whole stretches share their keys.
        changes = np.flatnonzero((present[:, 1:] != present[:, :-1]).any(axis=0)) + 1
        for start, end in pairwise([0, *changes.tolist(), len(seconds)]):
            names = [name for name, has in zip(signals, present[:, start], strict=True) if has]
            if not names:
                continue
            keys = ("type", "patient", "time", *names)
            rows = table[present[:, start], start:end].T.tolist()
            for second, row in zip(seconds[start:end].tolist(), rows, strict=True):
                values = (feed, self.patient, self.stamp(second), *row)
                yield second, dict(zip(keys, values, strict=True))

    def _gases(self, course: Course) -> Iterator[Received]:
        names = dict.fromkeys(name for gas in course.gases for name in gas.values)
        read = {
            name: self._measure(name, np.array([g.values.get(name, np.nan) for g in course.gases]))
            for name in names
        }
        for index, gas in enumerate(course.gases):
            received_s = 60 * gas.minute + int(self.rng.integers(*course.analysis_s))
            if received_s >= 60 * len(course.truth.phase):
                continue
            _, event = self.event(
                "gas",
                gas.minute,
                received=self.stamp(received_s),
                site=gas.site,
                sample=f"{self.patient}-{index + 1}",
                **{name: float(read[name][index]) for name in gas.values},
            )
            yield received_s, event
