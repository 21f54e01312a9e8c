"""Sessions, roles, limits and the audit trail."""

import json

import httpx
import pytest

from oxywatch.monitor.times import DAY_MS, HOUR_MS, MINUTE_MS
from oxywatch.server.access.accounts import with_password
from oxywatch.server.access.roles import Role
from tests.server.access.sites import MARK, PASSWORD, SSO, person, vouched
from tests.stories import vitals


def attempt(client, name="clinician", password="not the password", **options):
    return client.post("/sign-in", data={"name": name, "password": password}, **options)


def test_a_stranger_is_refused_by_every_route_but_the_probes(site):
    stranger, paths = site.client(), site.app.openapi()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    answered = {path for m, path in routes if stranger.request(m, path).status_code != 401}

    assert len(routes) > 12
    assert answered == {"/healthz", "/readyz"}
    assert stranger.get("/").headers["location"] == "sign-in"
    assert stranger.get("/static/%2e%2e/api/ward").status_code == 404
    for made_up in ({"cookie": "oxywatch=guess"}, {"authorization": "Bearer guess"}, vouched()):
        assert stranger.get("/api/ward", headers=made_up).status_code == 401


@pytest.mark.parametrize(
    ("role", "statuses"),
    [
        ("viewer", [200, 403, 403, 403, 403]),
        ("clinician", [200, 204, 403, 403, 403]),
        ("display", [200, 403, 403, 403, 403]),
        ("feed", [403, 403, 200, 200, 403]),
        ("metrics", [403, 403, 403, 403, 200]),
    ],
)
def test_each_role_may_do_only_its_own_work(site, role, statuses):
    client = site.client(headers=site.bearer(role))
    responses = [
        client.get("/api/ward"),
        client.post("/api/entries", json=MARK),
        client.post("/api/events", json=vitals(2, 3)),
        client.get("/api/fhir/metadata"),
        client.get("/metrics"),
    ]
    assert [response.status_code for response in responses] == statuses


def test_the_signed_in_name_is_the_author_whatever_the_body_says(site):
    client = site.signed_in("clinician")
    unsigned = {"type": "phase", "patient": "p1", "fields": {"phase": "icu"}}
    hidden = MARK | {"fields": {"what": "note", "text": "Fed", "by": "someone else"}}
    for entry in (MARK, unsigned, hidden):
        site.unit.now_ms += 1_000
        assert client.post("/api/entries", json=entry).status_code == 204

    assert [row["by"] for row in site.unit.rows("events")[1:]] == ["clinician"] * 3


def test_a_wrong_password_an_unknown_name_and_a_token_get_one_answer(site):
    token, client = site.bearer("clinician")["authorization"].split()[1], site.client()
    tries = [
        attempt(client),
        attempt(client, "nobody"),
        attempt(client, "clinician program", token),
    ]

    assert {(response.status_code, response.text) for response in tries} == {(401, tries[0].text)}
    assert not client.cookies


def test_guessing_is_throttled_without_locking_out_other_machines(site):
    guesser = site.client("127.0.0.2")
    assert [attempt(guesser).status_code for _ in range(6)] == [401] * 5 + [429]
    assert attempt(guesser, password=PASSWORD).status_code == 429
    assert attempt(site.client(), password=PASSWORD).status_code == 303


def test_guessing_is_throttled_across_names_and_across_addresses(site, monkeypatch):
    monkeypatch.setattr("oxywatch.server.access.sign_in.password_fits", lambda *_: False)
    by_name = [attempt(site.client(), f"name {n}").status_code for n in range(21)]
    by_address = [attempt(site.client(f"127.0.1.{n}")).status_code for n in range(51)]

    assert (by_name, by_address) == ([401] * 20 + [429], [401] * 50 + [429])


def test_a_session_outlives_a_restart_but_not_its_hours(site):
    cookies = site.signed_in("viewer").cookies
    site.restart()
    client = site.client(cookies=cookies)
    site.now_ms += 13 * HOUR_MS - 1
    assert client.get("/api/ward").status_code == 200
    site.now_ms += 1
    assert client.get("/api/ward").status_code == 401
    assert cookies["oxywatch"] not in (site.folder / "sessions.json").read_text()


def test_a_display_stays_signed_in_and_sees_only_the_live_ward(site):
    site.accounts.put("wall", person("display"))
    client, a_persons = site.signed_in("wall"), site.signed_in("viewer")
    assert [cookie.expires is None for cookie in a_persons.cookies.jar] == [True]
    assert [cookie.expires is None for cookie in client.cookies.jar] == [False]
    site.now_ms += 399 * DAY_MS
    assert client.get("/api/user").json()["ends_in_ms"] == DAY_MS
    assert client.get("/api/ward").json()["order"] == ["p1"]
    for more in ("/api/stay?patient=p1", "/api/ward?run=lesson", "/api/skipped"):
        assert client.get(more).status_code == 403
    site.accounts.remove("wall")
    assert client.get("/api/ward").status_code == 401


