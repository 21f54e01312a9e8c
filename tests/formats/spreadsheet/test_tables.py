import hmac
import random
import sys
from datetime import UTC, date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

from oxywatch.cli.main import app
from oxywatch.errors import InputError
from oxywatch.formats.files.options import ReadOptions
from oxywatch.replay.event_files import to_events
from oxywatch.replay.recording import load

DAY = date(2027, 1, 4)
T0, T1 = "2027-01-04T08:00:00Z", "2027-01-04T08:01:00Z"
PLAIN = f"""Time,CI (L/min/m2),Hb [g/L],SaO2 (%),SvO2 (%),Temp (°F)
{T0},2.7,101,99.5,77.6,98.6
{T1},0,95,99,70,89.6
"""
PUMP = {"type": "cpb", "patient": "case"}
FIELDS = ("time", "ci_l_min_m2", "hb_g_dl", "sao2_pct", "svo2_pct", "temp_c")
EXPECTED = [
    PUMP | dict(zip(FIELDS, row, strict=True))
    for row in [(T0, 2.7, 10.1, 99.5, 77.6, 37), (T1, 0, 9.5, 99, 70, 32)]
]


class Read:
    def __init__(self, *paths, **options):
        self.recording = load(paths, ReadOptions(**options))
        self.events = list(to_events(self.recording.frames))
        self.failure = " ".join(self.recording.failures)
        self.notes = " ".join(self.recording.notes)
        self.rejected = [(row.get("line"), row["reason"]) for row in self.recording.rejected]

    def values(self, name):
        return [event[name] for event in self.events if name in event]

    def of(self, kind):
        envelope = ("type", "patient", "time")
        events = (event for event in self.events if event["type"] == kind)
        return [{k: v for k, v in event.items() if k not in envelope} for event in events]


@pytest.fixture
def read(tmp_path):
    def read(text, toml=None, **options):
        (tmp_path / "case.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        if toml is not None:
            options["map"] = tmp_path / "map.toml"
            options["map"].write_text(toml, encoding="utf-8")
        return Read(tmp_path / "case.csv", **options)

    return read


def timed(header, *rows):
    return f"Time,{header}\n" + "".join(
        f"2027-01-04T08:{n:02}:00Z,{r}\n" for n, r in enumerate(rows)
    )


def at_times(*times, header="Time"):
    return f"{header},HR\n" + "".join(f"{text},{100 + n}\n" for n, text in enumerate(times))


def times_by_row(result):
    return [event["time"] for event in sorted(result.events, key=lambda event: event["hr_bpm"])]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        PLAIN.replace(",", "\t").replace("\n", "\r"),
        "Perfusion record, theatre 2\nDate,4 January\n\n" + PLAIN.replace("\n", "\n,,,\n\n"),
        PLAIN.replace(",", " , ").replace("\n", ",\n"),
        "\n".join(PLAIN.splitlines()[n] for n in (0, 2, 0, 1)),
        f"{','.join(FIELDS)}\n{T0},2.7,10.1,99.5,77.6,37\n{T1},0,9.5,99,70,32",
        "time,ci,hb,sao2,svo2,temp\n,L/min/m²,g/L,%,%,degF\n" + PLAIN.partition("\n")[2],
        f"Time,CI,Hb,SaO2,SvO2,Temp\n{T0},2.7,101,0.995,77.6%,37\n{T1},0,95,0.99,70 %,32",
    ],
)
def test_a_pump_record_reads_the_same_however_it_was_saved(read, text):
    result = read(text)

    assert (result.events, result.rejected, result.notes) == (EXPECTED, [], "")


def test_a_long_table_reads_as_its_wide_one_in_any_order(read):
    header, *rows = (line.split(",") for line in PLAIN.splitlines())
    lines = [f"{row[0]},{n},{v}" for row in rows for n, v in zip(header[1:], row[1:], strict=True)]
    random.Random(1).shuffle(lines)

    result = read("\n".join(["Time,Parameter,Value", *lines, f"{T0},Urine,3"]))

    assert result.events == EXPECTED
    assert "parameters not used: 'Urine'" in result.notes


