"""Runs the monitor over a recording, with no server, and keeps each row's last revision."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from oxywatch.formats.files.records import Record
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.columns import Row
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.events import Frame, Who
from oxywatch.monitor.gases import versions
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.results import MinuteRows, Results
from oxywatch.monitor.tables import TABLES
from oxywatch.monitor.times import HORIZON_MS, MINUTE_MS, Integers, parse_ms
from oxywatch.replay.recording import Recording


@dataclass(frozen=True, slots=True)
class Scored:
    """The tables, in order of run, patient and time."""

    minutes: list[MinuteRows] = field(default_factory=list)
    """One block for each patient, by the column."""
    others: list[Row] = field(default_factory=list)

    def rows(self, table: str) -> list[Row]:
        if table == "minutes":
            return [row for block in self.minutes for row in block.rows()]
        return [row for row in self.others if row["table"] == table]


def score(
    recording: Recording,
    kit: Kit | None = None,
    report: Callable[[str, float], None] = lambda step, fraction_done: None,
) -> Scored:
    scored = Scored(others=list(recording.rejected))
    for done, patient in enumerate(score_each(recording, kit or Kit.load()), 1):
        scored.minutes.extend(patient.minutes)
        scored.others.extend(patient.others)
        report("Scoring", done / len(recording.frames))
    return scored


def score_each(recording: Recording, kit: Kit) -> Iterator[Scored]:
    """The tables of one patient at a time."""
    for record in recording.records:
        yield score_patient(record.frame(), record.end_ms, kit)


def score_patient(frame: Frame, end_ms: int, kit: Kit) -> Scored:
    whole = msgspec.structs.replace(frame, clock_ms=frame.clock_ms or end_ms, last=True)
    return last_revisions(Engine(kit).advance(Entry([whole])))


def score_in_stretches(record: Record, kit: Kit) -> Iterator[Scored]:
    """The rows of `score_patient`, with minutes given out once nothing can revise them."""
    engine, held = Engine(kit), Results()
    for frame in record.stretches():
        held.extend(engine.advance(Entry([frame])))
        if held.minutes and frame.clock_ms and not frame.last:
            rows = _merge(held.minutes)
            final = rows.minute * MINUTE_MS < frame.clock_ms - 2 * HORIZON_MS
            held.minutes = [] if final.all() else [only(rows, np.flatnonzero(~final))]
            yield Scored([only(rows, np.flatnonzero(final))] if final.any() else [])
    yield last_revisions(held)


def whole_chart(frame: Frame) -> Chart:
    """All that a frame says, however long the stay. The monitor's own chart holds only a day."""
    chart = Chart()
    if len(frame.samples):
        chart.store.add(frame.samples.by_source())
    for event in sorted(frame.events, key=lambda event: event.received_ms):
        if event.type != "ack" and not chart.repeats(event):
            chart.add(event)
    versions.regroup(chart)
    return chart


def last_revisions(results: Results) -> Scored:
    blocks: dict[Who, list[MinuteRows]] = {}
    for block in results.minutes:
        blocks.setdefault((block.run, block.patient), []).append(block)
    return Scored([_merge(blocks[key]) for key in sorted(blocks)], _last_rows(results.others))


def _last_rows(rows: Iterable[Row]) -> list[Row]:
    last: dict[tuple[object, ...], Row] = {}
    for number, row in enumerate(rows):
        table = TABLES[row["table"]]
        when = parse_ms(row[table.time]) if table.time else number
        run, patient, *others = (row.get(tag, "") for tag in table.tags)
        last[table.name, run, patient, when, *others] = row
    return [last[key] for key in sorted(last)]


def _merge(blocks: list[MinuteRows]) -> MinuteRows:
    if len(blocks) == 1:
        return blocks[0]
    minute = np.concatenate([block.minute for block in blocks])
    last = len(minute) - 1 - np.unique(minute[::-1], return_index=True)[1]
    every_revision = replace(
        blocks[0],
        minute=minute,
        revision=np.concatenate([block.revision for block in blocks]),
        phase=np.concatenate([block.phase for block in blocks]),
        profile=[label for block in blocks for label in block.profile],
        numbers=np.concatenate([block.numbers for block in blocks]),
    )
    return only(every_revision, last)


def only(rows: MinuteRows, at: Integers) -> MinuteRows:
    return replace(
        rows,
        minute=rows.minute[at],
        revision=rows.revision[at],
        phase=rows.phase[at],
        profile=[rows.profile[position] for position in at.tolist()],
        numbers=rows.numbers[at],
    )
