"""Chooses among the columns that give one signal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.sources import AGREEING, OVERRULED, Trace, preferred
from oxywatch.formats.spreadsheet.measures import INCIDENTAL, Measure, Placed
from oxywatch.formats.spreadsheet.vocabulary import MEASURED
from oxywatch.formats.vocabulary.names import Source, track_of


def best_of(measures: Sequence[Measure], placed: Placed, intake: FileIntake) -> Iterator[Measure]:
    """One measure for each source, without the values that a better source overrules."""
    signals: dict[object, dict[object, list[Measure]]] = defaultdict(lambda: defaultdict(list))
    for m in measures:
        # Two devices may each have a track of one name.
        source = m.meaning.rank, m.label if track_of(m.label) else ""
        signals[m.name, m.site, m.meaning.origin == MEASURED][source].append(m)
    for sources in signals.values():
        joined = [_joined(equals, placed, intake) for equals in sources.values()]
        yield from _preferred(joined, placed, intake) if len(joined) > 1 else joined


def trace_of(measure: Measure, placed: Placed) -> Trace:
    source = Source(measure.name, measure.meaning.rank, measure.meaning.anywhere)
    rows = measure.rows
    return Trace(measure.label, source, placed.time_ms[rows], measure.values, placed.lines[rows])


def _joined(equals: Sequence[Measure], placed: Placed, intake: FileIntake) -> Measure:
    """Two series of one rank may give a signal only where they agree: one may be another thing."""
    if len(equals) == 1:
        return equals[0]
    seen: dict[tuple[int, int], tuple[Measure, float]] = {}
    disputed = set()
    for measure in equals:
        for row, value in zip(measure.rows.tolist(), measure.values.tolist(), strict=True):
            first, other = seen.setdefault(placed.instant(row), (measure, value))
            if first is measure or abs(value - other) <= AGREEING * abs(value):
                continue
            line = int(placed.lines[row])
            if measure.name not in INCIDENTAL:
                raise InputError(
                    f"{first.label!r} and {measure.label!r} both give {measure.name}, and differ "
                    f'on line {line}; map one to "ignore" with --map '
                    "(`oxywatch draft-map` writes one to edit)"
                )
            disputed.add(placed.instant(row))
            reason = f"{first.label} is both {other:g} and {value:g} at one time; map one column"
            intake.reject(reason, intake.source, line)
    rows, values = zip(*((measure.rows, measure.values) for measure in equals), strict=True)
    both = replace(equals[0], rows=np.concatenate(rows), values=np.concatenate(values))
    return both.only(np.array([placed.instant(row) not in disputed for row in both.rows.tolist()]))


def _preferred(sources: Sequence[Measure], placed: Placed, intake: FileIntake) -> Iterator[Measure]:
    kept = [np.zeros(len(source.rows), dtype=bool) for source in sources]
    parts = [placed.by_patient(source.rows) for source in sources]
    for owner in {owner for part in parts for owner in part}:
        own = [(n, part[owner]) for n, part in enumerate(parts) if owner in part]
        traces = [trace_of(sources[n].only(at), placed) for n, at in own]
        for (n, at), chosen in zip(own, preferred(traces), strict=True):
            kept[n][at] = chosen
    for source, chosen in zip(sources, kept, strict=True):
        intake.skip(OVERRULED, source.label, int((~chosen).sum()))
        yield source.only(chosen)
