"""The report of one case."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo

import msgspec
import numpy as np

from oxywatch.dashboards.report import charts
from oxywatch.dashboards.report.attributes import Cells
from oxywatch.dashboards.report.balance import summarise
from oxywatch.dashboards.report.documents import clock, render
from oxywatch.dashboards.report.groups import age_band
from oxywatch.dashboards.report.measures import COUNTED_RULES, Measurer, Window
from oxywatch.dashboards.report.notes import notes_of
from oxywatch.dashboards.report.record import ReviewedCase, review
from oxywatch.dashboards.report.slips import slips
from oxywatch.formats.files.clocks import is_undated
from oxywatch.models.balance.parameters import BalanceModel
from oxywatch.models.garix.model import Garix
from oxywatch.monitor.chart.cases import Case
from oxywatch.monitor.columns import Row
from oxywatch.monitor.derived import MINUTE_NUMBERS
from oxywatch.monitor.events import PHASES, Frame, Who
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import MINUTE_MS, rfc3339

CASE_ATTRIBUTES = (
    *("patient", "run", "age_band", "age_days", "weight_kg", "height_cm", "bsa_m2", "sex"),
    *("circulation", "bed", "month", "pump_runs", "profile", "model"),
)
CASE_EXTRAS = (
    "record_peak_lactate_mmol_l",
    "worst_ten_start",
    "worst_ten_area",
    "cautions",
    "page",
    "judged",
    "limits_profile",
)
_LOW_COVERAGE_PCT = 90
_LONG_GAP_MIN = 5
_NOTABLE_WEIGHT_SHARE = 0.25
_SIZE = ("age_days", "weight_kg", "height_cm", "bsa_m2")
_MARGIN_MIN = 15
_ONE_OPERATION_MIN = 120
"""Runs closer together than this share a chart."""
_REJECTIONS_SHOWN = 20


@dataclass(frozen=True, slots=True)
class CaseReport:
    summary: Row
    """Who the patient is, and their figures over all pump runs."""
    runs: list[Row]
    phases: list[Row]
    rejected: list[Row]
    close_up: charts.TimeChart | None
    """The worst ten minutes."""


@dataclass(slots=True)
class Unread:
    """What was rejected of a patient before it reached the monitor."""

    count: int = 0
    first: list[Row] = field(default_factory=list)
    """As many as a page shows."""

    def add(self, row: Row) -> None:
        self.count += 1
        if self.count <= _REJECTIONS_SHOWN:
            self.first.append(row)


def report_case(
    attributes: Mapping[str, Cells],
    zone: tzinfo,
    frame: Frame,
    _end_ms: int,
    kit: Kit,
    unread: Mapping[Who, Unread] = {},
) -> tuple[CaseReport, str]:
    return report_record(attributes, zone, review(frame, kit), kit, unread.get(frame.who))


def report_record(
    attributes: Mapping[str, Cells],
    zone: tzinfo,
    record: ReviewedCase,
    kit: Kit,
    unread: Unread | None = None,
    *,
    alone: bool = False,
) -> tuple[CaseReport, str]:
    """The figures, and the page.

    A page that is `alone` has no cohort page or tables beside it.
    """
    if record.stretches and is_undated(record.stretches[0].start * MINUTE_MS):
        zone = UTC
    unread = unread or Unread()
    measurer, used = Measurer(record), _cases_used(record)
    gaps, rejected = measurer.gaps(), record.scored.rows("rejected")
    who = {"patient": record.patient, "run": record.run}
    runs = [who | {"pump_run": n} | measurer.measure(run) for n, run in record.pump_runs.items()]
    phases = [
        who | {"pump_run": s.pump_run or None, "phase": s.phase} | measurer.measure([s])
        for s in record.stretches
    ]
    worst = measurer.worst_window()
    summary = who | _identity(record, used[0], kit, zone)
    summary |= measurer.measure([stretch for stretch in record.stretches if stretch.pump_run])
    close_up = None
    if worst:
        summary["worst_ten_start"] = rfc3339(worst.start * MINUTE_MS)
        summary["worst_ten_area"] = float(worst.deficit_area)
        period = worst.start - 10, worst.stop + 10
        close_up = charts.time_chart(record, [charts.SUPPLY], period, zone, worst, width=320)
    cautions = [
        *_unseen(summary, gaps, unread.count + len(rejected), zone),
        *_doubts(record, used, summary),
        *slips(measurer, zone),
    ]
    summary["cautions"] = " ".join(cautions)
    report = CaseReport(summary, runs, phases, rejected, close_up)
    balance, thresholds = summarise(record), record.profile.thresholds(record.case)
    page = render(
        "report/templates/case.html",
        report=report,
        record=record,
        alone=alone,
        cautions=cautions,
        rejected=[*unread.first, *rejected][:_REJECTIONS_SHOWN],
        rejections=unread.count + len(rejected),
        attributes=attributes.get(record.patient, {}),
        zone=zone,
        charts=list(_charts(record, zone, worst, gaps)),
        balance=balance,
        balance_chart=balance and charts.time_chart(record, charts.BALANCE, _whole(record), zone),
        balance_model=_origin(record, "balance_model", kit.balance.model),
        worst_minutes=list(_minutes_of(measurer, worst)) if worst else [],
        alerts=record.scored.rows("alerts"),
        notes=list(notes_of(record.scored.rows("events"), zone)),
        limits={
            rule: record.profile.limit(rule, record.case)
            for rule in (*COUNTED_RULES, "o2_supply_low")
        },
        by_demand=thresholds["o2_supply_low"].enabled,
        fixed=thresholds["o2_do2i_low"].enabled,
        approved_by=record.profile.approved_by,
        provenance=_origin(record, "model", kit.garix),
    )
    return report, page


def _cases_used(record: ReviewedCase) -> list[Case]:
    """The child as each pump minute's figures took them to be, the most used first."""
    rows = record.rows
    pumped = rows.placing.pump_run > 0
    indexed = pumped & ~np.isnan(rows["do2i"])
    positions = Counter(rows.case[indexed if indexed.any() else pumped].tolist())
    return [record.chart.history.cases[at] for at, _ in positions.most_common()] or [record.case]


