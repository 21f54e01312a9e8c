"""Writes the report of a batch: a page for each case, one for all of them, and the tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import partial
from itertools import chain
from pathlib import Path

from oxywatch.dashboards.report.answers import Kind
from oxywatch.dashboards.report.attributes import (
    AttributeTable,
    Joined,
    column_key,
    find_column,
    join,
)
from oxywatch.dashboards.report.case import (
    CASE_ATTRIBUTES,
    CASE_EXTRAS,
    CaseReport,
    Unread,
    report_case,
)
from oxywatch.dashboards.report.documents import provenance, render, write_csv
from oxywatch.dashboards.report.groups import group_columns, split, summarise
from oxywatch.dashboards.report.measures import MEASURES
from oxywatch.monitor.columns import Row
from oxywatch.monitor.events import Who
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.tables import TABLES
from oxywatch.replay.batch import map_patients
from oxywatch.replay.drafts import drafted
from oxywatch.replay.recording import Recording

FILES = ("index.html", "summary.csv", "runs.csv", "phases.csv", "groups.csv", "rejected.csv")
_OWN_COLUMNS = (*CASE_ATTRIBUTES, *MEASURES, *CASE_EXTRAS)
_TAKEN = {*_OWN_COLUMNS, "began"}
_CLOSE_UPS = 48


@dataclass(frozen=True, slots=True)
class Request:
    out: Path
    tables: Sequence[AttributeTable] = ()
    group_by: Sequence[str] = ("age_band",)
    zone: tzinfo = UTC

    def groupings(self, joined: Sequence[str]) -> list[str]:
        """The columns to group by. Where a joined one shares a case attribute's name, it wins."""
        found = [find_column(name, [*joined, *CASE_ATTRIBUTES]) for name in self.group_by]
        return [_shown(name) if name in joined else name for name in found]


@dataclass(frozen=True, slots=True)
class Written:
    cases: int
    rejected: int
    notes: list[str]


def write_report(
    recording: Recording,
    load_kit: Callable[[], Kit],
    request: Request,
    progress: Callable[[str, float], None] = lambda step, fraction_done: None,
) -> Written:
    joined = join(request.tables, recording.patients, recording.details)
    unread: dict[Who, Unread] = defaultdict(Unread)
    for row in recording.rejected:
        unread[row.get("run", ""), row.get("patient", "")].add(row)
    work = partial(report_case, joined.by_patient, request.zone, unread=unread)
    pages = map_patients(work, recording, load_kit, passes=2)
    unreadable = recording.rejected, recording.failures
    return write_pages(pages, joined, request, load_kit(), progress, *unreadable)


def write_pages(
    pages: Iterable[tuple[CaseReport, str]],
    joined: Joined,
    request: Request,
    kit: Kit,
    progress: Callable[[str, float], None],
    unread: Sequence[Row] = (),
    failures: Sequence[str] = (),
) -> Written:
    """Nothing reaches `request.out` until all is written."""
    with drafted(request.out) as folder:
        return _write(pages, joined, replace(request, out=folder), kit, progress, unread, failures)


def _write(
    pages: Iterable[tuple[CaseReport, str]],
    joined: Joined,
    request: Request,
    kit: Kit,
    progress: Callable[[str, float], None],
    unread: Sequence[Row],
    failures: Sequence[str],
) -> Written:
    """Each case's page as it comes, and then the cohort's page and the tables."""
    out, groupings = request.out, request.groupings(joined.columns)
    (out / "cases").mkdir()
    reports: list[CaseReport] = []
    for report, page in pages:
        (out / report.summary["page"]).write_text(page, encoding="utf-8")
        cells = joined.by_patient[report.summary["patient"]]
        report.summary.update({_shown(name): cell for name, cell in cells.items()})
        reports.append(report)
        progress("Reporting", min(len(reports) / len(joined.by_patient), 1))

    cases, columns = [r.summary for r in reports], [_shown(name) for name in joined.columns]
    kinds = {_shown(name): joined.kind(name) for name in joined.columns}
    outcomes: dict[str, Kind] = {name: kind for name, kind in kinds.items() if kind != "text"}
    overall = _group("", "all", cases, outcomes)
    groups = {
        by: [_group(by, name, members, outcomes) for name, members in split(cases, by).items()]
        for by in groupings
    }
    refused = [row for report in reports for row in report.rejected]
    rejected = len(unread) + len(refused)
    who = ("patient", "run", "pump_run")
    write_csv(out / "summary.csv", [*_OWN_COLUMNS, *columns], cases)
    write_csv(out / "runs.csv", [*who, *MEASURES], (row for r in reports for row in r.runs))
    phases = (row for report in reports for row in report.phases)
    write_csv(out / "phases.csv", [*who, "phase", *MEASURES], phases)
    every_group = [overall, *(row for rows in groups.values() for row in rows)]
    write_csv(out / "groups.csv", group_columns(outcomes), every_group)
    write_csv(out / "rejected.csv", TABLES["rejected"].columns, chain(unread, refused))

    reports.sort(key=lambda report: -report.summary.get("deficit_area", -1))
    page = render(
        "report/templates/cohort.html",
        cases=[report.summary for report in reports],
        close_ups=[r for r in reports[:_CLOSE_UPS] if r.summary.get("deficit_area")],
        overall=overall,
        groups=groups,
        outcomes=outcomes,
        shown=[by for by in dict.fromkeys([*groupings, *outcomes]) if by in columns],
        failures=failures,
        notes=joined.notes,
        rejected=rejected,
        zone=request.zone,
        provenance=provenance(kit),
    )
    (out / "index.html").write_text(page, encoding="utf-8")
    return Written(len(cases), rejected, joined.notes)


def _shown(column: str) -> str:
    """A joined column never hides one of the report's own."""
    return f"joined {column}" if column_key(column) in _TAKEN else column


def _group(by: str, name: str, members: list[Row], outcomes: Mapping[str, Kind]) -> Row:
    areas = [case["deficit_area"] for case in members if "deficit_area" in case]
    return {"by": by, "group": name, "areas": areas} | summarise(members, outcomes)
