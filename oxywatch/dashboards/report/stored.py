"""The reports of stays from the rows that a host stored: the alerts are those that it raised."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, tzinfo

from oxywatch.dashboards.report.attributes import join
from oxywatch.dashboards.report.case import CaseReport, report_record
from oxywatch.dashboards.report.cohort import Request, Written, write_pages
from oxywatch.dashboards.report.stored_record import review_stored
from oxywatch.errors import InputError
from oxywatch.monitor.events import LIVE
from oxywatch.monitor.kit import Kit
from oxywatch.settings import Settings
from oxywatch.streams.embedded.past import EmbeddedPast
from oxywatch.streams.past import KeptStay, Past, Search


def stay_page(past: Past, run: str, patient: str, kit: Kit, zone: tzinfo) -> str | None:
    """The page of one case, which links to no other. None where no such stay is kept."""
    record = review_stored(past, run, patient, kit)
    return report_record({}, zone, record, kit, alone=True)[1] if record else None


@dataclass(frozen=True, slots=True)
class Choice:
    """Which stays to report. They began on these days, so that none counts in two quarters."""

    run: str = LIVE
    patient: str | None = None
    bed: str = ""
    first_day: date | None = None
    last_day: date | None = None

    def among(self, stays: Iterable[KeptStay], zone: tzinfo) -> list[KeptStay]:
        first_day, last_day = self.first_day or date.min, self.last_day or date.max
        if first_day > last_day:
            raise InputError("--from is after --to")
        return [
            stay
            for stay in reversed(Search(bed=self.bed).among(stays))
            if stay.run == self.run and self.patient in (None, stay.patient)
            if first_day <= datetime.fromtimestamp(stay.first_ms / 1000, zone).date() <= last_day
        ]


def write_stored_report(
    settings: Settings,
    choice: Choice,
    kit: Kit,
    request: Request,
    progress: Callable[[str, float], None] = lambda step, fraction_done: None,
) -> Written:
    from oxywatch.streams.influx.past import InfluxPast  # slow to import

    past = InfluxPast(settings) if settings.kafka else EmbeddedPast(settings.data_folder)
    kept = past.stays()
    if not (stays := choice.among(kept, request.zone)):
        place = f"the bucket {settings.influx_bucket}" if settings.kafka else settings.data_folder
        raise InputError(f"no such stay of the run `{choice.run}` is among {len(kept)} in {place}")
    joined = join(request.tables, [stay.patient for stay in stays])

    def pages() -> Iterator[tuple[CaseReport, str]]:
        for stay in stays:
            if record := review_stored(past, stay.run, stay.patient, kit):
                yield report_record(joined.by_patient, request.zone, record, kit)

    return write_pages(pages(), joined, request, kit, progress)
