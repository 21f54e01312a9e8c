from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from oxywatch.monitor.engine import Engine
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.results import Results
from oxywatch.replay.player import Player
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import last_revisions, score
from oxywatch.replay.simulation.scenario_file import Operation, Scenario
from oxywatch.replay.simulation.scenarios import simulate

START = datetime(2027, 1, 4, 8, tzinfo=UTC)
MINUTES = np.arange(60)
KIT = Kit.load()


def line(first, last, start=20, end=40):
    return np.interp(MINUTES, (start, end), (first, last))


def raised(*, ci, svo2=78.0, temp=33.0):
    """The minute at which each `o2_` rule first starts. DO2i is 134 times `ci`."""
    events = [{"type": "case", "age_days": 180, "weight_kg": 7, "height_cm": 65, "minute": 0}]
    for minute, *values in np.broadcast(MINUTES, ci, svo2, temp):
        signals = dict(zip(("ci_l_min_m2", "svo2_pct", "temp_c"), map(float, values), strict=True))
        known = {name: value for name, value in signals.items() if not np.isnan(value)}
        events.append({"type": "cpb", "hb_g_dl": 10, "sao2_pct": 100, "minute": minute, **known})
    for event in events:
        event["time"] = (START + timedelta(minutes=int(event.pop("minute")))).isoformat()
        event["patient"] = "p"
    return {
        alert["rule"]: (datetime.fromisoformat(alert["start"]) - START).seconds // 60
        for alert in reversed(score(from_events(events), KIT).rows("alerts"))
        if alert["rule"].startswith("o2_")
    }


def test_a_dip_in_flow_alerts_once_it_has_lasted_four_minutes():
    assert raised(ci=np.where(np.isin(MINUTES, range(20, 23)), 1.0, 2.8)) == {}
    assert raised(ci=np.where(np.isin(MINUTES, range(20, 24)), 1.0, 2.8))["o2_supply_low"] == 24


def test_two_dips_in_a_row_are_not_a_trend():
    ci = np.full(60, 1.6)
    ci[20:24] = 0.9, 0.9, 0.7, 0.7
    assert raised(ci=ci, svo2=85, temp=22) == {}


def test_a_steady_fall_warns_before_the_limit_is_reached():
    alerts = raised(ci=line(3.0, 1.0))
    assert alerts["o2_supply_falling"] <= alerts["o2_supply_low"] - 4


def test_turning_flow_down_for_a_cold_child_is_quiet_until_reserve_runs_short():
    assert raised(ci=line(2.8, 1.2), svo2=100 - 16 / line(2.8, 1.2), temp=19) == {}
    assert "o2_supply_falling" in raised(ci=line(1.2, 0.55), svo2=80, temp=19)


def test_rewarming_at_full_flow_is_quiet():
    temp = line(25, 36.5, 10, 40)
    assert raised(ci=2.8, svo2=100 - 31 * 2.5 ** ((temp - 36.5) / 10), temp=temp) == {}


def test_a_surge_in_uptake_warns_before_svo2_is_low():
    alerts = raised(ci=2.8, svo2=line(78, 45))
    assert alerts.keys() == {"o2_uptake_rising", "o2_svo2_low"}
    assert alerts["o2_uptake_rising"] <= alerts["o2_svo2_low"] - 5


def test_venous_washout_after_a_dip_is_not_a_surge():
    ci = np.where(np.isin(MINUTES, (20, 21)), 1.0, 2.8)
    assert raised(ci=ci, svo2=np.interp(MINUTES, (19, 22, 27), (78, 61, 78))) == {}


@pytest.mark.parametrize(
    ("do2i", "svo2", "alerts"),
    [(315, 72, False), (315, 60, True), (315, np.nan, True), (220, 80, True)],
)
def test_just_below_target_only_a_reassuring_svo2_holds_the_alert_back(do2i, svo2, alerts):
    # At 37 °C the target starts at 115 / 0.35 = 329. Below 230, red venous blood teaches nothing.
    assert ("o2_supply_low" in raised(ci=do2i / 134, svo2=svo2, temp=37)) == alerts


def test_trends_are_the_same_minute_by_minute_as_over_a_whole_file():
    groups = [Operation(nadir_c=33, fault=fault) for fault in ("low_flow", "demand_surge")]
    recording = from_events(simulate(Scenario(version=1, group=groups), patients=4).events)
    player, engine, results = Player(recording), Engine(KIT), Results()
    for moment_ms in [*range(int(START.timestamp()) * 1000, player.end_ms, 60_000), player.end_ms]:
        results.extend(engine.advance(Entry(player.until(moment_ms))))
    whole = score(recording, KIT).rows("alerts")
    assert {"o2_supply_falling", "o2_uptake_rising"} <= {alert["rule"] for alert in whole}
    assert last_revisions(results).rows("alerts") == whole
