"""Values that look like a child's own, and are not."""

import pytest
from typer.testing import CliRunner

from oxywatch.cli.main import app
from tests.formats.files import convert, written
from tests.stories import at


def table(tmp_path, header, *rows, step_min=5):
    lines = (f"{at(n * step_min)},{row}" for n, row in enumerate(rows))
    return written(tmp_path / "bed.csv", f"Time,{header}", *lines)


@pytest.mark.parametrize(("header", "row"), [("PIP,PEEP,MAP", "32,8,21"), ("PEEP,MAP", "5,9")])
def test_a_map_that_may_be_the_ventilators_needs_its_unit(tmp_path, header, row):
    path = table(tmp_path, header, row, row)
    draft = written(tmp_path / "map.toml", CliRunner().invoke(app, ["draft-map", str(path)]).stdout)
    mean = [float(row.rpartition(",")[2])] * 2

    for found in (convert(path), convert(path, map=draft)):
        assert "may be the mean airway pressure" in found.recording.failures[0]
    assert convert(path, units={"MAP": "cmH2O"}).values("mean_airway_cmh2o") == mean
    assert convert(path, units={"MAP": "mmHg"}).values("map_mmhg") == mean


def test_a_map_above_the_ventilators_pressures_is_the_arterys(tmp_path):
    found = convert(table(tmp_path, "PIP,PEEP,MAP", "20,5,45", "20,5,18", "20,5,40"))

    assert found.values("map_mmhg") == [45, 18, 40]


@pytest.mark.parametrize(("beds", "step_min"), [("121", 5), ("12", 0)])
def test_beds_that_are_charted_side_by_side_are_never_one_patient(tmp_path, beds, step_min):
    path = table(tmp_path, "Bed,HR", *(f"{bed},1{bed}0" for bed in beds), step_min=step_min)
    by_bed = written(tmp_path / "map.toml", "[columns]", 'Bed = "patient"')

    assert "several beds at once" in convert(path).recording.failures[0]
    assert set(convert(path, map=by_bed).values("patient")) == {"1", "2"}


def test_one_patient_may_go_to_theatre_and_come_back(tmp_path):
    found = convert(table(tmp_path, "Bed,HR", "ICU 1,120", "OR,125", "ICU 1,130", step_min=60))

    assert found.values("bed") == ["ICU 1", "OR", "ICU 1"]


@pytest.mark.parametrize("flag", ["INV", "artifact", "CAL"])
def test_a_long_tables_flag_leaves_out_its_value(tmp_path, flag):
    rows = f"SpO2,55,{flag}", "SpO2,81,L", "SpO2,97,"
    found = convert(table(tmp_path, "Parameter,Value,Flag", *rows))

    assert found.values("spo2_pct") == [81, 97]
    assert "flagged as" in found.said


def test_a_fluid_in_a_headers_brackets_is_skipped_and_a_site_is_read(tmp_path):
    header = "Lactate (CSF),pH (urine),Lactate (arterial) (mmol/L),Nasal temp"
    found = convert(table(tmp_path, header, "9,6.5,2.1,36"))

    assert (found.values("lactate_mmol_l"), found.values("site")) == ([2.1], ["arterial"])
    assert (found.values("ph"), found.values("temp_c")) == ([], [36])
    assert "'Lactate (CSF)' (1), 'pH (urine)' (1)" in found.said


@pytest.mark.parametrize(
    ("header", "row", "fio2"),
    [
        ("Pump flow (L/min),FiO2,MAP", "1.2,60,45", []),
        ("Pump flow (L/min),Sweep,FiO2,HR", "1.2,0.5,60,90", []),
        ("Pump flow (L/min),Set FiO2", "1.2,60", [0.6]),
        ("ECMO flow (L/min),Sweep,FiO2,PEEP", "1.2,0.5,30,10", [0.3]),
    ],
)
def test_an_oxygenators_fio2_is_not_the_childs(tmp_path, header, row, fio2):
    found = convert(table(tmp_path, header, row))

    assert (found.values("flow_l_min"), found.values("fio2")) == ([1.2], fio2)
    assert ("of an oxygenator" in found.said) == (not fio2)


def test_numbered_patients_beds_and_samples_survive_a_spreadsheet(tmp_path):
    found = convert(table(tmp_path, "Patient,Bed,Sample,pH", "101.0,3.0,2843.0,7.3"))

    assert set(found.values("patient")) == {"101"}
    assert (found.values("bed"), found.values("sample")) == (["3"], ["2843"])
