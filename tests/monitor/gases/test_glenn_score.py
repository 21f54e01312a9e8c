import json
import re

import numpy as np
import pytest
from msgspec.structs import replace

from oxywatch.models.glenn.circulation import MECHANISMS
from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.monitor.gases.draws import WINDOWED, Draw, Reading
from oxywatch.monitor.gases.glenn_score import FIELDS, score_glenn
from tests.places import ROOT

PAGE = "".join(p.read_text(encoding="utf-8") for p in ROOT.glob("oxywatch/**/bedside/static/*.js"))
MODEL = GlennModel.load()
WELL = {"spo2_pct": 82.0, "hr_bpm": 125.0, "map_mmhg": 68.0, "glenn_mmhg": 11.0, "hb_g_dl": 16.0}


def gas(hour=24.0, so2_pct=55.0, site="svc", minutes=30, **changes):
    """A vital given as a list is its last minutes, oldest first; as None, it is absent."""
    series = {
        name: values if isinstance(values, list) else [values] * minutes
        for name, values in (WELL | changes).items()
        if values is not None
    }
    readings = {
        name: [Reading(value, float(len(values) - 1 - i)) for i, value in enumerate(values)]
        for name, values in series.items()
    }
    return Draw(
        time_ms=int(hour * 3_600_000),
        site=site,
        gas={} if so2_pct is None else {"so2_pct": so2_pct},
        circulation="glenn",
        latest={name: values[-1] for name, values in readings.items()},
        recent={name: values for name, values in readings.items() if name in WINDOWED},
    )


def high_resistance(**changes):
    return gas(**{"spo2_pct": 72.0, "glenn_mmhg": 18.0} | changes)


def well(hour=20.0, **changes):
    return gas(**{"hour": hour, "so2_pct": 70.0} | changes)


def score(draw, *earlier):
    return score_glenn(draw, earlier, MODEL)


def test_a_rise_in_glenn_pressure_points_to_pulmonary_resistance_and_says_so():
    row = score(high_resistance(atrial_mmhg=5.0), well(atrial_mmhg=5.0))

    assert row["present_pvr"] > 0.9
    assert row["p_none"] < 0.05
    assert row["most_likely"] == "raised pulmonary resistance"
    assert "ventricular" not in row["not_ruled_out"]
    assert row["drivers"].startswith("Glenn pressure 18.0 mmHg (baseline 11.0)")
    assert "baseline 4.0 h earlier, with an SVC gas" in row["inputs"]
    assert "thrombosis" in row["not_assessed"]
    assert "simulated" in row["model"]


@pytest.mark.parametrize("earlier", [[], [well(so2_pct=66.0)]], ids=["alone", "with a baseline"])
class TestAtTheBedside:
    def test_a_failing_ventricle_with_no_atrial_line_is_sent_for_an_echo(self, earlier):
        # An atrial pressure of 15, unmeasured, and a gradient of 5.
        failing = gas(spo2_pct=70.0, so2_pct=42.0, glenn_mmhg=20.0, hr_bpm=170.0, map_mmhg=52.0)

        row = score(failing, *earlier)

        assert row["not_ruled_out"].startswith("ventricular dysfunction")
        assert max(row["present_pvr"], row["p_pvr"]) < 0.5
        assert row["measure_next"].startswith("An echo")
        assert "Tamponade" in row["not_assessed"]

    def test_resistance_with_a_collateral_keeps_both(self, earlier):
        row = score(gas(spo2_pct=64.0, so2_pct=47.0, glenn_mmhg=17.0), *earlier)

        assert "resistance" in row["not_ruled_out"]
        assert "collateral" in row["not_ruled_out"]
        assert row["present_gas_exchange"] < 0.8

    @pytest.mark.parametrize(("spo2_pct", "so2_pct"), [(58.0, 41.0), (45.0, 26.0)])
    def test_deep_hypoxaemia_is_scored(self, earlier, spo2_pct, so2_pct):
        row = score(gas(spo2_pct=spo2_pct, so2_pct=so2_pct), *earlier)

        assert "gas exchange" in row["not_ruled_out"]

    @pytest.mark.parametrize(
        ("cause", "changes"),
        [
            ("hypovolaemia", {"glenn_mmhg": 7.0, "hr_bpm": 165.0, "map_mmhg": 48.0}),
            ("anaemia", {"hb_g_dl": 7.5}),
        ],
    )
    def test_a_cause_beyond_the_five_is_named(self, earlier, cause, changes):
        row = score(gas(spo2_pct=71.0, so2_pct=45.0, **changes), *earlier)

        assert row["not_ruled_out"].startswith(cause)
        assert max(row[f"{kind}_{name}"] for kind in ("p", "present") for name in MECHANISMS) < 0.8

    @pytest.mark.parametrize(("paco2_mmhg", "low"), [(27.0, 1), (45.0, 0)])
    def test_hyperventilation_is_read_from_an_arterial_gas(self, earlier, paco2_mmhg, low):
        arterial = replace(gas(23.9, site="arterial", spo2_pct=74.0), gas={"pco2_mmhg": paco2_mmhg})

        row = score(gas(spo2_pct=74.0, so2_pct=52.0), *earlier, arterial)

        assert row["present_low_paco2"] == pytest.approx(low, abs=0.1)
        assert f"PaCO2 {paco2_mmhg} mmHg (6 min old)" in row["inputs"]


