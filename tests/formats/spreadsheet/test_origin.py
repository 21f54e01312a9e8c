"""A table is a pump's only on evidence, since bypass silences the bedside's alerts."""

import json

import pytest
from typer.testing import CliRunner

from oxywatch.cli.main import app
from oxywatch.replay.scoring import score
from tests.formats.files import convert, written
from tests.stories import kit


def table(tmp_path, header, *rows, step_min=1, title=()):
    """One row is repeated for ten steps."""
    rows = rows * 10 if len(rows) == 1 else rows
    times = (divmod(n * step_min, 60) for n in range(len(rows)))
    lines = (f"2027-01-04T{h:02}:{m:02}:00Z,{row}" for (h, m), row in zip(times, rows, strict=True))
    return written(tmp_path / "bed.csv", *title, f"Time,{header}", *lines)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Flow (L/min),FiO2,SpO2,HR", "8,50,65,150"),
        ("Flow (L/min),SpO2,SvO2", "2,65,40"),
        ("Q,SpO2,MAP,Temp", "4,65,50,37"),
        ("Cardiac index,HR,SpO2,BSA", "2.5,150,65,0.4"),
        ("CI (L/min/m2),SvO2,Hb (g/dL),SpO2,Temp", "2.5,40,12,65,36"),
        ("CI,Flow (L/min),SpO2,Phase", "2.5,6,65,ICU"),
    ],
)
def test_a_wards_flow_or_index_starts_no_bypass_and_silences_no_alert(tmp_path, header, row):
    found = convert(table(tmp_path, header, row), circulation="biventricular")
    scored = score(found.recording, kit())

    assert "cpb" not in found.values("type")
    assert "spo2_low" in {alert["rule"] for alert in scored.rows("alerts")}
    assert "not used" in found.said or found.values("cardiac_output_l_min")


@pytest.mark.parametrize(
    ("header", "row", "title"),
    [
        ("Flow (mL/min)", "900", ()),
        ("CI,Hb (g/dL),SaO2,SvO2,Temp", "2.4,10,99,75,36", ()),
        ("Flow (L/min),MAP,Temp", "1.2,45,36", ()),
        ("Flow (L/min),FiO2,Hct,SvO2,MAP", "1.2,60,30,75,45", ()),
        ("Flow (L/min),Hct,SvO2,HR,MAP", "1.2,30,75,90,45", ()),
        ("Flow (L/min),Hb (g/dL),SaO2,SvO2,HR,SpO2", "1.2,10,99,75,90,99", ()),
        ("Flow (L/min),Hct,SvO2,HR,SpO2", "1.2,30,75,90,99", ()),
        ("Flow (L/min),FiO2,Hct,SvO2,HR,SpO2", "1.2,60,30,75,0,99", ()),
        ("CI,HR,SpO2,Temp", "2.4,60,99,28", ()),
        ("CI,Hct,SaO2,SvO2,HR,SpO2,Temp", "2.4,30,99,75,90,99,34", ()),
        ("Pump flow (L/min),HR,SpO2", "1.2,90,99", ()),
        ("Flow (L/min),HR,SpO2,Phase", "1.2,90,99,CPB", ()),
        ("Flow (L/min),HR,SpO2,Sweep gas", "1.2,90,99,0.8", ()),
        ("CI,HR,SpO2,Arterial outlet", "2.4,90,99,36", ()),
        ("CI,HR,SpO2", "2.4,90,99", ["Perfusion record"]),
    ],
)
def test_a_perfusion_sheet_is_a_pumps(tmp_path, header, row, title):
    found = convert(table(tmp_path, header, row, step_min=5, title=title))

    assert len(found.values("flow_l_min") + found.values("ci_l_min_m2")) == 10, found.said


