"""What looks like a slip in a valid entry. Its author may still stand by it."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from oxywatch.dashboards.bedside.beds import Bed
from oxywatch.models.lung.kilopascals import MMHG_PER_KPA, pco2_in_kpa, po2_in_kpa
from oxywatch.monitor.chart.cases import Case, bed_key
from oxywatch.monitor.columns import Row
from oxywatch.monitor.times import HOUR_MS, MINUTE_MS, rfc3339

_LONG_AGO_H = 12
"""A clock time that is typed a little ahead is taken for yesterday's."""


def doubts_about_gas(gas: dict[str, Any]) -> Iterator[str]:
    po2, pco2, so2, ph = (gas.get(n, math.nan) for n in ("po2_mmhg", "pco2_mmhg", "so2_pct", "ph"))
    doubted = {
        ("PO2", po2): po2_in_kpa(po2, so2, ph, arterial=gas.get("site") == "arterial"),
        ("PCO2", pco2): pco2_in_kpa(pco2),
    }
    for (name, value), in_kpa in doubted.items():
        if in_kpa:
            yield f"{name} {value:g} looks like kPa; if so, enter {value * MMHG_PER_KPA:.0f} mmHg."


def doubts_about_size(case: Row, change: dict[str, Any]) -> Iterator[str]:
    names = ("age_days", "weight_kg", "height_cm")
    size = Case(**{name: value for name, value in (case | change).items() if name in names})
    if change.keys() & names and (doubt := size.size_doubt()):
        yield f"{doubt}."


def doubts_about_bed(name: str, others: Iterable[Bed]) -> Iterator[str]:
    for other in others:
        if other.phase != "discharged" and other.place and other.place == bed_key(name):
            yield f"{other.case['bed']} is occupied by {other.patient}."


def doubts_about_pseudonym(name: str, others: Iterable[Bed]) -> Iterator[str]:
    for other in others:
        if other.patient.casefold() == name.casefold():
            yield f"Devices' data for {other.patient} would not reach {name}."


def doubts_about_time(time_ms: int, began_ms: int, now_ms: int) -> Iterator[str]:
    """`began_ms` is the first that is known of the stay."""
    if time_ms < began_ms - MINUTE_MS:
        yield f"{rfc3339(time_ms)} is before this stay's record begins, at {rfc3339(began_ms)}."
    elif now_ms - time_ms > _LONG_AGO_H * HOUR_MS:
        yield f"{rfc3339(time_ms)} is over {_LONG_AGO_H} hours ago."
