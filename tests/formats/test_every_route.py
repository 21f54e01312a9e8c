"""The same readings give the same events by JSON, CSV, HL7 and FHIR."""

import json

import pytest

from oxywatch.formats.pseudonyms import Pseudonyms
from oxywatch.monitor.signals import SIGNALS
from tests.formats.coded.senders import from_fhir, from_hl7, measured, observed, obx, oru
from tests.formats.files import convert, written
from tests.stories import at

MMHG_PER_KPA, MMHG_PER_CMH2O = 760 / 101.325, 10 / 13.5951
LOINC = {
    "hr_bpm": "8867-4", "spo2_pct": "59408-5", "spo2_post_pct": "59418-4", "map_mmhg": "8478-0",
    "sbp_mmhg": "8480-6", "cvp_mmhg": "8591-0", "temp_c": "8310-5", "etco2_mmhg": "19891-1",
    "mean_airway_cmh2o": "76530-5", "fio2": "3150-0", "po2_mmhg": "11556-8", "hb_g_dl": "718-7",
    "hct_pct": "20570-8", "lactate_mmol_l": "32693-4", "so2_pct": "20564-1",
}  # fmt: skip
COLUMNS = {
    "hr_bpm": "HR", "spo2_pct": "SpO2", "spo2_post_pct": "SpO2 post-ductal", "map_mmhg": "MAP",
    "sbp_mmhg": "SBP", "cvp_mmhg": "CVP", "temp_c": "Temperature", "etco2_mmhg": "EtCO2",
    "mean_airway_cmh2o": "Mean airway pressure", "fio2": "FiO2", "po2_mmhg": "PO2", "hb_g_dl": "Hb",
    "hct_pct": "Hct", "lactate_mmol_l": "Lactate", "so2_pct": "SO2",
}  # fmt: skip
SITES = {"Arterial line": "arterial", "Superior vena cava": "svc", "Mixed venous": "mixed_venous"}

# The signal, its value and unit as sent, the specimen, and the value in the signal's own unit.
# A value in brackets is one that its device doubts.
READINGS = [
    ("hr_bpm", "143", "/min", "", 143),
    ("hr_bpm", "0", "/min", "", 0),
    ("spo2_pct", "0", "%", "", None),
    ("spo2_pct", "(75)", "%", "", None),
    ("spo2_post_pct", "64", "%", "", 64),
    ("map_mmhg", "0", "mmHg", "", None),
    ("map_mmhg", "6", "kPa", "", 6 * MMHG_PER_KPA),
    ("map_mmhg", "900", "mmHg", "", None),
    ("sbp_mmhg", "71", "torr", "", 71),
    ("sbp_mmhg", "71", "mm[Hg]", "", 71),
    ("mean_airway_cmh2o", "9", "cm[H2O]", "", 9),
    ("cvp_mmhg", "0", "mmHg", "", 0),
    ("cvp_mmhg", "-2", "mmHg", "", -2),
    ("cvp_mmhg", "15", "cmH2O", "", 15 * MMHG_PER_CMH2O),
    ("temp_c", "100.4", "[degF]", "", 38),
    ("etco2_mmhg", "5", "kPa", "", 5 * MMHG_PER_KPA),
    ("mean_airway_cmh2o", "10", "mbar", "", 10 * 100 / 98.0665),
    ("fio2", "45", "%", "", 0.45),
    ("po2_mmhg", "11", "kPa", "Arterial line", 11 * MMHG_PER_KPA),
    ("po2_mmhg", ">700", "mmHg", "Arterial line", None),
    ("so2_pct", "48", "%", "Superior vena cava", 48),
    ("so2_pct", "61", "%", "Mixed venous", 61),
    ("hb_g_dl", "12.5", "g%", "Arterial line", 12.5),
    ("hb_g_dl", "125", "g/L", "Arterial line", 12.5),
    ("hct_pct", "0.37", "L/L", "Arterial line", 37),
    ("lactate_mmol_l", ">20", "mmol/L", "Arterial line", 20),
    ("hb_g_dl", "<3", "g/dL", "Arterial line", 3),
    ("po2_mmhg", "<10", "mmHg", "Arterial line", 10),
    ("spo2_pct", "<50", "%", "", 50),
    ("spo2_pct", ">95", "%", "", None),
    ("lactate_mmol_l", "<0.3", "mmol/L", "Arterial line", None),
    ("lactate_mmol_l", "45", "mg/dL", "Arterial line", 45 / 9.008),
    ("lactate_mmol_l", "7", "mmol/L", "CSF", None),
    ("lactate_mmol_l", "7", "mmol/L", "Urine", None),
    ("lactate_mmol_l", "7", "mmol/L", "Pleural fluid", None),
    ("lactate_mmol_l", "15", "mmol/L", "PRBC unit", None),
    ("lactate_mmol_l", "7", "mmol/L", "QC level 1", None),
]