def test_the_same_snapshot_reads_differently_against_different_baselines():
    now = gas(spo2_pct=70.0, so2_pct=53.0)

    same_extraction = score(now, well(spo2_pct=80.0, so2_pct=63.0))
    unchanged = score(now, well(spo2_pct=70.0, so2_pct=53.0))

    assert same_extraction["p_gas_exchange"] > 0.5
    assert same_extraction["p_none"] < 0.1
    assert unchanged["p_none"] > 0.5


def test_a_cause_that_was_there_at_the_baseline_is_not_called_none():
    row = score(high_resistance(glenn_mmhg=21.0), high_resistance(hour=20, glenn_mmhg=21.0))

    assert row["p_pvr"] > 0.8
    assert row["p_none"] < 0.3


def aged(draw, name, age_min):
    return replace(draw, latest=draw.latest | {name: Reading(draw.latest[name].value, age_min)})


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (gas(spo2_pct=97.0), "SpO2 97.0% is outside"),
        (gas(spo2_pct=30.0, so2_pct=15.0), "SpO2 30.0% is outside"),
        (high_resistance(hb_g_dl=3.0), "Hb 3.0 g/dL is outside"),
        (high_resistance(glenn_mmhg=250.0), "flushed"),
        (high_resistance(glenn_mmhg=[11.0] * 29 + [250.0]), "flushed"),
        (high_resistance(glenn_mmhg=[11.0] * 29 + [27.0]), "flush"),
        (high_resistance(glenn_mmhg=0.0), "open to air"),
        (high_resistance(glenn_mmhg=[11.0] * 29 + [0.0]), "open to air"),
        (high_resistance(map_mmhg=280.0), "MAP"),
        (high_resistance(glenn_mmhg=7.0, atrial_mmhg=14.0), "below atrial"),
        (high_resistance(glenn_mmhg=None), "No recent Glenn pressure"),
        (high_resistance(glenn_mmhg=None, cvp_mmhg=12.0), "lies in the SVC"),
        (high_resistance(spo2_pct=None), "No recent SpO2"),
        (aged(high_resistance(), "glenn_mmhg", 100), "stale, from 100 min"),
        (high_resistance(site="mixed_venous"), "not from the SVC"),
        (high_resistance(site=None), "not from the SVC"),
        (high_resistance(so2_pct=73.0), "may not be from the SVC"),
        (high_resistance(so2_pct=None), "no measured saturation"),
        (gas(spo2_pct=88.0, so2_pct=15.0), "unlike"),
        (replace(high_resistance(), circulation="fontan"), "needs a Glenn"),
        (replace(high_resistance(), circulation=None), "not recorded"),
        (replace(high_resistance(), phase="ecmo"), "ecmo"),
        (replace(high_resistance(), age_days=9000), "over 6 years"),
    ],
)
def test_it_gives_a_reason_in_place_of_a_number(draw, words):
    row = score(draw, well())

    assert row["status"] == "abstained"
    assert words in row["reason"]
    assert not any(name.startswith(("p_", "present_")) for name in row)
    assert "_" not in row["reason"]
    buttons = re.findall("“(.+?)”", row["reason"])
    assert buttons
    assert [b for b in buttons if f'"{b}"' not in PAGE] == []


def test_absent_optional_inputs_are_no_reason_to_abstain():
    row = score(high_resistance(hr_bpm=None, map_mmhg=None, hb_g_dl=None, minutes=1))

    assert row["most_likely"] == "raised pulmonary resistance"
    assert "MAP" not in row["inputs"]
    assert "no baseline" in row["inputs"]


