"""The lung score beside the rest of the chart: venous blood, air, an old FiO2 and the duct."""

import pytest

from oxywatch.errors import InputError
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.results import Results
from oxywatch.monitor.times import MINUTE_MS, parse_ms
from oxywatch.replay.player import Player
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import last_revisions, score
from tests.stories import GAS, at, event, infant, kit, phase, pump, scored, vitals

SICK = GAS | {"fio2": 0.6, "so2_pct": 96, "hb_g_dl": 12}
WELL = GAS | {"hb_g_dl": 12}


def lung(*story, using=None, **case):
    return scored(infant(**case), *story, using=using).rows("vq")[-1]


def width(row):
    return row["shunt_pct_hi"] - row["shunt_pct_lo"]


def venous(minute, so2_pct=55, site="svc", **more):
    return event("gas", minute, site=site, so2_pct=so2_pct, **more)


def beside(*story):
    return lung(vitals(0, 90), event("gas", 60, **SICK), *story)


@pytest.mark.parametrize("site", ["svc", "mixed_venous"])
@pytest.mark.parametrize("minute", [50, 60, 70])
@pytest.mark.parametrize("svo2_pct", [45, 75])
def test_a_paired_venous_gas_gives_the_shunt_of_berggrens_equation(site, minute, svo2_pct):
    row = beside(venous(minute, svo2_pct, site))

    capillary = 1.39 * 12 + 0.003 * (0.6 * 713 - 42 / 0.85)
    artery, vein = 1.39 * 12 * 0.96 + 0.003 * 85, 1.39 * 12 * svo2_pct / 100 + 0.003 * 35
    admixture_pct = 100 * (capillary - artery) / (capillary - vein)
    assert (row["svo2_source"], row["svo2_used_pct"]) == (site, svo2_pct)
    assert row["venous_admixture_pct"] == pytest.approx(admixture_pct, abs=3)
    assert row["shunt_pct"] < row["venous_admixture_pct"]
    assert width(row) < width(beside())


def test_each_source_of_venous_saturation_is_trusted_as_far_as_it_deserves():
    catheter = [event("vitals", minute, svo2_pct=66) for minute in range(90)]
    nirs = [event("vitals", minute, nirs_left_pct=70) for minute in range(90)]
    sources = [venous(55, 66, "mixed_venous"), venous(60, 66), catheter, nirs]
    rows = [beside(*sources[best:]) for best in range(4)]

    assert [row["svo2_source"] for row in rows] == ["mixed_venous", "svc", "catheter", "estimate"]
    errors = [row["svo2_sd_pct"] for row in rows]
    assert errors == sorted(set(errors))


def test_an_earlier_venous_gas_serves_through_the_estimate_only_while_the_monitors_run():
    assert beside(venous(20))["svo2_source"] == "estimate"
    assert "svo2_source" not in lung(vitals(0, 21), venous(20), event("gas", 300, **SICK))


@pytest.mark.parametrize(
    "story",
    [
        [venous(80)],
        [venous(60, site="other")],
        [venous(60, 95)],
        [venous(62, sample="v"), event("gas", 62, received=70, sample="v", withdrawn=True)],
        [phase(63, "ecmo"), venous(70)],
        [pump(63, 90), venous(70)],
        [[each | {"received": venous(85)["time"]} for each in pump(63, 80)], venous(70)],
    ],
    ids=["too late", "site", "arterial", "withdrawn", "ECMO", "pump", "pump heard of late"],
)
def test_venous_blood_that_is_not_this_lungs_is_not_used(story):
    row = beside(*story)

    assert "svo2_source" not in row
    assert row["shunt_pct"] == beside()["shunt_pct"]


def profile(folder, name, text=""):
    path = folder / f"{name}.toml"
    path.write_text(f'format = 1\nname = "{name}"\nversion = 1\n{text}')
    return path


