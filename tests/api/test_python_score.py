"""`oxywatch.score` and `plot`, on what a notebook holds."""

import io
import subprocess
import sys
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import oxywatch
from oxywatch.monitor.tables import TABLES
from tests.commands import Commands
from tests.stories import infant, pump

TIMES = pd.date_range("2027-01-04 09:00", periods=12, freq="min", tz="Europe/Berlin")
NAIVE = {"timezone": ZoneInfo("Europe/Berlin")}


def wide():
    flow = [2.7] * 6 + [1.5] * 5 + [np.nan]
    values = {"Flow index": flow, "Hb (g/dL)": 10.1, "SaO2": 100, "Temp": 37.0}
    return pd.DataFrame({"time": TIMES, "patient": "a", **values})


def long():
    return wide().melt(["time", "patient"], var_name="parameter")


def test_importing_loads_nothing_until_a_name_is_used():
    code = "import oxywatch, sys; print(*(m for m in sys.modules if m.startswith(('oxy', 'num'))))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "oxywatch\n"
    assert all(callable(getattr(oxywatch, name)) for name in oxywatch.__all__)
    assert set(oxywatch.__all__) <= set(dir(oxywatch)) and not hasattr(oxywatch, "scores")


def test_every_table_equals_the_commands(tmp_path, monkeypatch):
    events = [e for name in ("low-flow", "glenn") for e in oxywatch.simulate(name).events]
    frame = pd.DataFrame(events).drop(columns="limits", errors="ignore")
    frame.loc[frame["hb_g_dl"].last_valid_index(), "hb_g_dl"] = 99
    monkeypatch.chdir(tmp_path)
    frame.to_csv("frame", index=False)
    Commands({}, tmp_path).run("score", "frame", "--format=csv", "--out", "command")
    result = oxywatch.score(frame, out="python")

    for name, table in result.tables.items():
        written = tmp_path / "command" / f"{name}.csv"
        times = [field.name for field in TABLES[name].fields if field.kind == "time"]
        texts = {field.name: "str" for field in TABLES[name].fields if field.kind == "text"}
        expected = pd.read_csv(written, dtype=texts)
        for column in times:
            expected[column] = pd.to_datetime(expected[column], utc=True).dt.as_unit("us")
        assert len(table), name
        pd.testing.assert_frame_equal(table, expected)
        assert (tmp_path / "python" / f"{name}.csv").read_bytes() == written.read_bytes()


FORMS = {
    "a DatetimeIndex": lambda: (wide().set_index("time").rename_axis(None), {}),
    "naive times": lambda: (wide().assign(time=TIMES.tz_localize(None)), NAIVE),
    "periods": lambda: (
        wide().drop(columns="time").set_axis(TIMES.tz_localize(None).to_period()),
        NAIVE,
    ),
    "times under any name": lambda: (wide().rename(columns={"time": "ts"}), {}),
    "times as objects": lambda: (wide().astype(object), {}),
    "a MultiIndex": lambda: (wide().set_index(["patient", "time"]), {}),
    "an index that is a column too": lambda: (wide().set_index("time", drop=False), {}),
    "concat's keys": lambda: (pd.concat({"a": wide().drop(columns="patient")}), {}),
    "a dictionary": lambda: ({"a": wide().drop(columns="patient")}, {}),
    "nullable": lambda: (wide().convert_dtypes(), {}),
    "Arrow": lambda: (wide().convert_dtypes(dtype_backend="pyarrow"), {}),
    "categorical": lambda: (wide().astype("category"), {}),
    "float32": lambda: (wide().astype({"Hb (g/dL)": "float32", "Flow index": "Float32"}), {}),
    "shuffled": lambda: (wide().sample(frac=1, random_state=0), {}),
    "a column of lists": lambda: (wide().assign(extra=[[1]] * 12), {}),
    "long": lambda: (long(), {}),
    "pivoted": lambda: (long().pivot(index=["patient", "time"], columns="parameter"), {}),
    "in two parts": lambda: ([wide().iloc[:5], wide().iloc[5:]], {}),
    "a unit as a keyword": lambda: (
        wide().rename(columns={"Hb (g/dL)": "Hb"}),
        {"unit": {"Hb": "g/dL"}},
    ),
    "elapsed": lambda: (
        wide().drop(columns="time").set_axis(TIMES - TIMES[0].normalize()),
        {"date": "2027-01-04", **NAIVE},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_dataframe_reads_the_same_in_every_form(form):
    data, options = FORMS[form]()
    result = oxywatch.score(data, **options)
    minutes = result.minutes

    assert (result.patients, len(result.rejected)) == (["a"], 0)
    assert minutes["time"].tolist() == TIMES.tolist()
    # 10 dL/L × 1.34 mL/g × 10.1 g/dL × the flow index
    np.testing.assert_allclose(minutes["do2i"], 135.34 * wide()["Flow index"], atol=1e-3)
    assert "o2_supply_low" in set(result.alerts["rule"])
    assert str(result.glenn["time"].dt.tz) == "UTC"


def test_events_may_come_from_a_generator_or_a_dataframes_records():
    events = [infant(), *pump(0, 5)]
    frame = pd.DataFrame(events).assign(time=lambda f: pd.to_datetime(f["time"]))
    plain, records = oxywatch.score(iter(events)), oxywatch.score(frame.to_dict("records"))

    assert (len(plain.minutes), len(records.rejected)) == (5, 0)
    pd.testing.assert_frame_equal(records.minutes, plain.minutes)


def test_what_was_skipped_rejected_or_unreadable_is_visible(tmp_path):
    frame = wide().assign(Sweep=1.0)
    frame.loc[2, "Temp"] = 370
    with pytest.warns(UserWarning, match="gone.csv") as warned:
        result = oxywatch.score([frame, tmp_path / "gone.csv"])

    assert warned[0].filename == __file__
    assert result.rejected[["patient", "line"]].to_numpy().tolist() == [["a", 4]]
    for text in ("1 patient.", "'Sweep' (12)", "370 is outside", "gone.csv"):
        assert text in repr(result)


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (wide().assign(time=TIMES.tz_localize(None)), {}, 'as in timezone="Europe/London"'),
        (wide().rename(columns={"Hb (g/dL)": "Hb"}), {}, 'give unit={"Hb": "g/dL"}'),
        (wide().drop(columns="time"), {}, "found no times"),
        (wide().iloc[:0], {}, "a header and no rows"),
        (pd.DataFrame(), {}, "no row of column names"),
        (pd.DataFrame(np.ones((3, 3))), {}, "no row of column names"),
        ([], {}, "nothing to read"),
        (None, {}, "not NoneType"),
        (np.ones((3, 3)), {}, "not ndarray"),
        ([{"type": "vitals"}], {}, "no usable event"),
        ("gone.csv", {}, "gone.csv: No such file"),
        (wide(), {"timezone": "Mars"}, "Mars is not known"),
        (wide(), {"date": "Monday"}, "not a day"),
        (wide(), {"profile": "gone.toml"}, "gone.toml"),
        (wide(), {"profile": 3}, "a path is needed"),
    ],
)
def test_bad_input_is_refused_in_pythons_words(data, options, words):
    with pytest.raises(oxywatch.InputError) as refused:
        oxywatch.score(data, **options)

    assert words in str(refused.value) and "--" not in str(refused.value)


