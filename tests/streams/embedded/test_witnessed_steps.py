"""The machine's clock steps while a steady one runs on, as on a real server."""

import json
from contextlib import closing

import pytest

from oxywatch.dashboards.bedside.board import Board
from oxywatch.monitor.times import parse_ms
from oxywatch.server.entries import BedsideEntry, submit_entry
from oxywatch.settings import Settings
from oxywatch.streams.embedded.host import EmbeddedHost
from oxywatch.streams.host import HostUnavailableError
from oxywatch.streams.listeners.cdi_port import occupants
from tests.stories import at, event, infant
from tests.streams.kits import with_spo2_limit

MONTH = 30 * 1_440


class Unit:
    """Times are in minutes. SpO2 alerts after two of them below the limit."""

    def __init__(self, folder, fed_min=10):
        self.folder, self.minute = folder, 0.25
        self.server_error = self.device_error = 0
        self._start(90)
        self.send(infant(bed="ICU 1"))
        self.feed(fed_min, 97)

    def close(self):
        self.host.close()

    def wait(self, minutes, step=0.25):
        for _ in range(round(minutes / step)):
            self.minute += step
            self.host.tick()

    def restart(self, limit=90, down=0):
        self.host.close()
        self.minute += down
        self._start(limit)

    def send(self, each):
        self.host.submit(json.dumps(each).encode(), "test")

    def feed(self, minutes, spo2_pct, **others):
        """Every 15 s. Gives the alerts that stood after each sample."""
        seen = []
        for _ in range(round(4 * minutes)):
            self.minute += 0.25
            self.host.tick()
            self.send(event("vitals", self.minute + self.device_error, spo2_pct=spo2_pct) | others)
            seen.append(self.standing())
        return seen

    def enter(self, kind, **fields):
        entry = BedsideEntry(type=kind, patient="p1", by="nurse", fields=fields)
        submit_entry(entry, self.host, Board(self.host), with_spo2_limit(90))

    def bed(self):
        ward = Board(self.host).ward("live")
        assert (ward.order, ward.health.state) == (["p1"], "live")
        return ward.beds[0]

    def standing(self):
        return {alert["rule"] for alert in self.bed().alerts if "end" not in alert}

    def _start(self, limit):
        clocks = (
            lambda: parse_ms(at(self.minute + self.server_error)),
            lambda: parse_ms(at(self.minute)),
        )
        self.host = EmbeddedHost(self.folder, with_spo2_limit(limit), Settings(), *clocks)
        self.host.tick()


@pytest.fixture
def unit(tmp_path):
    with closing(Unit(tmp_path)) as unit:
        yield unit


def always_low(seen):
    return all("spo2_low" in standing for standing in seen)


@pytest.mark.parametrize("restart", [False, True])
def test_a_lasting_month_ahead_that_the_devices_deny_stops_no_alert(unit, restart):
    unit.server_error = MONTH
    if restart:
        unit.restart()
    assert unit.feed(3, 85)[-1] == {"spo2_low"}
    assert [trouble.kind for trouble in unit.host.health().troubles] == ["clock"]


@pytest.mark.parametrize("step", [MONTH, -5, -60])
def test_a_step_of_every_clock_keeps_the_bed_and_its_alert(unit, step):
    unit.feed(3.25, 85)
    unit.server_error = unit.device_error = step
    assert always_low(unit.feed(4, 85))
    assert unit.bed().case["bed"] == "ICU 1"
    assert unit.host.now_ms() == parse_ms(at(unit.minute + step))


def test_a_leap_that_the_devices_made_too_is_not_undone_without_them(unit):
    unit.server_error = unit.device_error = MONTH
    unit.feed(3, 97)
    unit.server_error = 0
    unit.restart()
    assert unit.feed(4, 85)[-1] == {"spo2_low"}


def test_a_step_ahead_does_not_stop_the_values_of_a_child_discharged_by_mistake(unit):
    unit.feed(3, 85)
    unit.enter("phase", phase="discharged")
    unit.feed(2, 85)
    unit.server_error = 60
    assert always_low(unit.feed(4, 85))


def test_an_alert_raised_during_a_long_leap_outlives_its_undoing(unit):
    unit.server_error = 13 * 60
    unit.feed(3, 97)
    unit.feed(4, 85)
    unit.server_error = 0
    assert always_low(unit.feed(4, 85))


def test_a_profile_changed_while_the_clock_was_fast_is_still_the_one_shown(unit):
    unit.server_error = 60
    unit.feed(1, 97)
    unit.restart(limit=92)
    unit.server_error = 0
    unit.feed(1, 97)
    assert unit.bed().case["profile"] == "unit 92"


def test_an_entry_that_meets_a_set_back_is_refused_and_not_left_in_the_future(unit):
    unit.server_error = 60
    unit.feed(1, 97)
    unit.server_error = 0
    for _ in range(2):
        unit.host.tick()
        unit.minute += 0.1
    with pytest.raises(HostUnavailableError, match="enter it again"):
        unit.enter("phase", phase="discharged")
    unit.enter("phase", phase="transport")
    unit.feed(1, 97)
    assert unit.bed().phase == "transport"


def test_a_passing_error_as_long_as_an_old_outage_sets_nothing_back(unit):
    unit.restart(down=5)
    unit.feed(10, 97)
    unit.server_error = -5
    unit.host.tick()
    assert unit.host.now_ms() == parse_ms(at(unit.minute))