def test_a_long_table_may_give_each_row_its_own_unit(read):
    result = read(timed("Signal,Value,Unit", "Flow,1200,mL/min", "Flow,1.3,L/min"))

    assert result.values("flow_l_min") == [1.2, 1.3]


def test_a_workbook_is_read_by_what_its_cells_show(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Cover"])
    sheet = book.create_sheet("Pump")
    sheet.append(["Perfusion record"])
    sheet.append(["Date", *PLAIN.splitlines()[0].split(",")])
    sheet.append([DAY, time(8, 0), 2.7, 101, 0.995, "77,6", 98.6])
    sheet.append([DAY, time(8, 1), 0, 95, 99, 70, 89.6])
    sheet["E3"].number_format = "0.0%"
    book.save(tmp_path / "case.xlsx")

    result = Read(tmp_path / "case.xlsx", timezone="UTC")

    assert result.events == EXPECTED
    assert "sheets not used: 'Sheet'" in result.notes


def test_parquet_keeps_its_time_zone(tmp_path):
    frame = pd.DataFrame(EXPECTED).drop(columns=["type", "patient"])
    frame["time"] = pd.to_datetime(frame["time"]).dt.tz_convert("Asia/Kolkata")
    frame.set_index("time").to_parquet(tmp_path / "case.parquet")

    assert Read(tmp_path / "case.parquet").events == EXPECTED


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no row of column names"),
        (b"PK\x03\x04broken", "not readable as an .xlsx"),
        (b"PAR1broken", "not readable as Parquet"),
        (b"\xd0\xcf\x11\xe0", "save it as plain .xlsx"),
        (PLAIN.encode("cp1252"), "--encoding"),
        (PLAIN.encode("utf-16"), "--encoding"),
        ("Time,HR\n", "no rows"),
        ("Wann,Was\n1,2\n", "no times among 'Wann', 'Was'; --map"),
        (timed("Urine", 3), "no measurement"),
        (timed("HR,Note", '100,"open', "101,", "102,"), "line 2 is never closed"),
        (timed("Hb", 9.5), '--unit "Hb=g/dL" or --unit "Hb=mmol/L"'),
        (timed("PaO2", 40), '--unit "PaO2=mmHg" or --unit "PaO2=kPa"'),
        (timed("Weight,Age,HR", "7,6,100"), '--unit "Age=months"'),
        (timed("Flow (rpm)", 150), "no unit of Pump flow"),
        (timed("Flow (mL/min)", '"1,250"'), "--decimal"),
        (timed("Name,HR", "A,100", "B,100"), "several patients"),
        (at_times("2027-01-04 08:00"), "--timezone"),
        (at_times("03/04/2027 08:00Z"), "--day-order"),
        (at_times(0, 1, 2), '--unit "Time=UNIT"'),
        (at_times("00:30", header="Elapsed"), "mm:ss"),
        (at_times("03:00", "15:00", "09:00", "21:00", "06:00", "00:00", "18:00"), "sort the rows"),
    ],
)
def test_what_cannot_be_known_is_refused_with_its_cause_and_remedy(read, content, words):
    result = read(content)

    assert words in result.failure
    assert result.events == []


def test_options_settle_what_was_refused(read):
    assert read(PLAIN.encode("cp1252"), encoding="cp1252").events == EXPECTED
    assert read(timed("Hb", 6), units={"hb": "mmol/L"}).values("hb_g_dl") == [9.666]
    assert read(timed("Flow", '"1,250"'), decimal="point").values("flow_l_min") == [1.25]


def test_a_haematocrit_settles_the_unit_of_haemoglobin(read):
    assert read(timed("Hb,Hct", "10,30")).values("hb_g_dl") == [10]
    assert read(timed("Hb,Hct", "6,29")).values("hb_g_dl") == [9.666]


