import pandas as pd
import pytest

from tests.formats.files import DATA, convert, needs_data, written

EXPORT = DATA / "cdi500_abl800/PatLog_export.csv"
HEADER = (
    'Time;Sample #;Patient Id;Last Name;Sample type;"T" (°C);"tHb" (g/dL);"FIO2" (%);"pH";'
    'Error code;"pO2" (kPa);"tHb" (mmol/L);"pO2(T)" (kPa);'
)


def row(number, patient="7001234", kind="Arterial", fio2="40,0", error=""):
    start = f'"17.4.2026 11:{number:02}";"{number}";"{patient}";"Müller";"{kind}";33,0;15,0'
    return f'{start};{fio2};7,328;"{error}";12,0;6,2;9,0'


def export(tmp_path, *rows):
    return written(tmp_path / "log.csv", HEADER, *rows, end="\r\r\n", encoding="cp1250")


@needs_data
def test_every_named_sample_of_the_real_export_is_a_gas():
    table = pd.read_csv(EXPORT, sep=";", encoding="cp1250", dtype=str, index_col=False)
    table = table[table["Patient Id"].notna()].set_index("Sample #")
    po2 = pd.to_numeric(table["pO2 (mmHg)"].str.replace(",", "."), errors="coerce")
    found = convert(EXPORT, timezone="Europe/Prague")

    assert {e["sample"]: e["po2_mmhg"] for e in found.events if "po2_mmhg" in e} == dict(
        po2[po2.between(1, 800)]
    )
    assert len(found.events) == len(table) - found.said.count("gave no result") == 1884
    assert len(set(found.values("patient"))) == table["Patient Id"].nunique()
    assert not set(found.values("patient")) & set(table["Patient Id"])
    assert found.values("site").count("arterial") == sum(table["Sample type"] == "Arterial")


@needs_data
def test_one_patients_gases_and_cdi_log_share_a_timeline():
    log = EXPORT.with_name("2026027_cdi.log")
    found = convert(log, EXPORT, patient="2026027", timezone="Europe/Prague")
    [at] = [n for n, event in enumerate(found.events) if event.get("sample") == "2843"]
    gas, next_reading = found.events[at : at + 2]

    assert set(found.values("patient")) == {"2026027"}
    assert found.values("type").count("gas") == EXPORT.read_bytes().count(b';"2026027";') == 81
    assert (gas["time"], gas["po2_mmhg"], gas["hb_g_dl"]) == ("2026-04-14T14:54:00Z", 147, 9.8)
    assert (next_reading["type"], next_reading["time"][:16]) == ("cpb", "2026-04-14T14:54")


def test_the_measured_value_at_37_degrees_is_read_in_its_own_unit(tmp_path):
    [gas] = convert(export(tmp_path, row(1)), timezone="UTC").events

    assert gas["po2_mmhg"] == pytest.approx(90.0, abs=0.01)
    assert gas["hb_g_dl"] == pytest.approx(9.99, abs=0.01)
    assert (gas["ph"], gas["fio2"], gas["site"]) == (7.328, 0.4, "arterial")


def test_a_site_is_never_guessed_and_controls_reach_no_patient(tmp_path):
    kinds = ["Venous", "Mixed venous", "Not specified", "Proficiency Testing"]
    path = export(tmp_path, *(row(n, kind=kind) for n, kind in enumerate(kinds)))
    found, told = convert(path, timezone="UTC"), convert(path, timezone="UTC", site="svc")

    assert [event.get("site") for event in found.events] == ["other", "mixed_venous", None]
    assert told.values("site") == ["other", "mixed_venous", "svc"]
    assert found.reasons == [(5, "a quality-control sample")]


def test_a_default_fio2_is_left_out_and_a_questioned_value_says_so(tmp_path):
    path = export(tmp_path, row(1, fio2="21,0", error="(476) - Unstable;(210)"))
    [gas] = convert(path, timezone="UTC").events

    assert "fio2" not in gas
    assert (gas["ph"], gas["reason"]) == (7.328, "The analyser questioned ph")


def test_patients_stay_apart_and_their_names_and_numbers_stay_out(tmp_path):
    path = export(tmp_path, row(1), row(2, "7005678"), row(3, ""), row(4)[:50])
    found = convert(path, timezone="UTC")

    assert len(set(found.values("patient"))) == 2
    assert [line for line, _ in found.reasons] == [4, 5]
    everything = repr((found.events, found.recording.rejected, found.said))
    assert not any(word in everything for word in ("7001234", "7005678", "ller"))
    assert convert(path, timezone="UTC", patient="7005678").values("sample") == ["2"]
    assert "holds 2 patients" in convert(path, timezone="UTC", patient="p1").recording.failures[0]


def test_a_log_saved_by_a_spreadsheet_reads_the_same_and_unused_results_are_counted(tmp_path):
    clean = convert(export(tmp_path, row(21)), timezone="UTC")
    header = HEADER.replace('"pO2" (kPa)', "pO2\uff08kPa\uff09")
    saved = row(21, patient="7001234.0").replace('"21"', "21.0")

    assert (
        convert(written(tmp_path / "a.csv", header, saved), timezone="UTC").events == clean.events
    )
    assert "'pO2(T) (kPa)' (1)" in clean.said


MOVED = {
    "reversed": 'Error code;pO2 (mmHg);Error code;pH;Sample #;Time|;90;(476);7,3;1;17.4.2026 11:00',
    "one moved": 'Time;Sample #;pH;pO2 (mmHg);Error code;Error code|17.4.2026 11:00;1;7,3;90;(4);',
}  # fmt: skip


@pytest.mark.parametrize("lines", MOVED.values(), ids=MOVED)
def test_an_error_code_in_moved_columns_is_kept_and_blames_no_result(tmp_path, lines):
    [gas] = convert(written(tmp_path / "a.csv", *lines.split("|")), timezone="UTC").events

    assert (gas["ph"], gas["po2_mmhg"]) == (7.3, 90)
    assert gas["reason"] == "The analyser questioned a result, but moved columns hide which"


def test_in_moved_columns_a_typed_hb_never_passes_for_the_measured_one(tmp_path):
    lines = "tHb (g/dL);pH;tHb (g/dL);Sample #;Sample type;Time", "7,1;7,3;15;1;;17.4.2026 11:00"
    found = convert(written(tmp_path / "a.csv", *lines), timezone="UTC")

    assert (found.values("ph"), found.values("hb_g_dl")) == ([7.3], [])
    assert "which tHb was measured" in found.said
