"""A folder of MIMIC-III tables. Each intensive-care stay is a patient, named by its ICUSTAY_ID."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.datasets.mimic_gases import MimicGas, merged
from oxywatch.formats.datasets.mimic_items import (
    ITEMS,
    MISLABELLED,
    NEWBORN_ITEMS,
    SPECIMEN_TYPE,
    Item,
)
from oxywatch.formats.files.clocks import read_times
from oxywatch.formats.files.device_tables import table_rows
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.patient_choice import chosen
from oxywatch.formats.files.sources import Trace, add_vitals, without_clashes
from oxywatch.formats.files.stamps import parse_stamps
from oxywatch.formats.vocabulary.names import Source, key
from oxywatch.formats.vocabulary.units import unit_named
from oxywatch.formats.vocabulary.values import value_of
from oxywatch.monitor.events import LIVE
from oxywatch.monitor.intake import rejection
from oxywatch.monitor.numerals import whole_number
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.sites import site_of
from oxywatch.monitor.times import DAY_MS

_NEEDED = {
    "icustays": {"subject_id", "icustay_id", "intime", "outtime"},
    "patients": {"subject_id", "gender", "dob"},
    "chartevents": {"subject_id", "itemid", "charttime", "valuenum"},
    "labevents": {"subject_id", "itemid", "charttime", "value", "valuenum"},
    "d_items": {"itemid", "label"},
    "d_labitems": {"itemid", "label"},
}
_OPTIONAL = ("value", "valueuom", "error", "first_careunit")
_COLUMNS = {key(name): name for names in (*_NEEDED.values(), _OPTIONAL) for name in names}
_IDS = ("subject_id", "icustay_id", "itemid")
_LABELS = {"chartevents": "d_items", "labevents": "d_labitems"}
_OLDEST_DAYS = 120 * 365
"""MIMIC hides an age over 89 by making it 300."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Record = dict[str, str]


class _ChartedValue(NamedTuple):
    item: Item
    time_ms: float
    value: float
    line: int


@dataclass(slots=True)
class _Stay:
    number: str
    patient: str
    in_ms: float
    out_ms: float
    newborn: bool
    age_days: int | None = None
    sex: str | None = None
    charted: list[_ChartedValue] = field(default_factory=list)
    laboratory: list[_ChartedValue] = field(default_factory=list)
    specimens: dict[float, list[str]] = field(default_factory=lambda: defaultdict(list))

    def distance_ms(self, time_ms: float) -> float:
        return max(self.in_ms - time_ms, time_ms - self.out_ms, 0)


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    if not path.is_dir():
        raise InputError("give MIMIC-III as the folder that holds its tables")
    # The dates are shifted by decades, so no zone's summer time applies to them.
    tables = _Tables(path, replace(options, timezone=options.timezone or "UTC"), intake)
    if "icustays" not in tables.paths or not {"chartevents", "labevents"} & tables.paths.keys():
        raise InputError("MIMIC-III needs ICUSTAYS.csv, and CHARTEVENTS.csv or LABEVENTS.csv")
    stays = tables.stays()
    tables.describe(stays)
    for table in _LABELS:
        tables.share_out(table, stays)
    for own in stays.values():
        for stay in own:
            if stay.patient and (stay.charted or stay.laboratory):
                _add_case(stay, options, intake)
                _add_vitals(stay, str(tables.paths.get("chartevents")), intake)
                _add_gases(stay, options, intake)