def test_a_misspelt_option_is_named():
    with pytest.raises(TypeError, match="no option 'tz'"):
        oxywatch.score(wide(), tz="UTC")


def test_a_case_is_plotted_in_its_own_zone_with_its_alerts():
    both = pd.concat([wide(), wide().assign(patient="$b^$", Temp=30)])
    figure = oxywatch.plot(both, "a")
    figure.draw_without_rendering()
    course, supply, *_, last = figure.axes

    assert "o2_supply_low" in [label.get_text() for label in course.get_yticklabels()]
    assert np.nanmin(supply.lines[0].get_ydata()) == pytest.approx(135.34 * 1.5)
    assert any("09:0" in label.get_text() for label in last.get_xticklabels())
    oxywatch.plot(both, patient="$b^$").draw_without_rendering()
    with pytest.raises(oxywatch.InputError, match="name the patient to plot"):
        oxywatch.plot(both)


@pytest.mark.parametrize("index", [TIMES.astype(str), TIMES.time, TIMES.astype(object)])
def test_an_index_of_times_need_not_have_their_dtype(index):
    frame = wide().drop(columns="time").set_axis(index)

    assert oxywatch.score(frame, date="2027-01-04", **NAIVE).minutes["time"].tolist() == [*TIMES]


def test_a_table_that_is_no_dataframe_yet_is_told_so():
    for data in (wide().to_dict("list"), wide().to_dict("records"), io.StringIO("time,SaO2\n")):
        with pytest.raises(oxywatch.InputError, match="DataFrame"):
            oxywatch.score(data)


def test_the_tables_never_replace_an_input(tmp_path):
    wide().to_csv(path := tmp_path / "minutes.csv", index=False)
    with pytest.raises(oxywatch.InputError, match="would be overwritten"):
        oxywatch.score([path], out=tmp_path)
    assert len(pd.read_csv(path).columns) == len(wide().columns)


def test_a_list_of_dataframes_is_one_child_only_where_it_can_be():
    one = wide().drop(columns="patient")
    gases = pd.DataFrame({"time": TIMES[:1], "lactate_mmol_l": 2})
    halved = one.assign(**{"Flow index": one["Flow index"] / 2})
    minutes = oxywatch.score([one, halved]).minutes

    assert oxywatch.score([one, gases]).patients == ["frame"]
    assert oxywatch.score([one[:5], one[5:]]).patients == ["frame"]
    assert minutes.groupby("patient")["ci_l_min_m2"].max().to_dict() == {
        "frame 1": 2.7, "frame 2": 1.35,
    }  # fmt: skip


def test_a_sheet_read_with_its_title_keeps_its_date():
    rows = [["Date", pd.Timestamp("2027-01-04")], ["Time", "HR"], ["09:00", 120]]
    frame = pd.DataFrame(rows, columns=["Perfusion record", "Unnamed: 1"])

    assert oxywatch.score(frame, **NAIVE).minutes["time"].tolist() == [TIMES[0]]
