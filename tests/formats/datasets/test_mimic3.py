import gzip

import pandas as pd
import pytest

from oxywatch.replay.player import restaged
from oxywatch.replay.scoring import score
from tests.formats.files import DATA, convert, needs_data, written
from tests.oracle import assert_stored, stored
from tests.stories import kit
from tests.waiting import eventually

DEMO = DATA / "mimic3_demo"


@pytest.fixture(scope="module")
def real():
    return convert(DEMO)


def table(name):
    """Read without the product, each row keyed by its stay and time."""
    rows = pd.read_csv(DEMO / f"{name}.csv", low_memory=False)
    stays = pd.read_csv(DEMO / "ICUSTAYS.csv").set_index("subject_id").icustay_id.astype(str)
    times = rows.charttime.str.replace(" ", "T") + "Z"
    return rows.assign(key=list(zip(rows.subject_id.map(stays), times, strict=True)))


def by_key(events, name):
    return sorted(((e["patient"], e["time"]), e[name]) for e in events if name in e)


@needs_data
def test_the_real_stays_give_each_gas_and_each_charted_value_once(real):
    laboratory, chart = table("LABEVENTS"), table("CHARTEVENTS").dropna(subset="valuenum")
    po2 = laboratory[laboratory.itemid == 50821]

    assert len(po2) == 218
    assert by_key(real.events, "po2_mmhg") == sorted(zip(po2.key, po2.valuenum, strict=True))
    for name, item in (("hr_bpm", 211), ("cvp_mmhg", 113), ("cardiac_output_l_min", 90)):
        rows = chart[chart.itemid == item]
        expected = sorted(zip(rows.key, rows.valuenum.round(4), strict=True))
        assert by_key(real.events, name) == expected
    [case] = [e for e in real.events if (e["type"], e["patient"]) == ("case", "251573")]
    assert (case["weight_kg"], case["height_cm"], case["sex"]) == (65.3, 175.26, "male")
    assert case["age_days"] // 365.25 == 87


@needs_data
def test_the_real_stays_replay_through_kafka(real, deployment, influx):
    deployment.start("worker"), deployment.start("store")
    deployment.run_as_process("replay", DEMO, "--run", "mimic", "--keep-times", "--speed", "max")
    expected = score(restaged(real.recording, "mimic"), kit())
    eventually(lambda: assert_stored(influx, expected, "mimic", ("gases", "vq", "minutes")))

    def key(patient, time):
        return patient, pd.Timestamp(time).value // 10**6

    vq = stored(influx, "vq", "mimic")
    draws = [(row["patient"], row["time"]) for row in vq]
    laboratory, chart = table("LABEVENTS"), table("CHARTEVENTS").dropna(subset="valuenum")
    specimens = laboratory[laboratory.itemid == 50800]
    # Two arterial saturations are in the chart alone.
    arterial = {*specimens.key[specimens.value == "ART"], *chart.key[chart.itemid == 834]}
    assert sorted(draws) == sorted(key(*k) for k in arterial)
    assert not arterial & set(specimens.key[specimens.value != "ART"])
    outputs = [key(*k) for k in chart.key[chart.itemid == 90]]
    reached = 0
    for row in (row for row in vq if row["status"] == "scored"):
        fresh = any(p == row["patient"] and 0 <= row["time"] - t <= 900_000 for p, t in outputs)
        assert ("cardiac_output_l_min" in row["inputs"]) == fresh
        reached += fresh
    assert reached > 20


