"""When each rule is raised, how loudly, and what cannot end it."""

import pytest

from tests.monitor.alerts.courses import (
    DANGERS,
    GAS_RULES,
    ONSET,
    TABLED,
    admitted,
    endangered,
    episodes,
    every_minute,
    readings,
    rule_of,
    table,
    until,
    with_profile,
)
from tests.stories import alerts, at, event, infant, phase, scored, vitals

# `after` is the minutes of danger that raise it. That is the delay, but for a few: a trend has 3
# minutes of lead-in, a lost value is held for 5, and a timer runs out in the minute past its limit.
EPISODES = """
rule                     phase               after  priority   latching
o2_supply_low            bypass              4      high       yes
o2_supply_falling        bypass              5      medium     no
o2_uptake_rising         bypass              5      medium     no
o2_extraction_rising     bypass              5      medium     no
o2_uptake_low            bypass              6      medium     no
ecmo_flow_low            ecmo                3      medium     no
temp_probe_loose         bypass              2      technical  no
o2_svo2_low              bypass              4      medium     no
o2_wean_svo2_low         post_bypass         2      medium     no
o2_do2i_low              bypass              3      medium     no
pump_stopped             bypass              1      high       yes
spo2_low                 icu                 2      high       yes
sao2_low                 bypass              2      high       yes
svo2_low                 icu                 5      medium     no
map_low                  icu                 3      medium     no
bypass_map_low           bypass              5      medium     no
map_high                 icu                 5      low        no
glenn_pressure_high      icu                 5      medium     no
nirs_low                 bypass              3      medium     no
nirs_drop                bypass              3      medium     no
lactate_high             icu                 1      medium     no
ph_low                   icu                 1      medium     no
ph_high                  icu                 1      medium     no
pco2_high                icu                 1      medium     no
pco2_low                 icu                 1      medium     no
pao2_low                 icu                 1      medium     no
arterial_so2_low         icu                 1      medium     no
venous_so2_low           icu                 1      medium     no
hb_low                   icu                 3      medium     no
spo2_high                icu                 5      medium     no
hr_low                   icu                 2      medium     no
hr_high                  icu                 3      medium     no
cvp_high                 icu                 5      medium     no
atrial_pressure_high     icu                 5      medium     no
nirs_somatic_low         icu                 5      medium     no
temp_high                icu                 5      low        no
temp_low                 icu                 5      low        no
outlet_temp_high         bypass              2      medium     no
temp_gradient            bypass              2      medium     no
rewarming_gradient       bypass              3      low        no
feed_stale               icu                 3      technical  no
feed_stale/pump          bypass              3      technical  no
spo2_lost                icu                 3      technical  no
hr_lost                  icu                 3      technical  no
map_lost                 icu                 3      technical  no
nirs_lost                icu                 3      technical  no
nirs_somatic_lost        icu                 3      technical  no
supply_unknown           bypass              10     technical  no
svo2_implausible         bypass              3      technical  no
size_implausible         icu                 1      technical  no
bypass_lapsed            bypass              61     technical  no
arrest_long              arrest              41     low        no
cerebral_perfusion_long  cerebral_perfusion  91     low        no
flow_undeclared          arrest              3      technical  no
clock_ahead              icu                 2      technical  no
"""
ROWS = table(EPISODES)
TIMED_PHASES = ("arrest_long", "cerebral_perfusion_long")


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: row["rule"])


def brief_danger(row, lasts_min, *extra, using):
    """The danger for so long, and then a well child."""
    timed, over = row["rule"] in TIMED_PHASES, ONSET + lasts_min
    then = "bypass" if timed else row["phase"]
    well = [phase(over, "bypass")] * timed + readings(over, over + 8, then)
    when = {"lasts_min": lasts_min, "declared": ONSET if timed else 10}
    return endangered(row["rule"], row["phase"], well, *extra, **when, using=using)


def test_the_table_has_every_rule():
    assert {rule_of(row["rule"]) for row in ROWS} == TABLED


@each(ROWS)
def test_a_rule_is_raised_as_its_delay_runs_out_with_its_priority(row, all_rules):
    rule, after = rule_of(row["rule"]), int(row["after"])
    tables = brief_danger(row, after, using=all_rules)

    [(start, _)], [alert] = episodes(tables, rule), alerts(tables, rule)
    assert start == ONSET + after
    assert (alert["priority"], alert["latching"]) == (row["priority"], row["latching"] == "yes")


@each(ROWS)
def test_a_danger_one_minute_shorter_raises_nothing(row, all_rules):
    tables = brief_danger(row, int(row["after"]) - 1, using=all_rules)

    assert episodes(tables, rule_of(row["rule"])) == []


@each([row for row in ROWS if row["rule"] not in (*GAS_RULES, "size_implausible")])
def test_judged_minute_by_minute_an_episode_ends_with_the_first_well_minute(row, all_rules):
    over = ONSET + int(row["after"])
    tables = brief_danger(row, over - ONSET, every_minute(over + 2), using=all_rules)

    assert episodes(tables, rule_of(row["rule"])) == [(over, over + 1)]


@each(ROWS)
def test_eleven_hours_of_silence_end_no_episode(row, all_rules):
    tables = endangered(row["rule"], row["phase"], until(700), using=all_rules)

    assert [end for _, end in episodes(tables, rule_of(row["rule"]))] == [None]


