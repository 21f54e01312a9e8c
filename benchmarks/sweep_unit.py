"""A unit on the embedded host for the sweep: its store, and its server with sign-in and feeds."""

import shutil
import socket
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import msgspec
from fastapi import FastAPI

from benchmarks.sweep_files import SEED
from oxywatch.formats.pseudonyms import load_pseudonyms
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import HOUR_MS, parse_ms, to_ms
from oxywatch.replay.simulation.scenario_file import FirstNight, Operation, Scenario
from oxywatch.replay.simulation.scenarios import first_nights, simulate
from oxywatch.server.access.accounts import Accounts, with_password, with_token
from oxywatch.server.access.policy import Access
from oxywatch.server.access.roles import Role
from oxywatch.server.app import Server, listen
from oxywatch.server.feeds import feeds_api
from oxywatch.settings import Settings
from oxywatch.streams.embedded.host import EmbeddedHost
from oxywatch.streams.listeners.hl7_receiver import Hl7Receiver
from oxywatch.streams.listeners.live_feed import LiveFeed
from oxywatch.streams.listeners.mllp import MllpListener

BEDS, STAY_H = 4, 16
"""Of the small unit: its beds, of which all but two are in theatre, and its one long stay."""
ON_BYPASS, VENTILATED, LONG_STAY = "theatre-01", "ards-01", "night-01"
NOW = datetime.now(UTC).replace(second=30, microsecond=0)
PERSON = {"name": "nurse", "password": "a password for the sweep alone"}
_BACKLOG_MS = 4 * HOUR_MS


def fill_store(folder: Path, scale: int) -> Path:
    hours, theatre = STAY_H * scale, Scenario(version=1, name="theatre", group=[Operation()])
    began = NOW - timedelta(hours=hours)
    night = first_nights(FirstNight(), patients=1, hours=hours + 1, seed=SEED, start=began)
    lately = NOW - timedelta(minutes=80)
    cases = simulate(theatre, patients=BEDS * scale - 2, seed=SEED, start=lately)
    lungs = simulate("ards", patients=1, seed=SEED, start=lately)
    backlogs = defaultdict(list)
    for event in (*night.events, *cases.events, *lungs.events):
        if (age_ms := to_ms(NOW) - parse_ms(event.pop("received", event["time"]))) > 0:
            backlogs[age_ms // _BACKLOG_MS, event["patient"]].append(event)
    now_ms = to_ms(began)
    with closing(EmbeddedHost(folder, Kit.load(), Settings(), lambda: now_ms)) as host:
        for (age, _), events in sorted(backlogs.items(), reverse=True):
            now_ms = to_ms(NOW) - age * _BACKLOG_MS
            if rejected := host.submit(msgspec.json.encode(events), "bench").rejected:
                raise RuntimeError(rejected[0]["reason"])
            host.tick()
    return folder


@dataclass(frozen=True)
class Served:
    app: FastAPI
    clients: dict[Role | None, httpx.Client]
    """Each holds a token for its role, and one holds none."""
    mllp_port: int

    def ask(self, method: str, path: str, role: Role | None = Role.CLINICIAN, **content) -> None:
        """Reads a stream as far as its first update."""
        with self.clients[role].stream(method, path, **content) as answer:
            if answer.is_error:
                raise RuntimeError(f"{answer.status_code} {answer.read()[:300]}")
            endless = "event-stream" in answer.headers.get("content-type", "")
            next(answer.iter_lines()) if endless else answer.read()

    def send_hl7(self, messages: list[bytes]) -> None:
        with socket.create_connection(("127.0.0.1", self.mllp_port), 60) as connection:
            for message in messages:
                connection.sendall(b"\x0b%b\x1c\r" % message)
                if b"MSA|AA" not in (answer := connection.recv(65_536)):
                    raise RuntimeError(answer)


@contextmanager
def served(store: Path, folder: Path) -> Iterator[Served]:
    """On a copy of the store, with the clock held at `NOW`."""
    settings, kit = Settings(data_dir=shutil.copytree(store, folder), mllp_port=0), Kit.load()
    accounts, headers = Accounts(settings), {None: {}}
    accounts.put(PERSON["name"], with_password(Role.CLINICIAN, PERSON["password"]))
    for role in (Role.CLINICIAN, Role.FEED, Role.METRICS):
        account, token = with_token(role)
        accounts.put(role.value, account)
        headers[role] = {"authorization": f"Bearer {token}"}
    with closing(EmbeddedHost(folder, kit, settings, lambda: to_ms(NOW))) as host:
        host.tick()
        feed, access = LiveFeed(host), Access(settings)
        server = Server(host, kit, listen("127.0.0.1", 0, access), access)
        server.app.include_router(feeds_api(host, settings, feed))
        clients = {
            role: httpx.Client(base_url=server.url, headers=own, trust_env=False, timeout=120)
            for role, own in headers.items()
        }
        receiver = Hl7Receiver(host, load_pseudonyms(settings), None, feed)
        thread = threading.Thread(target=server.serve_page)
        thread.start()
        try:
            with closing(MllpListener(settings, receiver.receive)) as listener:
                yield Served(server.app, clients, listener.port)
        finally:
            for client in clients.values():
                client.close()
            server.should_exit = True
            thread.join()