def _identity(record: ReviewedCase, used: Case, kit: Kit, zone: tzinfo) -> Row:
    sizes = {name: value for name in _SIZE if (value := getattr(used, name)) is not None}
    case = msgspec.structs.replace(record.case, **sizes)
    row: Row = {k: v for k, v in msgspec.to_builtins(case).items() if k in CASE_ATTRIBUTES}
    if case.age_days is not None:
        row["age_band"] = age_band(case.age_days)
    if record.stretches:
        first = next((s for s in record.stretches if s.pump_run), record.stretches[0])
        row["began"] = rfc3339(first.start * MINUTE_MS)
        row["month"] = clock(first.start, zone, "%Y-%m")
    if record.lactates:
        row["record_peak_lactate_mmol_l"] = max(lactate for _, lactate in record.lactates)
    # The digest keeps apart names that a file system would not.
    digest = hashlib.sha256(repr((record.run, record.patient)).encode()).hexdigest()[:10]
    return row | {
        "pump_runs": len(record.pump_runs),
        "profile": ", ".join(record.profile_labels),
        "model": _origin(record, "model", kit.garix)["model"],
        "judged": "at_the_bedside" if record.monitored else "afterwards",
        "limits_profile": record.profile.label,
        "page": f"cases/case-{re.sub(r'[^A-Za-z0-9]+', '-', record.patient)[:40]}-{digest}.html",
    }


def _origin(record: ReviewedCase, column: str, today: Garix | BalanceModel) -> Row:
    """Stored rows may come from another model than today's, of which only the version is known."""
    version = next((getattr(block, column) for block in record.scored.minutes), today.version)
    return {"model": version, "note": today.provenance.note if version == today.version else ""}


