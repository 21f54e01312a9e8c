"""What each role may ask for. Whatever is not listed is refused."""

from enum import StrEnum


class Role(StrEnum):
    VIEWER = "viewer"
    CLINICIAN = "clinician"
    DISPLAY = "display"
    FEED = "feed"
    METRICS = "metrics"


PEOPLE = (Role.VIEWER, Role.CLINICIAN)
SIGN_IN = (*PEOPLE, Role.DISPLAY)
"""The roles that may have a password."""
READS = ("GET", "HEAD")
PROBES = ("/healthz", "/readyz")
_THE_WARD = ("/", "/api/legend", "/api/runs", "/api/updates", "/api/user", "/api/ward")


def is_public(path: str) -> bool:
    """None of these holds anything about a patient."""
    return path in (*PROBES, "/sign-in", "/sign-out") or path.startswith("/static/")


def may(role: Role, method: str, path: str, query: str) -> bool:
    if role == Role.DISPLAY:
        # It stays signed in with nobody by it, so it sees the live ward and no record or replay.
        return method in READS and path in _THE_WARD and not query
    if path == "/metrics":
        return role == Role.METRICS
    # A feed's events name their own authors, so no person may send them.
    if path in ("/api/events", "/api/fhir") or path.startswith("/api/fhir/"):
        return role == Role.FEED
    if method in READS:
        return role in PEOPLE
    return role == Role.CLINICIAN and path == "/api/entries"
