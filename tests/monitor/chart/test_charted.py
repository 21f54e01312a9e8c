"""A charted value stands for its chart's interval, and a true gap stays missing."""

from dataclasses import replace

import msgspec
import pytest

from oxywatch.monitor.engine import Engine
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.results import Results
from oxywatch.monitor.times import MINUTE_MS
from oxywatch.replay.player import Player
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import last_revisions
from tests.stories import alerts, event, kit, minute_of, minutes, phase, scored, vitals

SHORT_BY = 115 / 0.35 - 134 * 2.0
"""At 37 °C, an Hb of 10 and a flow index of 2."""


def charted(at, low=(), **fields):
    row = {"hb_g_dl": 10, "sao2_pct": 100, "temp_c": 37} | fields
    return [event("cpb", m, ci_l_min_m2=2.0 if m in low else 3.0, **row) for m in at]


@pytest.mark.parametrize(
    ("at", "assessed_min", "deficit_min"),
    [
        pytest.param(range(0, 91, 2), 90, 30, id="every 2, less the first gap"),
        pytest.param(range(0, 91, 5), 91, 30, id="every 5"),
        pytest.param(range(0, 91, 10), 91, 30, id="every 10"),
        pytest.param(range(0, 91, 15), 91, 30, id="every 15"),
        pytest.param([0, 6, 9, 21, 30, 31, 38, 50, 60, 73, 80, 90], 91, 30, id="irregular"),
        pytest.param([*range(0, 36, 5), *range(55, 91, 5)], 76, 15, id="a hole in a chart"),
        pytest.param([*range(0, 36, 5), *range(45, 91, 5)], 86, 25, id="a skipped row"),
        pytest.param([0, 5, 10, 20, 25, 30, 40, *range(45, 91, 5)], 81, 25, id="two skipped"),
        pytest.param(
            [*range(0, 36, 5), *range(43, 60, 5), 60, 65, 70, 75, 80, 85, 90], 91, 30, id="late"
        ),
        pytest.param([*range(0, 31, 5), 31, 32, 33, 35, *range(40, 91, 5)], 91, 30, id="a flurry"),
        pytest.param([0, 10, 20, 30, 60, 70, 80, 90], 71, 10, id="a hole in a slow chart"),
        pytest.param([*range(35), *range(39, 91)], 87, 26, id="a device's dropout"),
    ],
)
def test_half_an_hour_below_target(at, assessed_min, deficit_min):
    row = minutes(scored(charted(at, low=range(30, 60))))[90]

    assert (row["assessed_min"], row["deficit_min"]) == (assessed_min, deficit_min)
    assert row["deficit_area"] == pytest.approx(deficit_min * SHORT_BY, abs=0.1)


def test_a_row_stands_neither_into_an_arrest_nor_for_flow_that_is_coming_up():
    rows = charted([0, 10, 20, 30, 60, 70], low=[0, 30])
    row = minutes(scored(rows, phase(33, "arrest"), phase(60, "bypass")))[70]

    assert (row["bypass_min"], row["assessed_min"], row["deficit_min"]) == (44, 34, 3)


def test_a_row_does_not_stand_again_after_a_short_arrest():
    rows = charted(range(0, 61, 10), low=[30])
    row = minutes(scored(rows, phase(32, "arrest"), phase(36, "bypass")))[60]

    assert (row["bypass_min"], row["assessed_min"], row["deficit_min"]) == (57, 53, 2)


def test_a_first_row_just_after_bypass_was_declared_may_be_flow_coming_up():
    rows = minutes(scored(phase(0, "bypass"), vitals(0, 12), charted([1, 6, 11], low=[1])))

    assert {row["deficit_min"] for row in rows.values()} == {0}
    assert rows[11]["assessed_min"] == 6


def test_a_temperature_in_every_third_row_serves_the_rows_between():
    rows = charted(range(0, 61, 5), low=[20, 25], temp_c=None)
    table = minutes(scored(rows, [event("cpb", m, temp_c=37) for m in (0, 15, 30)]))

    assert table[25]["stand_ins"] == "temperature as last charted"
    assert table[40]["deficit_min"] == 10
    assert "target_do2i" not in table[55]


def test_a_long_delay_runs_on_between_the_rows_of_a_slow_chart():
    default = kit().profiles["default"]
    slow = msgspec.structs.replace(default.rules["o2_supply_low"], delay_min=12)
    profile = msgspec.structs.replace(default, rules=default.rules | {"o2_supply_low": slow})
    using = replace(kit(), profiles={"default": profile})
    (alert,) = alerts(scored(charted(range(0, 91, 15), low=[45]), using=using), "o2_supply_low")

    assert int(minute_of(alert["start"])) == 45 + 12


@pytest.mark.parametrize("at", [range(0, 91, 15), [0, 6, 9, 21, 30, 31, 38, 70, 73, 80, 90]])
def test_no_row_looks_ahead_so_live_gives_the_same(at):
    events = [*charted(at, low=[0, *range(30, 60)], svo2_pct=70), *vitals(0, 91)]
    player, engine, live = Player(from_events(events)), Engine(kit()), Results()
    while not player.done:
        step = engine.advance(Entry(player.until(player.clock_ms + MINUTE_MS)))
        live.minutes += step.minutes
        live.others += step.others
    whole = scored(events)

    assert last_revisions(live).rows("minutes") == whole.rows("minutes")
    assert last_revisions(live).rows("alerts") == whole.rows("alerts") != []
    deficits = [row["deficit_min"] for row in whole.rows("minutes")]
    assert deficits == sorted(deficits)
