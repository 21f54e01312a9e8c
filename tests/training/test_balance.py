"""`validate balance` and `train balance`, and the figures that they report."""

import csv
import json

import numpy as np
import pytest

from oxywatch.errors import InputError
from oxywatch.models.balance.filtering import Filter
from oxywatch.models.balance.parameters import BalanceModel
from oxywatch.replay.recording import from_events, load
from oxywatch.replay.simulation.course import Truth
from oxywatch.training.balance.accuracy import Estimated
from oxywatch.training.balance.fit import refit
from oxywatch.training.balance.nights import SETTINGS, AlertTally, study
from oxywatch.training.balance.stays import evidence_of, predict_catheter, predict_gases
from tests.commands import Commands
from tests.places import SHARED
from tests.stories import START, at, event, infant, kit, scored


def unit(patients, nirs_per_point, seed=0):
    """Hourly charts of children whose venous saturation wanders, with a gas every three hours."""
    rng, events = np.random.default_rng(seed), []
    for number in range(patients):
        who, bias = f"p{number}", rng.normal(0, 4)
        events.append(infant(patient=who))
        for hour, svo2 in enumerate(np.clip(62 + rng.normal(0, 3, 24).cumsum(), 30, 85)):
            nirs = round(68 + bias + nirs_per_point * (svo2 - 62) + rng.normal(0, 0.3))
            events.append(event("vitals", 60 * hour, patient=who, spo2_pct=97, nirs_left_pct=nirs))
            if hour % 3 == 0:
                so2_pct = round(svo2 + rng.normal(0, 1))
                events.append(event("gas", 60 * hour, patient=who, site="svc", so2_pct=so2_pct))
    return events


def saved(events, path):
    path.write_text("".join(json.dumps(each) + "\n" for each in events))
    return path


def findings(folder):
    with (folder / "findings.csv").open(encoding="utf-8") as file:
        return {(row["section"], row["figure"]): row for row in csv.DictReader(file)}


def test_figures_worked_out_by_hand():
    true, mean = np.array([30, 38, 45, 60.0]), np.array([33, 44, 43, 60.0])
    estimated = Estimated(true, mean, np.full(4, 2.0), np.array([np.nan, 30, 38, 45]))

    assert estimated.rmse() == pytest.approx(((9 + 36 + 4) / 4) ** 0.5)
    assert estimated.rmse_beside_last_gas() == pytest.approx(((40 / 3) ** 0.5, (338 / 3) ** 0.5))
    assert (estimated.bias(), estimated.coverage()) == (1.75, 0.75)
    assert estimated.auroc(40) == 0.75  # of four pairs, 38 is ranked above 45
    assert np.isnan(estimated.auroc(20))
    lowest, *_, highest = estimated.calibration(40)
    assert lowest == pytest.approx((3, (0.0228 + 0.0668) / 3, 1 / 3), abs=1e-3)
    assert highest == pytest.approx((1, 0.9998, 1), abs=1e-3)


def test_an_alert_counts_if_it_stands_in_an_events_first_quarter_hour():
    def alert(rule, start, end=None):
        return {"rule": rule, "start": at(start)} | ({"end": at(end)} if end else {})

    def night(trouble, events_min):
        return Truth(
            course="first-night", phase=["icu"] * 720, trouble=trouble, events_min=events_min
        )

    tally, start_ms = AlertTally(), round(1000 * START.timestamp())
    alerts = [
        alert("o2_a", 70, 130),
        alert("o2_a", 200, 290),
        alert("map_low", 280),
        alert("o2_a", 416),
    ]
    tally.add(alerts, night("fever", [(100, 120), (300, 330), (400, 450)]), start_ms)
    tally.add(alerts, night("stable", []), start_ms)

    assert tally == AlertTally(events=3, warnings_min=[30], false_alerts=3, stable_days=0.5)


