"""Delay with live beds at 1 Hz: to InfluxDB beside Quix Streams, to alerts, and to the page."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass

import httpx
import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks.figures import Report, ratios
from benchmarks.live_ward import CHECKED_BEDS, LiveWard, phase_ms
from benchmarks.rig import OXYWATCH, QUIX, Servers, System
from oxywatch.monitor.times import MINUTE_MS, closing_ms, open_minute, parse_ms
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from oxywatch.streams.host import wall_ms
from oxywatch.streams.kafka.topics import DEVICE_ROLES, OUTPUT_ROLES
from scripts.services.daemon import LOOPBACK, free_port, listening
from tests.waiting import eventually

_POINT = re.compile(rb"^(minutes|vq),\S*?patient=p(\d+).* (\d{13})\d*$", re.MULTILINE)
_LEAD_MS, _SETTLING_MS = 8_000, 20_000
"""A stage starts this long after a close, and is measured once it has settled."""

Arrivals = list[tuple[int, float]]
"""For each result, the wall time in ms at which it was complete, and its delay in seconds."""


@dataclass(frozen=True)
class Stage:
    beds: int
    start_ms: int
    minutes: int = 1

    def delays_s(self, arrivals: Arrivals) -> list[list[float]]:
        """For each of its minutes."""
        starts_ms = [self.start_ms + n * MINUTE_MS for n in range(self.minutes)]
        settled = [(at, delay) for at, delay in arrivals if at > self.start_ms + _SETTLING_MS]
        return [[delay for at, delay in settled if 0 <= at - ms < MINUTE_MS] for ms in starts_ms]

    def percentile_s(self, arrivals: Arrivals, percent: int = 99) -> list[float]:
        return [float(np.percentile(some, percent)) for some in self.delays_s(arrivals) if some]

    @property
    def end_ms(self) -> int:
        return self.start_ms + self.minutes * MINUTE_MS


def measure_delay(report: Report, servers: Servers, repeats: int, scale: float) -> None:
    """The three systems run together, and close their minutes at different times."""
    with ExitStack() as running:
        ours, plain, tuned = (
            LiveWard(servers, running.enter_context(System(servers, name)), behind_ms)
            for name, behind_ms in (("ours", 0), ("quix", 32_000), ("quix-tuned", 48_000))
        )
        port, system, stop = free_port(), ours.system, threading.Event()
        system.start("worker", *OXYWATCH, "worker")
        system.start("store", *OXYWATCH, "store")
        system.start("serve", *OXYWATCH, "serve", "--port", str(port))
        plain.system.start("app", *QUIX, "live")
        tuned.system.start("app", *QUIX, "tuned")
        eventually(lambda: _assert_serving(system, port))
        threads = running.enter_context(ThreadPoolExecutor())
        running.callback(stop.set)
        alerts = threads.submit(_alert_arrivals, servers, system, stop)

        # The first stage begins at once, and ends after the first close that is 45 s away.
        begun_ms = wall_ms()
        first_ms = closing_ms(open_minute(begun_ms + 45_000) - 1) + _LEAD_MS
        small = Stage(round(200 * scale), first_ms)
        shared = Stage(round(500 * scale), small.end_ms, repeats)
        large = Stage(round(1_500 * scale), shared.end_ms)
        largest = Stage(round(2_500 * scale), large.end_ms)

        page = threads.submit(_page_arrivals, port, small.end_ms)
        _feed([ours], small, begun_ms)
        system.end("serve")
        used_s = sum(system.cpu_s().values())
        _feed([ours, plain, tuned], shared)
        busy = (sum(system.cpu_s().values()) - used_s) / (60 * repeats)
        ending = [threads.submit(_end_soon, peer.system) for peer in (plain, tuned)]
        _feed([ours], large)
        resident_mb = system.processes["worker"].memory_info().rss / 1e6
        _feed([ours], largest)
        for ended in ending:
            ended.result()
        system.cpu_s()

    stored = {ward: _stored_arrivals(servers, ward) for ward in (ours, plain, tuned)}
    pooled = {ward: tables["minutes"] + tables["vq"] for ward, tables in stored.items()}
    for ward, tables in stored.items():
        _assert_as_scored(ward, shared)
        _assert_every_close(shared, tables["minutes"], ward.system.name)
        name = f"{ward.system.name}, {shared.beds} beds"
        report.figure(f"{name}: 99th percentile to InfluxDB, s", shared.percentile_s(pooled[ward]))
        for table, arrivals in tables.items():
            report.figure(f"  {table}: median", shared.percentile_s(arrivals, 50))
            report.figure(f"  {table}: 99th percentile", shared.percentile_s(arrivals))
    for name, peer, most in (("as it comes", plain, 0.5), ("tuned", tuned, 0.8)):
        slower = ratios(shared.percentile_s(pooled[ours]), shared.percentile_s(pooled[peer]))
        report.figure(f"99th percentile to InfluxDB, ours to Quix {name}", slower, at_most=most)
    report.figure(f"worker and store at {shared.beds} beds: cores", [busy])
    report.figure(f"worker at {large.beds} beds: resident MB", [resident_mb])
    for name, stage, arrivals in (
        ("close to alerts topic", shared, alerts.result()),
        ("sample to the page's stream", small, page.result()),
    ):
        for percent in (50, 99):
            delays_s = stage.percentile_s(arrivals, percent)
            report.figure(f"{name}, {stage.beds} beds: percentile {percent}, s", delays_s)
    _report_capacity(report, [small, shared, large, largest], stored[ours], pooled[ours], scale)
    for name, roles in (("devices", DEVICE_ROLES), ("journal", ["journal"]), ("out", OUTPUT_ROLES)):
        logs = [f for r in roles for f in servers.broker.folder.glob(f"data/ours.{r}-*/*.log")]
        mb = sum(log.stat().st_size for log in logs) / 1e6 * 86_400 / ours.samples
        report.figure(f"on the broker's disk, {name}: MB a bed a day", [mb])


def _report_capacity(
    report: Report, stages: list[Stage], tables: dict[str, Arrivals], pooled: Arrivals, scale: float
) -> None:
    for stage in stages:
        _assert_every_close(stage, tables["minutes"], "ours")
    slowest_s = [float(np.median(stage.percentile_s(pooled))) for stage in stages]
    for stage, delay_s in zip(stages, slowest_s, strict=True):
        report.figure(f"one worker, {stage.beds} beds: 99th percentile, s", [delay_s])
    most = np.interp(1, np.maximum.accumulate(slowest_s), [s.beds for s in stages], left=0)
    report.figure("beds held under 1 s, interpolated within those", [most], at_least=1_500 * scale)


def _end_soon(peer: System) -> None:
    """Once it has stored its last rows, and before the next stage is measured."""
    time.sleep(_SETTLING_MS / 1000 - 2)
    peer.end("app")


def _feed(wards: list[LiveWard], stage: Stage, from_ms: int | None = None) -> None:
    """Events keep the time at which they were due, so a late sender counts against the system."""
    for due_ms in range(from_ms or stage.start_ms, stage.end_ms):
        if due_ms > wall_ms():
            time.sleep(0.005)
        for ward in wards:
            ward.send(stage.beds, due_ms)
    for ward in wards:
        ward.flush()


def _assert_serving(system: System, port: int) -> None:
    system.cpu_s()
    assert listening(port)


def _stored_arrivals(servers: Servers, ward: LiveWard) -> dict[str, Arrivals]:
    """A gas is complete when it is sent, and a minute at its close.

    A peer learns of the close only from the bed's next sample, and is timed from that.
    """
    first_s: dict[tuple[bytes, bytes, bytes], float] = {}
    for database, written_s, lines in servers.proxy.writes:
        for point in _POINT.findall(lines) if database == ward.system.name else ():
            first_s.setdefault(point, written_s)
    arrivals: dict[str, Arrivals] = {"minutes": [], "vq": []}
    for (table, bed, time_ms), written_s in first_s.items():
        complete_ms = int(time_ms)
        if table == b"minutes":
            complete_ms = closing_ms(complete_ms // MINUTE_MS)
            complete_ms += phase_ms(int(bed)) if ward.behind_ms else 0
        complete_ms += ward.behind_ms
        arrivals[table.decode()].append((complete_ms, written_s - complete_ms / 1000))
    return arrivals


def _alert_arrivals(servers: Servers, system: System, stop: threading.Event) -> Arrivals:
    options = {"bootstrap.servers": servers.broker.address, "enable.metrics.push": False}
    topic, arrivals = system.topics["alerts"], []
    with closing(Consumer(options | {"group.id": "listener"})) as consumer:
        numbers = range(topic.partitions)
        consumer.assign([TopicPartition(topic.name, n, OFFSET_BEGINNING) for n in numbers])
        while not stop.is_set():
            if message := consumer.poll(0.5):
                for row in msgspec.json.decode(message.value()):
                    due_ms = parse_ms(row.get("end", row["start"]))
                    arrivals.append((due_ms, time.time() - due_ms / 1000))
    return arrivals


def _page_arrivals(port: int, until_ms: int) -> Arrivals:
    """Reads the stream of updates that an open page draws."""
    arrivals, seen = [], set()
    url = f"http://{LOOPBACK}:{port}/api/updates"
    with httpx.stream("GET", url, timeout=30, trust_env=False) as response:
        for line in response.raise_for_status().iter_lines():
            if (now_ms := wall_ms()) > until_ms - 1500:
                break
            update = msgspec.json.decode(line.removeprefix("data: ") or "{}")
            for patient, readings in update.get("readings", {}).items():
                if (reading := readings.get("temp_c")) and (patient, reading[1]) not in seen:
                    seen.add((patient, reading[1]))
                    arrivals.append((reading[1], (now_ms - reading[1]) / 1000))
    return arrivals


def _assert_every_close(stage: Stage, minutes: Arrivals, name: str) -> None:
    """A row that never came would otherwise flatter the percentile."""
    counts = [len(delays) for delays in stage.delays_s(minutes)]
    assert counts == [stage.beds] * stage.minutes, f"{name} closed {counts} of {stage.beds} beds"


def _assert_as_scored(ward: LiveWard, stage: Stage) -> None:
    """Every column of the first beds' minutes and gas scores, up to the stage's last close."""
    scored = score(from_events(ward.kept))
    before_ms = open_minute(stage.end_ms - ward.behind_ms - 1000) * MINUTE_MS
    beds = "|".join(f"p{bed}" for bed in range(CHECKED_BEDS))
    for table in ("minutes", "vq"):
        where = f"patient =~ /^({beds})$/ AND time < {before_ms}ms"
        found = ward.system.query(f"SELECT * FROM {table} WHERE {where}")
        rows = [row | {"time": parse_ms(row["time"])} for row in scored.rows(table)]
        wanted = _compared([row for row in rows if row["time"] < before_ms])
        differing = wanted ^ _compared(found)
        assert not differing, f"{ward.system.name}'s {table} differ: {sorted(differing)[:2]}"


def _compared(rows: list[dict]) -> set[tuple]:
    skipped = ("table", "revision", "received", "index")
    return {tuple(sorted(item for item in row.items() if item[0] not in skipped)) for row in rows}