@pytest.mark.parametrize("barometric_mmhg", [760, 630, 560])
def test_a_shunt_of_3_per_cent_on_oxygen_reads_the_same_at_any_altitude(tmp_path, barometric_mmhg):
    # 3% of blood that lacks 5 mL/dL takes 50 mmHg of dissolved oxygen from the rest.
    gas = WELL | {"fio2": 1.0, "po2_mmhg": barometric_mmhg - 47 - 42 - 50}
    site = Kit.load(profiles=profile(tmp_path, "site", f"barometric_mmhg = {barometric_mmhg}"))
    row = lung(event("gas", 5, **gas), using=site)

    assert row["barometric_mmhg"] == barometric_mmhg
    assert row["shunt_pct"] == pytest.approx(3, abs=1.5)
    assert row["shunt_pct_lo"] < 3 < row["shunt_pct_hi"]


def test_one_profile_gives_the_pressure_for_all_and_the_journal_keeps_it(tmp_path):
    profile(tmp_path, "default", "barometric_mmhg = 630")
    profile(tmp_path, "neonatal")
    site = Kit.load(profiles=tmp_path)

    assert lung(event("gas", 5, **SICK), using=site, profile="neonatal")["barometric_mmhg"] == 630
    assert Kit.load().under(site.edition()).barometric_mmhg == 630


@pytest.mark.parametrize("other", [560, 84, 1013], ids=["another", "kPa", "hPa"])
def test_a_pressure_that_cannot_be_right_is_refused(tmp_path, other):
    profile(tmp_path, "default", "barometric_mmhg = 630")
    profile(tmp_path, "neonatal", f"barometric_mmhg = {other}")
    with pytest.raises(InputError, match="barometric_mmhg"):
        Kit.load(profiles=tmp_path)


def after_fio2(minutes, *story, then=100, now=100, **gas):
    """FiO2 is charted as 1, and the gas is that of a 3% shunt on 0.3."""
    spo2 = vitals(0, 10, spo2_pct=then), vitals(10, minutes + 1, spo2_pct=now)
    drawn = event("gas", minutes, **WELL | {"po2_mmhg": 135} | gas)
    return lung(event("vitals", 0, fio2=1.0), *spo2, drawn, *story)


def test_an_old_fio2_widens_the_interval_until_it_holds_the_weaned_lung():
    rows = [after_fio2(minutes) for minutes in (10, 30, 60, 300)]

    lows = [row["shunt_pct_lo"] for row in rows]
    assert lows == sorted(set(lows), reverse=True)
    assert lows[0] > 10 and lows[-1] < 3
    assert ["FiO2 may have changed" in row["note"] for row in rows] == [False, True, True, True]


@pytest.mark.parametrize(("then", "now"), [(100, 97), (96, 91), (88, 97)])
def test_a_change_of_spo2_since_an_old_fio2_asks_for_the_fio2(then, now):
    row = after_fio2(300, then=then, now=now)

    assert row["status"] == "abstained" and "enter the gas with its FiO2" in row["reason"]
    assert after_fio2(300, then=then, now=now, fio2=0.3)["shunt_pct"] < 8


def test_one_bad_spo2_is_no_change_of_fio2():
    assert after_fio2(300, event("vitals", 299.5, spo2_pct=60))["status"] == "scored"


def test_a_gas_that_is_scored_again_a_day_later_still_knows_the_spo2_of_its_fio2():
    day = vitals(301, 1_730, step=5), event("vitals", 295, received=1_725, rq=0.8)
    assert "SpO2 has gone" in after_fio2(300, *day, now=95)["reason"]


@pytest.mark.parametrize(
    "values",
    [
        {"po2_mmhg": 11.5, "so2_pct": 97},
        {"po2_mmhg": 28, "so2_pct": 99},
        {"po2_mmhg": 28, "pco2_mmhg": 9.5, "ph": 7.2},
        {"pco2_mmhg": 5.3},
    ],
)
def test_a_gas_in_kpa_is_challenged_and_gives_no_ratio(values):
    row = lung(event("gas", 5, **GAS | {"fio2": 0.6} | values))

    assert row["status"] == "abstained" and "kPa" in row["reason"]
    assert "pf_ratio_mmhg" not in row


def test_a_venous_sample_that_is_labelled_arterial_is_no_huge_shunt():
    gas = event("gas", 5, **SICK | {"po2_mmhg": 36, "so2_pct": 67})

    assert "check that the sample is arterial" in lung(vitals(0, 9), gas)["reason"]
    assert lung(vitals(0, 9, spo2_pct=72), gas)["shunt_pct"] > 35


