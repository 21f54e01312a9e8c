"""Searching past stays, and replaying one. What the live page showed is the measure of a replay."""

import json
import threading
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from oxywatch.dashboards.bedside.replays import Viewing
from oxywatch.errors import InputError
from oxywatch.server.app import create_app
from oxywatch.streams.embedded.backup import back_up
from oxywatch.streams.embedded.database import FILE_NAME
from oxywatch.streams.embedded.past import EmbeddedPast
from tests.server.access.sites import MARK, Site
from tests.stories import GAS, event, infant, kit, phase, pump, vitals
from tests.streams.embedded.clocked import Clocked

REPLAY = {"run": "stay:live:p1", "patient": "p1"}


def client_of(host):
    return TestClient(create_app(host, kit(), threading.Event()), "http://127.0.0.1")


def shown(client, **query):
    [bed] = client.get("/api/ward", params=query).json()["beds"]
    stay = client.get("/api/stay", params=query | {"patient": "p1"}).json()
    alerts = [alert | {"revision": 0} for alert in stay["alerts"]]
    facts = {name: bed[name] for name in ("case", "phase", "values", "timers")}
    standing = [alert["id"] for alert in bed["alerts"]]
    return facts, standing, alerts, stay["events"], stay["gases"], stay["series"]


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A stay, and what the live page showed of it just after each minute's close."""
    unit, seen = Clocked(tmp_path_factory.mktemp("unit")), {}
    gas = {"site": "other", "ph": GAS["ph"]}
    story = {
        0: [infant(bed="Theatre 1"), event("gas", 0.3, lactate_mmol_l=1.5, **gas)],
        9: [event("gas", 4, received=9.5, lactate_mmol_l=2.9, **gas)],
        3: [event("mark", 3.5, what="note", text="Wrong child", entry_id="n")],
        5: [event("mark", 5.5, replaces="n", withdrawn=True)],
        12: [event("case", 12.5, bed="ICU 7"), phase(12.5, "icu")],
    }
    answers = {6: {"pause_min": 3}, 7: {"pause_min": 0}, 8: {"by": "AB"}}
    answers |= {9: {"by": "CD", "entry_id": "a"}, 10: {"replaces": "a", "withdrawn": True}}
    with closing(unit.host), client_of(unit.host) as client:
        for minute in range(16):
            spo2_pct = 80 if 1 < minute < 11 else 97
            unit.send(event("vitals", minute + 0.25, spo2_pct=spo2_pct), story.get(minute, []))
            if minute in answers:
                low = [alert for alert in unit.rows("alerts") if alert["rule"] == "spo2_low"]
                unit.send(event("ack", minute + 0.75, alert=low[-1]["id"], **answers[minute]))
            unit.until(minute + 1.1)
            seen[unit.now_ms] = shown(client)
        yield unit, client, seen


def test_a_replay_shows_at_each_minute_what_the_live_page_showed_then(watched):
    _, client, seen = watched
    assert len({json.dumps(alerts) for _, _, alerts, *_ in seen.values()}) >= 6
    for at_ms in sorted(seen, reverse=True):
        assert shown(client, at=at_ms, **REPLAY) == seen[at_ms]


def test_a_replay_takes_no_entry_and_leaves_no_row(watched):
    unit, client, _ = watched
    before = unit.host.rows.after(0)
    ward = client.get("/api/ward", params=REPLAY).json()
    assert (ward["kind"], ward["playback"]["speed"]) == ("replay", 0)
    assert client.post("/api/entries", json=MARK | {"run": ward["run"]}).status_code == 403
    assert unit.host.rows.after(0) == before
    assert client.get("/api/runs").json() == ["live"]


def test_the_past_is_read_without_the_lock_that_scoring_needs(watched):
    unit, _, _ = watched
    client = client_of(unit.host)
    with unit.host.rows.transaction():
        for path in ("/api/past", "/api/past/report?patient=p1", "/api/ward?run=stay:live:p1"):
            assert client.get(path).status_code == 200


