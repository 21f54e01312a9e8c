import pytest

from oxywatch.errors import InputError
from oxywatch.monitor.alerts.book import RULES
from oxywatch.monitor.alerts.profile import load_profile
from oxywatch.monitor.kit import Kit
from tests.stories import alerts, at, event, infant, minute_of, phase, pump, scored, vitals


def spo2(*values, **case):
    samples = [event("vitals", m, spo2_pct=value) for m, value in enumerate(values)]
    return [infant(**case), *samples]


def spans(found):
    return [(int(minute_of(a["start"])), "end" in a and int(minute_of(a["end"]))) for a in found]


def test_a_dip_shorter_than_the_delay_raises_nothing():
    assert alerts(scored(spo2(97, 85, 97, 85, 97))) == []


def test_hovering_at_the_limit_is_one_episode():
    [alert] = alerts(scored(spo2(97, 85, 85, 91, 89, 91, 89, 89, 95, 96)))

    assert spans([alert]) == [(3, 9)]
    assert alert["message"] == "SpO2 is 85%, below 90%."


def test_limits_follow_the_circulation_and_then_the_patient():
    assert alerts(scored(spo2(82, 80, 78, 79, circulation="glenn"))) == []
    assert alerts(scored(spo2(82, 68, 68, circulation="glenn")), "spo2_low")
    assert alerts(scored(spo2(78, 78, circulation="glenn", limits={"spo2_low": 80})), "spo2_low")


def test_an_unknown_limit_or_profile_is_rejected_and_the_rest_of_the_case_stands():
    tables = scored(spo2(80, 80, 80, circulation="glenn", limits={"sats": 1}, profile="x"))

    assert len(tables.rows("rejected")) == 2
    assert alerts(tables) == []


def test_missing_data_never_resolves_an_alert():
    tables = scored(spo2(85, 85, 85), vitals(3, 200, spo2_pct=None))

    assert spans(alerts(tables, "spo2_low")) == [(2, False)]
    assert spans(alerts(tables, "spo2_lost")) == [(6, False)]


def test_a_supply_alert_outlasts_a_silent_pump():
    tables = scored(infant(), pump(0, 10, ci_l_min_m2=1, temp_c=37), vitals(0, 200))

    assert "end" not in alerts(tables, "o2_supply_low")[0]
    assert spans(alerts(tables, "feed_stale")) == [(13, False)]


def test_a_minute_feed_that_stops_is_stale_within_five_minutes_even_across_a_gap():
    assert spans(alerts(scored(vitals(0, 10), vitals(600, 610)), "feed_stale")) == [(13, 601)]


def test_hourly_charting_transport_and_discharge_are_not_stale_feeds():
    assert alerts(scored(vitals(0, 600, step=60))) == []
    assert alerts(scored(vitals(0, 10), phase(10, "transport"), vitals(25, 30))) == []
    assert alerts(scored(vitals(0, 10), phase(10, "discharged"), vitals(0, 60, patient="b"))) == []


def test_declaring_the_end_of_bypass_excuses_the_silent_pump():
    tables = scored(infant(), pump(0, 10), vitals(0, 40), phase(20, "post_bypass"))

    assert spans(alerts(tables, "feed_stale")) == [(13, 21)]


def test_a_late_sample_neither_backdates_nor_rewrites_an_alert():
    low = [event("vitals", m, received=10, spo2_pct=70) for m in range(7, 10)]
    [alert] = alerts(scored(infant(), low, vitals(10, 15, spo2_pct=70)), "spo2_low")

    assert minute_of(alert["start"]) > 10


def test_a_pause_covers_new_episodes_until_it_expires():
    story = spo2(*[85, 85, 97, 97, 97] * 3)
    first = alerts(scored(story))[0]
    ack = event("ack", 2.5, alert=first["id"], by="night", pause_min=6)
    found = alerts(scored(story, ack, ack))

    assert (found[0].get("acknowledged"), found[0]["paused_by"]) == (None, "night")
    assert [alert.get("paused_until") for alert in found] == [at(8.5), at(8.5), None]


def test_an_acknowledgement_of_no_alert_is_rejected():
    [row] = scored(vitals(0, 2), event("ack", 1, alert="nothing")).rows("rejected")

    assert "no recent alert" in row["reason"]


