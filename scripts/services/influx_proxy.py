"""Gives InfluxDB 1.6 the `/api/v2/write` of later versions, and lets tests inject faults."""

import json
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from scripts.services import influx_versions
from scripts.services.daemon import LOOPBACK
from scripts.services.influx_versions import Answer

Holds = deque[tuple[threading.Event, threading.Event]]

_PASSED_ON = ("Content-Type", "Content-Encoding", "Accept", "X-Influxdb-Version")


class InfluxProxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port: int, upstream_port: int) -> None:
        super().__init__((LOOPBACK, port), _Handler)
        self.upstream_port = upstream_port
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.faults: deque[int] = deque()
        """HTTP statuses with which the next writes are refused, one each."""
        self.fault_answer = b"injected fault"
        self.holds: Holds = deque()
        self.delete_holds: Holds = deque()
        self.answers_as: str | None = None
        """One of `influx_versions.VERSIONS`."""
        self.log_level = "info"
        self.asked: deque[str] = deque(maxlen=1_000)
        """The address and text of the latest queries."""

    def holding_a_write(self) -> AbstractContextManager[threading.Event]:
        """Keeps the next write back until the block ends. The event is set once it has come."""
        return _holding(self.holds)

    def holding_a_delete(self) -> AbstractContextManager[threading.Event]:
        return _holding(self.delete_holds)


class _Handler(BaseHTTPRequestHandler):
    server: InfluxProxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # Tests kill its clients.
            super().handle()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url, version = urlsplit(self.path), self.server.answers_as
        fields = dict(parse_qsl(url.query))
        if url.path == "/api/v2/write":
            if self.server.faults:
                return self._answer(self.server.faults.popleft(), {}, self.server.fault_answer)
            _wait_if_held(self.server.holds)
            return self._answer(*influx_versions.write(version, self._upstream, fields, body))
        if url.path == "/query":
            fields |= dict(parse_qsl(body.decode()))
            self.server.asked.append(f"{self.path} {fields.get('q')}")
            if fields.get("q", "").startswith("DELETE"):
                _wait_if_held(self.server.delete_holds)
            if version:
                return self._answer(*influx_versions.query(version, self._upstream, fields))
        if url.path == "/api/v2/config" and version == "2.7":
            config = {"config": {"log-level": self.server.log_level}}
            return self._answer(200, {}, json.dumps(config).encode())
        return self._answer(*self._upstream(self.path, body, {}))

    def _upstream(self, path: str, body: bytes, headers: dict[str, str]) -> Answer:
        upstream = HTTPConnection(LOOPBACK, self.server.upstream_port)
        try:
            method = "POST" if body else self.command
            upstream.request(method, path, body, _passed_on(self.headers) | headers)
            response = upstream.getresponse()
            return Answer(response.status, _passed_on(response.headers), response.read())
        except OSError:
            return Answer(503, {}, b"InfluxDB is down")
        finally:
            upstream.close()

    do_GET = do_HEAD = do_POST

    def _answer(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Queries name patients."""


def _wait_if_held(holds: Holds) -> None:
    with suppress(IndexError):
        held, released = holds.popleft()
        held.set()
        released.wait()


@contextmanager
def _holding(holds: Holds) -> Iterator[threading.Event]:
    held, released = threading.Event(), threading.Event()
    holds.append((held, released))
    try:
        yield held
    finally:
        released.set()


def _passed_on(headers) -> dict[str, str]:
    return {name: headers[name] for name in _PASSED_ON if name in headers}


if __name__ == "__main__":
    InfluxProxy(int(sys.argv[1]), int(sys.argv[2])).serve_forever()