def test_other_cells_settle_what_a_comma_or_a_point_means(read):
    assert read(timed("Flow (mL/min),Temp", '"1,250",36.5')).values("flow_l_min") == [1.25]
    assert read(f"Time;Flow (mL/min);Temp\n{T0};1.250;36,5").values("flow_l_min") == [1.25]
    assert read(f"Time;Flow (L/min)\n{T0};1,250").values("flow_l_min") == [1.25]


LONDON = {"timezone": "Europe/London"}


@pytest.mark.parametrize(
    ("header", "times", "options", "expected"),
    [
        ("Time", ["23:59", "00:01"], {"date": DAY, **LONDON}, ["01-04T23:59", "01-05T00:01"]),
        ("Time", ["12:01 AM", "11:59 PM"], {}, ["01-02T00:01", "01-01T23:59"]),
        ("Time", ["06:00", "20:00"], {}, ["01-01T06:00", "01-01T20:00"]),
        ("Time", ["8:00", "16:00", "0:00", "8:00"], {},
         ["01-01T08:00", "01-01T16:00", "01-02T00:00", "01-02T08:00"]),
        ("Time", ["20270104 08:00"], LONDON, ["01-04T08:00"]),
        ("Time", ["00:10", "47:00"], {"date": DAY}, ["01-04T00:10", "01-05T23:00"]),
        ("Time (min)", [0, 90], {"date": DAY}, ["01-04T00:00", "01-04T01:30"]),
        ("elapsed_s", [60], {}, ["01-01T00:01"]),
        ("Elapsed (mm:ss)", ["75:00"], {}, ["01-01T01:15"]),
        ("Time", [1799049600], {}, ["01-04T08:00"]),
        ("Time", [46391.5], {"units": {"Time": "excel"}, **LONDON}, ["01-04T12:00"]),
        ("Time (UTC)", ["4 Jan 2027 08:00"], {}, ["01-04T08:00"]),
        ("Time", ["03/04/2027 08:00", "13/04/2027 08:00"], LONDON, ["04-03T07:00", "04-13T07:00"]),
        ("Time", ["03/04/27 08:00"], {"day_order": "mdy", **LONDON}, ["03-04T08:00"]),
        ("Time", ["01/04/2027 08:00"], {"date": DAY, **LONDON}, ["01-04T08:00"]),
        ("Time", ["2027-03-28 00:59", "2027-03-28 02:00"], LONDON, ["03-28T00:59", "03-28T01:00"]),
        (
            "Time",
            ["00:30", "01:00", "01:30", "01:00", "01:30", "02:00"],
            {"date": date(2027, 10, 31), **LONDON},
            ["10-30T23:30", *(f"10-31T{t}" for t in ("00:00", "00:30", "01:00", "01:30", "02:00"))],
        ),
    ],
)  # fmt: skip
def test_clock_and_elapsed_times_land_where_they_belong(read, header, times, options, expected):
    result = read(at_times(*times, header=header), **options)

    assert [text[5:16] for text in times_by_row(result)] == expected, result.failure


def test_times_without_a_date_say_where_they_were_put(read):
    assert "count from 2000-01-01T00:00Z; --date" in read(at_times("08:00")).notes


def test_a_time_that_summer_time_skipped_or_repeated_is_rejected(read):
    times = ("2027-03-28 01:30", "2027-10-31 01:30", "2027-11-01 09:00")

    result = read(at_times(*times), **LONDON)

    assert result.values("hr_bpm") == [102]
    assert "never occurred" in result.rejected[0][1]
    assert "occurred twice" in result.rejected[1][1]