def test_a_fresh_fall_is_not_averaged_with_the_minutes_before_it():
    row = score(gas(spo2_pct=[82.0] * 25 + [68.0] * 5, so2_pct=50.0))

    assert (row["spo2_pct"], row["averaged_min"]) == (68, 5)


def test_the_newest_of_a_few_charted_values_stands_when_it_differs():
    assert score(gas(spo2_pct=[82.0, 82.0, 68.0], so2_pct=50.0, minutes=3))["spo2_pct"] == 68


@pytest.mark.parametrize("artefact_mmhg", [250.0, 28.0, 0.0])
def test_an_earlier_flush_is_left_out_of_the_mean(artefact_mmhg):
    row = score(high_resistance(glenn_mmhg=[18.0] * 20 + [artefact_mmhg] + [18.0] * 9))

    assert (row["glenn_mmhg"], row["averaged_min"]) == (18, 30)


def test_the_baseline_is_the_child_at_their_best_and_not_the_last_gas():
    row = score(high_resistance(), well(hour=10), well(hour=18), high_resistance(hour=22))

    assert row["baseline_age_h"] == 6


def test_a_gas_with_a_faulty_line_or_from_before_the_operation_is_no_baseline():
    on_bypass = replace(well(hour=15, site="arterial"), phase="bypass")

    assert "baseline_age_h" not in score(high_resistance(), well(glenn_mmhg=200.0))
    assert "baseline_age_h" not in score(high_resistance(), well(hour=12), on_bypass)
    assert "baseline_age_h" not in score(high_resistance(), replace(well(), phase="pre_bypass"))


def test_the_vitals_of_an_arterial_gas_serve_as_a_baseline():
    row = score(high_resistance(), well(site="arterial", so2_pct=81.0))

    assert "without an SVC gas" in row["inputs"]


def test_a_co_oximeter_overrules_an_over_reading_pulse_oximeter():
    arterial = high_resistance(hour=23.9, site="arterial", so2_pct=72.0, spo2_pct=92.0)

    assert score(high_resistance(spo2_pct=92.0))["status"] == "abstained"
    assert "SaO2 72.0% (6 min old)" in score(high_resistance(spo2_pct=92.0), arterial)["inputs"]


def test_an_sao2_from_before_the_fall_is_not_used():
    assert "sao2_pct" not in score(high_resistance(), well(23.9, site="arterial", so2_pct=82.0))


def test_an_atrial_line_keeps_a_high_filling_pressure_from_passing_for_resistance():
    low, high = (score(high_resistance(atrial_mmhg=mmhg)) for mmhg in (5.0, 12.0))

    assert (low["gradient_mmhg"], high["gradient_mmhg"]) == (13, 6)
    assert high["p_pvr"] < 0.5 < low["p_pvr"]


def test_any_inputs_give_a_well_formed_row():
    rng = np.random.default_rng(0)
    centres = WELL | {"spo2_pct": 73.0, "atrial_mmhg": 5.0}

    def random_gas(hour, site):
        spread = rng.choice([0.02, 0.3])
        vitals = {
            name: (centre * rng.normal(1, spread, rng.integers(1, 31))).tolist()
            for name, centre in centres.items()
        }
        absent = {name: None for name in centres if rng.random() < 0.15}
        return gas(hour, rng.uniform(40, 75), site, **vitals | absent)

    rows = [
        score(random_gas(24, "svc"), random_gas(20, "svc"), random_gas(23.9, "arterial"))
        for _ in range(400)
    ]

    scored = [row for row in rows if row["status"] == "scored"]
    assert 20 < len(scored) < 380
    for row in rows:
        assert set(row) <= {field.name for field in FIELDS}
        assert {type(value) for value in row.values()} <= {str, int, float}
        assert json.loads(json.dumps(row, allow_nan=False)) == row
    for row in scored:
        assert sum(row[f"p_{name}"] for name in MECHANISMS) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("site", ["svc", "arterial"])
def test_a_pco2_in_kpa_is_not_hyperventilation(site):
    plain = high_resistance()
    slip = replace(plain, site=site, gas={"pco2_mmhg": 6.5} | (plain.gas if site == "svc" else {}))

    row = score(slip) if site == "svc" else score(plain, slip)

    assert row["present_low_paco2"] == score(plain)["present_low_paco2"]
    assert "PCO2 of 6.5 set aside" in row["inputs"]


def test_one_moved_transducer_gives_no_certainty():
    row = score(gas(spo2_pct=72.0, so2_pct=43.0, glenn_mmhg=4.0, hr_bpm=170.0), well())

    assert row["present_hypovolaemia"] <= 0.95
