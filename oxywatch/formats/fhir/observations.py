"""FHIR R4 Observations, alone or in a Bundle, as measurements of a patient."""

from codecs import BOM_UTF8
from collections import ChainMap
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec

from oxywatch.errors import InputError
from oxywatch.formats.coded.code_map import IGNORED, Sense
from oxywatch.formats.coded.feed import Feed
from oxywatch.formats.coded.flags import bound_in, doubt_in
from oxywatch.formats.coded.labels import (
    NOT_BLOOD,
    NOT_OURS,
    UNKNOWN,
    Label,
    SentCode,
    Skipped,
    skipped,
)
from oxywatch.formats.coded.meanings import GAS_PROPER, in_company, names_vital_signs
from oxywatch.formats.fhir import references
from oxywatch.formats.fhir import resources as r4
from oxywatch.formats.pseudonyms import Pseudonyms
from oxywatch.formats.vocabulary.codes import Meaning
from oxywatch.formats.vocabulary.values import value_of
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.sites import CONTROL, is_control, is_other_fluid, site_of
from oxywatch.monitor.times import to_ms
from oxywatch.monitor.validation import Moment, time_refusal

MAX_ENTRIES = 10_000

PRELIMINARY, FINAL, CORRECTED, WITHDRAWN = range(4)
_STANDINGS = {
    "preliminary": PRELIMINARY,
    "final": FINAL,
    "unknown": FINAL,
    "amended": CORRECTED,
    "corrected": CORRECTED,
    "cancelled": WITHDRAWN,
    "entered-in-error": WITHDRAWN,
}
_TENSIONS = GAS_PROPER - {"so2_pct"}


@dataclass(frozen=True, slots=True)
class Measurement:
    event: str
    patient: str
    time_ms: int
    meaning: Meaning
    label: Label
    sender: str
    text: str
    value: float | None
    """None where it is withdrawn, or its probe has failed."""
    standing: int
    site: str | None
    specimen: str


@dataclass(slots=True)
class ResourceContent:
    """What one resource gave."""

    measurements: list[Measurement] = field(default_factory=list)
    failed: list[Measurement] = field(default_factory=list)
    """Probes that are there, but gave no value."""
    refusals: list[str] = field(default_factory=list)
    ignored: str = ""
    skipped: list[Skipped] = field(default_factory=list)
    known: list[tuple[Label, str]] = field(default_factory=list)
    """Each label that stands for a signal."""


def bundle_in(body: bytes) -> tuple[r4.Bundle, list[str]]:
    """A request as a Bundle, and the labels that hold for all of it."""
    try:
        content = msgspec.json.decode(body.removeprefix(BOM_UTF8))
    except (ValueError, RecursionError):
        raise InputError("not JSON in UTF-8, or nested too deeply") from None
    top = r4.read(r4.Resource, content)
    if top.resource_type == "Bundle":
        if len((bundle := r4.read(r4.Bundle, content)).entry) > MAX_ENTRIES:
            raise InputError(f"more than the limit of {MAX_ENTRIES} entries")
        return bundle, top.meta.labels()
    if top.resource_type != "Observation":
        raise InputError("send an Observation, or a Bundle of them")
    return r4.Bundle(entry=[r4.BundleEntry(resource=content)]), []


def translate(
    bundle: r4.Bundle, labels: list[str], pseudonyms: Pseudonyms, feed: Feed, now_ms: int | None
) -> list[ResourceContent]:
    """A finding for each entry. A fault costs only its own. A file has no `now_ms`."""
    reader = _Reader(bundle, labels, pseudonyms, feed, now_ms)
    findings = [reader.finding(entry.resource) for entry in bundle.entry]
    _join_saturations_to_gases(findings)
    return findings


