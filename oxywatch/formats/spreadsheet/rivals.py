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
        joined = [_joined(equals, placed) for equals in sources.values()]
        yield from _preferred(joined, placed, intake) if len(joined) > 1 else joined


def trace_of(measure: Measure, placed: Placed) -> Trace:
    source = Source(measure.name, measure.meaning.rank, measure.meaning.anywhere)
    rows = measure.rows
    return Trace(measure.label, source, placed.time_ms[rows], measure.values, placed.lines[rows])


def _joined(equals: Sequence[Measure], placed: Placed) -> Measure:
    """Two series of one rank may give a signal only if they never disagree."""
    if len(equals) == 1:
        return equals[0]
    seen: dict[tuple[int, int], tuple[str, float]] = {}
    for measure in (measure for measure in equals if measure.name not in INCIDENTAL):
        for row, value in zip(measure.rows.tolist(), measure.values.tolist(), strict=True):
            label, other = seen.setdefault(placed.instant(row), (measure.label, value))
            if label != measure.label and abs(value - other) > AGREEING * abs(value):
                raise InputError(
                    f"{label!r} and {measure.label!r} both give {measure.name}, and differ "
                    f'on line {placed.lines[row]}; map one to "ignore" with --map '
                    "(`oxywatch draft-map` writes one to edit)"
                )
    rows, values = zip(*((measure.rows, measure.values) for measure in equals), strict=True)
    return replace(equals[0], rows=np.concatenate(rows), values=np.concatenate(values))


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
