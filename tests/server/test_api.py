import json
import logging
import socket

import httpx
import pytest

from oxywatch.errors import InputError
from oxywatch.server.app import listen
from oxywatch.streams.host import Health
from tests.stories import GAS, at, event, infant, phase, pump, vitals


@pytest.fixture
def client(unit):
    unit.send(infant(bed="ICU 1"))
    with httpx.Client(base_url=unit.serving.url, trust_env=False, timeout=60) as client:
        yield client


def entry(kind, fields, **more):
    return {"type": kind, "patient": "p1", "by": "nurse", "fields": fields} | more


NOTE = entry("mark", {"what": "note", "text": "hello"})


def mark(minute, what):
    return event("mark", minute, what=what)


def bed_of(client):
    [bed] = client.get("api/ward").json()["beds"]
    return bed


def test_the_api_is_described_and_no_page_needs_the_internet(client):
    described = client.get("openapi.json").json()
    assert {"/api/ward", "/api/stay", "/api/updates", "/api/entries"} <= described["paths"].keys()
    assert described["components"]["schemas"]["Bed"]["properties"].keys() == bed_of(client).keys()
    assert client.get("docs").status_code == client.get("redoc").status_code == 404
    assert "default-src 'self'" in client.get("").headers["content-security-policy"]


def test_foreign_hosts_cross_site_writes_and_huge_bodies_are_refused(client, unit):
    for host in ("example.org", "127.0.0.1.example.org", "[::1"):
        assert client.get("api/ward", headers={"host": host}).status_code == 421
    for headers in (
        {"origin": "http://example.org"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "same-site"},
    ):
        assert client.post("api/entries", json=NOTE, headers=headers).status_code == 403
    assert client.post("api/entries", content=iter([b"{}"])).status_code == 411
    assert client.post("api/entries", content=b" " * (2**20 + 1)).status_code == 413
    assert len(unit.rows("events")) == 1
    own = {"origin": unit.serving.url.rstrip("/"), "sec-fetch-site": "same-origin"}
    assert client.post("api/entries", json=NOTE, headers=own).status_code == 204
    assert unit.rows("events")[-1]["by"] == "nurse"


def test_a_bind_beyond_loopback_or_a_taken_port_is_refused():
    with pytest.raises(InputError, match="only to loopback"):
        listen("0.0.0.0", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        listen("127.0.0.1", taken.getsockname()[1])


def test_an_unfit_entry_is_refused_whole_with_its_cause(client, unit):
    for body, status, cause in (
        (entry("gas", GAS | {"ph": 734}), 422, "ph 734"),
        (entry("gas", GAS | {"ph": float("nan")}), 422, "ph nan"),
        (entry("mark", {"what": "note", "text": "\ud800"}), 422, "UTF-8"),
        (entry("gas", {"site": "svc"}), 422, "at least one value"),
        (entry("mark", {"what": "note", "readings": {}}), 422, "readings"),
        (entry("mark", {"what": "note", "readings": {"glenn_mmhg": None}}), 422, "readings"),
        (
            entry("mark", {"what": "note", "readings": {"glenn_mmhg": 14, "spo2_pct": 700}}),
            422,
            "spo2_pct 700",
        ),
        (
            entry("mark", {"what": "note", "readings": {"glenn_mmhg": float("nan")}}),
            422,
            "glenn_mmhg nan",
        ),
        (entry("gas", GAS | {"run": "other"}), 422, "not a field"),
        (entry("gas", GAS, time=at(30)), 422, "future"),
        (entry("gas", GAS, time=at(-2_000)), 422, "hours before"),
        (entry("gas", GAS, by=" "), 422, "by"),
        (entry("gas", GAS, by="\ud800"), 422, "by"),
        (entry("gas", GAS, patient="nobody"), 404, "no such patient"),
        (entry("gas", GAS, run="teaching"), 403, "replay"),
        (entry("case", {"weight_kg": 7.2}, admits=True), 422, "in use"),
        (entry("case", {"weight_kg": 70}), 409, "does not fit"),
        (entry("case", {"weight_kg": 7.2, "limits": {"nonsense": 1}}), 422, "nonsense"),
        (entry("ack", {"alert": "unknown"}), 422, "no recent alert"),
    ):
        headers = {"content-type": "application/json"}
        response = client.post("api/entries", content=json.dumps(body), headers=headers)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), cause
    assert len(unit.rows("events")) == 1
    assert unit.rows("gases") == []


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"po2_mmhg": 11.5, "so2_pct": 97}, "enter 86 mmHg"),
        ({"po2_mmhg": 32, "so2_pct": 99}, "enter 240 mmHg"),
        ({"po2_mmhg": 11.5}, "enter 86 mmHg"),
        ({"pco2_mmhg": 5.3}, "PCO2 5.3 looks like kPa; if so, enter 40 mmHg"),
        ({"site": "svc", "po2_mmhg": 5.1, "so2_pct": 68}, "enter 38 mmHg"),
    ],
)
def test_a_gas_in_kpa_is_challenged_and_kept_only_when_confirmed(client, unit, values, advice):
    response = client.post("api/entries", json=entry("gas", GAS | values))
    assert response.status_code == 409 and advice in response.json()["detail"]
    assert unit.rows("gases") == []

    assert client.post("api/entries", json=entry("gas", GAS | values, confirmed=True)).is_success


