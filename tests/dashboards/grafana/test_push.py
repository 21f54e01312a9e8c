"""`dashboards push`, against a stub of the three calls of Grafana's HTTP API that it makes."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from oxywatch.cli.main import app
from oxywatch.errors import InputError


class Grafana(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(*self.route(None))

    def do_POST(self):
        self.answer(*self.route(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def route(self, body):
        folders, saved = self.server.folders, self.server.saved
        if self.path.startswith("/portal"):
            return 200, None
        if self.headers["Authorization"] != "Bearer right-token":
            return 401, {"message": "Invalid API key"}
        if self.path == "/grafana/api/folders" and body is None:
            return 200, [{"uid": uid} for uid in folders]
        if self.path == "/grafana/api/folders" and body["uid"] not in folders:
            folders.add(body["uid"])
            return 200, body
        if self.path == "/grafana/api/dashboards/db" and body["folderUid"] in folders:
            if body["dashboard"]["uid"] in saved and not body["overwrite"]:
                return 412, {"message": "version-mismatch"}
            saved[body["dashboard"]["uid"]] = body["dashboard"]
            return 200, {"status": "success"}
        return 404, {"message": "Not found"}

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"<html>Sign in" if body is None else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def grafana():
    with HTTPServer(("127.0.0.1", 0), Grafana) as server:
        server.folders, server.saved = set(), {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def push(server, path="/grafana/", token="right-token", user=""):
    environ = {
        "OXYWATCH_CONFIG": os.devnull,
        "OXYWATCH_GRAFANA_URL": f"http://{user}127.0.0.1:{server.server_port}{path}",
        "OXYWATCH_GRAFANA_TOKEN": token,
        "no_proxy": "127.0.0.1",
    }
    return CliRunner().invoke(app, ["dashboards", "push"], env=environ)


def test_push_saves_what_build_writes_and_can_be_repeated(grafana, tmp_path):
    build = ["dashboards", "build", "--out", str(tmp_path)]
    CliRunner().invoke(app, build, env={"OXYWATCH_CONFIG": os.devnull})

    first, second = push(grafana), push(grafana)

    assert first.exit_code == second.exit_code == 0
    assert len(grafana.saved) == 7
    assert grafana.saved == {p.stem: json.loads(p.read_bytes()) for p in tmp_path.iterdir()}
    assert f":{grafana.server_port}/grafana/d/oxywatch-ward\n" in second.stdout


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"token": "wrong-secret"}, "401: Invalid API key (grafana_token"),
        ({"token": "pasted-secret\n"}, "no answer from Grafana"),
        ({"token": ""}, "OXYWATCH_GRAFANA_TOKEN"),
        ({"path": ""}, "404"),
        ({"path": "/portal"}, "no answer from Grafana"),
        ({"user": "admin:secret@"}, "no user or password"),
    ],
)
def test_a_mistake_is_named_without_the_secret(grafana, mistake, cause):
    error = push(grafana, **mistake).exception

    assert isinstance(error, InputError)
    assert cause in str(error)
    assert "secret" not in str(error)
    assert not grafana.saved