@each([row for row in ROWS if DANGERS[row["rule"]].changes and row["rule"] != "clock_ahead"])
def test_losing_its_own_signals_ends_no_episode(row, all_rules):
    danger = DANGERS[row["rule"]]
    lost = ONSET + danger.lasts_min
    signals = [*danger.changes, "nirs_right_pct"]  # the NIRS rules read both sides
    others = readings(lost, lost + 70, row["phase"], **dict.fromkeys(signals))
    tables = endangered(row["rule"], row["phase"], others, using=all_rules)

    assert [end for _, end in episodes(tables, rule_of(row["rule"]))] == [None]


def test_days_of_silence_end_neither_the_danger_nor_the_stale_feed():
    tables = scored(infant(), vitals(0, 10, spo2_pct=80), until(1400), until(5000))

    assert episodes(tables, "spo2_low") + episodes(tables, "feed_stale") == [(2, None), (13, None)]


def pressures(*values):
    """An infant's MAP is low below 40 for 3 minutes, and back at 43."""
    return [infant(), *(event("vitals", m, hr_bpm=120, map_mmhg=v) for m, v in enumerate(values))]


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        pytest.param((38, 38, 41, 38, 38, 41), [], id="a minute inside restarts the delay"),
        pytest.param((38, 38, 38, 41, 38, 38, 38, 43), [(3, 8)], id="hovering is one episode"),
        pytest.param((38, 38, 38, 43, 38, 38, 38), [(3, 4), (7, None)], id="a relapse waits too"),
        pytest.param((60, 38, None, None, 60), [(4, 5)], id="a reading stands until the next"),
        pytest.param((None, None, None, 60), [], id="no reading is no breach"),
    ],
)
def test_the_delay_counts_minutes_in_a_row(values, expected, live):
    tables = scored(pressures(*values), every_minute(len(values) * live))

    assert episodes(tables, "map_low") == expected


@pytest.mark.parametrize("live", [False, True])
def test_a_reading_is_judged_until_it_is_five_minutes_old(tmp_path, live):
    story = pressures(38, *[None] * 9) + every_minute(10 * live)

    for delay_min, expected in [(6, [(6, None)]), (7, [])]:
        unit = with_profile(tmp_path, f"[rules.map_low]\ndelay_min = {delay_min}")
        assert episodes(scored(story, using=unit), "map_low") == expected


def test_minutes_in_a_phase_that_does_not_watch_do_not_count_towards_the_delay():
    low = readings(0, 10, map_mmhg=38) + readings(10, 20, "post_bypass", map_mmhg=38)

    assert episodes(scored(admitted(), low, phase(10, "post_bypass")), "map_low") == [(13, None)]


def test_an_acknowledgement_ends_nothing_and_each_change_is_a_revision():
    story = pressures(*[38] * 8, 60)
    [raised] = alerts(scored(story[:6]), "map_low")
    ack = event("ack", 4, received=5.5, alert=raised["id"], by="night")
    [heard] = alerts(scored(story[:8], ack), "map_low")
    [ended] = alerts(scored(story, ack), "map_low")

    assert raised["revision"] == 1
    assert heard == raised | {"acknowledged": at(5.5), "acknowledged_by": "night", "revision": 2}
    assert ended == heard | {"end": at(9 + 5 / 60), "revision": 3}


def test_a_pause_is_for_one_rule_and_one_patient():
    def story(patient):
        low = [vitals(m, m + 3, spo2_pct=80, map_mmhg=38, patient=patient) for m in (0, 10)]
        return [infant(patient=patient), *low[0], *vitals(3, 10, patient=patient), *low[1]]

    first = alerts(scored(story("p1")), "spo2_low")[0]
    pause = event("ack", 2.5, alert=first["id"], pause_min=120)
    found = alerts(scored(story("p1"), story("p2"), pause))

    paused = [(a["patient"], a["rule"], a["paused_until"]) for a in found if "paused_until" in a]
    assert paused == [("p1", "spo2_low", at(122.5))] * 2
    assert len({alert["id"] for alert in found}) == 8


@pytest.mark.parametrize(
    ("ended", "hours_later", "heard"), [(True, 24, True), (True, 72, False), (False, 72, True)]
)
def test_an_episode_can_be_acknowledged_until_a_day_after_its_end(ended, hours_later, heard):
    story = [infant(), *vitals(0, 5000, step=60, map_mmhg=None)]
    story += vitals(1410, 1413, map_mmhg=38) + vitals(1413, 1413 + ended)
    [raised] = alerts(scored(story), "map_low")
    tables = scored(story, event("ack", 1414 + 60 * hours_later, alert=raised["id"]))

    assert ("acknowledged" in alerts(tables, "map_low")[0]) == heard
    assert len(tables.rows("rejected")) == (not heard)


def test_a_second_acknowledgement_keeps_the_pause_and_the_name():
    story = pressures(*[38] * 9)
    [raised] = alerts(scored(story), "map_low")
    acks = [{"by": "night"}, {"pause_min": 10}, {}]
    story += [event("ack", minute, alert=raised["id"], **ack) for minute, ack in enumerate(acks, 4)]
    [alert] = alerts(scored(story), "map_low")

    assert (alert["acknowledged_by"], alert["paused_until"]) == ("night", at(15))
