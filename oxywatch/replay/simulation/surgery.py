"""What the surgical team plans: phases, marks, temperature and the time of any fault."""

from dataclasses import dataclass
from math import ceil

from numpy.random import Generator

from oxywatch.replay.simulation.course import pick
from oxywatch.replay.simulation.scenario_file import Declared, Fault, Norwood, Operation

_START_C, _REWARMED_C = 36.2, 36.4
_SECOND_RUN_GAP_MIN = 12
_TRANSPORT_MIN = 15
RECOVERY_MIN = 5
_DECLARED: tuple[Declared, ...] = ("late", "late", "promptly", "early")


@dataclass(frozen=True, slots=True, kw_only=True)
class FaultPlan:
    kind: Fault
    onset_min: int
    build_min: int
    noticed_min: int
    """When the team starts to put it right."""
    supply_ratio: float


@dataclass(frozen=True, slots=True, kw_only=True)
class OperationPlan:
    phase: list[str]
    """The phase of each minute."""
    declared: list[str]
    """The phase that the team had entered by then."""
    core_c: list[tuple[int, float]]
    """Minutes and core temperatures, to be joined by straight lines."""
    rewarm_min: int
    marks: list[tuple[int, str]]
    dips_per_hour: float
    fault: FaultPlan | None = None


def plan_operation(group: Operation, duration_min: int | None, rng: Generator) -> OperationPlan:
    nadir_c = pick(group.nadir_c, rng)
    on_min, cold_min = _cooling(nadir_c, rng)
    rewarm_min = cold_min + round(pick(group.hold_min, rng))
    fault = None
    if group.fault and not group.rewarmed:
        fault = _fault(group, group.fault, cold_min, rng)
        rewarm_min = max(rewarm_min, fault.noticed_min + RECOVERY_MIN + 5)
    warm_min, wean_min = _rewarming(nadir_c, rewarm_min, rng)
    if group.fault and group.rewarmed:
        fault = _fault(group, group.fault, warm_min, rng)
        wean_min = max(wean_min, fault.noticed_min + RECOVERY_MIN + 12)
    phase = ["pre_bypass"] * on_min + ["bypass"] * (wean_min - on_min)
    declared = list(phase)
    if group.second_run:
        _come_off(phase, declared, group, _SECOND_RUN_GAP_MIN, rng, last_time=False)
        second = ["bypass"] * round(rng.uniform(20, 35))
        phase, declared = phase + second, declared + second
    _come_off(phase, declared, group, 20, rng, last_time=True)
    return OperationPlan(
        phase=_through_intensive_care(phase, duration_min) if duration_min else phase,
        declared=_through_intensive_care(declared, duration_min) if duration_min else declared,
        core_c=_temperatures(nadir_c, on_min, cold_min, rewarm_min, warm_min),
        rewarm_min=rewarm_min,
        marks=_marks(clamp_on_min=on_min + 6, clamp_off_min=rewarm_min + 4),
        dips_per_hour=pick(group.dips_per_hour, rng),
        fault=fault,
    )


def plan_norwood(group: Norwood, duration_min: int | None, rng: Generator) -> OperationPlan:
    nadir_c = 18.0
    on_min, cold_min = _cooling(nadir_c, rng)
    phase = ["pre_bypass"] * on_min + ["bypass"] * (cold_min + 8 - on_min)
    clamp_on_min = len(phase)
    phase += ["arrest"] * round(rng.uniform(6, 12))
    phase += ["cerebral_perfusion"] * round(rng.uniform(40, 60))
    clamp_off_min = len(phase)
    rewarm_min = clamp_off_min + 6
    warm_min, off_min = _rewarming(nadir_c, rewarm_min, rng)
    phase += ["bypass"] * (off_min - len(phase))
    declared = list(phase)
    _come_off(phase, declared, group, 25, rng, last_time=True)
    duration_min = duration_min or len(phase) + _TRANSPORT_MIN + 60
    return OperationPlan(
        phase=_through_intensive_care(phase, duration_min),
        declared=_through_intensive_care(declared, duration_min),
        core_c=_temperatures(nadir_c, on_min, cold_min, rewarm_min, warm_min),
        rewarm_min=rewarm_min,
        marks=_marks(clamp_on_min=clamp_on_min, clamp_off_min=clamp_off_min),
        dips_per_hour=1.0,
    )


def _fault(group: Operation, kind: Fault, steady_min: int, rng: Generator) -> FaultPlan:
    onset_min = round(pick(group.onset_min or (steady_min + 10, steady_min + 30), rng))
    build_min, stays_min = round(pick(group.build_min, rng)), round(rng.uniform(8, 15))
    if kind == "pump_failure":
        build_min, stays_min = 1, 3
    return FaultPlan(
        kind=kind,
        onset_min=onset_min,
        build_min=build_min,
        noticed_min=onset_min + build_min + stays_min,
        supply_ratio=pick(group.supply_ratio, rng),
    )


def _come_off(
    phase: list[str],
    declared: list[str],
    group: Operation | Norwood,
    off_min: int,
    rng: Generator,
    *,
    last_time: bool,
) -> None:
    """Adds a wean and the minutes after it, as they were and as they were entered."""
    wean_min, habit = round(pick(group.wean_min, rng)), _DECLARED[rng.integers(len(_DECLARED))]
    filtered = rng.random() < 0.5 if group.ultrafiltration is None else group.ultrafiltration
    after = ["post_bypass"] * off_min
    if filtered and last_time:
        after[2:2] = ["ultrafiltration"] * round(rng.uniform(8, 15))
    ending = ["weaning"] * wean_min + after
    phase += ending
    early_min, late_min = rng.integers(wean_min), wean_min + rng.integers(5, off_min)
    if (group.declared or habit) == "promptly":
        declared += ending
    else:
        entered_min = early_min if (group.declared or habit) == "early" else late_min
        declared += ["bypass"] * entered_min + ["post_bypass"] * (len(ending) - entered_min)


def _cooling(nadir_c: float, rng: Generator) -> tuple[int, int]:
    """When bypass starts, and when the child is cold."""
    on_min = round(rng.uniform(10, 15))
    return on_min, on_min + 3 + ceil((_START_C - nadir_c) / rng.uniform(0.6, 0.9))


def _rewarming(nadir_c: float, rewarm_min: int, rng: Generator) -> tuple[int, int]:
    """When the child is warm, and when weaning starts."""
    warm_min = rewarm_min + ceil((_REWARMED_C - nadir_c) / rng.uniform(0.25, 0.38))
    return warm_min, warm_min + round(rng.uniform(10, 20))


def _temperatures(
    nadir_c: float, on_min: int, cold_min: int, rewarm_min: int, warm_min: int
) -> list[tuple[int, float]]:
    return [
        (on_min + 2, _START_C),
        (cold_min, nadir_c),
        (rewarm_min, nadir_c),
        (warm_min, _REWARMED_C),
    ]


def _marks(*, clamp_on_min: int, clamp_off_min: int) -> list[tuple[int, str]]:
    return [(5, "nirs_baseline"), (clamp_on_min, "clamp_on"), (clamp_off_min, "clamp_off")]


def _through_intensive_care(phase: list[str], duration_min: int) -> list[str]:
    return (phase + ["transport"] * _TRANSPORT_MIN + ["icu"] * duration_min)[:duration_min]
