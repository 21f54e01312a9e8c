"""Sorts a table's values into samples, gases, cases and phases."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.sources import OVERRULED
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.comments import MARKS, without_stops_under_a_clamp
from oxywatch.formats.spreadsheet.layout import Sheet
from oxywatch.formats.spreadsheet.look_alikes import refuse_beds_as_one_patient
from oxywatch.formats.spreadsheet.measures import Measure, Placed
from oxywatch.formats.spreadsheet.origin import GAS_TENSIONS, settle
from oxywatch.formats.spreadsheet.rivals import best_of
from oxywatch.formats.spreadsheet.sample_rows import SampleRows
from oxywatch.formats.spreadsheet.vocabulary import MEASURED
from oxywatch.formats.spreadsheet.words import WORD_ROLES, Words, comments_in, words_in
from oxywatch.models.oxygen import Column
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import MINUTE_MS, Integers, rfc3339

_ARTERIAL = {"pao2_mmhg": "po2_mmhg", "sao2_pct": "so2_pct"}
_IN_LINE_ROWS = 200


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
        self._reject_other_specimens()
        self._samples = SampleRows(table, self._placed, self._patients, intake)

    def add(self, measures: Sequence[Measure], starts_ms: Column) -> None:
        """`starts_ms` has when each row's stay began."""
        measures = [m.only(self._owner[m.rows] >= 0) for m in measures]
        measures = [measure for measure in measures if len(measure.rows)]
        words = {r: words_in(self._table, r, self._owner, self._intake) for r in WORD_ROLES}
        refuse_beds_as_one_patient(words["bed"], self._table, self._placed)
        said = list(comments_in(self._table, words["phase"], self._owner, self._intake))
        said = without_stops_under_a_clamp(said, self._placed.instant)
        phases = words["phase"].or_else(
            {r: s.what for r, s in said if s.sure and s.what not in MARKS}
        )
        measures, pump = settle(measures, self._table, self._placed, phases, self._intake)
        only_words = self._table.findings.settled("only words", lambda: not measures)
        for row, what in ((row, s.what) for row, s in said if s.sure or pump or only_words):
            kind, field = ("mark", "what") if what in MARKS else ("phase", "phase")
            self._add_event(kind, self._placed.instant(row), {field: what}, row)
        measures = self._without_indices(list(best_of(measures, self._placed, self._intake)))
        self._add_changes(measures, words, starts_ms)
        measures = [m for m in measures if "case" not in SIGNALS[m.name].events]
        self._add_gases(self._add_samples(measures, words["site"], pump), words)

    def _reject_other_specimens(self) -> None:
        """Takes out the rows of controls, and of fluids that are not blood."""
        for series in (series for series in self._table.series if series.name == "site"):
            reasons = series.cells.each(self._names.unusable, object)
            unusable = reasons.astype(bool)
            for row, reason in zip(series.rows[unusable].tolist(), reasons[unusable], strict=True):
                if self._owner[row] >= 0:
                    self._intake.reject(reason, self._intake.source, int(self._table.lines[row]))
                    # Named in a row of its own, a specimen speaks for all of its instant.
                    if series is not self._table.column("site") and self._table.parameters:
                        same = self._time_ms == self._time_ms[row]
                        self._owner[same & (self._owner == self._owner[row])] = -1
                    self._owner[row] = -1

    def _without_indices(self, measures: Sequence[Measure]) -> list[Measure]:
        """Hands on each measured cardiac index, unless the table gives the output itself."""
        outputs = [m.rows for m in measures if m.name == "cardiac_output_l_min"]
        given = np.concatenate([self._owner[:0], *outputs])
        for index in (m for m in measures if m.meaning.origin == MEASURED):
            alone = ~self._placed.share_an_instant(index.rows, given)
            self._intake.skip(OVERRULED, index.label, int((~alone).sum()))
            self._samples.add_cardiac_index(index.only(alone & (index.values > 0)))
        return [m for m in measures if m.meaning.origin != MEASURED and len(m.rows)]

    def _add_changes(
        self, measures: Sequence[Measure], words: Mapping[str, Words], starts_ms: Column
    ) -> None:
        """Adds a case or a phase whenever a value differs from the one before it in its stay."""
        sizes = (m for m in measures if "case" in SIGNALS[m.name].events)
        facts = [(m.name, m.label, m.rows, m.values) for m in sizes]
        for role in ("circulation", "sex", "bed", "phase"):
            rows = words[role].rows
            facts.append((role, role, rows, words[role].codes[rows].astype(np.float64)))
        cases: dict[tuple[int, int], dict[str, Any]] = defaultdict(dict)
        carried = self._table.findings.carried
        for name, label, rows, values in facts:
            order = np.lexsort((values, self._time_ms[rows], self._owner[rows]))
            rows, values = rows[order], values[order]
            changes = np.diff([self._owner[rows], starts_ms[rows], values], prepend=np.nan).any(
                axis=0
            )
            for row, written in zip(rows[changes].tolist(), values[changes].tolist(), strict=True):
                owner, time_ms = self._placed.instant(row)
                patient, value = (
                    self._patients[owner],
                    words[name].get(row) if name in words else written,
                )
                start_ms = int(starts_ms[row])
                before = carried.get(("fact", label, patient, start_ms))
                carried["fact", label, patient, start_ms] = value
                if value == before:
                    continue
                if name == "phase":
                    self._add_event("phase", (owner, time_ms), {name: value}, row)
                else:
                    # What is first said of a patient holds from the start.
                    cases[owner, start_ms if before is None else time_ms][name] = value
        for instant, fields in cases.items():
            self._add_event("case", instant, fields)

    def _add_samples(self, measures: Sequence[Measure], sites: Words, pump: bool) -> list[Measure]:
        """Adds the pump's and the bedside's values, and returns those that belong to gases."""
        measures = self._without_in_line(measures) if pump else measures
        in_gas = np.zeros(len(self._owner), dtype=bool)
        if self._table.column("site"):
            in_gas[sites.rows] = True
        drawn = in_gas.copy()
        for measure in (m for m in measures if m.name in GAS_TENSIONS):
            drawn[measure.rows] = True
        if self._table.parameters:
            drawn = self._placed.share_an_instant(np.arange(len(drawn)), np.flatnonzero(drawn))
        gases, feeds = [], defaultdict(list)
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
                    measure = measure.only(sites.among(("", "arterial"))[measure.rows])
            if feed:
                feeds[feed].append(measure)
        for feed, sampled in feeds.items():
            self._samples.add(feed, sampled)
        return gases

    def _without_in_line(self, measures: Sequence[Measure]) -> list[Measure]:
        """An in-line sensor's tensions are not drawn gases. Only its arterial PO2 is a signal."""
        kept = []
        for measure in measures:
            if measure.name not in GAS_TENSIONS or not self._is_in_line(measure):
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

    def _is_in_line(self, measure: Measure) -> bool:
        many = len(measure.rows) > _IN_LINE_ROWS
        here = many and 0 < self._placed.interval_ms(measure.rows) < MINUTE_MS
        # The survey may miss the few patients who had a sensor.
        return self._table.findings.settled(("in line", measure.label), lambda: here) or here

    def _add_gases(self, measures: Sequence[Measure], words: Mapping[str, Words]) -> None:
        # A wide table has a sample in each row. A long one spreads it over the rows of an instant.
        long, site_column = bool(self._table.parameters), self._table.column("site")

        def sample_of(row: int) -> object:
            if not long:
                return row
            site = words["site"].get(row) if site_column else None
            return self._placed.instant(row), words["sample"].get(row), site

        stated: dict[object, set[str]] = defaultdict(set)
        for row in words["site"].rows.tolist():
            stated[sample_of(row)].add(str(words["site"].get(row)))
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
            topic, carried = ("unsited", self._table.source), self._table.findings.carried
            carried[topic] = unsited + carried.get(topic, 0)
            self._intake.note(
                f"{carried[topic]} gases do not say where they were drawn, so they are not scored; "
                "give --site arterial, svc, mixed_venous or other",
                topic,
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