ENDINGS = {
    "sign-out": lambda site, client: client.post("/sign-out"),
    "removal": lambda site, _: site.accounts.remove("viewer"),
    "new password": lambda site, _: site.accounts.put(
        "viewer", with_password(Role.VIEWER, PASSWORD)
    ),
    "lost file": lambda site, _: site.accounts.path.unlink(),
    "damaged file": lambda site, _: site.accounts.path.write_text("{"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_copy_of_the_cookie_is_useless_after(site, ending):
    client = site.signed_in("viewer")
    copy = site.client(cookies=dict(client.cookies))
    assert copy.get("/api/ward").status_code == 200
    ENDINGS[ending](site, client)
    assert copy.get("/api/ward").status_code == 401


def assert_stream_ends(site, headers, cause):
    with httpx.stream(
        "GET", f"{site.serve()}api/updates", headers=headers, trust_env=False
    ) as sent:
        lines = sent.iter_lines()
        assert "p1" in next(lines)
        cause()
        rest = [line for _, line in zip(range(20), lines, strict=False) if line]
    assert rest[-2:] == ["event: renew", "data:"]


def test_an_open_stream_ends_with_its_user(site, caplog):
    assert_stream_ends(site, site.bearer("viewer"), lambda: site.accounts.remove("viewer program"))
    site.stop()
    assert "failed" not in caplog.text


def test_the_first_user_ends_a_stream_that_needed_no_sign_in(open_site):
    site = open_site(users=False)
    assert_stream_ends(site, {}, lambda: site.accounts.put("viewer", person("viewer")))
    assert site.client().get("/api/ward").status_code == 401


def test_a_proxy_must_vouch_again_for_an_open_stream(open_site):
    site = open_site(**SSO)
    assert_stream_ends(
        site, vouched(), lambda: setattr(site, "now_ms", site.now_ms + 5 * MINUTE_MS)
    )


def test_other_sites_and_foreign_hosts_are_refused_even_when_signed_in(open_site):
    site = open_site(web_hosts="Oxywatch.example.org")
    client, foreign = site.signed_in("clinician"), {"origin": "https://other.example.org"}

    assert client.post("/api/entries", json=MARK, headers=foreign).status_code == 403
    assert client.post("/sign-out", headers=foreign).status_code == 403
    assert attempt(client, password=PASSWORD, headers=foreign).status_code == 403
    assert client.get("/api/ward", headers={"host": "other.example.org"}).status_code == 421
    assert client.get("/healthz", headers={"host": "oxywatch.example.org:443"}).status_code == 200


def test_large_bodies_are_refused(site):
    assert attempt(site.client(), password="x" * 9_000).status_code == 413
    feed = site.client(headers=site.bearer("feed"))
    assert feed.post("/api/events", content=b" " * 5_000_000).status_code == 413


def test_one_client_past_its_rate_is_refused_and_others_are_not(open_site):
    site = open_site(web_requests_per_min=3)
    hasty = site.client(headers=site.bearer("viewer"))
    assert [hasty.get("/api/runs").status_code for _ in range(4)] == [200, 200, 200, 429]
    with site.client() as stranger:
        assert [stranger.get("/api/runs").status_code for _ in range(601)] == [401] * 600 + [429]
        assert stranger.get("/sign-in").status_code == 200
    assert site.client(headers=site.bearer("clinician")).get("/api/runs").status_code == 200


def test_the_audit_trail_says_who_saw_and_entered_what(site):
    attempt(site.client(), name=PASSWORD)
    client = site.signed_in("clinician")
    for _ in range(2):
        client.get("/api/stay?patient=p1")
        client.post("/api/entries", json=MARK)
    site.client(headers=site.bearer("viewer")).post("/api/entries", json=MARK)
    client.post("/sign-out")

    assert [(r.get("user"), r["action"], r["status"], r.get("patient")) for r in site.trail()] == [
        (None, "POST /sign-in", 401, None),
        ("clinician", "POST /sign-in", 303, None),
        ("clinician", "GET /api/stay", 200, "p1"),
        ("clinician", "POST /api/entries", 204, "p1"),
        ("clinician", "POST /api/entries", 204, "p1"),
        ("viewer program", "POST /api/entries", 403, None),
        ("clinician", "POST /sign-out", 303, None),
    ]
    assert "twelve" not in json.dumps(site.trail())
    assert (site.folder / "audit.jsonl").stat().st_mode & 0o777 == 0o600


def test_an_audit_trail_that_cannot_be_written_is_reported_and_blanks_no_screen(site, caplog):
    (site.folder / "audit.jsonl").unlink()
    (site.folder / "audit.jsonl").mkdir()

    assert site.client(headers=site.bearer("viewer")).get("/api/ward").status_code == 200
    assert "The audit trail lost a record" in caplog.text