def test_a_late_critical_lactate_alerts_once_and_its_withdrawal_ends_the_alert():
    gas = event("gas", 5, received=25, site="arterial", sample="a", lactate_mmol_l=7)
    withdrawal = event("gas", 5, received=40, sample="a", withdrawn=True)
    [alert] = alerts(scored(vitals(0, 60), gas, gas | {"received": at(30)}, withdrawal))

    assert spans([alert]) == [(25, 40)]
    assert "Late" in alert["message"]


def test_a_device_clock_that_runs_ahead_is_shown():
    early = [event("vitals", m + 24, received=m, hr_bpm=120) for m in range(10)]

    assert alerts(scored(early), "clock_ahead")


@pytest.mark.parametrize(
    ("rule", "samples"),
    [
        ("outlet_temp_high", pump(0, 9, arterial_temp_c=37.6)),
        ("temp_gradient", pump(0, 9, arterial_temp_c=20, venous_temp_c=31)),
        ("rewarming_gradient", pump(0, 9, arterial_temp_c=36, venous_temp_c=31)),
        ("svo2_implausible", pump(0, 9, svo2_pct=100)),
        ("supply_unknown", pump(0, 9, hb_g_dl=None)),
        ("sao2_low", pump(0, 9, sao2_pct=88, ci_l_min_m2=3.2)),
        ("bypass_map_low", pump(0, 9) + vitals(0, 9, map_mmhg=30)),
        ("map_low", vitals(0, 9, map_mmhg=37)),
        ("map_high", vitals(0, 9, map_mmhg=110)),
        ("svo2_low", vitals(0, 9, svo2_pct=45)),
        ("glenn_pressure_high", vitals(0, 9, glenn_mmhg=21)),
        ("nirs_low", vitals(0, 9, nirs_left_pct=70, nirs_right_pct=44)),
        ("temp_high", vitals(0, 9, temp_c=39.2)),
        ("temp_low", vitals(0, 9, temp_c=34)),
    ],
)
def test_each_breach_raises_its_own_rule_alone(rule, samples):
    raised = [alert["rule"] for alert in alerts(scored(infant(), samples))]
    # A catheter that reads so low is also a high extraction.
    assert raised == (["o2_extraction_high", rule] if rule == "svo2_low" else [rule])


def test_the_default_profile_sets_every_rule():
    assert load_profile().rules.keys() == {rule.name for rule in RULES}


def profile_file(tmp_path, rules, format=1):
    path = tmp_path / "unit.toml"
    path.write_text(f'format = {format}\nname = "unit"\nversion = "7"\n{rules}')
    return path


def test_a_profile_changes_only_what_it_names_and_signs_its_alerts(tmp_path):
    unit = Kit.load(profiles=profile_file(tmp_path, "[rules.spo2_low]\nlimit = 94"))
    [alert] = alerts(scored(spo2(93, 93, 93), using=unit))

    assert (alert["profile"], spans([alert])) == ("unit 7", [(2, False)])


@pytest.mark.parametrize(
    ("rules", "format", "cause"),
    [
        ("", 2, "format = 1"),
        ("[rules.sats]\nlimit = 1", 1, "no rule is named sats"),
        ("[rules.spo2_low]\nlimt = 1", 1, "limt"),
        ("[rules.spo2_low]\ndelay_min = 0", 1, "delay_min"),
        ("[rules", 1, "cannot read"),
    ],
)
def test_a_bad_profile_is_refused_with_its_cause(tmp_path, rules, format, cause):
    with pytest.raises(InputError, match=cause):
        load_profile(profile_file(tmp_path, rules, format))


def test_a_profile_goes_live_only_with_a_named_approval(tmp_path):
    rules = "[rules.spo2_low]\nlimit = 94"
    with pytest.raises(InputError, match="approved_by"):
        Kit.load(profiles=profile_file(tmp_path, rules)).for_live_use()

    approved = Kit.load(profiles=profile_file(tmp_path, f'approved_by = "governance"\n{rules}'))
    assert approved.for_live_use() is approved


def test_on_bypass_the_oximeter_alerts_only_once_the_pump_is_silent():
    tables = scored(infant(), pump(0, 20), vitals(0, 40, spo2_pct=70))

    assert spans(alerts(tables, "spo2_low")) == [(27, False)]


def test_a_lactate_too_high_to_measure_alerts():
    assert alerts(scored(vitals(0, 5), event("gas", 1, lactate_mmol_l=">20")), "lactate_high")
