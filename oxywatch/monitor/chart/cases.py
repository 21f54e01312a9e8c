"""Who the patient is, at each time, from their case events."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from oxywatch.models.oxygen import body_surface_area_m2
from oxywatch.monitor.chart.outages import Outages
from oxywatch.monitor.events import OF_THE_ENTRY, Event
from oxywatch.monitor.times import DAY_MS, MINUTE_MS, NEVER_MS, Integers
from oxywatch.wording import counted

_ABOUT_THE_EVENT = ("corrects", *OF_THE_ENTRY)
_SIZE = {"weight_kg", "height_cm"}
_BSA_OUTDATED = "bsa_outdated"


class Case(msgspec.Struct, frozen=True, omit_defaults=True):
    age_days: float | None = None
    weight_kg: float | None = None
    height_cm: float | None = None
    bsa_m2: float | None = None
    sex: str | None = None
    circulation: str | None = None
    bed: str | None = None
    profile: str | None = None
    limits: dict[str, float] = {}
    cvp_line: str | None = None

    @property
    def cvp_is_glenn_pressure(self) -> bool:
        """Only where the SVC drains into the lungs, or may do."""
        return self.cvp_line == "svc" and self.circulation in (None, "glenn", "fontan")

    @property
    def rough_bsa_m2(self) -> float | None:
        return self.bsa_m2 or (self.weight_kg and bsa_from_weight_m2(self.weight_kg))

    def size_doubt(self) -> str | None:
        """Why the weight looks mistyped, or None. The bounds are far wider than growth charts."""
        if self.weight_kg is None:
            return None
        if self.height_cm is not None:
            index = self.weight_kg / (self.height_cm / 100) ** 2
            if not 6 <= index <= (24 if self.height_cm < 90 else 80):
                return (
                    f"Weight {self.weight_kg:g} kg does not fit a length of {self.height_cm:g} cm"
                )
        if self.age_days is not None:
            ages_days = [0, 180, 365, 1826, 3652, 6575]
            low = np.interp(self.age_days, ages_days, [0.3, 2, 4, 8, 13, 22])
            high = np.interp(self.age_days, ages_days, [6.5, 13, 17, 45, 110, 400])
            if not low <= self.weight_kg <= high:
                return f"Weight {self.weight_kg:g} kg does not fit an age of {_age(self.age_days)}"
        if self.bsa_m2 and not 0.6 <= self.bsa_m2 / bsa_from_weight_m2(self.weight_kg) <= 1.6:
            return f"Weight {self.weight_kg:g} kg does not fit a BSA of {self.bsa_m2:.2f} m²"
        return None


class CaseHistory(msgspec.Struct, frozen=True):
    cases: list[Case] = msgspec.field(default_factory=lambda: [Case()])
    """The first holds from the start of the stay."""
    changes_ms: list[int] = []
    """When each of the others takes over."""
    ever_glenn: bool = False
    aged_ms: int = NEVER_MS
    """When the latest case's age was right."""

    def at(self, time_ms: int) -> Case:
        return self.cases[bisect_right(self.changes_ms, time_ms)]

    def positions(self, minutes: Integers) -> Integers:
        """For each minute, where the case that holds at its end stands in `cases`."""
        changes = np.array(self.changes_ms, dtype=np.int64) // MINUTE_MS
        return changes.searchsorted(minutes, "right")

    @property
    def latest(self) -> Case:
        return self.cases[-1]

    def grown_by(self, minute: int, outages: Outages) -> Case:
        """The latest case, older by each whole day. An outage may be a wrong clock, so is none."""
        case, days = self.latest, outages.running_ms(self.aged_ms, minute * MINUTE_MS) // DAY_MS
        if case.age_days is None or days <= 0:
            return case
        return msgspec.structs.replace(case, age_days=case.age_days + days)


def case_history(events: Iterable[Event]) -> CaseHistory:
    """Applies case events, given in order of time."""
    stages: list[dict[str, Any]] = []
    starts_ms: list[int] = []
    ever_glenn, aged_ms = False, NEVER_MS
    for event in events:
        fields = {k: v for k, v in event.fields.items() if k not in _ABOUT_THE_EVENT}
        ever_glenn |= fields.get("circulation") == "glenn"
        corrects = event.fields.get("corrects") and stages
        # A feed may repeat the age at admission, and that is also the one that people correct.
        if "age_days" in fields and not (
            stages and fields["age_days"] == stages[-1].get("age_days")
        ):
            aged_ms = starts_ms[0] if corrects else event.time_ms
        if corrects:
            stages = [_amend(stage, fields) for stage in stages]
        else:
            stages.append(_amend(stages[-1] if stages else {}, fields))
            starts_ms.append(event.time_ms)
    cases = [_complete(stage) for stage in stages or [{}]]
    return CaseHistory(cases, starts_ms[1:], ever_glenn, aged_ms)


def _amend(stage: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """A BSA that was given rests on the size of that time, so a new size outdates it.

    It stays outdated while a feed merely repeats it.
    """
    limits = stage.get("limits", {}) | fields.get("limits", {})
    resized = any(stage[name] != fields[name] for name in _SIZE & stage.keys() & fields.keys())
    if "bsa_m2" in fields and (resized or fields["bsa_m2"] != stage.get("bsa_m2")):
        outdated = False
    else:
        outdated = stage.get(_BSA_OUTDATED) or (resized and "bsa_m2" in stage)
    kept_limits = {name: limit for name, limit in limits.items() if limit is not None}
    return stage | fields | {"limits": kept_limits, _BSA_OUTDATED: outdated}


def _complete(stage: dict[str, Any]) -> Case:
    facts = {name: value for name, value in stage.items() if name != _BSA_OUTDATED}
    if stage.get(_BSA_OUTDATED) or "bsa_m2" not in stage:
        if stage.keys() >= _SIZE:
            facts["bsa_m2"] = float(body_surface_area_m2(**{name: stage[name] for name in _SIZE}))
        elif "bsa_m2" in stage and "weight_kg" in stage:
            facts["bsa_m2"] = bsa_from_weight_m2(stage["weight_kg"])
    return Case(**facts)


def bed_key(name: str) -> str:
    """Equal for names of one bed, whatever their case, punctuation or leading zeros."""
    parts = re.findall(r"\d+|[^\s\d._/#-]", name.casefold())
    return " ".join(part.lstrip("0") or "0" for part in parts)


def _age(days: float) -> str:
    if days < 61:
        return counted(int(days), "day")
    return f"{days // 30.4375:.0f} months" if days < 731 else f"{days // 365.25:.0f} years"


def bsa_from_weight_m2(weight_kg: float) -> float:
    """Costeff's formula, for a child whose length is unknown."""
    return (4 * weight_kg + 7) / (weight_kg + 90)
