"""Stores FHIR Observations."""

from oxywatch.formats.fhir.assembly import Gases, GasSoFar, sample_events
from oxywatch.formats.fhir.observations import FINAL, ResourceContent, bundle_in, translate
from oxywatch.formats.pseudonyms import Pseudonyms
from oxywatch.monitor.events import LIVE
from oxywatch.monitor.signals import carried_by
from oxywatch.streams.host import Host, HostUnavailableError
from oxywatch.streams.listeners.live_feed import LiveFeed
from oxywatch.streams.listeners.submission import refusal_events, submit_events

_STORED_GASES = 200


class FhirReceiver:
    def __init__(self, host: Host, pseudonyms: Pseudonyms, feed: LiveFeed | None = None) -> None:
        self._host, self._pseudonyms, self._feed = host, pseudonyms, feed or LiveFeed(host)
        self._gases = Gases(pseudonyms, self._stored)

    def receive(self, body: bytes) -> tuple[str, list[ResourceContent]]:
        """A Bundle's type or else '', and a finding for each resource, once they are durable."""
        bundle, labels = bundle_in(body)
        now_ms = self._host.now_ms()
        with self._feed.reading() as feed:
            findings = translate(bundle, labels, self._pseudonyms, feed, now_ms)
            events = [*sample_events(findings, feed), *self._gases.events(findings, now_ms)]
        skipped = [each for finding in findings for each in finding.skipped]
        self._feed.submit(events, skipped, "fhir", "fhir")
        refusals = (reason for finding in findings for reason in finding.refusals)
        submit_events(self._host, refusal_events(refusals, "FHIR"), "fhir")
        return bundle.type, findings

    def _stored(self, patient: str, sample: str) -> GasSoFar:
        if self._host.health().state == "starting":
            raise HostUnavailableError("the server is still starting")
        for row in self._host.rows.read(LIVE, patient, "gases", _STORED_GASES):
            if row.get("sample") == sample and row["status"] != "withdrawn":
                values = {name: row[name] for name in carried_by("gas") if name in row}
                return GasSoFar(row.get("site"), values, dict.fromkeys(values, FINAL))
        return GasSoFar()