@pytest.mark.parametrize(
    ("header", "row", "step_min"),
    [
        ("CI,SvO2,Temp", "2.4,60,37", 1),
        ("Cardiac index", "2.4", 1),
        ("CI,Hb (g/dL),SaO2,SvO2", "2.4,10,99,75", 60),
        ("CI,Hb (g/dL),SaO2,SvO2,HR,SpO2", "2.4,10,80,50,150,80", 1),
        ("Flow (L/min),FiO2", "6,40", 1),
        ("Flow (L/min),Hb (g/dL),SvO2,SpO2", "6,14,40,65", 1),
        ("Flow (L/min),HR,SpO2,MAP", "1.2,0,99,45", 1),
        ("Flow (L/min),HR,MAP", "6,150,50", 1),
        ("Flow (L/min),RPM,HR,SpO2", "2,3000,150,65", 5),
        ("CI,SaO2,SvO2,Hb (g/dL)", "2.4,75,50,13", 5),
    ],
)
def test_a_table_that_fits_both_is_refused_even_under_a_drafted_map(
    tmp_path, header, row, step_min
):
    path = table(tmp_path, header, row, step_min=step_min)
    draft = written(tmp_path / "map.toml", CliRunner().invoke(app, ["draft-map", str(path)]).stdout)

    for found in (convert(path), convert(path, map=draft)):
        assert "nothing shows whether" in found.recording.failures[0]
        assert found.events == []


def test_a_blood_monitor_beside_the_bedsides_values_is_the_pumps(tmp_path):
    found = convert(table(tmp_path, "SaO2,SvO2,Hct,HR,SpO2", "99,70,30,90,98"))

    assert (found.values("sao2_pct"), found.values("so2_pct")) == ([99] * 10, [])


def test_a_map_says_whose_an_index_is(tmp_path):
    path = table(tmp_path, "CI,SvO2,BSA", "2.5,60,0.4")

    def mapped(target):
        return convert(path, map=written(tmp_path / "m.toml", "[columns]", f'CI = "{target}"'))

    assert mapped("ci_l_min_m2").values("ci_l_min_m2") == [2.5] * 10
    assert mapped("cardiac_index").values("cardiac_output_l_min") == [2.5 * 0.4] * 10


def test_a_measured_index_takes_its_bsa_from_any_file_or_says_that_it_has_none(tmp_path):
    path = table(tmp_path, "CI,HR", "3,150")
    case = {"type": "case", "time": "2027-01-04T00:00:00Z", "bsa_m2": 0.5}
    sized = convert(path, written(tmp_path / "c.jsonl", json.dumps(case)), patient="p")

    assert sized.values("cardiac_output_l_min") == [3 * 0.5] * 10
    assert "lack a BSA, or a weight and height, not used: 'CI' (10)" in convert(path).said


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("CI,BSA,Phase", ["2.4,0.5,bypass", "2.2,,", "3,,icu", "4,,"]),
        ("CI,BSA,Pump flow (L/min)", ["2.4,0.5,1.2", "2.2,,1.1", "3,,0", "4,,"]),
    ],
)
def test_in_a_record_of_theatre_and_ward_only_the_theatres_index_is_the_pumps(
    tmp_path, header, rows
):
    found = convert(table(tmp_path, header, *rows))

    assert found.values("ci_l_min_m2") == [2.4, 2.2]
    assert found.values("cardiac_output_l_min") == [1.5, 2]


@pytest.mark.parametrize(
    ("header", "row", "step_min", "signal"),
    [
        ("sao2,cvp", "72,9", 5, "spo2_pct"),
        ("sao2,heartrate,SvO2", "72,150,50", 60, "spo2_pct"),
        ("SaO2,pH,HR", "72,7.3,150", 60, "so2_pct"),
        ("SaO2,Hb (g/dL)", "72,14", 120, "so2_pct"),
        ("sao2_pct,HR", "72,150", 5, "so2_pct"),
    ],
)
def test_an_sao2_that_is_charted_like_a_pulse_is_an_oximeters(
    tmp_path, header, row, step_min, signal
):
    found = convert(table(tmp_path, header, row, step_min=step_min))

    assert found.values(signal) == found.values("spo2_pct") + found.values("so2_pct") == [72] * 10
