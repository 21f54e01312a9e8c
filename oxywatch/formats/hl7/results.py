"""One HL7 order (ORC, OBR, OBX and SPM), as gases and other observations."""

from collections.abc import Iterator
from itertools import dropwhile
from typing import Any

from oxywatch.errors import InputError
from oxywatch.formats.coded.code_map import CodeMap
from oxywatch.formats.coded.labels import NOT_BLOOD, SECOND_PROBE
from oxywatch.formats.coded.meanings import GAS_PROPER, in_company, names_vital_signs
from oxywatch.formats.hl7.observations import (
    NOT_OBTAINED,
    WITHDRAWN,
    Obx,
    Translation,
    describes_specimen,
    observations,
    stated_time,
)
from oxywatch.formats.hl7.segments import Segment, first
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.sites import (
    OTHER_FLUID,
    is_blood,
    is_control,
    is_other_fluid,
    notes_other_fluid,
    site_of,
)

PRELIMINARY, FINAL, CORRECTED = range(3)
"""A gas's `revision`, from its result status."""

_CANCELLED_ORDER = {"CA", "OC", "CR"}
_CONTROL_ROLES = {"Q", "C", "B", "E", "F", "O", "V"}


def tests_the_analyser(order: list[Segment]) -> bool:
    obr, spm = first(order, "OBR"), first(order, "SPM")
    roles = {obr.get(15, 7).upper(), spm.get(11).upper()}
    return bool(roles & _CONTROL_ROLES) or is_control(*obr.parts(3), *_specimen(order))


def read_order(
    order: list[Segment], sender: str, codes: CodeMap, found: Translation
) -> tuple[list[dict[str, Any]], list[Obx]]:
    """Its gases and the rest. Times are still HL7 text, and a `sample` is the sender's."""
    results = _in_company(order, observations(order, sender, codes, found))
    obr = first(order, "OBR")
    cancelled = obr.get(25).upper() in {"X", *WITHDRAWN}
    cancelled |= first(order, "ORC").get(1).upper() in _CANCELLED_ORDER
    is_gas = any(o.meaning.event == "gas" for o in results)
    analytes, others = [], []
    for o in results:
        if is_gas and "gas" in SIGNALS[o.meaning.signal].events:
            analytes.append(o)
        elif cancelled or o.status in WITHDRAWN:
            found.refusals.append(
                f"{o.meaning.signal} was withdrawn, but only a gas can be taken back"
            )
        else:
            others.append(o._replace(time=o.time or stated_time(obr.get(7))))
    if analytes and (is_other_fluid(*_specimen(order)) or _is_noted_as_other_fluid(order)):
        for o in analytes:
            o.skip(NOT_BLOOD, found)
        found.ignored = OTHER_FLUID
        return [], others
    if not analytes and not (cancelled and not first(order, "OBX").name):
        return [], others
    gases = []
    for number, together in enumerate(_by_blood(analytes)):
        for gas in _gas(order, together, cancelled, sender, found):
            gases.append(
                gas | {"sample": f"{gas['sample']} venous"} if number and "sample" in gas else gas
            )
    return gases, others


def best_values(results: list[Obx], found: Translation) -> dict[str, float]:
    values: dict[str, float] = {}
    for o in results:
        if o.value is not None and values.setdefault(o.meaning.signal, o.value) != o.value:
            o.skip(SECOND_PROBE, found)
    return values


def questioned_by_analyser(signals: list[str]) -> str:
    return f"The analyser questioned {', '.join(sorted(set(signals)))}"


def _in_company(order: list[Segment], results: list[Obx]) -> list[Obx]:
    if not any(o.meaning.in_a_gas or o.meaning.among_vitals for o in results):
        return results
    obr, signals = first(order, "OBR"), {o.meaning.signal for o in results}
    monitored = "hr_bpm" in signals or "spo2_pct" in signals
    panel = names_vital_signs(*obr.parts(4))
    drawn = bool(obr.get(15) or first(order, "SPM").name) and not panel
    tensions = bool(signals & (GAS_PROPER - {"so2_pct"}))
    return [
        o._replace(
            meaning=in_company(
                o.meaning,
                # A monitor's own SvO2 stays its own beside the laboratory's values.
                of_a_gas=drawn or (tensions and not (monitored and o.meaning.in_a_gas)),
                of_vitals=panel or bool(signals & {"hr_bpm", "map_mmhg", "sbp_mmhg"}),
            )
        )
        for o in results
    ]