def test_flow_through_the_duct_is_not_called_lung_shunt():
    def with_foot(spo2_pct):
        return lung(vitals(0, 9, spo2_pre_pct=97, spo2_post_pct=spo2_pct), event("gas", 5, **SICK))

    assert "across the duct" in with_foot(88)["reason"]
    assert with_foot(96)["status"] == "scored"


def test_the_score_says_that_it_counts_right_to_left_flow_and_where_that_is_likely():
    gas = event("gas", 5, **SICK)

    assert "right-to-left" in lung(gas)["note"]
    assert "before a repair" in lung(phase(1, "pre_bypass"), gas)["note"]
    assert "newborn" in lung(gas, age_days=3, weight_kg=3.2, height_cm=50)["note"]


def test_a_pair_has_the_same_revisions_however_the_frames_are_cut():
    # The FiO2 comes three seconds after the gas, so it revises the score only as the minute closes.
    arterial = event("gas", 5.5, **WELL), event("vitals", 5.5, received=5.55, fio2=0.6)
    recording = from_events([infant(), *vitals(0, 20), *arterial, venous(12)])
    player, engine, results = Player(recording), Engine(kit()), Results()
    for until_ms in range(parse_ms(at(1)), parse_ms(at(20)), MINUTE_MS):
        results.extend(engine.advance(Entry(player.until(until_ms))))

    [live], [whole] = last_revisions(results).rows("vq"), score(recording, kit()).rows("vq")
    assert live == whole and whole["revision"] == 3


@pytest.mark.parametrize("values", [{"po2_mmhg": 55}, {"po2_mmhg": 50, "so2_pct": 85}])
def test_a_pink_child_with_a_blue_gas_is_no_large_shunt(values):
    gas = event("gas", 5, **WELL | {"fio2": 1.0} | values)
    toddler = {"age_days": 730, "weight_kg": 12, "height_cm": 86}

    assert "sample is arterial" in lung(vitals(0, 9, spo2_pct=99), gas, **toddler)["reason"]
    assert lung(vitals(0, 9, spo2_pct=92), gas, **toddler)["status"] == "scored"


def test_an_output_and_a_venous_gas_that_break_ficks_law_each_keep_their_interval():
    # 40 mL/min of CO2 in 3 L/min leaves 86% in the veins, not 45%.
    flow = event("vitals", 59, cardiac_output_l_min=3, vco2_ml_min=40)
    blood = venous(60, 45, "mixed_venous")

    both = beside(flow, blood)

    assert both["shunt_pct_lo"] <= beside(blood)["shunt_pct_lo"]
    assert both["shunt_pct_hi"] >= beside(flow)["shunt_pct_hi"]
    assert "disagree" in both["note"]
    assert "disagree" not in beside(flow, venous(60, 86, "mixed_venous"))["note"]


def test_a_ductal_oximeter_shows_a_change_of_fio2_too():
    probe = [event("vitals", m, spo2_pre_pct=92 if m < 100 else 100) for m in range(201)]

    row = lung(event("vitals", 0, fio2=0.21), probe, event("gas", 200, **WELL))

    assert "SpO2 has gone from 92% to 100%" in row["reason"]


def test_blood_from_the_oxygenator_makes_no_pair_with_a_venous_gas_after_bypass():
    story = phase(1, "bypass"), event("gas", 55, **SICK), phase(58, "post_bypass"), venous(60)

    assert "gap_pct" not in scored(infant(), *story).rows("gases")[-1]


def test_a_mislabelled_venous_gas_does_not_displace_the_catheter():
    catheter = [event("vitals", minute, svo2_pct=66) for minute in range(90)]

    assert beside(catheter, venous(60, 95))["svo2_source"] == "catheter"


def test_a_phase_that_is_declared_late_parts_a_pair():
    pair = infant(), venous(55), event("gas", 60, **SICK)
    late = event("phase", 58, received=80, phase="ecmo")

    assert "gap_pct" in scored(*pair).rows("gases")[0]
    assert "gap_pct" not in scored(*pair, late).rows("gases")[0]