@pytest.mark.parametrize("seed", range(20))
def test_shuffled_clock_times_keep_their_places_across_midnight(read, seed):
    chance = random.Random(seed)
    start = datetime(2027, 1, 4, chance.randrange(24), tzinfo=UTC)
    moments = [start + timedelta(minutes=m) for m in [0, *chance.sample(range(1, 600), 40)]]
    chance.shuffle(moments)

    result = read(at_times(*(f"{m:%H:%M}" for m in moments)), date=DAY, timezone="UTC")

    assert times_by_row(result) == [f"{m:%Y-%m-%dT%H:%M:%SZ}" for m in moments]


def test_one_time_that_is_twelve_hours_out_does_not_add_a_day(read):
    times = ["13:00", "13:05", "13:10", "01:15", *(f"13:{m}" for m in range(20, 60, 5))]

    result = read(at_times(*times), date=DAY, timezone="UTC")

    assert times_by_row(result) == [f"{DAY}T{time}:00Z" for time in times if time != "01:15"]
    assert len(result.rejected) == 1


def test_zeros_and_dashes_are_missing_but_a_stopped_pump_or_heart_is_a_value(read):
    result = read(
        timed("Pump flow (L/min),SvO2,Temp (°F),HR,CVP", "0,0,0,0,0", "1,---,n/a,90,0", "1,,-,,4")
    )

    assert result.of("cpb") == [{"flow_l_min": 0}, {"flow_l_min": 1}, {"flow_l_min": 1}]
    assert result.of("vitals") == [
        {"hr_bpm": 0, "cvp_mmhg": 0},
        {"hr_bpm": 90, "cvp_mmhg": 0},
        {"cvp_mmhg": 4},
    ]
    assert result.rejected == []


def test_a_bad_cell_costs_only_itself_and_unused_columns_are_named(read):
    result = read(timed("HR,MAP,Urine", "high,50,1", "120,5000,2"))

    assert result.of("vitals") == [{"map_mmhg": 50}, {"hr_bpm": 120}]
    assert [line for line, _ in result.rejected] == [2, 3]
    assert "columns not used: 'Urine' (2)" in result.notes


def test_patient_size_age_and_phase_columns_become_events_when_they_change(read):
    header = "Patient,Weight (lb),Age,Phase,HR"
    result = read(
        timed(header, "a,22,6 months,Pre-bypass,90", "b,,,,80", "a,22,,CPB,91", "a,,,CPB,92")
    )

    assert result.of("case") == [{"weight_kg": pytest.approx(9.979, abs=1e-3), "age_days": 182.625}]
    assert result.values("phase") == ["pre_bypass", "bypass"]
    assert [frame.patient for frame in result.recording.frames] == ["a", "b"]


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("Nasopharyngeal Temperature (°C)", "temp_c"),
        ("Venous O2 saturation (%)", "svo2_pct"),
        ("Arterial line temp", "arterial_temp_c"),
        ("SVC saturation", "so2_pct"),
        ("Sv02 %", "svo2_pct"),
    ],
)
def test_long_short_and_mistyped_names_are_recognised(read, header, name):
    assert read(timed(header, "36")).values(name) == [36]


def test_room_air_is_an_fio2(read):
    assert read(timed("FiO2 (%)", "40", "RA", "Room air")).values("fio2") == [0.4, 0.21, 0.21]


def test_record_numbers_tell_patients_apart_only_as_keyed_pseudonyms(read, monkeypatch):
    monkeypatch.setenv("OXYWATCH_PSEUDONYM_KEY", "sixteen characters")

    result = read(timed("MRN,HR", "123,100", "456,101"))

    digests = (hmac.digest(b"sixteen characters", n, "sha256") for n in (b"p:123", b"p:456"))
    assert result.values("patient") == [f"p-{digest[:8].hex()}" for digest in digests]


def test_a_table_of_events_keeps_each_rows_type(read):
    result = read(timed("type,hb_g_dl,site,what", "cpb,9,,", "gas,10,svc,", "mark,,,clamp_on"))

    assert result.of("cpb") == [{"hb_g_dl": 9}]
    assert result.of("gas") == [{"hb_g_dl": 10, "site": "svc"}]
    assert result.of("mark") == [{"what": "clamp_on"}]


