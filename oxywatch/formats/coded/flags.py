"""The flags by which a sender says that a value is no sound measurement of the patient."""

from collections.abc import Iterable

# IEEE 11073's measurement status, as IHE PCD writes it in OBX-8 and HL7's device guides in FHIR,
# and HL7's null flavours and labels of integrity.
_FLAGS = {
    "invalid": "INV invalid UNRELIABLE artifact artefact",
    "doubtful": "QUES questionable UNCERTREL ?",
    "calibration": "CAL calibration-ongoing calibrating QCF",
    "test data": "TEST test-data HTEST DEMO demo-data",
    "unfinished": "EARLY early-indication BUSY msmt-ongoing",
    "not available": "NAV not-available NI OFF",
}
_MEANINGS = {flag.lower(): meaning for meaning, flags in _FLAGS.items() for flag in flags.split()}


def doubt_in(flags: Iterable[str]) -> str:
    """Why a value with these flags is left out, or ''."""
    found = (_MEANINGS.get(flag.strip().lower()) for flag in flags if flag)
    return next((f"flagged as {meaning}" for meaning in found if meaning), "")


def bound_in(flags: Iterable[str]) -> str:
    """`<` or `>` where the value is only the end of the device's range, or ''."""
    return next((flag for flag in flags if flag in ("<", ">")), "")