def test_a_step_of_every_clock_while_the_server_is_down_releases_nobody(unit):
    unit.send(event("case", unit.minute, limits={"spo2_low": 95}))
    unit.feed(3, 93)
    [alert] = unit.bed().alerts
    unit.server_error = unit.device_error = MONTH
    unit.restart()

    assert unit.standing() == {"spo2_low", "feed_stale"}
    assert always_low(unit.feed(4, 93))
    assert [each["id"] for each in unit.bed().alerts] == [alert["id"]]
    assert unit.bed().case["bed"] == "ICU 1"


@pytest.mark.parametrize("step", [60, MONTH])
def test_a_discharged_childs_alert_ends_after_five_minutes_in_which_the_monitor_ran(unit, step):
    unit.feed(3, 85)
    unit.enter("phase", phase="discharged")
    unit.feed(2, 85)
    unit.server_error = unit.device_error = step
    unit.restart()  # at 15:15

    unit.wait(6.75)
    assert "spo2_low" in unit.standing()
    unit.wait(0.25)  # As after a sample in minute 15, which stands until minute 21 closes.
    assert Board(unit.host).ward("live").departed == ["p1"]


def test_only_days_on_which_the_monitor_ran_count_towards_a_release(tmp_path):
    with closing(Unit(tmp_path, fed_min=0)) as unit:
        unit.send(event("vitals", unit.minute, hr_bpm=120))
        unit.wait(2 * 1_440, step=2)
        unit.restart(down=MONTH)
        unit.wait(5 * 1_440 - 2, step=2)
        assert unit.standing() == set()
        assert occupants(unit.host.rows, "icu 1", unit.host.now_ms()) == ["p1"]

        unit.wait(4, step=2)
        assert Board(unit.host).ward("live").departed == ["p1"]
        assert occupants(unit.host.rows, "icu 1", unit.host.now_ms()) == []


@pytest.mark.parametrize("step", [13 * 60, MONTH])
def test_a_feed_that_sends_once_after_a_long_step_is_missed(unit, step):
    unit.server_error = unit.device_error = step
    unit.feed(0.25, 97)
    unit.wait(2)
    assert unit.standing() == set()
    unit.wait(2)
    assert unit.standing() == {"feed_stale"}


def test_an_alert_that_worsens_in_a_minute_that_is_judged_again_stays_on_the_page(unit):
    unit.feed(0.5, 97)
    unit.feed(1, 60)
    unit.feed(0.25, 85)  # The leap closes minute 12 with just this, and raises the alert.
    unit.server_error = MONTH
    unit.restart()

    assert always_low(unit.feed(3, 60))


def test_a_step_of_the_clock_makes_no_child_older(unit):
    unit.send(event("case", unit.minute, age_days=6, weight_kg=3.2, height_cm=50))
    unit.server_error = unit.device_error = MONTH

    # The limit is 35 for a child under 31 days old, and then 40.
    assert unit.feed(6, 97, map_mmhg=37)[-1] == set()


def fall_ill_on_a_fast_device_and_undo_a_leap(unit, step):
    """Its 97s are stamped 34 to 44, and the 60s follow them. It ends at minute 26."""
    unit.device_error = 24
    unit.feed(10, 97)
    unit.feed(3, 60)
    unit.server_error = step
    unit.restart()
    unit.wait(1)
    unit.feed(1, 60)
    unit.server_error = 0
    assert always_low(unit.feed(1, 60))


@pytest.mark.parametrize("step", [5, 60, 2 * 1_440, MONTH])
def test_a_fast_devices_old_values_end_no_alert_after_a_leap_is_undone(unit, step):
    fall_ill_on_a_fast_device_and_undo_a_leap(unit, step)
    unit.wait(14)
    assert unit.standing() >= {"spo2_low", "feed_stale"}


@pytest.mark.parametrize("step", [2 * 1_440, MONTH])
def test_a_fast_devices_old_values_hide_no_late_ones_after_a_leap_is_undone(unit, step):
    fall_ill_on_a_fast_device_and_undo_a_leap(unit, step)
    unit.device_error = -7
    seen = unit.feed(16, 60)
    assert always_low(seen)
    assert seen[-1] == {"spo2_low", "clock_behind"}


@pytest.mark.parametrize("silent_min", [2, 8])
def test_the_minutes_that_a_clock_goes_back_to_end_no_alert_of_a_silent_child(unit, silent_min):
    unit.feed(20, 97)
    unit.feed(3, 60)
    unit.wait(silent_min)
    unit.server_error = -20  # To a time when the SpO2 was 97.
    for _ in range(8):
        unit.send(event("vitals", unit.minute - 20, hr_bpm=120))
        unit.wait(0.5)
        assert "spo2_low" in unit.standing()
    assert unit.host.now_ms() == parse_ms(at(unit.minute - 20))


def test_a_value_charted_just_before_the_clock_is_set_back_is_judged(unit):
    unit.server_error = unit.device_error = 60
    unit.feed(5, 97)
    unit.send(event("vitals", unit.minute + 60 - 7, map_mmhg=20))
    unit.feed(0.25, 97)
    unit.server_error = unit.device_error = 0
    assert "map_low" in unit.feed(2, 97)[-1]


def test_outages_do_not_make_a_device_pass_for_charting(unit):
    for _ in range(3):
        unit.restart(down=180)
        unit.feed(0.25, 97)
    unit.wait(2)
    assert unit.standing() == set()
    unit.wait(3)
    assert unit.standing() == {"feed_stale"}
