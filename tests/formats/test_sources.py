"""Names of bedside signals, and the choice among several sources of one, in every kind of table."""

import json

import pytest
from typer.testing import CliRunner

from oxywatch.cli.main import app
from tests.formats.files import convert, written

T0 = "2027-01-04T08:00:00Z"


@pytest.fixture(params=["csv", "vscapture"])
def read(request, tmp_path):
    def read(header, *rows):
        lines = (f"2027-01-04T08:{n:02}:00Z,{row}" for n, row in enumerate(rows))
        return convert(written(tmp_path / "a.csv", f"Time,{header}", *lines), format=request.param)

    return read


@pytest.mark.parametrize(
    ("name", "signal"),
    [
        ("Pre-ductal SpO2", "spo2_pre_pct"),
        ("SpO2 post", "spo2_post_pct"),
        ("NOM_PULS_OXIM_SAT_O2_POST_DUCTAL", "spo2_post_pct"),
        ("Nom Press Bld Art Femoral Mean", "map_mmhg"),
        ("ABPs", "sbp_mmhg"),
        ("NBPDias", "dbp_mmhg"),
        ("Systolic BP", "sbp_mmhg"),
        ("systemicdiastolic", "dbp_mmhg"),
        ("Solar8000/ART_SBP", "sbp_mmhg"),
        ("Primus/ETCO2", "etco2_mmhg"),
        ("End-tidal CO2", "etco2_mmhg"),
        ("Cerebral NIRS", "nirs_cerebral_pct"),
        ("rSO2", "nirs_cerebral_pct"),
        ("Invos/SCO2_R", "nirs_right_pct"),
        ("NOM_TEMP_VESICAL", "temp_c"),
    ],
)
def test_a_name_gives_its_signal(read, name, signal):
    assert read(name, "38").values(signal) == [38]


@pytest.mark.parametrize(
    "name",
    [
        "Skin temp", "NOM_TEMP_SKIN", "NOM_PRESS_BLD_ART_PULM_MEAN", "Solar8000/PA_MBP", "BPM",
        "PaO2/FiO2", "SpO2/FiO2", "Target/SpO2", "pasystolic", "Mean",
    ],
)  # fmt: skip
def test_a_name_that_only_looks_like_ours_is_counted_and_not_read(read, name):
    found = read(f"HR,{name}", "120,30", "121,", "122,31")

    assert {field for event in found.events for field in event} == {
        "type", "patient", "time", "hr_bpm",
    }  # fmt: skip
    assert f"not used: {name!r} (2)" in found.said


def test_the_cuff_only_fills_the_lines_gaps(read):
    found = read("NIBP mean,Femoral mean", "52,31", "53,30", "54,29", "55,", ",28")

    assert found.values("map_mmhg") == [31, 30, 29, 55, 28]
    assert "'NIBP mean' (3)" in found.said


def test_a_probe_that_may_be_on_a_toe_never_follows_the_core(read):
    assert read("T1 temp,Trect", "30,37", *["30,"] * 9).values("temp_c") == [37]


def test_the_pulse_overrules_a_loose_lead_but_not_asystole(read):
    assert read("HR,Pulse", "120,118", "0,119", "0,0", "0,").values("hr_bpm") == [120, 119, 0, 0]


def test_two_devices_tracks_are_not_rivals_and_a_name_may_imply_its_unit(read):
    found = read("Primus/FIO2,Solar8000/FIO2,Primus/MAWP_MBAR", "40,44,10", ",45,10")

    assert found.values("fio2") == [0.44, 0.45]
    assert found.values("mean_airway_cmh2o") == [pytest.approx(1000 / 98.0665, abs=0.001)] * 2


def test_end_tidal_co2_with_no_unit_is_known_by_its_size(read):
    assert read("EtCO2", "5").values("etco2_mmhg") == [pytest.approx(5000 / 133.322, abs=0.001)]


def test_a_philips_export_with_few_columns_is_recognised(tmp_path):
    lines = "Time,RelativeTime,NOM_PLETH_PULS_RATE", "25/01/2027 10:00:00,64,133"

    assert convert(written(tmp_path / "a.csv", *lines), timezone="UTC").values("hr_bpm") == [133]


def test_vital_recorders_export_counts_seconds(tmp_path):
    found = convert(written(tmp_path / "a.csv", "Time,Solar8000/HR", "0,80", "90,81"))

    assert found.values("time") == ["2000-01-01T00:00:00Z", "2000-01-01T00:01:30Z"]


@pytest.mark.parametrize(("header", "label"), [("Time,Parameter,Value", "MAP,"), ("Time,MAP", "")])
def test_two_values_at_one_instant_are_named_and_never_averaged(tmp_path, header, label):
    rows = [(0, 40), (0, 80), (1, 50), (1, 50), (2, 55)]
    lines = (f"2027-01-04T08:0{minute}:00Z,{label}{value}" for minute, value in rows)
    found = convert(written(tmp_path / "a.csv", header, *lines))

    assert set(found.values("map_mmhg")) == {40, 50, 55}
    assert [line for line, _ in found.reasons] == [3]
    assert "MAP is both 40 and 80 at one time" in found.said


