"""The Glenn score of one gas: likely causes of hypoxaemia, or the reason for giving none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oxywatch.models.glenn.circulation import MECHANISMS
from oxywatch.models.glenn.classifier import GlennModel, Scope
from oxywatch.models.glenn.differential import CAUSES, HAS, Differential, discounted
from oxywatch.models.glenn.features import MARKERS, TYPICAL, Visit
from oxywatch.models.oxygen import Column
from oxywatch.monitor.colours import AMBER, BLUE, CYAN, GREEN, GREY, ORANGE, PINK, RED, VIOLET
from oxywatch.monitor.columns import Field, Row, shown
from oxywatch.monitor.gases.draws import Draw
from oxywatch.monitor.gases.glenn_abstention import implausible_input, missing_input, wrong_setting
from oxywatch.monitor.gases.glenn_advice import LABELS, LOOK_ALIKES, advice
from oxywatch.monitor.gases.glenn_inputs import (
    LABEL_OF,
    SIGNAL_OF,
    Measured,
    as_visit,
    find_baseline,
    hours_between,
    measure,
)

_COLOURS = dict(zip(CAUSES, (VIOLET, BLUE, CYAN, AMBER, RED, GREEN, ORANGE, PINK), strict=True))
_NOT_ASSESSED = (
    "Tamponade, which reads as ventricular dysfunction or raised resistance. Glenn or pulmonary "
    "artery obstruction, thrombosis, hypercapnia and acidosis, which read as raised resistance. "
    "Arteriovenous malformation, valve regurgitation, arrhythmia, sepsis, antegrade flow{}. "
    "Exclude airway problems and pneumothorax at the bedside."
)
_MIN_DRIVER_LOG_ODDS = 0.25
_IN_THE_ROW = tuple(name for name in MARKERS if name != "hb_g_dl")  # the gas's Hb has that column
_DRIVERS = (
    ("sao2_pct", "spo2_pct"),
    ("paco2_mmhg", "svc_pco2_mmhg"),
    *((name,) for name in MARKERS if name not in ("sao2_pct", "spo2_pct")),
    ("temp_c",),
)

FIELDS: tuple[Field, ...] = (
    Field("status", "`scored`, `abstained` or `withdrawn`", kind="text"),
    Field("reason", "Why there is no score", kind="text"),
    Field("model", "The model's version. It was fitted to simulation only", kind="text"),
    *(
        shown(
            f"present_{name}",
            " or ".join(filter(None, (label[0].upper() + label[1:], LOOK_ALIKES.get(name)))),
            "fraction",
            _COLOURS[name],
            f"Probability that {label} is present",
        )
        for name, label in LABELS.items()
    ),
    shown("present_none", "No cause found", "fraction", GREY, "Probability that none of those is"),
    Field("not_ruled_out", "The causes still in question, the likeliest first", kind="text"),
    Field("cannot_part", "The causes that the inputs cannot tell apart", kind="text"),
    Field("measure_next", "The one measurement that would part them, or confirm", kind="text"),
    *(
        shown(
            f"p_{name}",
            LABELS[name].capitalize(),
            "fraction",
            _COLOURS[name],
            f"Probability of {LABELS[name]}, if one of the five causes is at work",
        )
        for name in MECHANISMS
    ),
    shown(
        "p_none",
        "None of the five",
        "fraction",
        GREY,
        "Probability that none of the five is at work",
    ),
    Field("most_likely", "The most probable of the five", kind="text"),
    Field("drivers", "The inputs that most favour the first cause not ruled out", kind="text"),
    Field("inputs", "Each input used, with its age at the draw", kind="text"),
    Field("not_assessed", "Causes that the model does not know", kind="text"),
    *(
        replace(
            SIGNAL_OF[name].field,
            name=name,
            label=LABEL_OF[name],
            meaning=f"{LABEL_OF[name]}, as the model took it",
        )
        for name in _IN_THE_ROW
    ),
    shown(
        "gradient_mmhg",
        "Transpulmonary gradient",
        "mmHg",
        AMBER,
        "Glenn pressure less atrial pressure",
    ),
    Field("averaged_min", "Minutes of steady vitals that were averaged", "min", "integer"),
    Field("baseline_age_h", "How long before the draw the baseline gas was drawn", "h"),
)


def score_glenn(draw: Draw, earlier: Sequence[Draw], model: GlennModel) -> Row:
    """`earlier` holds the patient's standing gases of the last 24 hours, oldest first."""
    if reason := wrong_setting(draw):
        return {"status": "abstained", "reason": reason, "model": model.version}
    now = measure(draw, earlier, model.scope)
    row = {"model": model.version, **_values(now)}
    if reason := missing_input(now, model.scope) or implausible_input(now, model):
        return {"status": "abstained", "reason": reason, **row}

    baseline = find_baseline(draw, earlier, model.scope)
    age_h = hours_between(baseline.draw, draw) if baseline else np.nan
    before = as_visit(baseline, 1 + len(_DRIVERS))
    for name, reading in now.readings.items():
        if reading.age_min > 60 * age_h - 1:
            before[name][:] = np.nan  # one measurement, carried forward, shows no stability
    outcomes = model.classify(
        _with_each_driver_undone(now, before), before, np.full(1 + len(_DRIVERS), age_h)
    )
    differential = Differential(outcomes[0])
    leading = CAUSES.index(differential.suspects()[0])
    if baseline:
        row["baseline_age_h"] = round(age_h, 6)
    return {
        "status": "scored",
        **row,
        **_differential_cells(differential, model.scope),
        **advice(differential, now.ages_min(), outdated_pressure=now.fell_since_pressure()),
        "drivers": _describe_drivers(outcomes @ HAS[:, leading], now, before),
        "inputs": _describe_inputs(now, baseline),
        "averaged_min": now.minutes,
        "not_assessed": _not_assessed(model.scope),
    }


