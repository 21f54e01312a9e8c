"""The models' answers to questions asked at the bedside."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oxywatch.dashboards.bedside.beds import Bed
from oxywatch.errors import InputError
from oxywatch.models.garix import whatif
from oxywatch.models.garix.model import Garix, Perfusion
from oxywatch.models.oxygen import Column
from oxywatch.monitor.columns import Row, minute_of
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import MINUTE_MS, parse_ms

HISTORY_MIN = 60

_AHEAD_MIN = 20
_INPUTS = {name: name for name in ("ci_l_min_m2", "hb_g_dl", "oer", "demand_vo2i")}
_INPUTS |= {"sao2_pct": "used_sao2_pct", "temp_c": "used_temp_c"}


@dataclass(frozen=True, slots=True)
class WhatIf:
    """Now, and each minute ahead. Extraction is null from where it leaves the model's range."""

    time_ms: list[int]
    do2i: list[float | None]
    oer: list[float | None]
    oer_held: list[float | None]
    model: str
    needed_oer: list[float | None]
    """The extraction that would meet this child's demand, by Fick's principle."""


@dataclass(frozen=True, slots=True)
class Abstention:
    reason: str


@dataclass(frozen=True, slots=True)
class Titration:
    fio2: list[float | None]
    pao2_mmhg: list[float | None]


def what_if(
    garix: Garix, bed: Bed, minutes: Sequence[Row], plan: whatif.Plan, now_ms: int
) -> WhatIf:
    """Raises InputError with the reason to abstain."""
    if bed.phase != "bypass" or not minutes or minutes[-1]["phase"] != "bypass":
        raise InputError("what-if applies only on whole-body bypass")
    last_ms = parse_ms(minutes[-1]["time"])
    if now_ms - last_ms > SIGNALS["ci_l_min_m2"].fresh_min * MINUTE_MS:
        raise InputError("the pump's values are stale")
    if not {"age_days", "weight_kg"} <= bed.case.keys():
        raise InputError("what-if needs the child's age and weight")
    run = [row for row in minutes if row.get("pump_run") == minutes[-1]["pump_run"]]
    history = Perfusion(
        minute=np.array([minute_of(row) for row in run]),
        **{name: np.array([row.get(c, np.nan) for row in run]) for name, c in _INPUTS.items()},
    )
    child = whatif.Child(age_days=bed.case["age_days"], weight_kg=bed.case["weight_kg"])
    now = minutes[-1]
    outlook = whatif.what_if(
        garix,
        child,
        history,
        plan,
        _AHEAD_MIN,
        own_demand_vo2i=now.get("alert_demand_vo2i"),
        dissolved_do2i=now.get("dissolved_do2i", 0.0),
    )
    times_ms = (last_ms + outlook.minutes_ahead * MINUTE_MS).tolist()
    do2i, oer, oer_held = map(_listed, (outlook.do2i, outlook.oer, outlook.oer_held))
    return WhatIf(times_ms, do2i, oer, oer_held, garix.version, _listed(outlook.required_oer))


def titration(score: Row | None) -> Titration:
    from oxywatch.models.lung.titration import predict_pao2_mmhg  # it loads numba

    fio2 = np.array([0.21, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0])
    return Titration(_listed(fio2), _listed(predict_pao2_mmhg(score or {}, fio2)))


def _listed(column: Column) -> list[float | None]:
    return [None if np.isnan(value) else round(value, 4) for value in column.tolist()]