def _unseen(
    summary: Row, gaps: list[tuple[int, int]], rejected: int, zone: tzinfo
) -> Iterator[str]:
    """What may hide the case's worst minutes."""
    if summary.get("coverage_pct", 100) < _LOW_COVERAGE_PCT:
        yield (
            f"{summary['missing_min']} of {summary['bypass_min']} bypass minutes could not be "
            "assessed: each needs flow, body size, Hb, SaO2 and temperature."
        )
    start, stop = max(gaps, key=lambda gap: gap[1] - gap[0], default=(0, 0))
    if stop - start >= _LONG_GAP_MIN:
        yield (
            f"Delivery could not be assessed for {stop - start} minutes from {clock(start, zone)}. "
            "The nadir and the worst ten minutes may lie there."
        )
    if rejected:
        yield (
            f"{rejected:,} of this case's values or lines {'was' if rejected == 1 else 'were'} "
            "rejected. The figures leave them out, and may miss its worst minutes."
        )


def _doubts(record: ReviewedCase, used: list[Case], summary: Row) -> Iterator[str]:
    if stopped_min := summary.get("pump_stopped_min"):
        yield (
            f"Flow stopped for {stopped_min} min with neither arrest nor weaning declared. "
            "On bypass, that counts as below target."
        )
    if any(span.lapsed for span in record.timeline.spans):
        yield "Weaning was never declared, so bypass time includes an hour without flow."
    if len(weights := dict.fromkeys(f"{c.weight_kg:g} kg" for c in used if c.weight_kg)) > 1:
        yield f"The figures rest on more than one weight: {' and '.join(weights)}."
    # A later weight that is far from the one used may have been meant as a correction.
    kg, later_kg = used[0].weight_kg, record.case.weight_kg
    if len(weights) == 1 and kg and later_kg and abs(later_kg - kg) > _NOTABLE_WEIGHT_SHARE * kg:
        yield f"The figures use {kg:g} kg. {later_kg:g} kg was entered later, not as a correction."
    for doubt in dict.fromkeys(filter(None, map(Case.size_doubt, used))):
        yield f"{doubt}, so indexed values may be wrong."


def _whole(record: ReviewedCase) -> tuple[int, int]:
    return record.stretches[0].start, record.stretches[-1].stop


def _charts(
    record: ReviewedCase, zone: tzinfo, worst: Window | None, gaps: list[tuple[int, int]]
) -> Iterator[tuple[str, charts.TimeChart]]:
    if not record.stretches:
        return
    first, last = _whole(record)
    periods: list[tuple[int, int]] = []
    for run in record.pump_runs.values():
        start, stop = max(run[0].start - _MARGIN_MIN, first), min(run[-1].stop + _MARGIN_MIN, last)
        if periods and start - periods[-1][1] < _ONE_OPERATION_MIN:
            start = periods.pop()[0]
        periods.append((start, stop))
    for period in periods:
        chart = charts.time_chart(record, charts.OPERATION, period, zone, worst)
        chart.gaps = [(chart.x(a), chart.x(b)) for a, b in gaps if a < period[1] and b > period[0]]
        yield "The operation", chart
    if not periods or last - first > sum(stop - start for start, stop in periods) + 60:
        yield "The whole record", charts.time_chart(record, charts.STAY, (first, last), zone)


def _minutes_of(measurer: Measurer, window: Window) -> Iterator[Row]:
    record, minutes = measurer.record, np.arange(window.start, window.stop)
    short = measurer.delivery.minute[measurer.shortfall[measurer.delivery.row] > 0]
    for minute, phase in zip(minutes.tolist(), record.timeline.place(minutes).phase, strict=True):
        numbers = record.rows.numbers[:, record.rows.minute == minute].ravel().tolist()
        known = {name: n for name, n in zip(MINUTE_NUMBERS, numbers, strict=False) if n == n}
        yield known | {"minute": minute, "phase": PHASES[phase], "short": minute in short}