class _Reader:
    def __init__(
        self,
        bundle: r4.Bundle,
        labels: list[str],
        pseudonyms: Pseudonyms,
        feed: Feed,
        now_ms: int | None,
    ) -> None:
        self._labels, self._pseudonyms, self._feed, self._now_ms = labels, pseudonyms, feed, now_ms
        self._resources = references.by_name(bundle)
        self._panels = references.panels_in(bundle, self._resources)

    def finding(self, content: object) -> ResourceContent:
        found = ResourceContent()
        try:
            resource = r4.read(r4.Resource, content)
            labels = [*self._labels, *resource.meta.labels()]
            if resource.resource_type != "Observation":
                found.ignored = "not an Observation"
            elif "HTEST" in labels:
                found.ignored = "labelled as test data"
            else:
                panel = self._panels.get(id(content), [])
                self._observe(r4.read(r4.Observation, content), labels, panel, found)
        except InputError as error:
            found.refusals.append(str(error))
        return found

    def _observe(
        self,
        observation: r4.Observation,
        labels: list[str],
        panel: list[str],
        found: ResourceContent,
    ) -> None:
        # 1. Which signals it holds.
        parts = self._parts(observation, found)
        if not parts or observation.status == "registered":
            found.ignored = "it holds no value that oxywatch uses"
            return
        if observation.status not in _STANDINGS:
            raise InputError("its status is missing, or is not one of FHIR R4's")
        if observation.focus or observation.modifier_extension:
            raise InputError("its focus or modifierExtension may change what it means")
        # 2. Of whom, of what and when.
        contained = {f"#{resource.get('id')}": resource for resource in observation.contained}
        resources = ChainMap(contained, self._resources)
        specimen_name, specimen = references.specimen_of(observation.specimen, resources)
        words = [observation.specimen.display, *observation.body_site.words()]
        words += [*specimen.type.words(), *specimen.collection.body_site.words()]
        if is_control(*words):
            found.ignored = CONTROL
            return
        time_ms = self._time_ms(observation, specimen)
        record = references.patient_of(observation.subject, resources, self._pseudonyms)
        patient, standing = self._feed.stays.at(record, time_ms), _STANDINGS[observation.status]
        in_panel = names_vital_signs(*panel)
        meanings = _in_company(observation, [sense.meaning for *_, sense in parts], in_panel)
        of_blood = specimen_name or any(meaning.event == "gas" for meaning in meanings)
        proper = (meaning.specimen for meaning in meanings if meaning.signal in GAS_PROPER)
        try:
            site = site_of(*words, *proper) if of_blood else None
        except InputError as error:
            # With no site, the gas would take that of its code, which is in doubt.
            site = "other" if any(site_of(meaning.specimen) for meaning in meanings) else None
            found.refusals.append(str(error))
        else:
            if of_blood and not site and not any(specimen.type.words()):
                words += panel
                with suppress(InputError):  # a report may hold both an arterial and a venous gas
                    site = site_of(*panel)
        sender = references.device_of(observation.device) if parts[0][1].site else ""
        flags = [*labels, *observation.flags()]
        if specimen.status in ("unsatisfactory", "entered-in-error"):
            flags.append("invalid")
        # 3. Each value.
        for (part, label, sense), meaning in zip(parts, meanings, strict=True):
            is_analyte = of_blood and "gas" in SIGNALS[meaning.signal].events
            event, text, value = "gas" if is_analyte else meaning.event, part.value_text(), None
            if is_analyte and is_other_fluid(*words):
                found.skipped.append(skipped(label, NOT_BLOOD, text or ""))
                continue
            if standing != WITHDRAWN and (doubt := doubt_in([*flags, *part.flags()])):
                found.skipped.append(skipped(label, doubt, text or ""))
            else:
                try:
                    value = _value(part, sense._replace(meaning=meaning), event, standing)
                except InputError as error:
                    found.refusals.append(str(error))
            one = Measurement(
                event, patient, time_ms, meaning, label, sender, text or "", value, standing, site,
                specimen_name,
            )  # fmt: skip
            # A correction to nothing usable must still take back the value that it corrects.
            if value is not None or (is_analyte and standing >= CORRECTED):
                found.measurements.append(one)
            elif event == "vitals" and standing != WITHDRAWN:
                found.failed.append(one)
        if not (found.measurements or found.refusals):
            found.ignored = "it has no result that can be used"

    def _parts(
        self, observation: r4.Observation, found: ResourceContent
    ) -> list[tuple[r4.Component, Label, Sense]]:
        """Those that stand for signals. The rest are noted as skipped."""
        site = tuple(filter(None, observation.body_site.words()))
        channel = site[0] if site else references.device_of(observation.device)
        method = tuple(filter(None, observation.method.words()))

        def label_of(part: r4.Component) -> Label:
            codes = tuple(SentCode(c.code, c.system, c.display) for c in part.code.coding)
            words = tuple(filter(None, (part.code.text, *method)))
            return Label(codes or (SentCode(part.code.text or "no code"),), channel, site, words)

        whole, parts = label_of(observation), []
        for part in (observation, *observation.component):
            is_whole, text = part is observation, part.value_text()
            if is_whole and text is None and (observation.component or observation.has_member):
                continue
            label = whole if is_whole else label_of(part)
            sense = self._feed.codes.sense(label, None if is_whole else whole)
            if sense and sense.meaning.signal:
                parts.append((part, label, sense))
                found.known.append((label, sense.meaning.signal))
            elif not part.data_absent_reason and not (sense and sense.meaning == IGNORED):
                found.skipped.append(skipped(label, NOT_OURS if sense else UNKNOWN, text or ""))
        return parts

    def _time_ms(self, observation: r4.Observation, specimen: r4.SpecimenResource) -> int:
        text = specimen.collection.collected_date_time or observation.effective_date_time
        period = observation.effective_period
        text = text or observation.effective_instant or period.end or period.start
        try:
            time_ms = to_ms(msgspec.convert(text, Moment))
        except (ValueError, OverflowError):
            raise InputError("it needs an effective time, with seconds and an offset") from None
        if refusal := time_refusal(time_ms, self._now_ms or time_ms):
            raise InputError(refusal)
        return time_ms