def _by_blood(analytes: list[Obx]) -> list[list[Obx]]:
    """A monitor reports its last arterial and venous gases in one order."""
    venous = [o for o in analytes if "venous" in o.meaning.specimen]
    arterial = {o.meaning.signal for o in analytes if o.meaning.specimen == "arterial"}
    if not any(o.meaning.signal in arterial for o in venous):
        return [analytes]
    return [[o for o in analytes if o not in venous], venous]


def _gas(
    order: list[Segment], results: list[Obx], cancelled: bool, sender: str, found: Translation
) -> Iterator[dict[str, Any]]:
    obr = first(order, "OBR")
    # When it was drawn, and failing that when it was analysed or received.
    times = [first(order, "SPM").get(17).partition("&")[0], obr.get(7)]
    times += [*(o.time for o in results), obr.get(14)]
    gas: dict[str, Any] = {"type": "gas", "time": next(filter(stated_time, times), "")}
    # Laboratories use one code for Hb or lactate whatever the blood, so those count last.
    proper = [o.meaning.specimen for o in results if o.meaning.signal in GAS_PROPER]
    try:
        site = site_of(*_specimen(order), *proper)
        if site := site or site_of(*(o.meaning.specimen for o in results)):
            gas["site"] = site
    except InputError as error:
        found.refusals.append(str(error))
    if sample := _sample(order, results, sender):
        gas["sample"] = sample

    statuses = {o.status for o in results} - NOT_OBTAINED
    if cancelled or (statuses and statuses <= WITHDRAWN):
        yield gas | {"withdrawn": True}
        return
    if not (values := best_values(results, found)):
        return
    statuses.add(obr.get(25).upper())
    if statuses & {"C", *WITHDRAWN}:
        gas["revision"] = CORRECTED
    else:
        gas["revision"] = PRELIMINARY if statuses & {"P", "S"} else FINAL
    if questioned := [o.meaning.signal for o in results if o.questioned and o.value is not None]:
        gas["reason"] = questioned_by_analyser(questioned)
    yield gas | values


def _sample(order: list[Segment], results: list[Obx], sender: str) -> str:
    obr, orc = first(order, "OBR"), first(order, "ORC")
    fields = (obr.parts(3), obr.parts(2), orc.parts(3), orc.parts(2), first(order, "SPM").parts(2))
    parts = next((parts for parts in fields if any(parts)), None)
    if parts is None:
        return ""
    # "Sample #" is one analyser's own counter; an order number is the hospital's.
    number = "^".join([sender, *parts] if "#" in "".join(parts) else parts).rstrip("^")
    # A blood count under the same order must not replace the gas.
    apart = results and not any(o.meaning.signal in GAS_PROPER for o in results)
    return f"{number} {obr.get(4)}" if apart else number


def _is_noted_as_other_fluid(order: list[Segment]) -> bool:
    """A note outweighs the test's name, but not a stated specimen. One before the order is the
    patient's."""
    own = dropwhile(lambda segment: segment.name not in ("ORC", "OBR", "OBX"), order)
    notes = (" ".join(parts) for s in own if s.name == "NTE" for parts in s.repeats(3))
    return any(map(notes_other_fluid, notes)) and not is_blood(*_specimen(order, named=False))


def _specimen(order: list[Segment], *, named: bool = True) -> list[str]:
    """`named` includes the name of the test."""
    obr, spm = first(order, "OBR"), first(order, "SPM")
    words = [*(obr.parts(4) if named else ()), *obr.parts(15), *spm.parts(4), *spm.parts(8)]
    for obx in order:
        if obx.name == "OBX" and describes_specimen(obx):
            words += obx.parts(5)
    return [word for part in words for word in part.split("&") if word]