def stay(folder, chart=(), laboratory=(), **options):
    """Rows are (item, HH:MM, value, unit), on the first day of one stay."""
    written(
        folder / "ICUSTAYS.csv",
        '"SUBJECT_ID","ICUSTAY_ID","INTIME","OUTTIME"',
        "1,200,2150-01-01 08:00:00,2150-01-02 08:00:00",
        "1,201,2150-03-01 08:00:00,",
    )
    for name, rows in (("chartevents", chart), ("LABEVENTS", laboratory)):
        lines = ["subject_id,itemid,charttime,value,valuenum,valueuom"] + [
            f"1,{item},2150-01-01 {at}:00,{value},{'' if str(value).isalpha() else value},{unit}"
            for item, at, value, unit in rows
        ]
        (folder / f"{name}.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    return convert(folder, **options)


def test_fio2_is_read_as_a_fraction_or_a_percentage_whatever_its_label_and_typos_are_not(tmp_path):
    values = [(0.4, "torr"), (50, "torr"), (0.6, "%"), (100, ""), (1, "%"), (4, ""), (210, "%")]
    found = stay(tmp_path, [(190, f"1{n}:00", *value) for n, value in enumerate(values)])

    assert found.values("fio2") == [0.4, 0.5, 0.6, 1, 1]
    assert [line for line, _ in found.reasons] == [7, 8]


def test_celsius_and_fahrenheit_under_each_others_label_are_put_right(tmp_path):
    rows = [(676, "10:00", 98.6, "Deg. C"), (678, "11:00", 36.5, "Deg. F")]
    found = stay(tmp_path, [*rows, (678, "12:00", 64.4, "Deg. F"), (676, "13:00", 64.4, "Deg. C")])

    assert found.values("temp_c") == [37, 36.5, 18]
    assert "temp_c 64.4 is outside" in found.said


def test_a_gas_takes_its_site_from_another_row_or_the_chart_and_otherwise_has_none(tmp_path):
    laboratory = [(50821, f"1{n}:00", 40 + n, "mm Hg") for n in range(5)]
    laboratory += [(50800, "10:00", "ART", ""), (50800, "11:00", "MIX", "")]
    laboratory += [(50800, "12:00", "VEN", "")]
    chart = [(779, "12:00", 42, "mmHg"), (779, "13:00", 43, "mmHg")]
    gases = stay(tmp_path, chart, laboratory).events[1:]

    sites = [gas.get("site") for gas in gases]
    assert sites == ["arterial", "mixed_venous", "other", "arterial", None]


def test_a_gas_copied_into_the_chart_later_counts_once_and_a_new_one_counts(tmp_path):
    def gas(items, at, po2):
        return [(items[0], at, 7.29, ""), (items[1], at, po2, "mmHg")]

    chart = gas((780, 779), "11:00", 82) + gas((780, 779), "11:30", 64)
    chart.append((823, "18:00", 49, "%"))
    found = stay(tmp_path, chart, [*gas((50820, 50821), "10:46", 82), (50817, "18:06", 49, "%")])

    assert [(e["time"][11:16], e["site"]) for e in found.events[1:]] == [
        ("10:46", "arterial"),
        ("11:30", "arterial"),
        ("18:06", "mixed_venous"),
    ]


def test_sao2_and_spo2_stay_apart(tmp_path):
    found = stay(tmp_path, [(646, "10:00", 97, "%"), (834, "10:00", 91, "%")])

    assert (found.values("spo2_pct"), found.values("so2_pct")) == ([97], [91])


def test_patient_chooses_a_stay_which_takes_no_other_stays_rows(tmp_path):
    rows = [(211, "10:00", 80, "bpm")]

    assert stay(tmp_path, rows, patient="200").values("hr_bpm") == [80]
    assert stay(tmp_path, rows, patient="201").events == []


def test_a_missing_or_damaged_table_is_named(tmp_path):
    stay(tmp_path, [(211, "10:00", 80, "bpm")])
    path = tmp_path / "chartevents.csv.gz"
    path.write_bytes(path.read_bytes()[:-12])
    assert "chartevents.csv.gz is cut short" in convert(tmp_path).said
    (tmp_path / "ICUSTAYS.csv").unlink()
    assert "needs ICUSTAYS.csv" in convert(tmp_path).said


@pytest.mark.parametrize("born", ["2150-01-01 00:00:00", "31/12/2149", "31 Dec 2149"])
def test_a_newborns_items_are_read_and_its_sao2_is_an_oximeters(tmp_path, born):
    written(tmp_path / "PATIENTS.csv", "Subject Id,Gender,Dob", f"1.0,F,{born}")
    written(tmp_path / "D_ITEMS.csv", "row_id,itemid,label", "1,3655,Temp Skin [C]")
    values = {834: 74, 3312: 35, 3324: 29, 3325: 41, 8508: 22, 3655: 35, 3652: 98.6, 3580: 2.7}
    rows = [(item, "10:00", value, "") for item, value in values.items()]
    found = stay(tmp_path, [*rows, (4188, "10:00", 47, "inches")])
    case, vitals = found.events

    assert (case["weight_kg"], case["height_cm"], case["sex"]) == (2.7, 47, "female")
    assert case["age_days"] <= 1
    assert "circulation" not in case
    assert {name: value for name, value in vitals.items() if "_" in name} == {
        "spo2_pct": 74, "map_mmhg": 29, "sbp_mmhg": 41, "dbp_mmhg": 22, "temp_c": 37,
    }  # fmt: skip
    assert "items not used: '3655 Temp Skin [C]' (1)" in found.said


def test_an_item_number_that_a_spreadsheet_reformatted_is_still_read(tmp_path):
    rows = [("211.0", "10:00", 80, "bpm"), ('"220,045"', "11:00", 81, "bpm")]

    assert stay(tmp_path, rows).values("hr_bpm") == [80, 81]


@pytest.mark.parametrize("flag", ["1", "1.0"])
def test_a_value_that_was_marked_as_an_error_is_rejected(tmp_path, flag):
    stay(tmp_path)
    rows = (f"1,211,2150-01-01 10:0{n}:00,8{n},{error}" for n, error in enumerate((0, flag)))
    (tmp_path / "chartevents.csv.gz").unlink()
    written(tmp_path / "CHARTEVENTS.csv", "subject_id,itemid,charttime,valuenum,error", *rows)

    assert convert(tmp_path).values("hr_bpm") == [80]