def test_a_stay_that_is_not_kept_is_not_found(watched):
    _, client, _ = watched
    assert client.get("/api/ward", params={"run": "stay:live:nobody"}).status_code == 404
    assert client.get("/api/stay", params=REPLAY | {"patient": "nobody"}).status_code == 404
    assert client.get("/api/past/report", params={"patient": "nobody"}).status_code == 404


def test_a_search_is_paged_and_a_broken_store_spares_the_ward(unit, monkeypatch):
    unit.send([infant(bed=f"ICU {n % 2}") | {"patient": f"p{n:02}"} for n in range(60)])
    client = client_of(unit.host)
    pages = [client.get("/api/past", params={"bed": "icu 1", "skip": n}).json() for n in (0, 25)]
    assert [page["total"] for page in pages] == [30, 30]
    found = [stay["patient"] for page in pages for stay in page["stays"]]
    assert found == [f"p{n:02}" for n in range(59, 0, -2)]

    def fail():
        raise InputError("the store is out of reach")

    monkeypatch.setattr(unit.host.past, "stays", fail)
    client = client_of(unit.host)
    assert client.get("/api/past").json() == {"detail": "the store is out of reach"}
    assert len(client.get("/api/ward").json()["order"]) == 60


def test_only_those_who_may_see_a_record_see_the_past_and_each_look_is_audited(unit, tmp_path):
    unit.send(infant(), pump(0, 3), vitals(0, 3))
    site = Site(unit, tmp_path)
    looks = [("/api/past", {"name": "p"}), ("/api/past/report", {"patient": "p1"})]
    looks += [("/api/ward", {"run": REPLAY["run"]}), ("/api/stay", REPLAY)]

    def statuses(client):
        return {client.get(path, params=query).status_code for path, query in looks}

    assert statuses(site.client()) == {401}
    for role in ("display", "feed", "metrics"):
        assert statuses(site.client(headers=site.bearer(role))) == {403}
    assert statuses(site.signed_in("viewer")) == {200}
    assert [(line["action"], line.get("patient")) for line in site.trail()[-4:]] == [
        ("GET /api/past", None),
        ("GET /api/past/report", "p1"),
        ("GET /api/ward", "p1"),
        ("GET /api/stay", "p1"),
    ]


def test_a_forgotten_stay_can_no_longer_be_found_or_replayed(unit, monkeypatch):
    monkeypatch.setattr("oxywatch.server.past._period", lambda: 0)
    unit.send(infant(), vitals(0, 3))
    client = client_of(unit.host)
    assert client.get("/api/past").json()["total"] == 1
    assert client.get("/api/stay", params=REPLAY).status_code == 200
    unit.host.rows.erase("live", "p1")
    assert client.get("/api/past").json()["total"] == 0
    monkeypatch.setattr("oxywatch.server.past._period", lambda: -1)
    assert client.get("/api/stay", params=REPLAY).status_code == 404


def test_a_replay_that_is_open_loses_a_stay_once_it_is_forgotten(unit, monkeypatch):
    unit.send(infant(), vitals(0, 3))
    stopping, shown_beds, update = threading.Event(), [], Viewing.update

    def update_then_forget(viewing):
        shown_beds.append((ward := update(viewing)).order)
        unit.host.rows.erase("live", "p1")
        monkeypatch.setattr("oxywatch.server.past._period", lambda: -1)
        if len(shown_beds) == 2:
            stopping.set()
        return ward

    monkeypatch.setattr(Viewing, "update", update_then_forget)
    client = TestClient(create_app(unit.host, kit(), stopping), "http://127.0.0.1")
    client.get("/api/updates", params=REPLAY | {"speed": 0})

    assert shown_beds == [["p1"], []]


def test_a_stay_that_has_left_the_ward_is_read_whole_from_where_it_is_kept(unit, tmp_path):
    """As on Kafka, where a server holds only its trail."""
    unit.send(infant(), vitals(0, 3))
    client, query = client_of(unit.host), {"patient": "p1"}
    whole = client.get("/api/stay", params=query).json()
    back_up(unit.host.database.folder, tmp_path / "kept" / FILE_NAME)
    unit.host.past = EmbeddedPast(tmp_path / "kept")
    unit.host.rows.shelve_trail("live", "p1")

    assert whole["series"]
    assert client.get("/api/stay", params=query).json() == whole
