"""What an Observation's references name: its patient, specimen and device."""

import re
from collections import ChainMap
from contextlib import suppress
from typing import Any

from oxywatch.errors import InputError
from oxywatch.formats.fhir import resources as r4
from oxywatch.formats.pseudonyms import Pseudonyms, is_record_number
from oxywatch.monitor.events import MAX_NAME

OWN_PATIENT_SYSTEM = "urn:oxywatch:patient"
"""An identifier of this system is already a pseudonym, such as one typed on the page."""

Resources = dict[str, Any] | ChainMap[str, Any]
"""Those of a Bundle, by each name that a reference may use."""

_MAX_WORDS = 32
_ADDRESS = re.compile(
    r"(?:^|/)((?:Patient|Specimen|Observation|Device|DeviceMetric)/[^/]+)(?:/_history/[^/]+)?$"
)


def by_name(bundle: r4.Bundle) -> Resources:
    resources: dict[str, Any] = {}
    for entry in bundle.entry:
        if isinstance(resource := entry.resource, dict):
            names = (entry.full_url, _address(entry.full_url), _address_of(resource))
            resources |= dict.fromkeys(filter(None, names), resource)
    return resources


def resolved(link: r4.Reference, resources: Resources, *kinds: str) -> Resources:
    found = resources.get(link.reference) or resources.get(_address(link.reference), {})
    return found if found.get("resourceType") in kinds else {}


def panels_in(bundle: r4.Bundle, resources: Resources) -> dict[int, list[str]]:
    """For each member of a panel or a report, by its `id()`, the words that name those wholes."""
    names: dict[int, list[str]] = {}
    for entry in bundle.entry:
        if isinstance(entry.resource, dict) and entry.resource.keys() & {"hasMember", "result"}:
            with suppress(InputError):
                panel = r4.read(r4.Grouping, entry.resource)
                words = panel.code.words()[:_MAX_WORDS]
                for link in (*panel.has_member, *panel.result):
                    if member := resolved(link, resources, "Observation"):
                        names[id(member)] = [*names.get(id(member), ()), *words][:_MAX_WORDS]
    return names


def patient_of(subject: r4.Reference, resources: Resources, pseudonyms: Pseudonyms) -> str:
    """By record number where there is one, so that HL7 v2 and FHIR reach the same bed."""
    resource = resolved(subject, resources, "Patient")
    identifiers = [subject.identifier] if subject.identifier else []
    identifiers += r4.read(r4.PatientResource, resource).identifier
    identifiers = [identifier for identifier in identifiers if identifier.value.strip()]
    if own := [i.value for i in identifiers if i.system == OWN_PATIENT_SYSTEM]:
        if len(own[0]) > MAX_NAME:
            raise InputError(f"a pseudonym has up to {MAX_NAME} characters")
        return own[0]
    identifiers = [identifier for identifier in identifiers if is_record_number(identifier.value)]
    if records := [i for i in identifiers if "MR" in i.type.codes()] or identifiers:
        return pseudonyms.patient(records[0].value)
    address = _address(subject.reference) or _address_of(resource)
    if not address.startswith("Patient/") or subject.reference.startswith("#"):
        raise InputError("its subject names no patient")
    return pseudonyms.patient(address)


def specimen_of(link: r4.Reference, resources: Resources) -> tuple[str, r4.SpecimenResource]:
    """A name that holds from one request to the next, or '', and what is known of it."""
    resource = resolved(link, resources, "Specimen")
    specimen = r4.read(r4.SpecimenResource, resource)
    names = [_address(link.reference), link.identifier.value if link.identifier else ""]
    names += [identifier.value for identifier in specimen.identifier]
    if not link.reference.startswith("#"):
        names += [_address_of(resource), link.reference]
    return next(filter(None, names), ""), specimen


def device_of(link: r4.Reference) -> str:
    """A name that holds from one request to the next, or ''."""
    return _address(link.reference) or (link.identifier.value if link.identifier else link.display)


def _address(reference: str) -> str:
    found = _ADDRESS.search(reference)
    return found[1] if found else ""


def _address_of(resource: Resources) -> str:
    return f"{resource.get('resourceType')}/{resource['id']}" if "id" in resource else ""