def test_a_gas_drawn_on_bypass_is_a_gas_and_the_pump_keeps_its_values(read):
    result = read(timed("CI,PaO2 (mmHg),pH,PaCO2 (kPa)", "2.4,200,,", "2.5,210,7.4,4"))

    assert result.values("pao2_mmhg") == [200, 210]
    gas = {"site": "arterial", "ph": 7.4, "po2_mmhg": 210, "pco2_mmhg": pytest.approx(30, abs=0.01)}
    assert result.of("gas") == [gas]


def test_a_clock_that_jumps_back_does_not_start_a_new_day(read):
    result = read(at_times("09:10", "09:11", "09:12", "08:00", "08:01"), date=DAY, timezone="UTC")

    assert {text[:10] for text in times_by_row(result)} == {"2027-01-04"}
    assert "step back" in result.notes


def test_rows_shorter_or_longer_than_the_header_are_rejected_not_shifted(read):
    result = read(
        timed("HR,SpO2,MAP", "120,95,50", "95,50", "120,9,5,50", "121,96,51", "122,97,52")
    )

    assert result.values("hr_bpm") == [120, 121, 122]
    assert [line for line, _ in result.rejected] == [3, 4]


def test_rows_may_leave_out_a_last_column_that_is_mostly_empty(read):
    result = read(timed("HR,Lactate (mmol/L),Note", "120", "121,2.5,drawn", "122"))

    assert (result.values("hr_bpm"), result.rejected) == ([120, 121, 122], [])


def test_one_name_twice_needs_a_map_to_choose(read):
    text = timed("Temp,Temp", "36,28")

    assert "'Temp' and 'Temp #2' both give temp_c" in read(text).failure
    assert read(text, '[columns]\nTemp = "ignore"').values("temp_c") == [28]


def test_a_year_alone_or_a_misordered_date_is_not_read_as_a_date(read):
    result = read(at_times("2027 08:00", "2027-31-01 08:00", "2027-01-31 08:00"), timezone="UTC")

    assert result.values("hr_bpm") == [102]
    assert [line for line, _ in result.rejected] == [2, 3]
    assert "both" in read(at_times("13/01/2027 08:00Z", "01/14/2027 08:00Z")).failure


def test_fio2_may_mix_fractions_and_percentages_but_not_typos_or_torr(read):
    result = read(timed("FiO2", 0.4, 50, 5, 1, 100, 400))

    assert result.values("fio2") == [0.4, 0.5, 1, 1]
    assert [line for line, _ in result.rejected] == [4, 7]
    assert "no unit of FiO2" in read(timed("FiO2 (torr)", 0.4)).failure


def test_celsius_and_fahrenheit_under_each_others_label_are_rejected(read):
    result = read(timed("Temp (°C),Arterial temp (°F),HR", "98.6,37,90", "99,36.5,91"))

    assert result.values("temp_c") == result.values("arterial_temp_c") == []
    assert '--unit "Temp (°C)=°F"' in result.notes
    assert len(result.rejected) == 4


def test_a_site_in_another_row_counts_and_no_site_is_never_arterial(read):
    rows = [f"{T0},Specimen,VEN", f"{T0},pO2 (mmHg),40", f"{T1},pO2 (mmHg),90"]
    text = "\n".join(["Time,Test,Result", *rows])

    assert read(text).of("gas") == [{"site": "other", "po2_mmhg": 40}, {"po2_mmhg": 90}]
    assert "--site" in read(text).notes
    assert read(text, site="arterial").values("site") == ["other", "arterial"]


def test_a_rows_own_site_overrules_an_arterial_header(read):
    result = read(timed("Site,PaO2 (mmHg),pH", "SVC,35,7.3", "odd,30,7.3"))

    assert result.values("site") == ["svc", "other"]


