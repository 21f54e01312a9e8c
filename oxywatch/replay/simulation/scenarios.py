"""Runs a scenario: patients, their devices, and the merged stream of events."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from operator import itemgetter
from pathlib import Path

from numpy.random import Generator, default_rng

from oxywatch.errors import InputError
from oxywatch.replay.simulation.bypass import operate
from oxywatch.replay.simulation.course import Course, Truth, draw_child
from oxywatch.replay.simulation.devices import Devices, Event, Received
from oxywatch.replay.simulation.ecmo import support
from oxywatch.replay.simulation.glenn import desaturate
from oxywatch.replay.simulation.night.stay import spend_night
from oxywatch.replay.simulation.scenario_file import (
    MAX_PATIENTS,
    Ards,
    Ecmo,
    FirstNight,
    Glenn,
    Group,
    Scenario,
    load_scenario,
)
from oxywatch.wording import counted

DEFAULT_START = datetime(2027, 1, 4, 8, tzinfo=UTC)
_MAX_SAMPLES = 2_000_000
_USUAL_STAY_MIN = 240
_USUAL_NIGHT_MIN = 960


@dataclass(frozen=True, slots=True)
class Simulation:
    events: list[Event]
    """Ready for JSON, in order of receipt."""
    truth: dict[str, Truth]
    """By patient."""
    start: datetime

    def __repr__(self) -> str:
        return f"Simulation of {counted(len(self.truth), 'patient')}: {len(self.events):,} events"


def simulate(
    scenario: str | Path | Scenario,
    *,
    patients: int | None = None,
    seed: int = 0,
    start: datetime = DEFAULT_START,
    interval_s: int = 60,
    noise: float = 1.0,
) -> Simulation:
    """Simulates a built-in scenario or a scenario file.

    A patient's truth depends only on the scenario, the seed and their place in the list, so the
    same patients can be measured again at another `interval_s` or `noise`.
    """
    if not isinstance(scenario, Scenario):
        scenario = load_scenario(scenario)
    if patients is None:
        patients = scenario.patients or len(scenario.group)
    _check(scenario, patients, seed, start, interval_s, noise)
    start = start.astimezone(UTC)
    beds: Counter[str] = Counter()

    @cache
    def stamp(second: int) -> str:
        return (start + timedelta(seconds=second)).isoformat().replace("+00:00", "Z")

    def next_bed(unit: str) -> str:
        beds[unit] += 1
        return f"{unit} {beds[unit]}"

    received: list[Received] = []
    truth = {}
    for index in range(patients):
        patient = f"{scenario.name}-{index + 1:02d}"
        body_rng, device_rng = default_rng([seed, index]).spawn(2)
        group = scenario.group[index % len(scenario.group)]
        course = _course(group, scenario.duration_min, body_rng)
        devices = Devices(
            patient=patient,
            stamp=stamp,
            next_bed=next_bed,
            interval_s=interval_s,
            noise=noise,
            rng=device_rng,
        )
        received.extend(devices.record(course))
        if scenario.duration_min is None:
            received.append(devices.event("phase", len(course.truth.phase), phase="discharged"))
        truth[patient] = course.truth
    received.sort(key=itemgetter(0))
    return Simulation([event for _, event in received], truth, start)


def first_nights(
    night: FirstNight,
    *,
    patients: int,
    hours: float = 24,
    seed: int = 0,
    start: datetime = DEFAULT_START,
) -> Simulation:
    """A cohort in intensive care. The children do not depend on how they are monitored."""
    scenario = Scenario(version=1, name="night", group=[night], duration_min=round(60 * hours))
    return simulate(scenario, patients=patients, seed=seed, start=start)


def _course(group: Group, duration_min: int | None, rng: Generator) -> Course:
    if isinstance(group, FirstNight):
        return spend_night(group, duration_min or _USUAL_NIGHT_MIN, rng)
    if isinstance(group, Glenn):
        return desaturate(group, duration_min or _USUAL_STAY_MIN, rng)
    if isinstance(group, Ecmo):
        return support(group, duration_min or _USUAL_STAY_MIN, rng)
    if isinstance(group, Ards):
        # The lung model loads numba, which the other courses need not wait for.
        from oxywatch.replay.simulation.ards import ventilate

        return ventilate(group, duration_min or _USUAL_STAY_MIN, rng)
    return operate(draw_child(group.age_days, rng), group, duration_min, rng)


def _check(
    scenario: Scenario, patients: int, seed: int, start: datetime, interval_s: int, noise: float
) -> None:
    for name, value, low, high in (
        ("patients", patients, 1, MAX_PATIENTS),
        ("seed", seed, 0, 2**64 - 1),
        ("the interval in seconds", interval_s, 1, 3600),
        ("noise", noise, 0, 10),
        ("the year of the start", start.year, 1970, 2200),
    ):
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low} to {high}, not {value}")
    if start.utcoffset() is None:
        raise InputError("the start needs a UTC offset, as in 2027-01-04T08:00:00Z")
    nights = any(isinstance(group, FirstNight) for group in scenario.group)
    usual_min = _USUAL_NIGHT_MIN if nights else _USUAL_STAY_MIN
    samples = patients * (scenario.duration_min or usual_min) * 60 // interval_s
    if samples > _MAX_SAMPLES:
        raise InputError(
            f"that is about {samples:,} samples and the limit is {_MAX_SAMPLES:,}: "
            "ask for fewer patients or a longer interval"
        )
