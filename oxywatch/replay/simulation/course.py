"""One patient's true course, before any device has measured it, and the parts that build one."""

from dataclasses import dataclass, field
from itertools import accumulate

import msgspec
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from oxywatch.models.oxygen import Column, body_surface_area_m2
from oxywatch.replay.simulation.scenario_file import Span, bounds

STEPS_PER_MIN = 4

# Rounded medians of growth, and of resting heart rate and mean pressure.
_AGE_DAYS = (0, 30, 90, 180, 365, 730, 1825, 3650, 5100, 6600, 14_600)
_WEIGHT_KG = (3.3, 4.2, 6.0, 7.6, 9.4, 12.0, 18.0, 32.0, 50.0, 62.0, 80.0)
_HEIGHT_CM = (50, 54, 60, 67, 75, 87, 109, 138, 162, 170, 172)
_HR_BPM = (142, 142, 138, 130, 122, 112, 98, 86, 78, 74, 74)
_MAP_MMHG = (46, 50, 54, 58, 61, 64, 68, 73, 78, 81, 83)


class Truth(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What the monitor cannot see. Lists hold a value a minute; times count from the start."""

    course: str
    phase: list[str]
    demand_ml_min_m2: list[float] = []
    uptake_ml_min_m2: list[float] = []
    tissue_temp_c: list[float] = []
    fault: str | None = None
    onset_min: int | None = None
    build_min: int | None = None
    events_min: list[tuple[int, int]] = []
    """Start and end of each stretch on bypass with uptake over 20% below demand for 5 minutes.

    In a first night: of each stretch with extraction above 0.5 for 15 minutes.
    """
    sensors: str | None = None
    mechanism: str | None = None
    severity: float | None = None
    shunt_pct: list[float] = []
    log_sd: list[float] = []
    mean_vq: list[float] = []
    circulation: str | None = None
    trouble: str | None = None
    paced: bool | None = None
    sao2_pct: list[float | None] = []
    """This and the next three are None until a first night reaches intensive care."""
    svo2_pct: list[float | None] = []
    extraction: list[float | None] = []
    qp_qs: list[float | None] = []


@dataclass(frozen=True, slots=True)
class SimulatedChild:
    age_days: int
    weight_kg: float
    height_cm: float
    bsa_m2: float
    hr_bpm: float
    map_mmhg: float


@dataclass(frozen=True, slots=True)
class SimulatedGas:
    minute: int
    site: str
    values: dict[str, float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Course:
    child: SimulatedChild
    circulation: str
    truth: Truth
    feeds: dict[str, dict[str, Column]]
    """By event type and signal, a value for each step. NaN where nothing is measured."""
    gases: list[SimulatedGas]
    marks: list[tuple[int, str]] = field(default_factory=list)
    declared: list[str] | None = None
    """The phase that the team had entered by each minute, where that is not the true one."""
    chart_s: int = 1
    """Samples come no more often than this."""
    analysis_s: tuple[int, int] = (90, 210)
    """How long a gas takes to be reported."""


def pick(span: Span, rng: Generator) -> float:
    return rng.uniform(*bounds(span))


def draw_child(age_span: Span, rng: Generator) -> SimulatedChild:
    """Age is uniform in its logarithm, since most children in heart surgery are infants."""
    age_days = round(np.exp(rng.uniform(*np.log(bounds(age_span)))))
    build = rng.normal(-0.05, 0.08)
    weight_kg = np.round(np.interp(age_days, _AGE_DAYS, _WEIGHT_KG) * np.exp(build), 1)
    height_cm = np.round(np.interp(age_days, _AGE_DAYS, _HEIGHT_CM) * np.exp(build / 3))
    bsa_m2 = body_surface_area_m2(weight_kg=np.asarray(weight_kg), height_cm=np.asarray(height_cm))
    return SimulatedChild(
        age_days=age_days,
        weight_kg=float(weight_kg),
        height_cm=float(height_cm),
        bsa_m2=float(bsa_m2),
        hr_bpm=float(np.interp(age_days, _AGE_DAYS, _HR_BPM)) * rng.normal(1, 0.05),
        map_mmhg=float(np.interp(age_days, _AGE_DAYS, _MAP_MMHG)) * rng.normal(1, 0.04),
    )


def steps(minutes: int) -> Column:
    """The time of each step, in minutes."""
    return np.arange(minutes * STEPS_PER_MIN, dtype=np.float64) / STEPS_PER_MIN


def ramp(time_min: Column, start_min: float, length_min: float) -> Column:
    """Rises in a straight line from 0 to 1."""
    return np.clip((time_min - start_min) / length_min, 0.0, 1.0)


def lag(target: Column, tau_min: float | Column) -> Column:
    """A first-order lag behind `target`, from rest at its first value."""
    gain = np.broadcast_to(-np.expm1(-1 / (STEPS_PER_MIN * tau_min)), target.shape)
    path = accumulate(
        zip(target[1:].tolist(), gain[1:].tolist(), strict=True),
        lambda value, step: value + step[1] * (step[0] - value),
        initial=float(target[0]),
    )
    return np.fromiter(path, np.float64, len(target))


def wander(time_min: Column, sd: float, period_min: float, rng: Generator) -> Column:
    """A slow random factor around 1, with a new turn every `period_min`."""
    turns = np.arange(-rng.uniform(0, period_min), time_min[-1] + period_min, period_min)
    return np.exp(np.interp(time_min, turns, rng.normal(0, sd, len(turns))))


def drift(time_min: Column, sd: float, tau_min: float, rng: Generator) -> Column:
    """A random walk around 0 that keeps this SD, and forgets its past over `tau_min`."""
    gain = -np.expm1(-1 / (STEPS_PER_MIN * tau_min))
    kicks = rng.normal(0, sd, len(time_min))
    kicks[1:] *= np.sqrt(2 / gain - 1)
    return lag(kicks, tau_min)


def stretches(holds: NDArray[np.bool_], shortest_min: int) -> list[tuple[int, int]]:
    """The start and end of each long enough run of minutes."""
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False)).reshape(-1, 2)
    return [(start, end) for start, end in edges.tolist() if end - start >= shortest_min]


def gas_ph(pco2_mmhg: float, lactate_mmol_l: float) -> float:
    """Henderson–Hasselbalch, with lactic acid taking the place of bicarbonate."""
    bicarbonate = max(25 - 0.8 * lactate_mmol_l, 5)
    return float(6.1 + np.log10(bicarbonate / (0.0304 * pco2_mmhg)))


def by_minute(values: Column) -> list[float]:
    means: list[float] = values.reshape(-1, STEPS_PER_MIN).mean(axis=1).round(3).tolist()
    return means