@pytest.mark.parametrize(
    "values", [{"po2_mmhg": 36, "so2_pct": 80}, {"site": "svc", "po2_mmhg": 16, "so2_pct": 22}]
)
def test_a_blue_childs_gas_is_not_taken_for_kpa(client, values):
    assert client.post("api/entries", json=entry("gas", GAS | values)).is_success


@pytest.mark.parametrize(("state", "status"), [("starting", 503), ("down", 503), ("behind", 404)])
def test_nobody_is_unknown_until_the_ward_has_been_read(client, unit, monkeypatch, state, status):
    monkeypatch.setattr(type(unit.host), "health", lambda _: Health(state, "Reading."))

    assert client.post("api/entries", json=NOTE | {"patient": "p2"}).status_code == status


def test_a_latched_alert_leaves_the_ward_when_the_monitor_forgets_it(client, unit):
    unit.send(vitals(0, 4, spo2_pct=70), vitals(4, 6), vitals(60, 1_500, step=60)[:23])
    assert "spo2_low" in [alert["rule"] for alert in bed_of(client)["alerts"]]
    unit.until(5.1 + 1_440)
    assert "spo2_low" not in [alert["rule"] for alert in bed_of(client)["alerts"]]


def test_transport_expires_without_any_sample(client, unit):
    unit.send(phase(1, "transport"))
    assert bed_of(client)["phase"] == "transport"
    unit.until(61)
    assert bed_of(client)["phase"] == "icu"


@pytest.mark.parametrize(
    ("entries", "clamped", "clamp_min"),
    [
        ([mark(6, "clamp_on")], True, 14),
        ([mark(6, "clamp_on"), mark(9, "clamp_off")], False, 3),
        ([mark(6, "clamp_on"), mark(8, "clamp_on"), phase(10, "arrest")], True, 14),
        # The pump never stopped, so this is still the first run.
        ([mark(6, "clamp_on"), phase(10, "post_bypass"), phase(12, "bypass")], True, 14),
        ([mark(2, "clamp_on")], True, 18),
    ],
)
def test_the_clamp_is_on_exactly_when_its_timer_runs(client, unit, entries, clamped, clamp_min):
    unit.send(vitals(0, 5), pump(5, 20), entries)
    unit.until(20.1)
    bed = bed_of(client)
    assert (bed["clamped"], bed["values"]["clamp_min"][0]) == (clamped, clamp_min)


def test_a_clamp_shows_at_once_in_a_run_whose_first_minute_is_still_open(client, unit):
    unit.send(vitals(0, 5), phase(5.2, "bypass"), mark(5.4, "clamp_on"))
    assert bed_of(client)["clamped"]


@pytest.mark.parametrize("during", ["pre_bypass", "post_bypass", "icu"])
def test_off_the_pump_no_clamp_is_on(client, unit, during):
    unit.send(phase(0, during), vitals(0, 5), mark(5.5, "clamp_on"))
    assert not bed_of(client)["clamped"]


def test_bypass_lapses_on_the_page_an_hour_after_the_last_flow(client, unit):
    unit.send(pump(0, 11), pump(11, 60, ci_l_min_m2=0))
    unit.until(70.5)
    assert bed_of(client)["phase"] == "bypass"
    unit.until(71.5)
    assert bed_of(client)["phase"] == "post_bypass"


def ward_of(client):
    return client.get("api/ward").json()


def test_a_pressure_of_15_ranks_above_a_saturation_of_89(client, unit):
    other = [infant(patient="z", bed="Z 9"), *vitals(0, 6, patient="z", map_mmhg=15)]
    unit.send(vitals(0, 6, spo2_pct=89), other)
    assert ward_of(client)["order"] == ["z", "p1"]


