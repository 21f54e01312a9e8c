"""`train vq`, `validate vq` and `predict vq`, and the file that passes between them."""

import csv

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

from oxywatch.cli.main import app
from oxywatch.errors import InputError
from oxywatch.models.lung.features import features
from oxywatch.models.lung.inputs import PAPER_INPUTS
from oxywatch.models.lung.network import FILE_NAME, PARAMETERS, VqNetwork
from oxywatch.models.runtime import WEIGHTS, open_onnx
from oxywatch.training.lung import cases
from oxywatch.training.lung.train import fit_network, to_onnx


@pytest.fixture(scope="module")
def lungs():
    drawn = cases.simulate(cases.adults, 1000, np.random.default_rng(5), paired_share=0.3)
    return cases.select(drawn, cases.in_test_range(drawn))


def run(*arguments):
    result = CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def predict(tmp_path, text, *options):
    (tmp_path / "gases.csv").write_text(text)
    return list(csv.DictReader(run("predict", "vq", tmp_path / "gases.csv", *options).splitlines()))


def test_exact_prediction_returns_each_lung_in_order(tmp_path, lungs):
    lines = [",".join(f"{lungs[name][i]:.8g}" for name in PAPER_INPUTS) for i in range(50)]
    rows = predict(tmp_path, "\n".join([",".join(PAPER_INPUTS), *lines]), "--exact")
    for name in PARAMETERS:
        assert [float(row[name]) for row in rows] == pytest.approx(lungs[name][:50], abs=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [(), ("--exact",)])
def test_a_bad_row_abstains_and_the_others_are_scored(tmp_path, options):
    rows = predict(
        tmp_path,
        "fio2,ph,po2_mmhg,pco2_mmhg,so2_pct,cardiac_output_l_min\n"
        "0.5,734,80,40,,\n0.5,7.4,80,40,,\n0.5,7.4,,40,,\n0.5,7.4,80,40,140,0\n50,7.4,-1,0,,\n",
        *options,
    )
    assert [row["status"] == "scored" for row in rows] == [False, True, False, True, False]
    assert "ph 734" in rows[0]["reason"] and rows[0]["shunt_pct"] == ""
    assert rows[3]["shunt_pct"] == rows[1]["shunt_pct"]
    assert "so2_pct 140 is outside 1 to 100 %, so set aside" in rows[3]["note"]
    assert ("not exact" in rows[1]["note"]) == bool(options)


@pytest.mark.parametrize("options", [(), ("--exact",)])
def test_a_table_with_no_rows_gives_none(tmp_path, options):
    assert predict(tmp_path, "fio2,ph,po2_mmhg,pco2_mmhg\n", *options) == []


def test_onnx_agrees_with_the_trained_network_and_a_seed_repeats_it(tmp_path):
    adults = cases.at_any_altitude(cases.adults, 0.5)
    lungs = cases.simulate(adults, 1000, np.random.default_rng(5), paired_share=0.3)
    first, again = (
        fit_network(lungs, 20, np.random.default_rng(6), lambda step, done: None) for _ in range(2)
    )
    assert to_onnx(first) == to_onnx(again)
    (tmp_path / FILE_NAME).write_bytes(to_onnx(first))
    seen = features(lungs)
    (outputs,) = open_onnx(tmp_path / FILE_NAME).run(None, {"features": seen})
    np.testing.assert_allclose(outputs, first.predict(seen), atol=1e-3, equal_nan=False)


def test_weights_that_are_absent_broken_or_newer_are_refused(tmp_path, lungs):
    with pytest.raises(InputError, match="cannot read"):
        VqNetwork.load(tmp_path)
    (tmp_path / FILE_NAME).write_text("not a network")
    with pytest.raises(InputError, match="cannot open"):
        VqNetwork.load(tmp_path).predict(lungs)
    model = onnx.load(WEIGHTS / FILE_NAME)
    onnx.helper.set_model_props(model, {"oxywatch_vq_format": "3"})
    onnx.save(model, tmp_path / FILE_NAME)
    with pytest.raises(InputError, match="format 3"):
        VqNetwork.load(tmp_path).predict(lungs)


def test_a_table_gives_its_air_pressure_by_column_or_by_option(tmp_path):
    table = "fio2,ph,po2_mmhg,pco2_mmhg,barometric_mmhg\n1,7.4,420,40,560\n1,7.4,420,40,\n"
    high, level = (float(row["shunt_pct"]) for row in predict(tmp_path, table))
    both = predict(tmp_path, table, "--barometric-mmhg", 560)

    assert high < level - 8
    assert [float(row["shunt_pct"]) for row in both] == [high, high]


def test_a_table_may_give_venous_blood_and_is_told_of_kpa_and_of_hpa(tmp_path):
    dark, bright, kpa, hpa = predict(
        tmp_path,
        "fio2,ph,po2_mmhg,pco2_mmhg,so2_pct,svo2_pct,barometric_mmhg\n"
        "0.6,7.4,80,40,96,45,\n0.6,7.4,80,40,96,80,\n0.6,7.4,11.5,40,97,,\n0.6,7.4,80,40,,,1013\n",
    )
    assert float(dark["shunt_pct"]) < float(bright["shunt_pct"]) - 10
    assert "kPa" in kpa["reason"] and "barometric_mmhg is outside" in hpa["reason"]


def test_a_quickly_trained_model_validates(tmp_path):
    run("train", "vq", "--quick", "--out", tmp_path)
    run("validate", "vq", "--quick", "--model", tmp_path, "--out", tmp_path)
    with (tmp_path / "findings.csv").open(encoding="utf-8") as file:
        ours = {(row["section"], row["figure"]): row["ours"] for row in csv.DictReader(file)}
    assert float(ours["Exact", "log_sd: 1 − R²"]) < 0.0014
    assert float(ours["Bedside", "the paper's ten: R²"].split(" / ")[0]) > 0.9
    assert ("Left out", "three peaks: flow and calorimetry") in ours
    plots = {path.stem for path in tmp_path.glob("*.png")}
    assert plots == {"bedside", "fio2", "replica", "shap"}