def by_json(folder, signal, value, unit, specimen):
    """An event has a fixed unit for each signal, so its sender converts."""
    kind = {"type": "gas", "site": specimen} if specimen else {"type": "vitals"}
    converted = (row[4] for row in READINGS if row[:4] == (signal, value, unit, specimen))
    sent = value if unit == SIGNALS[signal].unit else next(converted)
    event = kind | {"patient": "p1", "time": at(0), signal: sent}
    return convert(written(folder / "feed.jsonl", json.dumps(event)))


def by_csv(folder, signal, value, unit, specimen):
    rows = [["Time", f"{COLUMNS[signal]} ({unit})", "Sample type"], [at(0), value, specimen]]
    return convert(
        written(folder / "feed.csv", *(",".join(row[: 2 + bool(specimen)]) for row in rows))
    )


def by_hl7(folder, signal, value, unit, specimen):
    row = obx(f"{LOINC[signal]}^^LN", value.strip("()"), unit, flag="QUES" * ("(" in value))
    return from_hl7(folder, oru(0, row, specimen=specimen))


def by_fhir(folder, signal, value, unit, specimen):
    number = value.strip("()<>")
    quantity = {"value": float(number), "code": unit, "comparator": value.strip("()-.0123456789")}
    elements = {"valueQuantity": quantity, "specimen": {"display": specimen}}
    if "(" in value:
        elements["interpretation"] = [{"coding": [{"code": "questionable"}]}]
    return from_fhir(folder, observed(f"LN:{LOINC[signal]}", **elements))


@pytest.mark.parametrize("route", [by_json, by_csv, by_hl7, by_fhir])
@pytest.mark.parametrize(("signal", "value", "unit", "specimen", "expected"), READINGS)
def test_a_reading_gives_the_same_event(tmp_path, route, signal, value, unit, specimen, expected):
    found = route(tmp_path, signal, value, unit, specimen)

    if expected is None:
        assert (found.values(signal), bool(found.said)) == ([], True)
    else:
        site = {"site": SITES[specimen]} if specimen else {}
        assert measured(found) == [site | {signal: pytest.approx(expected, rel=2e-4)}], found.said
        assert found.values("type") == ["gas" if specimen else "vitals"]


@pytest.mark.parametrize("route", [by_json, by_hl7, by_fhir])
def test_a_specimen_of_two_sites_loses_only_its_site(tmp_path, route):
    found = route(tmp_path, "lactate_mmol_l", "7", "mmol/L", "Arterial or venous")

    assert measured(found) == [{"lactate_mmol_l": 7}]
    assert "both arterial and venous" in found.said


def test_one_map_serves_a_table_and_messages_in_one_command(tmp_path):
    lines = ["[columns]", 'Druck = "map_mmhg"', "[codes]", '7002 = "glenn_mmhg"']
    site_map = written(tmp_path / "site.toml", *lines)
    table = written(tmp_path / "chart.csv", "Time,Druck", f"{at(0)},52")
    feed = written(tmp_path / "feed.hl7", oru(0, obx("7002^^99ZED", "14", "mmHg")))
    found = convert(table, feed, map=site_map)

    assert (found.values("map_mmhg"), found.values("glenn_mmhg")) == ([52], [14]), found.said


@pytest.mark.parametrize("grouped", ["7.001.234", "7,001,234", "7 001 234", "7'001'234"])
def test_a_record_number_has_one_pseudonym_however_its_thousands_are_marked(grouped):
    pseudonyms = Pseudonyms("a key for tests alone")

    assert pseudonyms.patient(grouped) == pseudonyms.patient("7001234")
    assert pseudonyms.patient("70.012.34") != pseudonyms.patient("7001234")
