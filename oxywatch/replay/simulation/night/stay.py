"""Draws a child and their night, and joins it to the operation before."""

from dataclasses import replace
from typing import get_args

import numpy as np
from msgspec.structs import replace as with_fields
from numpy.random import Generator

from oxywatch.models.oxygen import Column
from oxywatch.replay.simulation.bypass import operate
from oxywatch.replay.simulation.course import (
    STEPS_PER_MIN,
    Course,
    SimulatedChild,
    Truth,
    by_minute,
    draw_child,
    pick,
    stretches,
)
from oxywatch.replay.simulation.night import monitors
from oxywatch.replay.simulation.night.body import NightPlan, live
from oxywatch.replay.simulation.scenario_file import FirstNight, Norwood, Operation, Trouble

_EVENT_EXTRACTION, _EVENT_MIN = 0.5, 15
_PACED_SHARE, _STABLE_SHARE = 0.2, 0.5
_ANALYSIS_S = (180, 720)
_SHARES = {"mixing": 0.4, "biventricular": 0.3, "glenn": 0.15, "fontan": 0.15}
_AGE_DAYS = {
    "mixing": (3, 120),
    "biventricular": (3, 27_000),
    "glenn": (120, 400),
    "fontan": (900, 9000),
}


def spend_night(group: FirstNight, minutes: int, rng: Generator) -> Course:
    circulation = group.circulation or str(rng.choice(list(_SHARES), p=list(_SHARES.values())))
    if group.trouble == "overcirculation":
        circulation = "mixing"
    child = draw_child(group.age_days or _AGE_DAYS[circulation], rng)
    if not group.after_bypass:
        return _night(child, circulation, group, minutes, rng)
    surgery = Norwood() if circulation == "mixing" else Operation(nadir_c=(28, 34))
    theatre = replace(operate(child, surgery, minutes, rng), circulation=circulation)
    left_min = theatre.truth.phase.count("icu")
    if not left_min:
        return theatre
    return _joined(theatre, _night(child, circulation, group, left_min, rng))


def _plan(circulation: str, group: FirstNight, minutes: int, rng: Generator) -> NightPlan:
    troubles: list[Trouble] = [t for t in get_args(Trouble) if t != "stable"]
    if circulation != "mixing":
        troubles.remove("overcirculation")
    drawn = troubles[rng.integers(len(troubles))]
    stable, paced = rng.random(2) < (_STABLE_SHARE, _PACED_SHARE)
    build_min = round(pick(group.build_min, rng))
    earliest_min = min(120, minutes / 4)
    in_time = (earliest_min, max(minutes - build_min - 45, earliest_min))
    return NightPlan(
        circulation=circulation,
        trouble=group.trouble or ("stable" if stable else drawn),
        onset_min=round(pick(group.onset_min or in_time, rng)),
        build_min=build_min,
        paced=bool(paced) if group.paced is None else group.paced,
    )


def _night(
    child: SimulatedChild, circulation: str, group: FirstNight, minutes: int, rng: Generator
) -> Course:
    plan = _plan(circulation, group, minutes, rng)
    body = live(child, group, plan, minutes, rng)
    vitals_rng, nirs_rng, gas_rng = rng.spawn(3)
    vitals = monitors.vitals(body, circulation, vitals_rng)
    if group.nirs:
        vitals |= monitors.nirs(body, nirs_rng)
    extraction = by_minute(1 - body.svo2_pct / body.sao2_pct)
    troubled = plan.trouble != "stable"
    truth = Truth(
        course="first-night",
        phase=["icu"] * minutes,
        circulation=circulation,
        trouble=plan.trouble,
        paced=plan.paced,
        onset_min=plan.onset_min if troubled else None,
        build_min=plan.build_min if troubled else None,
        events_min=stretches(np.greater(extraction, _EVENT_EXTRACTION), _EVENT_MIN),
        sao2_pct=[*by_minute(body.sao2_pct)],
        svo2_pct=[*by_minute(body.svo2_pct)],
        extraction=[*extraction],
        qp_qs=[*by_minute(body.qp_qs)],
    )
    return Course(
        child=child,
        circulation=circulation,
        truth=truth,
        feeds={"vitals": vitals},
        gases=monitors.gases(body, group, gas_rng),
        chart_s=60 * group.chart_min if group.chart_min > 1 else 1,
        analysis_s=_ANALYSIS_S,
    )


def _joined(theatre: Course, night: Course) -> Course:
    """The operation until the child reaches intensive care, and the night from then on."""
    arrival_min = theatre.truth.phase.index("icu")
    unmeasured = np.full(len(theatre.truth.phase) * STEPS_PER_MIN, np.nan)
    step = arrival_min * STEPS_PER_MIN

    def signal(feed: str, name: str) -> Column:
        after = night.feeds.get(feed, {}).get(name, unmeasured[step:])
        before = theatre.feeds[feed].get(name, unmeasured)[:step]
        if name.startswith("nirs_") and not np.isnan(after[0]):
            # The probes travel with the child, so their own errors were there in theatre too.
            before = np.clip(
                before + after[0] - before[~np.isnan(before)][-1], *monitors.NIRS_RANGE_PCT
            )
        return np.append(before, after)

    truth, unknown = night.truth, [None] * arrival_min
    return replace(
        night,
        truth=with_fields(
            truth,
            phase=theatre.truth.phase,
            onset_min=truth.onset_min and truth.onset_min + arrival_min,
            events_min=[(a + arrival_min, b + arrival_min) for a, b in truth.events_min],
            **{
                name: unknown + getattr(truth, name)
                for name in ("sao2_pct", "svo2_pct", "extraction", "qp_qs")
            },
        ),
        feeds={
            feed: {name: signal(feed, name) for name in signals | night.feeds.get(feed, {})}
            for feed, signals in theatre.feeds.items()
        },
        gases=[gas for gas in theatre.gases if gas.minute < arrival_min]
        + [replace(gas, minute=gas.minute + arrival_min) for gas in night.gases],
        marks=theatre.marks,
    )
