import csv
import io
import json
import re
from itertools import pairwise

import numpy as np
import pytest
from typer.testing import CliRunner

from oxywatch.cli.main import app
from oxywatch.errors import InputError
from oxywatch.models.garix.model import Garix
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from oxywatch.replay.simulation.scenarios import simulate
from oxywatch.training.garix.accuracy import accuracy
from oxywatch.training.garix.design import usable_minutes
from oxywatch.training.garix.records import pump_runs

WHAT_IF = "what-if --age-days 180 --weight-kg 7 --ci 2.5 --hb 10 --sao2 100 --temp 37"


def run(*arguments, **settings):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **settings)


def table(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8"))))


def write(events, path):
    path.write_text("\n".join(map(json.dumps, events)))
    return path


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    events = simulate("routine", patients=45, seed=21).events
    return write(events, tmp_path_factory.mktemp("garix") / "records.jsonl")


@pytest.mark.parametrize("noise", [0.5, 2.5])
def test_the_monitors_intervals_cover_other_physiology_nine_minutes_in_ten(noise):
    recording = from_events(simulate("routine", patients=30, seed=22, noise=noise).events)
    rows = score(recording).rows("minutes")
    inside = [
        now["oer_next_lo"] <= then["oer"] <= now["oer_next_hi"]
        for now, then in pairwise(rows)
        if "oer_next" in now and "oer" in then and then["phase"] == "bypass"
    ]
    assert 0.87 <= np.mean(inside) <= 0.93

    found = accuracy(Garix.load(), pump_runs(recording))
    assert found.minutes == len(inside)
    # Rows are rounded, so a minute that lies on an interval's edge may fall either way.
    assert found.coverage == pytest.approx(np.mean(inside), abs=1.5 / len(inside))
    assert found.planned_10.model < found.planned_10.persistence


def test_training_leaves_out_arrest_and_cerebral_perfusion():
    simulation = simulate("norwood", patients=1, seed=3)
    (truth,) = simulation.truth.values()
    start = int(simulation.start.timestamp()) // 60
    used = [
        truth.phase[minute - start]
        for r in pump_runs(from_events(simulation.events))
        for minute in r.perfusion.minute[~np.isnan(r.perfusion.oer)]
    ]
    assert "cerebral_perfusion" in truth.phase
    assert set(used) - {"weaning"} == {"bypass"}  # a wean's first minute may be at full flow


def test_training_skips_a_mistyped_weight_until_it_is_corrected():
    events = simulate("norwood", patients=1, seed=3).events
    case, others = events[0], events[1:]
    mistyped = [case | {"weight_kg": 32}, *others]
    corrected = [*mistyped, case | {"corrects": True, "time": others[-50]["time"], "sex": "female"}]

    right, wrong, fixed = (pump_runs(from_events(x)) for x in (events, mistyped, corrected))

    assert sum(map(usable_minutes, wrong)) == 0
    assert sum(map(usable_minutes, fixed)) == sum(map(usable_minutes, right)) > 0
    assert fixed[0].female


def test_a_model_fitted_to_records_scores_them_once_the_setting_names_it(records, tmp_path):
    (tmp_path / "injured.txt").write_bytes("\ufeffroutine-02\r\n\r\n routine-05\r\nother".encode())

    trained = run(
        "train", "garix", records, "--exclude", tmp_path / "injured.txt", "--out", tmp_path
    )

    model = Garix.load(tmp_path / "garix.json")
    assert "Left out: 2 of 3" in trained.stderr
    assert model.provenance.figures["operations"] == 43
    assert "routine" not in (tmp_path / "garix.json").read_text()
    one = write(simulate("routine", patients=1).events, tmp_path / "one.jsonl")
    run("score", one, "--out", tmp_path, env={"OXYWATCH_GARIX_MODEL": str(tmp_path / "garix.json")})
    assert {row["model"] for row in table(tmp_path / "minutes.csv")} == {model.version}


def test_a_refused_fit_leaves_the_last_model_alone(tmp_path):
    few = write(simulate("routine", patients=2).events, tmp_path / "few.jsonl")
    (tmp_path / "site.json").write_text("the last model")
    with pytest.raises(InputError, match="too little data"):
        run("train", "garix", few, "--out", tmp_path / "site.json")
    assert (tmp_path / "site.json").read_text() == "the last model"


def test_a_list_that_leaves_nobody_out_is_taken_for_a_mistake(records, tmp_path):
    (tmp_path / "injured.txt").write_text("routine-02,2\n")
    with pytest.raises(InputError, match="names a patient"):
        run("train", "garix", records, "--exclude", tmp_path / "injured.txt", "--out", tmp_path)


def test_validate_labels_calibration_targets_and_draws_its_plots(tmp_path):
    run("validate", "garix", "--quick", "--out", tmp_path)
    findings = {row["figure"]: row for row in table(tmp_path / "findings.csv")}
    for figure in ("κ", "Q10", "best N", "OER at baseline", "bootstrap a"):
        assert findings[figure]["note"] == "calibration target"
    assert "against" in findings["RMSE at 1 minute against persistence"]["ours"]
    plots = {"demand", "lags", "residuals", "importance", "steps", "fox82"}
    assert {path.stem for path in tmp_path.glob("*.png")} == plots


def test_validate_on_records_calls_nothing_a_calibration_target(records, tmp_path):
    run("validate", "garix", records, "--quick", "--out", tmp_path)
    findings = table(tmp_path / "findings.csv")
    assert findings[0]["ours"].startswith("45;")
    assert not any("calibration" in row["note"] for row in findings)


def test_what_if_prints_the_path_and_the_flow_that_the_alert_would_accept():
    result = run(*WHAT_IF.split(), "--svo2", 75, "--to-ci", 2, "--minutes", 5)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [row["do2i"] for row in rows] == ["335", *["268"] * 5]
    assert rows[0]["oer"] == rows[-1]["oer_held"] == "0.25"
    assert float(rows[-1]["oer"]) > 0.26
    # The child takes up a quarter of 335. The alert ends at 0.32, and a litre holds 134 mL.
    assert float(rows[-1]["required_oer"]) == pytest.approx(83.75 / 268, rel=0.03)
    advised = float(re.search(r"a flow index of ([\d.]+) at Hb 10.0", result.stderr)[1])
    assert 83.75 / 0.32 / 134 < advised < 1.07 * 83.75 / 0.32 / 134
    assert "never validated on patients" in result.stderr


@pytest.mark.parametrize("measured", ["", "--svo2 30"])
def test_what_if_still_advises_a_child_too_short_to_forecast(measured):
    result = run(*WHAT_IF.split(), "--ci", 0.8, *measured.split())
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert {row["oer"] + row["oer_held"] for row in rows} == {""}
    advised = float(re.search(r"a flow index of ([\d.]+) at", result.stderr)[1])
    assert advised == pytest.approx(1.03 * float(rows[0]["alert_demand_vo2i"]) / 0.32 / 134, 0.01)
    assert advised > 1.6


def test_what_if_takes_fully_saturated_venous_blood_in_the_cold_as_unmeasured():
    cold = *WHAT_IF.split(), "--temp", 18, "--to-temp", 30
    assert run(*cold, "--svo2", 100).stdout == run(*cold).stdout


def test_what_if_doubts_a_weight_that_does_not_fit_the_age():
    assert "70 kg" in run(*WHAT_IF.split(), "--weight-kg", 70).stderr


def test_what_if_names_no_impossible_hb():
    assert "Transfusion alone cannot" in run(*WHAT_IF.split(), "--to-ci", 0.5).stderr


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("--to-hb 100", "hb_g_dl 100 is outside"),
        ("--svo2 100", "below SaO2"),
        ("--to-ci nan", "outside"),
        ("--oer-limit 30", "fraction"),
        ("--minutes 100000", "1 to 600"),
    ],
)
def test_what_if_refuses_impossible_settings(extra, cause):
    with pytest.raises(InputError, match=cause):
        run(*WHAT_IF.split(), *extra.split())
