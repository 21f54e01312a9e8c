import json
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from oxywatch.cli.main import app
from oxywatch.errors import InputError
from oxywatch.monitor.signals import SIGNALS, carried_by
from oxywatch.replay.simulation.scenarios import simulate

NAMES = ("routine", "low-flow", "norwood", "glenn", "ards", "ecmo", "first-night", "ward")
NOT_MEASURED = {"type", "patient", "time", "received", "site", "sample", "circulation", "bed"}
OPERATION = 'version = 1\n[[group]]\ncourse = "operation"\n'
NIGHT = OPERATION.replace("operation", "first-night")


def assert_valid(events):
    receipts = [e.get("received", e["time"]) for e in events]
    assert receipts == sorted(receipts)
    for event in events:
        if event["type"] in ("phase", "mark"):
            continue
        for name in event.keys() - NOT_MEASURED:
            assert name in carried_by(event["type"])
            assert type(event[name]) in (int, float)
            assert SIGNALS[name].refusal(event[name]) is None


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(NAMES),
    st.integers(0, 2**32),
    st.sampled_from([20, 45, 60, 3600]),
    st.floats(0, 10),
)
def test_events_are_possible_and_in_order_of_receipt(name, seed, interval_s, noise):
    assert_valid(simulate(name, seed=seed, interval_s=interval_s, noise=noise).events)


@pytest.mark.parametrize(
    "group",
    [
        'course = "operation"\nage_days = 1\nnadir_c = 16\nfault = "low_flow"\nsupply_ratio = 0.2',
        'course = "operation"\nnadir_c = 36\nfault = "demand_surge"\nonset_min = 20\nbuild_min = 1',
        'course = "norwood"\nage_days = 6600',
        'course = "ecmo"\nage_days = 1\nfault = "low_flow"\nonset_min = 20\nbuild_min = 1',
        'course = "glenn"\nseverity = 1',
        'course = "ards"\nshunt_pct = 0\nfinal_shunt_pct = 50\nbuild_min = 1',
        'course = "first-night"\nage_days = 33000\nresting_extraction = 0.6\nbuild_min = 1',
        'course = "first-night"\ntrouble = "bleeding"\npeak_extraction = 0.72\nbuild_min = 1',
        'course = "first-night"\nafter_bypass = true\nage_days = 1\nvenous_gas_min = 1',
    ],
)
@pytest.mark.parametrize("duration_min", [1, 14, 300])
def test_the_ends_of_every_range_give_possible_events(tmp_path, group, duration_min):
    path = tmp_path / "ends.toml"
    path.write_text(f"version = 1\nduration_min = {duration_min}\n[[group]]\n{group}")
    assert_valid(simulate(path, patients=3).events)


def test_a_seed_repeats_and_another_differs():
    assert simulate("routine", seed=3) == simulate("routine", seed=3)
    assert simulate("routine", seed=3).truth != simulate("routine", seed=4).truth


def test_truth_does_not_depend_on_sensors_or_on_other_patients():
    alone = simulate("low-flow").truth["low-flow-01"]
    assert simulate("low-flow", patients=3, interval_s=7, noise=2).truth["low-flow-01"] == alone


def test_noise_scales_the_sensor_error():
    clean, usual, noisy = (
        np.array([e["svo2_pct"] for e in simulate("low-flow", noise=n).events if "svo2_pct" in e])
        for n in (0, 1, 2.5)
    )
    assert np.std(noisy - clean) / np.std(usual - clean) == pytest.approx(2.5, rel=0.05)


def test_gases_have_their_own_names_and_arrive_minutes_after_the_draw():
    gases = [e for e in simulate("glenn", patients=2).events if e["type"] == "gas"]
    assert len({gas["sample"] for gas in gases}) == len(gases) > 4
    for gas in gases:
        delay = datetime.fromisoformat(gas["received"]) - datetime.fromisoformat(gas["time"])
        assert 60 < delay.total_seconds() < 240


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 2\nanything = 1", "version 2"),
        ('[[group]]\ncourse = "operation"', "version"),
        ("version = 1\ngroup = []", "group"),
        ("version = ", "TOML"),
        (OPERATION + "nadir = 20", "nadir"),
        (OPERATION + "nadir_c = [30, 20]", "nadir_c must lie from 16 to 36"),
        (OPERATION + "nadir_c = nan", "nadir_c"),
        (OPERATION + 'fault = "fire"', "fire"),
        (NIGHT + "chart_min = 0", "chart_min must lie from 1 to 240"),
        (NIGHT + 'circulation = "glenn"\ntrouble = "overcirculation"', "needs a mixing"),
    ],
)
def test_a_bad_scenario_file_is_refused_with_the_cause(tmp_path, text, cause):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=cause):
        simulate(path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scenario": "rutine"}, "routine"),
        ({"patients": 0}, "patients"),
        ({"seed": -1}, "seed"),
        ({"interval_s": 0}, "interval"),
        ({"noise": float("nan")}, "noise"),
        ({"start": datetime.fromisoformat("2027-01-04T08:00")}, "offset"),
        ({"patients": 5000, "interval_s": 1}, "limit"),
    ],
)
def test_bad_options_are_refused_with_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**{"scenario": "routine", **options})


def test_the_command_writes_events_and_truth(tmp_path):
    out, truth = tmp_path / "events.jsonl", tmp_path / "truth.json"
    options = ["--patients", "2", "--start", "2030-05-01T10:00:00+02:00", "--interval", "30"]
    result = CliRunner().invoke(
        app, ["simulate", "low-flow", *options, "--out", str(out), "--truth", str(truth)]
    )
    assert result.exit_code == 0
    events = [json.loads(line) for line in out.read_text().splitlines()]
    assert sorted({e["time"] for e in events})[:2] == [
        "2030-05-01T08:00:00Z",
        "2030-05-01T08:00:30Z",
    ]
    written = json.loads(truth.read_text())
    assert written["version"] == 1
    assert written["patients"]["low-flow-02"]["fault"] == "low_flow"