def test_an_escalated_alert_shows_once(client, unit):
    unit.send(vitals(0, 5, spo2_pct=88), vitals(5, 10, spo2_pct=70))
    assert [(a["rule"], a["severity"]) for a in bed_of(client)["alerts"]] == [("spo2_low", 2)]


def test_a_discharged_child_who_still_sends_stays_on_the_ward(client, unit):
    unit.send(vitals(0, 20, spo2_pct=68), phase(5, "discharged"))
    assert ward_of(client)["order"] == ["p1"]
    unit.until(30)
    assert (ward_of(client)["order"], ward_of(client)["departed"]) == ([], ["p1"])


def test_after_a_silent_week_the_page_shows_only_what_the_monitor_holds(client, unit):
    week = 7 * 1440
    unit.send(event("case", 1, circulation="glenn", limits={"spo2_low": 80}), vitals(1, 10))
    for day in range(1, 9):
        unit.until(1440 * day - 1380)
    assert ward_of(client)["departed"] == ["p1"]
    assert bed_of(client)["case"]["circulation"] == "glenn"

    unit.send(vitals(week + 90, week + 95, spo2_pct=85))
    bed = bed_of(client)
    assert bed["case"] == {}
    assert [alert["message"] for alert in bed["alerts"]] == ["SpO2 is 85%, below 90%."]


def test_a_source_whose_clock_is_out_is_named(client, unit):
    slow = [event("vitals", m - 24, m, source="NIRS 4", nirs_left_pct=70) for m in range(30, 35)]
    unit.send(vitals(30, 35), slow)
    assert ward_of(client)["clocks"] == {"p1": {"NIRS 4": 1440}}
    unit.until(40)
    assert ward_of(client)["clocks"] == {}


def test_transport_runs_out_with_the_monitors_own_minute(client, unit):
    unit.send(phase(1.5, "transport"), vitals(2, 61))
    unit.until(60.9)
    assert bed_of(client)["phase"] == "transport"
    unit.send(vitals(61, 62))
    assert bed_of(client)["phase"] == "icu"
    unit.until(62.1)
    phases = [row["phase"] for row in unit.host.rows.read("live", "p1", "minutes", 2)]
    assert phases == ["transport", "icu"]


def test_a_second_run_has_its_own_totals_and_the_gap_breaks_the_trend(client, unit):
    unit.send(pump(0, 10), phase(10, "post_bypass"), phase(22, "bypass"), pump(22, 28))
    unit.until(28.1)
    stay = client.get("api/stay", params={"patient": "p1"}).json()
    assert [(run["pump_run"], run["bypass_min"]) for run in stay["pump_runs"]] == [(1, 10), (2, 6)]
    assert [value is None for value in stay["series"]["do2i"]] == [False] * 10 + [True] + [
        False
    ] * 6


def test_what_if_answers_on_bypass_and_abstains_on_old_values(client, unit):
    def ask():
        return client.get("api/what-if", params={"patient": "p1", "ci_l_min_m2": 3.2}).json()

    assert "only on whole-body bypass" in ask()["reason"]
    unit.send(pump(0, 10))
    assert ask()["do2i"][-1] == pytest.approx(13.4 * 10.1 * 0.995 * 3.2)
    assert ask()["oer"][-1] < ask()["oer_held"][-1]
    unit.until(20)
    assert "stale" in ask()["reason"]


def test_titration_passes_through_the_measured_gas(client, unit):
    assert client.get("api/titration", params={"patient": "p1"}).status_code == 422
    unit.send(event("gas", 1, fio2=0.4, hb_g_dl=12, **GAS))
    curve = client.get("api/titration", params={"patient": "p1"}).json()
    assert curve["pao2_mmhg"][curve["fio2"].index(0.4)] == pytest.approx(GAS["po2_mmhg"])


def test_a_failure_is_logged_without_the_patient(client, unit, caplog):
    with unit.host.rows.transaction() as db:
        db.execute("UPDATE results SET body = replace(body, '2027-01-04', 'secret-' || patient)")
    with caplog.at_level(logging.ERROR):
        assert client.get("api/ward").status_code == 500
    assert "ValueError" in caplog.text
    assert "secret-p1" not in caplog.text


def test_a_connection_sends_small_writes_at_once():
    listener = listen("127.0.0.1", 0)
    with listener, socket.create_connection(listener.getsockname()), listener.accept()[0] as taken:
        assert taken.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
