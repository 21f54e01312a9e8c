"""Sorts a table's values into samples, gases, cases and phases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.sources import OVERRULED, has_coarse_clock, without_clashes
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.comments import MARKS, Said, said_in
from oxywatch.formats.spreadsheet.layout import Sheet
from oxywatch.formats.spreadsheet.look_alikes import refuse_beds_as_one_patient
from oxywatch.formats.spreadsheet.measures import Measure, Placed
from oxywatch.formats.spreadsheet.origin import GAS_TENSIONS, settle
from oxywatch.formats.spreadsheet.rivals import best_of, trace_of
from oxywatch.formats.spreadsheet.vocabulary import CHOICES, MEASURED
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import count_values, is_missing, without_point_zero
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import MINUTE_MS, Integers, rfc3339
from oxywatch.monitor.validation import quoted

_ARTERIAL = {"pao2_mmhg": "po2_mmhg", "sao2_pct": "so2_pct"}
_IN_LINE_ROWS = 200
WORD_ROLES = (*CHOICES, "sample", "bed")


class TimedSheet:
    """A table whose rows have their patients and times."""

    def __init__(
        self,
        table: Sheet,
        patients: Mapping[str, Integers],
        time_ms: Column,
        received_ms: Column | None,
        names: ColumnMap,
        intake: FileIntake,
    ) -> None:
        self._table, self._names, self._intake = table, names, intake
        self._patients = list(patients)
        self._time_ms = np.nan_to_num(time_ms).astype(np.int64)
        self._received_ms = received_ms
        self._owner = np.full(len(time_ms), -1)
        for number, rows in enumerate(patients.values()):
            self._owner[rows] = number
        self._owner[np.isnan(time_ms)] = -1
        self._placed = Placed(self._owner, self._time_ms, table.lines)
        self._coarse = not table.parameters and all(
            has_coarse_clock(time_ms[rows]) for rows in patients.values()
        )

    def add(self, measures: Sequence[Measure]) -> None:
        self._reject_other_specimens()
        measures = [m.only(self._owner[m.rows] >= 0) for m in measures]
        measures = [measure for measure in measures if len(measure.rows)]
        words = {role: dict(self._words(role)) for role in WORD_ROLES}
        refuse_beds_as_one_patient(words["bed"], self._table, self._placed)
        said = list(self._comments(words["phase"]))
        phases = {row: s.what for row, s in said if s.sure and s.what not in MARKS} | words["phase"]
        measures, pump = settle(measures, self._table, self._placed, phases, self._intake)
        for row, what in ((row, s.what) for row, s in said if s.sure or pump or not measures):
            kind, field = ("mark", "what") if what in MARKS else ("phase", "phase")
            self._add_event(kind, self._placed.instant(row), {field: what}, row)
        measures = self._without_indices(list(best_of(measures, self._placed, self._intake)))
        self._add_changes(measures, words)
        measures = [m for m in measures if "case" not in SIGNALS[m.name].events]
        self._add_gases(self._add_samples(measures, words["site"], pump), words)

    def _reject_other_specimens(self) -> None:
        """Takes out the rows of controls, and of fluids that are not blood."""
        for series in (series for series in self._table.series if series.name == "site"):
            reasons = {cell: self._names.unusable(cell) for cell in set(series.cells)}
            for row, cell in zip(series.rows.tolist(), series.cells, strict=True):
                if (reason := reasons[cell]) and self._owner[row] >= 0:
                    self._intake.reject(reason, self._intake.source, int(self._table.lines[row]))
                    # Named in a row of its own, a specimen speaks for all of its instant.
                    if series is not self._table.column("site") and self._table.parameters:
                        same = self._time_ms == self._time_ms[row]
                        self._owner[same & (self._owner == self._owner[row])] = -1
                    self._owner[row] = -1

    def _words(self, role: str) -> Iterator[tuple[int, str]]:
        for series in (series for series in self._table.series if series.name == role):
            cells = [cell for cell in set(series.cells) if not is_missing(cell)]
            cells = [c for c in cells if role != "site" or not self._names.unusable(c)]
            word_of = partial(self._names.choice, role) if role in CHOICES else without_point_zero
            words = {cell: word_of(cell) for cell in cells}
            unknown = sorted(cell for cell, word in words.items() if word is None)
            if unknown := [cell for cell in unknown if role != "phase" or not said_in(cell)]:
                self._intake.note(
                    f"{series.label!r} holds {', '.join(map(quoted, unknown[:10]))}, not one of "
                    f"{', '.join(CHOICES[role])}; [words] in a --map can say which"
                )
            for row, cell in zip(series.rows.tolist(), series.cells, strict=True):
                # A site that is not understood is still not the one that --site names.
                word = words.get(cell) or ("other" if role == "site" and cell in words else None)
                if word and self._owner[row] >= 0:
                    yield row, word

    def _comments(self, phases: Mapping[int, str]) -> Iterator[tuple[int, Said]]:
        """What rows say in words, apart from a phase where the phase column gives one."""
        for series in (s for s in self._table.series if s.name in ("comment", "phase")):
            said = {cell: said_in(cell) for cell in set(series.cells)}
            if series.name == "comment":
                unused = count_values(cell for cell in series.cells if not said[cell])
                self._intake.skip("comments", series.label, unused)
            above = None
            for row, cell in zip(series.rows.tolist(), series.cells, strict=True):
                # Words that are copied down the rows happened once.
                if said[cell] and self._owner[row] >= 0 and (self._owner[row], cell) != above:
                    yield from (
                        (row, s) for s in said[cell] if s.what in MARKS or row not in phases
                    )
                above = self._owner[row], cell

    def _without_indices(self, measures: Sequence[Measure]) -> list[Measure]:
        """Hands on each measured cardiac index, unless the table gives the output itself."""
        outputs = [m.rows for m in measures if m.name == "cardiac_output_l_min"]
        given = {self._placed.instant(row) for rows in outputs for row in rows.tolist()}
        for index in (m for m in measures if m.meaning.origin == MEASURED):
            alone = np.array(
                [self._placed.instant(row) not in given for row in index.rows.tolist()]
            )
            self._intake.skip(OVERRULED, index.label, int((~alone).sum()))
            for patient, time_ms, values in self._by_patient(
                index.only(alone & (index.values > 0))
            ):
                kept = self._intake.spill.keep((time_ms, values), 2 * values.nbytes)
                self._intake.cardiac_indices.append((patient, index.label, kept))
        return [m for m in measures if m.meaning.origin != MEASURED and len(m.rows)]

    def _add_changes(
        self, measures: Sequence[Measure], words: Mapping[str, Mapping[int, str]]
    ) -> None:
        """Adds a case or a phase whenever a value differs from the one before it."""
        facts: list[tuple[str, Integers, np.ndarray]] = [
            (m.name, m.rows, m.values) for m in measures if "case" in SIGNALS[m.name].events
        ]
        for role in ("circulation", "sex", "bed", "phase"):
            rows = np.fromiter(words[role], np.int64)
            facts.append((role, rows, np.array([*words[role].values()], dtype=object)))
        cases: dict[tuple[int, int], dict[str, Any]] = defaultdict(dict)
        starts_ms = np.full(len(self._patients) + 1, np.iinfo(np.int64).max)
        np.minimum.at(starts_ms, self._owner, self._time_ms)
        for name, rows, values in (fact for fact in facts if len(fact[1])):
            order = np.lexsort((values, self._time_ms[rows], self._owner[rows]))
            rows, values = rows[order], values[order]
            first = np.append(True, np.diff(self._owner[rows]) != 0)
            for at in np.flatnonzero(first | np.append(True, values[1:] != values[:-1])):
                owner, time_ms = self._placed.instant(rows[at])
                if name == "phase":
                    self._add_event("phase", (owner, time_ms), {name: values[at]}, rows[at])
                else:
                    # What is first said of a patient holds from the start.
                    cases[owner, int(starts_ms[owner]) if first[at] else time_ms][name] = (
                        values.item(at)
                    )
        for instant, fields in cases.items():
            self._add_event("case", instant, fields)

    def _add_samples(
        self, measures: Sequence[Measure], sites: Mapping[int, str], pump: bool
    ) -> list[Measure]:
        """Adds the pump's and the bedside's values, and returns those that belong to gases."""
        measures = self._without_in_line(measures) if pump else measures
        in_gas = np.zeros(len(self._owner), dtype=bool)
        if self._table.column("site"):
            in_gas[list(sites)] = True
        drawn = in_gas.copy()
        for measure in (m for m in measures if m.name in GAS_TENSIONS):
            drawn[measure.rows] = True
        if self._table.parameters:
            instants = {self._placed.instant(row) for row in np.flatnonzero(drawn).tolist()}
            drawn[:] = [self._placed.instant(row) in instants for row in range(len(drawn))]
        gases = []
        for measure in measures:
            events = SIGNALS[measure.name].events
            feed = "cpb" if pump and "cpb" in events else "vitals" if "vitals" in events else ""
            feed = "" if measure.site and "gas" in events else feed
            gas = measure
            if measure.name in _ARTERIAL:
                gas = measure.renamed(_ARTERIAL[measure.name], "arterial")
            if "gas" in SIGNALS[gas.name].events:
                gases.append(gas.only(drawn[gas.rows]) if feed else gas)
                if measure.name in _ARTERIAL:
                    # A row that names its site is a drawn sample, which may be venous.
                    unsure = [
                        sites.get(row, "arterial") != "arterial" for row in measure.rows.tolist()
                    ]
                    measure = measure.only(~np.array(unsure, dtype=bool))
            if feed:
                self._add_column(feed, measure)
        return gases

    def _without_in_line(self, measures: Sequence[Measure]) -> list[Measure]:
        """An in-line sensor's tensions are not drawn gases. Only its arterial PO2 is a signal."""
        kept = []
        for measure in measures:
            many = measure.name in GAS_TENSIONS and len(measure.rows) > _IN_LINE_ROWS
            if not (many and 0 < self._placed.interval_ms(measure.rows) < MINUTE_MS):
                kept.append(measure)
            elif measure.name in _ARTERIAL.values() and (
                (measure.site or self._names.options.site) == "arterial"
            ):
                name = next(name for name, gas in _ARTERIAL.items() if gas == measure.name)
                kept.append(measure.renamed(name))
            else:
                kind = "in-line gas readings (--site arterial admits PO2)"
                self._intake.skip(kind, measure.label, len(measure.rows))
        return kept

    def _add_column(self, feed: str, measure: Measure) -> None:
        for patient, time_ms, values in self._by_patient(measure):
            columns = {measure.name: values}
            self._intake.add_columns(feed, patient, time_ms, columns, self._intake.source)

    def _by_patient(self, measure: Measure) -> Iterator[tuple[str, Integers, Column]]:
        for owner, at in self._placed.by_patient(measure.rows).items():
            trace = trace_of(measure.only(at), self._placed)
            if not self._coarse:
                trace = without_clashes(trace, self._intake.source, self._intake)
            yield self._patients[owner], trace.time_ms.astype(np.int64), trace.values

    def _add_gases(
        self, measures: Sequence[Measure], words: Mapping[str, Mapping[int, str]]
    ) -> None:
        # A wide table has a sample in each row. A long one spreads it over the rows of an instant.
        long, site_column = bool(self._table.parameters), self._table.column("site")

        def sample_of(row: int) -> object:
            if not long:
                return row
            site = words["site"].get(row) if site_column else None
            return self._placed.instant(row), words["sample"].get(row), site

        stated: dict[object, set[str]] = defaultdict(set)
        for row, site in words["site"].items():
            stated[sample_of(row)].add(site)
        samples: dict[object, list[tuple[int, Measure, float]]] = defaultdict(list)
        for measure in measures:
            for row, value in zip(measure.rows.tolist(), measure.values.tolist(), strict=True):
                samples[sample_of(row)].append((row, measure, value))
        unsited = 0
        for sample, results in samples.items():
            row = min(row for row, _, _ in results)
            gases = _split_by_site(results, stated[sample], self._names.options.site)
            if gases is None:
                reason = "two gases share this time, and nothing shows which values are whose"
                self._intake.reject(reason, self._intake.source, int(self._table.lines[row]))
                continue
            for gas in gases:
                unsited += "site" not in gas and bool(gas.keys() & GAS_TENSIONS)
                if len(gases) == 1:
                    gas["sample"] = words["sample"].get(row)
                if self._received_ms is not None and not np.isnan(self._received_ms[row]):
                    gas["received"] = rfc3339(int(self._received_ms[row]))
                self._add_event("gas", self._placed.instant(row), gas, row)
        if unsited:
            self._intake.note(
                f"{unsited} gases do not say where they were drawn, so they are not scored; "
                "give --site arterial, svc, mixed_venous or other"
            )

    def _add_event(
        self, kind: str, instant: tuple[int, int], fields: Mapping[str, Any], row: int | None = None
    ) -> None:
        event = {"type": kind, "patient": self._patients[instant[0]], "time": rfc3339(instant[1])}
        line = None if row is None else self._table.lines.item(row)
        self._intake.add({**event, **fields}, self._intake.source, line)


def _split_by_site(
    results: Sequence[tuple[int, Measure, float]], stated: set[str], default: str | None
) -> list[dict[str, Any]] | None:
    """The gases in one row or instant, or None where they cannot be told apart."""
    if len(stated) > 1:
        return None
    labelled = {measure.site for _, measure, _ in results if measure.site}
    # PaO2 or PaCO2 vouches for the pH beside it. A saturation may be another device's.
    vouching = {m.site for _, m, _ in results if m.site and m.name in ("po2_mmhg", "pco2_mmhg")}
    bare = {measure.name for _, measure, _ in results if not measure.site}
    clash = any(measure.site and measure.name in bare for _, measure, _ in results)
    rest = default
    if len(labelled) == 1 and not clash and (vouching or not bare & GAS_TENSIONS):
        rest = min(labelled)
    elif "arterial" in vouching and not bare & GAS_TENSIONS:
        rest = "arterial"
    gases: dict[str | None, dict[str, Any]] = defaultdict(dict)
    for _, measure, value in results:
        site = min(stated) if stated and len(labelled) < 2 else measure.site or rest
        if gases[site].setdefault(measure.name, value) != value:
            return None
    return [gas | ({"site": site} if site else {}) for site, gas in gases.items()]