@pytest.mark.parametrize("setting", list(SETTINGS)[:3])
def test_simulated_children_are_estimated_better_than_by_their_last_gas(setting):
    estimated, _ = study(SETTINGS[setting], 16, 7, kit())

    ours, carried = estimated.rmse_beside_last_gas()
    assert estimated.auroc(40) > 0.9
    assert 0.8 < estimated.coverage() < 0.97
    assert ours < 0.85 * carried or "no venous gas" in setting


@pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="the public recordings are absent")
def test_real_catheters_are_estimated_no_worse_than_by_their_last_gas():
    frames = load([SHARED / "data" / "mimic3_demo"]).frames
    estimated = Estimated.joined([predict_catheter(kit().balance, frame) for frame in frames])

    ours, carried = estimated.rmse_beside_last_gas()
    assert len(estimated.true) > 1_100
    assert ours <= carried
    assert estimated.coverage() >= 0.8


def test_a_refit_sees_the_predictions_that_the_bedside_shows():
    events = unit(1, 0.7)
    [frame] = from_events(events).frames

    shown = [gas["predicted_so2_pct"] for gas in scored(events).rows("gases")]
    assert predict_gases(kit().balance, evidence_of(frame)).mean == pytest.approx(shown, abs=0.006)


def test_a_unit_whose_nirs_is_dull_but_steady_gets_a_model_that_serves_it_better(tmp_path):
    commands, path = Commands({}, tmp_path), tmp_path / "balance.json"
    commands.run(
        "train",
        "balance",
        saved(unit(12, 0.25), tmp_path / "a.jsonl"),
        "--out",
        tmp_path,
        "--quick",
    )
    others = saved(unit(8, 0.25, seed=1), tmp_path / "b.jsonl")
    commands.run("validate", "balance", others, "--out", tmp_path / "before")
    commands.run("validate", "balance", others, "--out", tmp_path / "after", "--model", path)
    commands.run("score", others, "--out", tmp_path, OXYWATCH_BALANCE_MODEL=str(path))

    model = BalanceModel.load(path)
    before, after = findings(tmp_path / "before"), findings(tmp_path / "after")
    assert model.monitors.cerebral_nirs.drift_sd < 2.5  # theirs has none
    assert after["venous gases", "predicted"]["ours"] == "64 of 64"
    rmse = ("venous gases", "RMSE, points")
    assert float(after[rmse]["ours"]) < 0.95 * float(before[rmse]["ours"])
    assert (tmp_path / "after" / "venous_gases.png").stat().st_size > 10_000
    assert model.version.startswith("balance-fitted-")
    assert model.version in (tmp_path / "minutes.csv").read_text()


def test_too_few_gases_are_refused():
    stays = list(map(evidence_of, from_events(unit(7, 0.7)).frames))

    with pytest.raises(InputError, match="these records have 56 from 7"):
        refit(stays, 1, lambda *_: None)


def test_records_that_cannot_check_the_estimate_say_what_is_lacking(tmp_path):
    path = saved([each for each in unit(1, 0.7) if each["type"] != "gas"], tmp_path / "a.jsonl")

    with pytest.raises(InputError, match="svc or mixed_venous"):
        Commands({}, tmp_path).run("validate", "balance", path, "--out", tmp_path)


def test_with_no_records_it_simulates(tmp_path, monkeypatch):
    monkeypatch.setattr("oxywatch.api.fitting._QUICK_NIGHTS", 2)
    Commands({}, tmp_path).run("validate", "balance", "--quick", "--out", tmp_path)

    assert {section for section, _ in findings(tmp_path)} == set(SETTINGS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "has format 2"),
        ({"model": "garix"}, "is not a balance model"),
        ({"gas_sd": 0}, "gas_sd"),
        ({"gas_error": 2}, "gas_error"),
    ],
)
def test_a_wrong_model_file_is_refused(change, message, tmp_path):
    path = tmp_path / "model.json"
    path.write_text(json.dumps({"model": "balance", "format": 1} | change))

    with pytest.raises(InputError, match=message):
        Filter(BalanceModel.load(path))
