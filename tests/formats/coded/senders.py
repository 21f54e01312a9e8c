"""Writes HL7 messages and FHIR Observations about made-up children, and reads them as files."""

import json
from datetime import timedelta

from oxywatch.formats.pseudonyms import Pseudonyms
from tests.formats.files import KEYED, convert
from tests.stories import START, at

RECORD = "R-52"
pseudonym = Pseudonyms(KEYED["OXYWATCH_PSEUDONYM_KEY"]).patient
_SYSTEMS = {
    "LN": "http://loinc.org",
    "MDC": "urn:iso:std:iso:11073:10101",
    "SCT": "http://snomed.info/sct",
}
_ENVELOPE = ("type", "patient", "time", "received", "sample", "revision")


def stamp(minute):
    return f"{START + timedelta(minutes=minute):%Y%m%d%H%M%S%z}"


def obx(code, value, unit="", channel="", flag="", status="F", site="", minute=None, device=""):
    time = "" if minute is None else stamp(minute)
    return (
        f"OBX||NM|{code}|{channel}|{value}|{unit}||{flag}|||{status}|||{time}||||{device}||{site}"
    )


def oru(minute, *rows, order="", specimen="", record=RECORD, bed="", sender="MON"):
    request = f"OBR|1|||{order}|||{stamp(minute)}{'|' * 8}{specimen}"
    return _message("ORU^R01", minute, record, sender, f"PV1||I|{bed}", request, *rows)


def adt(trigger, minute, *segments, record=RECORD, bed="CICU^^2", visit=""):
    place = f"PV1||I|{bed}{'|' * 16}{visit}"
    return _message(f"ADT^{trigger}", minute, record, "PAS", *segments, place)


def _message(kind, minute, record, sender, *segments):
    header = f"MSH|^~\\&|{sender}||||{stamp(minute)}||{kind}|7|P|2.6"
    return "".join(f"{segment}\r" for segment in (header, f"PID|||{record}", *segments))


def coded(codes, value=None, unit=""):
    """`codes` is as in `LN:8310-5 MDC:150344`."""
    pairs = (code.split(":") for code in codes.split())
    concept = {"coding": [{"system": _SYSTEMS.get(s, s), "code": code} for s, code in pairs]}
    quantity = {} if value is None else {"valueQuantity": {"value": value, "code": unit}}
    return {"code": concept, **quantity}


def observed(codes, value=None, unit="", minute=0, **elements):
    envelope = {"resourceType": "Observation", "status": "final", "effectiveDateTime": at(minute)}
    subject = {"subject": {"identifier": {"value": RECORD}}}
    return envelope | subject | coded(codes, value, unit) | elements


def from_hl7(folder, *messages, **options):
    (folder / "feed.hl7").write_bytes("".join(messages).encode())
    return convert(folder / "feed.hl7", **options)


def from_fhir(folder, *resources, **options):
    bundle = {"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]}
    (folder / "feed.json").write_text(json.dumps(bundle))
    return convert(folder / "feed.json", **options)


def measured(found):
    """Each event's own fields."""
    return [{k: v for k, v in event.items() if k not in _ENVELOPE} for event in found.events]