def probability_cells(probabilities: Column) -> Row:
    """The five `p_` columns. The largest takes up the rounding, so that they still sum to 1."""
    rounded = [round(p, 6) for p in probabilities.tolist()]
    largest = rounded.index(max(rounded))
    rounded[largest] = round(rounded[largest] + 1 - sum(rounded), 6)
    return {f"p_{name}": p for name, p in zip(MECHANISMS, rounded, strict=True)}


def _differential_cells(differential: Differential, scope: Scope) -> Row:
    present, five = differential.present(), differential.among_the_five()
    return {
        **{f"present_{cause}": round(discounted(present[cause]), 6) for cause in scope.causes},
        "present_none": round(discounted(differential.no_cause()), 6),
        **probability_cells(five),
        "p_none": round(differential.none_of_the_five(), 6),
        "most_likely": LABELS[MECHANISMS[five.argmax()]],
    }


def _not_assessed(scope: Scope) -> str:
    unknown = "".join(f", {LABELS[cause]}" for cause in CAUSES if cause not in scope.causes)
    mixed = any(len(outcome) > 1 for outcome in scope.outcomes)
    return _NOT_ASSESSED.format(
        f"{unknown} and {'three causes at once' if mixed else 'mixed causes'}"
    )


def _values(now: Measured) -> Row:
    values = {name: r.value for name, r in now.readings.items() if name in _IN_THE_ROW}
    if (gradient_mmhg := now.gradient_mmhg()) is not None:
        values["gradient_mmhg"] = gradient_mmhg
    return {name: round(float(value), 6) for name, value in values.items()}


def _with_each_driver_undone(now: Measured, before: Visit) -> Visit:
    """The visit as it is, then with each driver in turn at its baseline or a typical value."""
    visit = as_visit(now, 1 + len(_DRIVERS))
    for index, names in enumerate(_DRIVERS, 1):
        if known := [name for name in names if name in now.readings]:
            lead = next((name for name in known if np.isfinite(before[name][0])), None)
            usual = before[lead][0] if lead else TYPICAL[known[0]]
            shift = usual - now.readings[lead or known[0]].value
            for name in known:
                visit[name][index] += shift
            if "spo2_pct" in known:
                visit["spo2_at_glenn_pct"][index] += shift
    return visit


def _describe_drivers(probability: Column, now: Measured, before: Visit) -> str:
    """`probability` is the leading cause's, in each row of `_with_each_driver_undone`."""
    bounded = np.clip(probability, 1e-9, 1 - 1e-9)
    log_odds = np.log(bounded / (1 - bounded))
    support = log_odds[0] - log_odds[1:]
    phrases = []
    for index in np.argsort(-support, kind="stable")[:3]:
        if support[index] >= _MIN_DRIVER_LOG_ODDS:
            name = next(name for name in _DRIVERS[index] if name in now.readings)
            was = before[name][0]
            against = f"baseline {was:.1f}" if np.isfinite(was) else f"typical {TYPICAL[name]:g}"
            phrases.append(f"{now.quote(name)} ({against})")
    return "; ".join(phrases) or "No single input stands out"


def _describe_inputs(now: Measured, baseline: Measured | None) -> str:
    phrases = [
        f"{now.quote(name)} ({abs(age_min):.0f} min {'old' if age_min >= 0 else 'later'})"
        for name, age_min in now.ages_min().items()
    ]
    phrases += [f"PCO2 of {value:g} set aside, since it looks like kPa" for value in now.in_kpa]
    if now.minutes > 1:
        phrases.append(f"vitals averaged over {now.minutes} min")
    if baseline is None:
        phrases.append("no baseline")
    else:
        gas = "with" if "svc_so2_pct" in baseline.readings else "without"
        age_h = hours_between(baseline.draw, now.draw)
        phrases.append(f"baseline {age_h:.1f} h earlier, {gas} an SVC gas")
    return "; ".join(phrases)
