"""Sorts a table's values into samples, gases, cases and phases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.spreadsheet.column_map import ColumnMap
from oxywatch.formats.spreadsheet.layout import Sheet
from oxywatch.formats.spreadsheet.measures import Measure
from oxywatch.formats.spreadsheet.vocabulary import CHOICES
from oxywatch.models.oxygen import Column
from oxywatch.monitor.numerals import is_missing
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import MINUTE_MS, Integers, rfc3339
from oxywatch.monitor.validation import quoted

_PUMP = {"flow_l_min", "ci_l_min_m2", "arterial_temp_c", "venous_temp_c"}
_GAS_TENSIONS = {"ph", "po2_mmhg", "pco2_mmhg", "so2_pct", "pn2_mmhg"}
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

    def add(self, measures: Sequence[Measure]) -> None:
        self._reject_other_specimens()
        measures = [_only(m, self._owner[m.rows] >= 0) for m in measures]
        measures = [measure for measure in measures if len(measure.rows)]
        self._refuse_rivals(measures)
        words = {role: dict(self._words(role)) for role in WORD_ROLES}
        self._add_changes(measures, words)
        measures = [m for m in measures if "case" not in SIGNALS[m.name].events]
        self._add_gases(self._add_samples(measures, words["site"]), words)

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
            words = {c: self._names.choice(role, c) if role in CHOICES else c for c in cells}
            if unknown := sorted(cell for cell, word in words.items() if word is None):
                self._intake.note(
                    f"{series.label!r} holds {', '.join(map(quoted, unknown[:10]))}, not one of "
                    f"{', '.join(CHOICES[role])}; [words] in a --map can say which"
                )
            for row, cell in zip(series.rows.tolist(), series.cells, strict=True):
                # A site that is not understood is still not the one that --site names.
                word = words.get(cell) or ("other" if role == "site" and cell in words else None)
                if word and self._owner[row] >= 0:
                    yield row, word

    def _refuse_rivals(self, measures: Sequence[Measure]) -> None:
        """Two series may give one signal only if they never disagree."""
        groups = defaultdict(list)
        for measure in measures:
            groups[measure.name, measure.site].append(measure)
        for group in (group for group in groups.values() if len(group) > 1):
            seen: dict[tuple[int, int], tuple[str, float]] = {}
            for measure in group:
                for row, value in zip(measure.rows.tolist(), measure.values.tolist(), strict=True):
                    label, other = seen.setdefault(self._instant(row), (measure.label, value))
                    if label != measure.label and abs(value - other) > 0.005 * abs(value):
                        raise InputError(
                            f"{label!r} and {measure.label!r} both give {measure.name}, and differ "
                            f'on line {self._table.lines[row]}; map one to "ignore" with --map '
                            "(`oxywatch draft-map` writes one to edit)"
                        )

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
                owner, time_ms = self._instant(rows[at])
                if name == "phase":
                    self._add_event("phase", (owner, time_ms), {name: values[at]}, rows[at])
                else:
                    # What is first said of a patient holds from the start.
                    cases[owner, int(starts_ms[owner]) if first[at] else time_ms][name] = (
                        values.item(at)
                    )
        for instant, fields in cases.items():
            self._add_event("case", instant, fields)

    def _add_samples(self, measures: Sequence[Measure], sites: Mapping[int, str]) -> list[Measure]:
        """Adds the pump's and the bedside's values, and returns those that belong to gases."""
        present = {measure.name for measure in measures}
        gassy = bool(present & _GAS_TENSIONS or sites)
        pump = bool(present & _PUMP) or (not gassy and {"sao2_pct", "svo2_pct"} <= present)
        measures = self._without_in_line(measures) if pump else measures
        in_gas = np.zeros(len(self._owner), dtype=bool)
        if self._table.column("site"):
            in_gas[list(sites)] = True
        drawn = in_gas.copy()
        for measure in (m for m in measures if m.name in _GAS_TENSIONS):
            drawn[measure.rows] = True
        if self._table.parameters:
            instants = {self._instant(row) for row in np.flatnonzero(drawn).tolist()}
            drawn[:] = [self._instant(row) in instants for row in range(len(drawn))]
        gases = []
        for measure in measures:
            events = SIGNALS[measure.name].events
            feed = "cpb" if pump and "cpb" in events else "vitals" if "vitals" in events else ""
            feed = "" if measure.site and "gas" in events else feed
            gas = measure
            if measure.name in _ARTERIAL:
                gas = replace(measure, name=_ARTERIAL[measure.name], site="arterial")
            if "gas" in SIGNALS[gas.name].events:
                gases.append(_only(gas, drawn[gas.rows]) if feed else gas)
                if measure.name in _ARTERIAL:
                    # A row that names its site is a drawn sample, which may be venous.
                    unsure = [
                        sites.get(row, "arterial") != "arterial" for row in measure.rows.tolist()
                    ]
                    measure = _only(measure, ~np.array(unsure, dtype=bool))
            if feed:
                self._add_column(feed, measure)
        return gases

    def _without_in_line(self, measures: Sequence[Measure]) -> list[Measure]:
        """An in-line sensor's tensions are not drawn gases. Only its arterial PO2 is a signal."""
        kept = []
        for measure in measures:
            steps_ms = np.diff(np.unique(self._time_ms[measure.rows]))
            steady = len(steps_ms) > _IN_LINE_ROWS and np.median(steps_ms) < MINUTE_MS
            if measure.name not in _GAS_TENSIONS or not steady:
                kept.append(measure)
            elif measure.name in _ARTERIAL.values() and (
                (measure.site or self._names.options.site) == "arterial"
            ):
                name = next(name for name, gas in _ARTERIAL.items() if gas == measure.name)
                kept.append(replace(measure, name=name, site=""))
            else:
                kind = "in-line gas readings (--site arterial admits PO2)"
                self._intake.skip(kind, measure.label, len(measure.rows))
        return kept

    def _add_column(self, feed: str, measure: Measure) -> None:
        order = np.argsort(self._owner[measure.rows], kind="stable")
        cuts = np.flatnonzero(np.diff(self._owner[measure.rows[order]])) + 1
        for part in np.split(order, cuts) if len(order) else []:
            rows = measure.rows[part]
            patient = self._patients[self._owner[rows[0]]]
            values = {measure.name: measure.values[part]}
            self._intake.add_columns(
                feed, patient, self._time_ms[rows], values, self._intake.source
            )

    def _add_gases(
        self, measures: Sequence[Measure], words: Mapping[str, Mapping[int, str]]
    ) -> None:
        # A wide table has a sample in each row. A long one spreads it over the rows of an instant.
        long, site_column = bool(self._table.parameters), self._table.column("site")

        def sample_of(row: int) -> object:
            if not long:
                return row
            site = words["site"].get(row) if site_column else None
            return self._instant(row), words["sample"].get(row), site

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
                unsited += "site" not in gas and bool(gas.keys() & _GAS_TENSIONS)
                if len(gases) == 1:
                    gas["sample"] = words["sample"].get(row)
                if self._received_ms is not None and not np.isnan(self._received_ms[row]):
                    gas["received"] = rfc3339(int(self._received_ms[row]))
                self._add_event("gas", self._instant(row), gas, row)
        if unsited:
            self._intake.note(
                f"{unsited} gases do not say where they were drawn, so they are not scored; "
                "give --site arterial, svc, mixed_venous or other"
            )

    def _instant(self, row: int) -> tuple[int, int]:
        return self._owner.item(row), self._time_ms.item(row)

    def _add_event(
        self, kind: str, instant: tuple[int, int], fields: Mapping[str, Any], row: int | None = None
    ) -> None:
        event = {"type": kind, "patient": self._patients[instant[0]], "time": rfc3339(instant[1])}
        line = None if row is None else self._table.lines.item(row)
        self._intake.add({**event, **fields}, self._intake.source, line)


def _only(measure: Measure, kept: np.ndarray) -> Measure:
    return replace(measure, rows=measure.rows[kept], values=measure.values[kept])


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
    if len(labelled) == 1 and not clash and (vouching or not bare & _GAS_TENSIONS):
        rest = min(labelled)
    elif "arterial" in vouching and not bare & _GAS_TENSIONS:
        rest = "arterial"
    gases: dict[str | None, dict[str, Any]] = defaultdict(dict)
    for _, measure, value in results:
        site = min(stated) if stated and len(labelled) < 2 else measure.site or rest
        if gases[site].setdefault(measure.name, value) != value:
            return None
    return [gas | ({"site": site} if site else {}) for site, gas in gases.items()]