class _Tables:
    def __init__(self, folder: Path, options: ReadOptions, intake: FileIntake) -> None:
        files = [file for file in folder.iterdir() if file.suffix.lower() in (".csv", ".gz")]
        self.paths = {file.name.lower().partition(".")[0]: file for file in sorted(files)}
        self.options, self.intake = options, intake

    def records(self, table: str, subjects: Container[str] = ()) -> Iterator[tuple[int, Record]]:
        """Of a table of events, only these subjects' rows of items that are read."""
        if table not in self.paths:
            return
        header: tuple[str, ...] = ()
        unread: Counter[str] = Counter()
        strangers = 0
        heading = "subject_id" if "subject_id" in _NEEDED[table] else "itemid"
        for row in table_rows(self.paths[table], heading, self.options, self.intake):
            if row.header is not header:
                header, names = row.header, [_COLUMNS.get(key(name), "") for name in row.header]
                if missing := _NEEDED[table] - set(names):
                    raise InputError(f"{self.paths[table].name} has no column {min(missing)}")
                ids = [name for name in _IDS if name in names]
                owner, item = names.index(heading), table in _LABELS and names.index("itemid")
            if table in _LABELS:
                if whole_number(row.cells[owner]) not in subjects:
                    strangers += not self.options.patient
                    continue
                if (
                    number := whole_number(row.cells[item])
                ) not in ITEMS and number != SPECIMEN_TYPE:
                    unread[number] += 1
                    continue
            record = dict(zip(names, map(str.strip, row.cells), strict=False))
            for name in ids:
                record[name] = whole_number(record[name])
            yield row.line, record
        self.intake.skip("rows of subjects with no stay", self.paths[table].name, strangers)
        if unread:
            labels = {row["itemid"]: row["label"] for _, row in self.records(_LABELS[table])}
            for number, count in unread.items():
                self.intake.skip("items", f"{number} {labels.get(number, '')}".strip(), count)

    def times_ms(self, table: str, column: str, rows: list[tuple[int, Record]]) -> list[float]:
        origin = FileIntake(str(self.paths[table]), self.intake.patient)
        texts = [record[column] for _, record in rows]
        time_ms = read_times(texts, self.options, origin, [line for line, _ in rows])
        self.intake.rejected += origin.rejected
        return list(time_ms.tolist())

    def stays(self) -> dict[str, list[_Stay]]:
        """By subject. One that `--patient` did not choose has no name, but claims its rows."""
        rows = list(self.records("icustays"))
        names = {record["icustay_id"]: record["icustay_id"] for _, record in rows}
        if patient := self.options.patient:
            names = {chosen(names, [patient], self.intake): patient}
        ended = [(line, record) for line, record in rows if record["outtime"]]
        out_ms = dict(zip(dict(ended), self.times_ms("icustays", "outtime", ended), strict=True))
        stays = defaultdict(list)
        for (line, record), in_ms in zip(
            rows, self.times_ms("icustays", "intime", rows), strict=True
        ):
            if not isnan(in_ms):
                number = record["icustay_id"]
                newborn = record.get("first_careunit", "").upper() in ("NICU", "NWARD")
                stay = _Stay(
                    number, names.get(number, ""), in_ms, out_ms.get(line, np.inf), newborn
                )
                stays[record["subject_id"]].append(stay)
        return {subject: own for subject, own in stays.items() if any(s.patient for s in own)}

    def describe(self, stays: dict[str, list[_Stay]]) -> None:
        """Gives each stay its patient's age and sex."""
        people = [record for _, record in self.records("patients")]
        births = [record["dob"] + " 00:00" * (":" not in record["dob"]) for record in people]
        born_ms = parse_stamps(births, self.options).day_ms.tolist()
        unknown = set(stays) if "patients" in self.paths else set()
        for person, birth_ms in zip(people, born_ms, strict=True):
            for stay in stays.get(person["subject_id"], ()):
                stay.sex = {"F": "female", "M": "male"}.get(person["gender"][:1].upper())
                if not isnan(birth_ms):
                    unknown.discard(person["subject_id"])
                    age_days = int((stay.in_ms - birth_ms) // DAY_MS)
                    stay.age_days = age_days if age_days < _OLDEST_DAYS else None
                    stay.newborn |= age_days < 365
        if unknown:
            self.intake.note(f"{len(unknown)} patients have no readable DOB in PATIENTS, so no age")

    def share_out(self, table: str, stays: dict[str, list[_Stay]]) -> None:
        """Gives each row to the stay that it names, or else the nearest one within a day."""
        rows = list(self.records(table, stays))
        if not rows:
            return
        outside = 0
        for (line, record), time_ms in zip(
            rows, self.times_ms(table, "charttime", rows), strict=True
        ):
            if isnan(time_ms):
                continue
            own = stays[record["subject_id"]]
            named = [stay for stay in own if stay.number == record.get("icustay_id")]
            stay = min(named or own, key=lambda stay: stay.distance_ms(time_ms))
            if not named and stay.distance_ms(time_ms) > DAY_MS:
                outside += 1
            elif record["itemid"] == SPECIMEN_TYPE:
                stay.specimens[time_ms].append(record.get("value", ""))
            elif stay.patient:
                try:
                    entries = stay.charted if table == "chartevents" else stay.laboratory
                    item = (NEWBORN_ITEMS if stay.newborn else ITEMS)[record["itemid"]]
                    entries += _entries(item, record, time_ms, line, self.intake)
                except InputError as error:
                    source = str(self.paths[table])
                    refused = rejection(str(error), source, line, LIVE, stay.patient)
                    self.intake.rejected.append(refused)
        if outside:
            name = self.paths[table].name
            self.intake.note(f"{outside} rows of {name} are over a day from any stay: not used")


def _entries(
    item: Item, record: Record, time_ms: float, line: int, intake: FileIntake
) -> list[_ChartedValue]:
    """The row's value, if it has one."""
    signal = SIGNALS[item.signal]
    # An item has one unit, whatever its label: FiO2 is labelled torr.
    stated = "" if item.number in MISLABELLED else unit_named(record.get("valueuom", ""))
    # A bound such as ">20" is only in the text.
    text = record["valuenum"] or record.get("value", "")
    value = value_of(item.signal, text, stated if stated in signal.other_units else item.unit)
    if value is None:
        intake.skip("blanks and zeros in items", item.number)
        return []
    if whole_number(record.get("error", "")) == "1":
        raise InputError(f"{item.signal} was marked in the chart as an error")
    if refusal := signal.refusal(value):
        raise InputError(refusal)
    return [_ChartedValue(item, time_ms, value, line)]


def _add_case(stay: _Stay, options: ReadOptions, intake: FileIntake) -> None:
    case: dict[str, Any] = {"sex": stay.sex}
    sizes = [entry for entry in stay.charted if entry.item.event == "case"]
    for entry in sorted(sizes, key=lambda entry: (entry.item.rank, entry.time_ms)):
        if case.setdefault(entry.item.signal, entry.value) != entry.value:
            intake.skip("later sizes in items", entry.item.number)
    case["age_days"] = stay.age_days
    # MIMIC-III has adults, and newborns whose hearts are not described.
    case["circulation"] = options.circulation or (None if stay.newborn else "biventricular")
    start_ms = min(stay.in_ms, *(entry.time_ms for entry in stay.charted + stay.laboratory))
    case |= {"type": "case", "patient": stay.patient, "time": _moment(start_ms)}
    intake.add(case, intake.source)


def _add_vitals(stay: _Stay, source: str, intake: FileIntake) -> None:
    by_item: dict[Item, list[_ChartedValue]] = defaultdict(list)
    for entry in stay.charted:
        if entry.item.event == "vitals":
            by_item[entry.item].append(entry)
    traces = []
    for item, entries in by_item.items():
        columns = map(np.array, list(zip(*entries, strict=True))[1:])
        trace = Trace(f"item {item.number}", Source(item.signal, item.rank), *columns)
        traces.append(without_clashes(trace, source, intake, first_stands=True))
    add_vitals(traces, stay.patient, source, intake)


def _add_gases(stay: _Stay, options: ReadOptions, intake: FileIntake) -> None:
    laboratory = _gases(stay.laboratory, stay, intake)
    for gas in laboratory:
        try:
            gas.site = site_of(*stay.specimens.get(gas.time_ms, ()))
        except InputError as error:
            # Two specimens share a minute, and nothing says which value is whose.
            gas.site = "other"
            intake.rejected.append(rejection(str(error), intake.source, None, LIVE, stay.patient))
    for gas in merged(laboratory, _gases(stay.charted, stay, intake)):
        site = gas.site or (options.site if "po2_mmhg" in gas.values else None)
        event = {"type": "gas", "patient": stay.patient, "time": _moment(gas.time_ms), "site": site}
        intake.add(event | gas.values, intake.source)


def _gases(entries: list[_ChartedValue], stay: _Stay, intake: FileIntake) -> list[MimicGas]:
    gases: dict[tuple[float, str | None], MimicGas] = {}
    seen: dict[tuple[float, Item], float] = {}
    for item, time_ms, value, _ in sorted(entries, key=lambda entry: entry.item.rank):
        if item.event != "gas":
            continue
        gas = gases.setdefault((time_ms, item.site), MimicGas(time_ms, item.site))
        gas.values.setdefault(item.signal, value)
        if seen.setdefault((time_ms, item), value) != value:
            reason = f"a second {item.signal} for one gas, {value:g}; the first stands"
            intake.rejected.append(rejection(reason, intake.source, None, LIVE, stay.patient))
    return list(gases.values())


def _moment(time_ms: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=time_ms)