def test_sao2_and_spo2_stay_apart(read):
    result = read(timed("SaO2,SpO2", "91,97"))

    assert result.of("vitals") == [{"spo2_pct": 97}]
    assert result.of("gas") == [{"site": "arterial", "so2_pct": 91}]


def test_fractions_of_a_second_and_offsets_are_kept(read):
    result = read(at_times("2027-01-04T16:00:00.250+08:00", "20270104030001.5-0500"))

    assert times_by_row(result) == ["2027-01-04T08:00:00.250Z", "2027-01-04T08:00:01.500Z"]


FOREIGN = "Wann;Fluss;Ort;Druck [kPa]\n03.04.2027 10:00;1200;KE;12\n"
MAP = """timezone = "Europe/Berlin"
day_order = "dmy"
[columns]
Wann = "time"
Fluss = { signal = "flow_l_min", unit = "mL/min" }
Ort = "site"
"Druck [kPa]" = "po2_mmhg"
[words]
KE = "arterial"
"""


def test_a_map_names_columns_units_words_and_the_clock(read):
    result = read(FOREIGN, MAP)

    assert result.of("cpb") == [{"flow_l_min": 1.2}]
    assert result.of("gas") == [{"site": "arterial", "po2_mmhg": pytest.approx(90, abs=0.01)}]
    assert set(result.values("time")) == {"2027-04-03T08:00:00Z"}


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("version = 2", "newer oxywatch"),
        ("[columns", "map.toml"),
        ("zone = 1", "unknown field `zone`"),
        ('[columns]\nA = "flux"', "'flux', which is not one of"),
        ('day_order = "ydm"', "dmy, mdy"),
    ],
)
def test_a_faulty_map_is_refused(read, toml, words):
    assert words in read(PLAIN, toml).failure


def test_a_drafted_map_leaves_doubts_open_and_works_once_they_are_settled(read, tmp_path):
    text = timed('Hb,"Odd ""one""",Temp (°F),Flow (mL/min)', "9.5,1,98.6,900")
    read(text)
    draft = CliRunner().invoke(app, ["draft-map", str(tmp_path / "case.csv")]).stdout

    assert "states no unit" in read(text, draft).failure
    settled = read(text, draft.replace('"?"', '"g/dL"'))
    assert settled.of("cpb") == [{"flow_l_min": 0.9, "hb_g_dl": 9.5, "temp_c": 37}]


def test_files_of_one_case_merge_with_an_offset_for_each_clock(tmp_path):
    (tmp_path / "pump.csv").write_text(timed("CI", 2.4))
    (tmp_path / "gas.csv").write_text(timed("PaCO2 (mmHg)", 40))
    (tmp_path / "notes.md").write_text("not a recording")

    result = Read(tmp_path, patient="p", offsets_s={"gas.csv": 60})

    assert [(e["type"], e["time"]) for e in result.events] == [("cpb", T0), ("gas", T1)]
    assert len(result.recording.frames) == 1
    with pytest.raises(InputError, match="not one of the inputs"):
        Read(tmp_path, offsets_s={"other.csv": 1})


def test_a_missing_library_is_named_with_its_install_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)

    assert 'pip install ".[readers]"' in read(b"PK\x03\x04").failure


def test_a_long_file_reports_progress_as_it_is_read(tmp_path):
    rows = "".join(f"{second},100\n" for second in range(50_000))
    (tmp_path / "long.csv").write_text("Time (s),HR\n" + rows)
    heard = []

    load([tmp_path / "long.csv"], report=lambda step, done: heard.append(done))

    assert heard == sorted(heard)
    assert len({done for done in heard if 0 < done < 1}) >= 3


def test_a_databases_placeholder_dates_cost_only_their_rows(read):
    result = read(at_times("9999-12-31 24:00", "0001-01-01 00:00", "2027-01-04 08:00"), **LONDON)

    assert result.values("hr_bpm") == [102]
    assert [line for line, _ in result.rejected] == [2, 3]