def test_a_log_with_two_true_samples_in_each_second_keeps_them(tmp_path):
    lines = (f"2027-01-04T08:00:0{n // 2}Z,{50 + n}" for n in range(8))
    found = convert(written(tmp_path / "a.csv", "Time,MAP", *lines))

    assert (found.values("map_mmhg"), found.reasons) == (list(range(50, 58)), [])


def test_a_fast_log_that_lost_its_seconds_is_kept_and_says_so(tmp_path):
    lines = (f"2027-01-04T08:0{n // 6}:00Z,{40 + n}" for n in range(12))
    found = convert(written(tmp_path / "a.csv", "Time,MAP", *lines))

    assert found.values("map_mmhg") == list(range(40, 52))
    assert "10 values share their time" in found.said


def test_a_pressure_written_as_people_write_it_gives_three_signals(tmp_path):
    cells = ["80/45 (57)", "82/46", "60", ""]
    lines = (f"2027-01-04T08:0{n}:00Z,{cell},120" for n, cell in enumerate(cells))
    found = convert(written(tmp_path / "a.csv", "Time,ABP (mmHg),HR", *lines))

    assert [found.values(f"{n}_mmhg") for n in ("sbp", "dbp", "map")] == [[80, 82], [45, 46], [57]]
    assert [line for line, _ in found.reasons] == [4]


def test_a_map_in_water_is_the_airways_and_a_doubtful_extra_costs_only_itself(tmp_path):
    lines = "Time,MAP (cmH2O),EtCO2 (%),NIRS,NIRS,HR", ",,,,,-", f"{T0},12,5,60,75,120"
    found = convert(written(tmp_path / "a.csv", *lines))

    assert found.events == [
        {"type": "vitals", "patient": "a", "time": T0, "hr_bpm": 120, "mean_airway_cmh2o": 12}
    ]
    assert "no unit of End-tidal CO2" in found.said
    assert "both 60 and 75" in found.said


def test_a_dash_in_a_row_of_units_and_full_width_digits_are_read(tmp_path):
    lines = "Time,HR,MAP", "-,bpm,-", f"{T0},\uff11\uff12\uff10,50"
    [event] = convert(written(tmp_path / "a.csv", *lines)).events

    assert (event["hr_bpm"], event["map_mmhg"]) == (120, 50)


def test_a_record_number_survives_a_spreadsheet_unless_it_was_rounded(tmp_path):
    def patients(*numbers):
        return convert(
            written(tmp_path / "a.csv", "Time,MRN,HR", *(f"{T0},{n},9" for n in numbers))
        )

    assert (
        patients("7001234.0", "7.001235E+06", '"7,001,236"').events
        == patients(7001234, 7001235, 7001236).events
    )
    assert patients("7.001.234", "7 001 235").events == patients(7001234, 7001235).events
    assert "has rounded its identifiers" in patients("1.23457E+11", "1.23458E+11").said


@pytest.mark.parametrize("command", ["convert", "score"])
def test_both_commands_name_and_count_what_they_skip(tmp_path, command):
    extras = [f"Drug {n}" for n in range(45)]
    for n in range(4):
        written(tmp_path / f"{n}.csv", f"Time,HR,{','.join(extras)}", f"{T0},120{',1' * 45}")
    event = json.dumps({"type": "vitals", "time": T0, "hr_bpm": 120, "resp": 30})
    written(tmp_path / "e.jsonl", event, event, event)

    def said(*options):
        arguments = [command, str(tmp_path), "--out", str(tmp_path / "o" / "out"), *options]
        return CliRunner().invoke(app, arguments).stderr

    brief = said()
    assert "4 files: columns not used: 'Drug 0' (4), " in brief
    assert "and 5 more that --all-unused names" in brief
    assert "'resp' is not a field of a vitals event (and 2 like it)" in brief
    assert "'Drug 44' (4)" in said("--all-unused")


@pytest.mark.parametrize(
    ("header", "signal"),
    [
        ("Temp (core);Temp (skin)", "temp_c"),
        ("Temp (rectal) (°C);Temp (toe) (°C)", "temp_c"),
        ("Temp (rectal, °C);Temp (skin, °C)", "temp_c"),
        ("ART mean (mmHg);MAP (mmHg)", "map_mmhg"),
        ("NIBP mean;MAP (PA) (mmHg)", "map_mmhg"),
        ("SpO2 (%);SpO2 (target) (%)", "spo2_pct"),
    ],
)
def test_words_in_brackets_say_where_a_value_is_from(tmp_path, header, signal):
    found = convert(written(tmp_path / "a.csv", f"Time;{header}", f"{T0};38;30"))

    assert found.values(signal) == [38]
    assert f"not used: {header.partition(';')[2]!r} (1)" in found.said
