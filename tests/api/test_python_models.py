"""The models on DataFrames, and the checks of `simulate`, `fit` and `validate`."""

import io

import numpy as np
import pandas as pd
import pytest

import oxywatch
from tests.commands import Commands
from tests.stories import PUMP, at

INDEX = pd.Index(["z", "a", "a"], name="bed")
TABLES = {
    "vq": {"FiO2": [0.4, 0.8, None], "ph": 7.35, "po2_mmhg": 75, "pco2_mmhg": 45},
    "glenn": {"spo2_pct": [72, 70, None], "hr_bpm": 126, "map_mmhg": 66.6, "hb_g_dl": 15.1}
    | {"glenn_mmhg": [17, 11, 11], "svc_so2_pct": 54.6},
}


@pytest.mark.parametrize("name", TABLES)
def test_a_gas_model_gives_the_commands_rows_under_the_same_index(tmp_path, name):
    frame, predict = pd.DataFrame(TABLES[name], INDEX), getattr(oxywatch, f"predict_{name}")
    frame.to_csv(tmp_path / "table.csv")
    printed = Commands({}, tmp_path).run("predict", name, tmp_path / "table.csv").stdout
    expected, before = pd.read_csv(io.StringIO(printed)).set_axis(INDEX), frame.copy()

    assert expected["status"].tolist() == ["scored", "scored", "abstained"]
    for given in (frame, frame.convert_dtypes(), frame.astype("category"), frame.astype("string")):
        pd.testing.assert_frame_equal(predict(given), expected, check_dtype=False)
    pd.testing.assert_frame_equal(frame, before)
    assert predict(frame.iloc[:0]).columns.tolist() == expected.columns.tolist()
    with pytest.raises(oxywatch.InputError, match="the DataFrame lacks"):
        predict(frame.iloc[:, 1:])


def test_a_cell_that_is_no_number_warns_and_costs_only_its_row():
    frame = pd.DataFrame(TABLES["vq"] | {"FiO2": 0.4, "ph": [7.3, "clotted", np.inf]}, INDEX)
    with pytest.warns(UserWarning, match="row a: ph is 'clotted'"):
        answers = oxywatch.predict_vq(frame)

    assert answers["status"].tolist() == ["scored", "abstained", "abstained"]


def test_garix_answers_each_row_of_interleaved_records_as_the_monitor_does():
    child = {"age_days": 180, "weight_kg": 7, "height_cm": 65}
    rows = [
        {"patient": name, "time": at(minute), **child, **PUMP | {"ci_l_min_m2": flow}}
        for minute in range(10)
        for name, flow in (("b", 2.0), ("a", 3.0))
    ]
    frame = pd.DataFrame([*rows, {}], index=range(100, 121)).iloc[::-1]
    answers, minutes = oxywatch.predict_garix(frame), oxywatch.score(frame).minutes

    assert answers.index.equals(frame.index)
    np.testing.assert_allclose(answers["do2i"], 13.4 * 10.1 * 0.995 * frame["ci_l_min_m2"], 1e-6)
    assert answers.loc[119, "oer_next"] == minutes.loc[9, "oer_next"] > 0
    assert answers.loc[120, "reason"] == "its minute has no sample that could be used"
    alone = oxywatch.predict_garix(frame.drop(columns="time"))
    for name in ("demand_vo2i", "required_oer", "oer"):
        np.testing.assert_allclose(alone[name], answers[name], atol=1e-4)


def test_the_balance_answers_each_row_or_says_what_it_needs():
    times = pd.date_range("2027-01-04 08:00Z", periods=30, freq="min")
    vitals = {"hr_bpm": 140, "spo2_pct": 97, "map_mmhg": 55, "age_days": 90, "weight_kg": 5}
    frame = pd.DataFrame(vitals, times)
    seen = frame.assign(nirs_cerebral_pct=65)
    answers, blind = oxywatch.predict_balance(seen), oxywatch.predict_balance(frame)

    assert answers.index.equals(times) and answers["svo2_est_pct"].notna().any()
    np.testing.assert_equal(
        *(t["svo2_est_pct"].to_numpy() for t in (answers, oxywatch.score(seen).minutes))
    )
    assert blind["svo2_est_pct"].isna().all() and "needs NIRS" in blind["reason"].iloc[-1]


@pytest.mark.parametrize(
    ("name", "arguments", "keywords", "words"),
    [
        ("simulate", ["appendix"], {}, "appendix"),
        ("simulate", ["routine"], {"patients": 2.5}, "whole number"),
        ("simulate", ["routine"], {"start": "soon"}, "not a time"),
        ("fit", [pd.DataFrame()], {}, "first name the model"),
        ("fit", ["balance"], {}, "a unit's records"),
        ("fit", ["vq", pd.DataFrame()], {}, "takes no records"),
        ("validate", ["garix"], {"exclude": ["a"]}, "`exclude` needs records"),
        ("validate", ["glenn"], {"model": "gone"}, "gone"),
        ("predict_vq", [[1, 2]], {}, "give a DataFrame"),
        ("predict_garix", [pd.DataFrame({"temp_c": [30]})], {}, "lacks age_days, weight_kg"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, monkeypatch, name, arguments, keywords, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(oxywatch.InputError, match=words):
        getattr(oxywatch, name)(*arguments, **keywords)


def test_a_models_columns_may_have_their_usual_names_and_units(tmp_path):
    plain = {"fio2": [0.4, 0.8], "ph": 7.35, "po2_mmhg": 75.006, "pco2_mmhg": 45}
    plain |= {"hb_g_dl": 7, "so2_pct": 94, "svo2_pct": 50}
    usual = {"FiO2": [40, 80], "pH": 7.35, "PaO2 (kPa)": 10, "PaCO2": 45, "PvO2": 30}
    frame = pd.DataFrame(usual | {"Hb (g/L)": 70, "SaO2": 94, "SvO2 (%)": 50})
    frame.to_csv(tmp_path / "table.csv")
    printed = Commands({}, tmp_path).run("predict", "vq", tmp_path / "table.csv").stdout
    expected = oxywatch.predict_vq(pd.DataFrame(plain))["shunt_pct"]
    child = pd.DataFrame({"Age (months)": [12], "Weight (g)": 9000, "Temp (°F)": 98.6})
    same = pd.DataFrame({"age_days": [365.25], "weight_kg": 9, "temp_c": 37})

    for answers in (oxywatch.predict_vq(frame), pd.read_csv(io.StringIO(printed))):
        np.testing.assert_allclose(answers["shunt_pct"], expected, atol=0.01, equal_nan=False)
    pd.testing.assert_frame_equal(oxywatch.predict_garix(child), oxywatch.predict_garix(same))


def test_a_column_whose_unit_is_in_doubt_is_never_dropped_unsaid():
    gas = pd.DataFrame(TABLES["vq"])
    with pytest.warns(UserWarning, match="'Hb' needs a unit"):
        pd.testing.assert_frame_equal(
            oxywatch.predict_vq(gas.assign(Hb=9)), oxywatch.predict_vq(gas)
        )


def test_a_venous_gas_is_not_scored_as_a_lung():
    gases = pd.DataFrame(TABLES["vq"] | {"FiO2": 0.4, "site": ["arterial", "svc", "Leeds"]})
    with pytest.warns(UserWarning, match="row 1: its PO2 is not arterial"):
        assert oxywatch.predict_vq(gases)["status"].tolist() == ["scored", "abstained", "scored"]