def _in_company(
    observation: r4.Observation, meanings: list[Meaning], in_panel: bool
) -> list[Meaning]:
    if not any(meaning.in_a_gas or meaning.among_vitals for meaning in meanings):
        return meanings
    categories = [word for category in observation.category for word in category.words()]
    signals = {meaning.signal for meaning in meanings}
    of_vitals = in_panel or names_vital_signs(*categories, *observation.code.words())
    of_a_gas = observation.specimen != r4.Reference() or bool(signals & _TENSIONS)
    of_a_gas |= "laboratory" in categories and not of_vitals
    placed = [in_company(meaning, of_a_gas=of_a_gas, of_vitals=of_vitals) for meaning in meanings]
    # What is called a vital sign joins no gas.
    return [meaning._replace(in_a_gas="") for meaning in placed] if of_vitals else placed


def _join_saturations_to_gases(findings: list[ResourceContent]) -> None:
    """A venous saturation from the instant of a venous gas is that gas's own."""
    gases = {
        (one.patient, one.time_ms): one
        for finding in findings
        for one in finding.measurements
        if one.meaning.signal in _TENSIONS and one.site != "arterial"
    }
    for finding in findings if gases else ():
        for at, one in enumerate(finding.measurements):
            if one.meaning.in_a_gas and (gas := gases.get((one.patient, one.time_ms))):
                meaning = in_company(one.meaning, of_a_gas=True, of_vitals=False)
                finding.measurements[at] = replace(
                    one, event="gas", meaning=meaning, site=gas.site, specimen=gas.specimen
                )


def _value(part: r4.Component, sense: Sense, event: str, standing: int) -> float | None:
    signal, quantity = sense.meaning.signal, part.value_quantity or r4.Quantity()
    if standing == WITHDRAWN:
        if event != "gas":
            raise InputError(f"{signal} was withdrawn, but only a gas can be taken back")
        return None
    if part.data_absent_reason:
        return None
    if (text := part.value_text()) is None:
        raise InputError(f"{signal} needs a valueQuantity, or a dataAbsentReason")
    bound = "" if quantity.comparator else bound_in(part.flags())
    value = value_of(signal, bound + text, *sense.units(quantity.code, quantity.unit))
    if value is not None and (refusal := SIGNALS[signal].refusal(value)):
        raise InputError(refusal)
    return value
