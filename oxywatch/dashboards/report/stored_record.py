"""A case for review, from its result rows alone. Nothing is scored again."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import msgspec
import numpy as np

from oxywatch.dashboards.report.record import ReviewedCase, reviewed
from oxywatch.monitor.alerts.profile import Profile
from oxywatch.monitor.audit import in_force
from oxywatch.monitor.chart.cases import Case, CaseHistory
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.means import Means
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.sample_store import SampleStore
from oxywatch.monitor.chart.spans import STARTS_A_RUN, Span
from oxywatch.monitor.columns import Row, minute_of
from oxywatch.monitor.derived import MINUTE_NUMBERS, MINUTE_POSITION
from oxywatch.monitor.events import PHASES, REQUIRED_FIELD, Event
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.results import MinuteRows
from oxywatch.monitor.signals import SAMPLED
from oxywatch.monitor.tables import TABLES
from oxywatch.monitor.times import NEVER_MS, parse_ms
from oxywatch.replay.scoring import Scored
from oxywatch.streams.past import Past

_MAX_REJECTIONS = 10_000


def review_stored(past: Past, run: str, patient: str, kit: Kit) -> ReviewedCase | None:
    """None where no such stay is kept."""
    tables = {name: past.read(run, patient, name) for name in TABLES if name != "rejected"}
    if not any(tables.values()):
        return None
    minutes = tables.pop("minutes")
    others = [row for rows in tables.values() for row in rows]
    others += past.read(run, patient, "rejected", _MAX_REJECTIONS)
    scored = Scored([_by_column(minutes)] if minutes else [], others)

    chart = Chart(events=_entries(tables["events"]))
    chart.history = _history(tables["cases"], tables["events"])
    for block in scored.minutes:
        chart.store = SampleStore(means=Means(block.minute, block.numbers.T[: len(SAMPLED)]))

    def timeline(stop: int) -> Timeline:
        return _as_stored(chart.timeline(stop), minutes)

    profile = _profile([row["profile"] for row in minutes or tables["cases"]], kit)
    return reviewed((run, patient), scored, chart, timeline, profile, stored=True)


def _by_column(minutes: Sequence[Row]) -> MinuteRows:
    numbers = np.full((len(minutes), len(MINUTE_NUMBERS)), np.nan)
    for name in MINUTE_POSITION.keys() & set().union(*minutes):
        numbers[:, MINUTE_POSITION[name]] = [row.get(name, np.nan) for row in minutes]

    def versions(column: str) -> str:
        return ", ".join(dict.fromkeys(row[column] for row in minutes if column in row))

    return MinuteRows(
        run=minutes[0]["run"],
        patient=minutes[0]["patient"],
        model=versions("model"),
        balance_model=versions("balance_model"),
        minute=np.array([minute_of(row) for row in minutes]),
        revision=np.array([row["revision"] for row in minutes]),
        phase=np.array([PHASES.index(row["phase"]) for row in minutes]),
        profile=[row["profile"] for row in minutes],
        numbers=numbers,
    )


def _entries(events: Sequence[Row]) -> list[Event]:
    """The declared phases and the marks, which time what no minute's row shows."""
    return [
        Event(kind, parse_ms(row["time"]), parse_ms(row["received"]), {field: row["what"]})
        for row in in_force(events)
        if (kind := row["kind"]) in ("phase", "mark") and (field := REQUIRED_FIELD[kind])
    ]


def _history(cases: Sequence[Row], events: Sequence[Row]) -> CaseHistory:
    """Each row holds the case so far, and the entry that gave it says from when that was so."""
    entries = [row for row in events if "case" in (row["kind"], row["what"])]
    by_due_ms = {max(parse_ms(e["time"]), parse_ms(e["received"])): e for e in entries}
    by_id = {entry["entry_id"]: entry for entry in entries if "entry_id" in entry}
    stages: list[tuple[int, Case]] = []
    for row in cases:
        case = _case(row)
        since_ms = _bears_from_ms(by_due_ms.get(parse_ms(row["time"]), row), by_id)
        if not stages:
            stages.append((-NEVER_MS, case))
        elif since_ms > stages[-1][0]:
            stages.append((since_ms, case))
        else:
            new, old = msgspec.structs.asdict(case), msgspec.structs.asdict(stages[-1][1])
            changes = {name: value for name, value in new.items() if value != old[name]}
            stages = [
                (ms, msgspec.structs.replace(stage, **changes) if ms >= since_ms else stage)
                for ms, stage in stages
            ]
    distinct = [next(same) for _, same in groupby(stages, lambda stage: stage[1])]
    return CaseHistory([case for _, case in distinct] or [Case()], [ms for ms, _ in distinct[1:]])


def _bears_from_ms(entry: Row, by_id: Mapping[str, Row]) -> int:
    """A correction reaches back to admission, and an amendment to the slip that it names."""
    versions = entry, by_id.get(entry.get("replaces", ""), entry)
    if any(each.get("what") == "corrected" and "replaces" not in each for each in versions):
        return -NEVER_MS
    return min(parse_ms(each["time"]) for each in versions)


def _case(row: Row) -> Case:
    limits = msgspec.json.decode(row.get("limits", "{}"))
    return msgspec.convert(row | {"limits": limits, "profile": None}, Case)


def _profile(labels: Sequence[str], kit: Kit) -> Profile:
    """The last that the stay was monitored under, or else today's version of it."""
    label = labels[-1] if labels else ""
    namesakes = [each for each in kit.profiles.values() if label.startswith(f"{each.name} ")]
    return max(namesakes, key=lambda each: len(each.name), default=kit.profiles["default"])


def _as_stored(inferred: Timeline, minutes: Sequence[Row]) -> Timeline:
    """Inference fills in the minutes with no row, but never overrules one that has a row.

    The two can differ, since the host knew every sample and may have run an earlier release.
    """
    stored = {minute_of(row): row for row in minutes}
    guesses = {span.start: span for span in inferred.spans}
    spans, guess = inferred.spans[:1], inferred.spans[0]
    for minute in sorted({*stored, *guesses})[1:]:
        guess, row = guesses.get(minute, guess), stored.get(minute)
        span = guess if row is None or _agree(guess, row) else _span_of(row, spans[-1])
        span = msgspec.structs.replace(span, start=minute)
        if span != msgspec.structs.replace(spans[-1], start=minute):
            spans.append(span)
    return inferred.with_spans(spans)


def _agree(span: Span, row: Row) -> bool:
    if "pump_run" not in row:
        return bool(span.phase == row["phase"] and not span.pumping)
    same_run = (span.pump_run, span.run_start) == _run_of(row)
    return bool(span.phase == row["phase"] and span.pumping and same_run)


def _span_of(row: Row, last: Span) -> Span:
    if "pump_run" not in row:
        return Span(0, row["phase"], last.pump_run, last.run_start)
    pump = "off" if row["phase"] in STARTS_A_RUN else "shares"
    return Span(0, row["phase"], *_run_of(row), pump=pump)


def _run_of(row: Row) -> tuple[int, int]:
    """Its number, and its first minute."""
    return int(row["pump_run"]), minute_of(row) + 1 - int(row["run_min"])
