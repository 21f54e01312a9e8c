"""Measurements as events, with the analytes of a gas put together however they were sent."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from oxywatch.formats.coded.feed import Feed
from oxywatch.formats.coded.labels import CONTRADICTED, SECOND_PROBE, skipped
from oxywatch.formats.coded.probes import Offer
from oxywatch.formats.coded.report import Report
from oxywatch.formats.fhir.observations import Measurement, ResourceContent
from oxywatch.formats.pseudonyms import Pseudonyms
from oxywatch.monitor.sites import site_of
from oxywatch.monitor.times import MINUTE_MS, rfc3339

_REMEMBERED_GASES = 10_000
_NAMED_VEINS = {"svc", "mixed_venous"}


@dataclass(slots=True)
class GasSoFar:
    site: str | None = None
    values: dict[str, float | None] = field(default_factory=dict)
    standings: dict[str, int] = field(default_factory=dict)
    revision: int = 0
    implied_site: str | None = None
    """By the code of its Hb or lactate, which laboratories use whatever the blood."""
    ranks: dict[str, int] = field(default_factory=dict)


def sample_events(findings: Sequence[ResourceContent], feed: Feed) -> list[dict[str, Any]]:
    """All that is no gas. A value that gives way to another probe's is noted as skipped."""
    reports: dict[tuple[str, int], Report] = defaultdict(Report)
    samples, offers = [], []
    for finding in findings:
        for one in (*finding.measurements, *finding.failed):
            if one.event != "gas":
                report = reports[one.patient, one.time_ms // MINUTE_MS]
                report.add(one.meaning, one.label, one.value, one.time_ms)
                samples.append((one, finding, report))
    for one, finding, report in samples:
        meaning, sound = report.placed(one.meaning), one.value is not None
        if report.contradicts(meaning, one.value, one.time_ms):
            finding.skipped.append(skipped(one.label, CONTRADICTED, one.text))
            sound = False
        offer = Offer.of(
            meaning, one.label, f"fhir {one.sender}", one.time_ms, one.value if sound else None
        )
        offers.append((offer, one, finding))
    offers.sort(key=lambda each: (each[0].time_ms // MINUTE_MS, each[0].precedence))
    events: dict[tuple[str, str, int], dict[str, Any]] = defaultdict(dict)
    for offer, one, finding in offers:
        signal, value = offer.probe.signal, one.value
        if one.event == "case" and value is not None:
            if new := feed.new_sizes(one.patient, offer.probe.sender, {signal: value}):
                events[one.event, one.patient, one.time_ms] |= new
            continue
        time_ms = feed.probes.take(one.patient, offer)
        kept = (
            time_ms and events[one.event, one.patient, time_ms].setdefault(signal, value) == value
        )
        if offer.sound and not kept:
            finding.skipped.append(skipped(one.label, SECOND_PROBE, one.text))
    return [
        {"type": kind, "patient": patient, "time": rfc3339(time_ms), **values}
        for (kind, patient, time_ms), values in events.items()
    ]


class Gases:
    def __init__(
        self, pseudonyms: Pseudonyms, stored: Callable[[str, str], GasSoFar] | None = None
    ) -> None:
        """`stored` gives what is already known of a patient's sample."""
        self._pseudonyms, self._stored = pseudonyms, stored
        # Over Kafka, a gas's row may not be back by the time that its next analyte arrives.
        self._gases: dict[tuple[str, str], GasSoFar] = {}

    def events(
        self, findings: Sequence[ResourceContent], now_ms: int | None
    ) -> Iterator[dict[str, Any]]:
        analytes = [one for each in findings for one in each.measurements if one.event == "gas"]
        sites: dict[tuple[str, int], set[str]] = defaultdict(set)
        for one in analytes:
            if one.site:
                sites[one.patient, one.time_ms].add(one.site)
        samples: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
        for one in analytes:
            site = _site_among(one, sites[one.patient, one.time_ms])
            name = one.specimen or f"{one.patient} {one.time_ms} {site}"
            samples[one.patient, self._pseudonyms.sample(name)].append(one)
        for (patient, sample), together in samples.items():
            yield self._revised(patient, sample, together, now_ms)

    def _revised(
        self, patient: str, sample: str, analytes: Sequence[Measurement], now_ms: int | None
    ) -> dict[str, Any]:
        gas = self._gases.pop((patient, sample), None)
        gas = gas or (self._stored(patient, sample) if self._stored else GasSoFar())
        self._gases[patient, sample] = gas
        if len(self._gases) > _REMEMBERED_GASES:
            del self._gases[next(iter(self._gases))]
        for one in analytes:
            signal, rank = one.meaning.signal, one.meaning.rank
            # A later standing wins, and then the better code: a measured value over a calculated.
            if (one.standing, -rank) >= (
                gas.standings.get(signal, 0),
                -gas.ranks.get(signal, rank),
            ):
                gas.values[signal], gas.standings[signal] = one.value, one.standing
                gas.ranks[signal] = rank
        gas.site = _agreed([gas.site, *(one.site for one in analytes)])
        implied = (site_of(one.meaning.specimen) for one in analytes)
        gas.implied_site = _agreed([gas.implied_site, *implied])
        time_ms = min(one.time_ms for one in analytes)
        # The gas's age in seconds, so that revisions go on rising after a restart.
        gas.revision = max(gas.revision + 1, ((now_ms or time_ms) - time_ms) // 1000)
        values = {name: value for name, value in gas.values.items() if value is not None}
        event = {"type": "gas", "patient": patient, "time": rfc3339(time_ms), "sample": sample}
        stated = {"site": gas.site or gas.implied_site, "revision": gas.revision}
        return event | stated | (values or {"withdrawn": True})


def _site_among(one: Measurement, beside: set[str]) -> str:
    """An analyte with no site joins the only gas of its instant, as one that is just venous may."""
    site = one.site or site_of(one.meaning.specimen)
    if site == "other" and one.meaning.specimen == "venous" and len(beside & _NAMED_VEINS) == 1:
        return min(beside & _NAMED_VEINS)
    if len(beside - {"other"}) == 1 and beside & _NAMED_VEINS:
        beside = beside - {"other"}
    return site or (min(beside) if len(beside) == 1 else "")


def _agreed(stated: Sequence[str | None]) -> str | None:
    """Where analytes of one specimen disagree, it is scored as neither arterial nor SVC blood."""
    sites = set(filter(None, stated))
    if sites & _NAMED_VEINS:
        sites.discard("other")
    return "other" if len(sites) > 1 else min(sites, default=None)
