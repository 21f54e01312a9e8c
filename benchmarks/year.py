"""A 20-bed unit on the embedded host, from the first of January, on a clock of its own.

Each bed takes a new child every four days: an operation, then intensive care, at one sample a
minute. They arrive four hours at a time, as a backlog does, to be scored on arrays. Day 14's store
is copied, and new processes take turns on that copy and on the last day's, under the same load.
"""

import random
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import httpx
import msgspec

from benchmarks.commands import cpu_s, new_process, run
from benchmarks.figures import Report, ratios
from benchmarks.offline import CHILD, VITALS
from oxywatch.dashboards.report.cohort import Request
from oxywatch.dashboards.report.stored import Choice, write_stored_report
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import HOUR_MS, MINUTE_MS, parse_ms, rfc3339, to_ms
from oxywatch.replay.simulation.scenario_file import FirstNight
from oxywatch.replay.simulation.scenarios import first_nights
from oxywatch.server.app import Server, listen
from oxywatch.settings import Settings
from oxywatch.streams.embedded import space
from oxywatch.streams.embedded.backup import back_up
from oxywatch.streams.embedded.database import FILE_NAME
from oxywatch.streams.embedded.host import EmbeddedHost
from oxywatch.streams.listeners.live_feed import LiveFeed

BEDS, STAY_H, STEP_H, FIRST_DAYS = 20, 96, 4, 14
START = datetime(2027, 1, 1, tzinfo=UTC)
_AS_GOOD = 1.25
"""The ratio to day 14 that passes, since timings on a shared machine differ by that much."""

Event = dict[str, object]


class _Unit:
    def __init__(self, folder: Path, now_ms: int) -> None:
        self.now_ms = now_ms
        self.host = EmbeddedHost(folder, Kit.load(), Settings(), lambda: self.now_ms)

    def send(self, events: list[Event]) -> None:
        if rejected := self.host.submit(msgspec.json.encode(events), "bench").rejected:
            raise RuntimeError(rejected[0]["reason"])

    def used_mb(self) -> float:
        with self.host.rows.transaction() as db:
            return space.measure(db, self.host.database.folder).used_bytes / 1e6


def measure_year(report: Report, folder: Path, repeats: int, days: int) -> None:
    if days <= FIRST_DAYS:
        raise SystemExit(f"--days must be over {FIRST_DAYS}")
    stores = {FIRST_DAYS: folder / "early", days: folder / "late"}
    with new_process() as process:
        daily = process.submit(_live_through, days, *stores.values()).result()
    resident_mb, used_mb = zip(*daily, strict=True)
    _compare(report, "memory while running: MB", days, *([resident_mb[d - 1]] for d in stores))
    report.figure(f"store on day {days}: MB", used_mb[-1:])
    report.figure("  growth in the last four days: MB a day", [(used_mb[-1] - used_mb[-5]) / 4])

    figures: defaultdict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(repeats):
        for day, store in stores.items():
            with new_process() as process:
                for name, value in process.submit(_restart, store, day).result().items():
                    figures[name][day].append(value)
    for name, by_day in figures.items():
        _compare(report, name, days, *by_day.values())
    _report_january(report, stores[days], folder / "report", days)
    _time_commands(report, stores[days], folder)
    _each_second(report, folder / "seconds")


def _compare(report: Report, name: str, days: int, early: list[float], late: list[float]) -> None:
    report.figure(f"{name}, on day {FIRST_DAYS}", early)
    report.figure(f"  day {days} to {FIRST_DAYS}: {name}", ratios(late, early), at_most=_AS_GOOD)


def _live_through(days: int, early: Path, late: Path) -> list[tuple[float, float]]:
    """Gives each day's resident memory and store, in MB."""
    unit, daily = _Unit(late, to_ms(START)), []
    began = time.process_time()
    with closing(unit.host):
        for hour in range(STEP_H, 24 * days + 1, STEP_H):
            unit.now_ms = _hour_ms(hour)
            for bed in range(BEDS):
                unit.send([e for past in range(hour - STEP_H, hour) for e in _events_of(bed, past)])
            unit.now_ms += MINUTE_MS
            unit.host.tick()
            if hour % 24 == 0:
                daily.append((_resident_mb(), unit.used_mb()))
            if hour == 24 * FIRST_DAYS:
                early.mkdir()
                back_up(late, early / FILE_NAME)
    print(f"  {days} days took {time.process_time() - began:.0f} CPU s", flush=True)
    return daily


def _stay_at(bed: int, hour: int) -> tuple[int, int]:
    """Which of the bed's stays it is, and the hour of it. The beds fill one after another."""
    return divmod(hour - bed * STAY_H // BEDS, STAY_H)


def _events_of(bed: int, hour: int) -> Iterator[Event]:
    number, own_hour = _stay_at(bed, hour)
    for after_ms, event in _course(bed)[own_hour] if number >= 0 else ():
        time = rfc3339(_hour_ms(hour - own_hour) + after_ms)
        place = {"bed": f"Bed {bed}"} if "bed" in event else {}
        yield event | place | {"patient": f"b{bed}-s{number}", "time": time}


@cache
def _course(bed: int) -> list[list[tuple[int, Event]]]:
    """By the hour, the events of every stay in this bed, each with its time since admission."""
    night = FirstNight(after_bypass=True)
    events = first_nights(night, patients=1, hours=STAY_H, seed=bed, start=START).events
    end_ms = STAY_H * HOUR_MS - MINUTE_MS
    hours: list[list[tuple[int, Event]]] = [[] for _ in range(STAY_H)]
    for event in events:
        if (received_ms := parse_ms(event.pop("received", event["time"])) - to_ms(START)) < end_ms:
            hours[received_ms // HOUR_MS].append((parse_ms(event["time"]) - to_ms(START), event))
    hours[-1].append((end_ms, {"type": "phase", "phase": "discharged"}))
    return hours


def _restart(store: Path, day: int) -> dict[str, float]:
    """On a copy, so that each repeat starts from the same store."""
    copy = shutil.copytree(store, store.with_name("copy"))
    Kit.load()
    began = time.process_time()
    unit = _Unit(copy, _hour_ms(24 * day) + 2 * MINUTE_MS)
    with closing(unit.host), _served(unit.host) as page, LiveFeed(unit.host).reading():
        unit.host.tick()
        in_care = page.get("/api/ward").json()["order"]
        figures = {"start-up: CPU s": time.process_time() - began}
        figures["memory after it: MB"] = _resident_mb()

        def get(path: str) -> Callable[[], object]:
            return lambda: page.get(path).raise_for_status()

        def every_stay() -> None:
            for patient in in_care:
                get(f"/api/stay?patient={patient}")()

        figures["the ward: CPU ms"] = 1000 * min(cpu_s(get("/api/ward")) for _ in range(20))
        figures["metrics: CPU ms"] = 1000 * min(cpu_s(get("/metrics")) for _ in range(20))
        figures["a stay in care: CPU ms"] = 1000 * cpu_s(every_stay) / len(in_care)
    shutil.rmtree(copy)
    return figures


@contextmanager
def _served(host: EmbeddedHost) -> Iterator[httpx.Client]:
    server = Server(host, Kit.load(), listen("127.0.0.1", 0))
    thread = threading.Thread(target=server.serve_page)
    thread.start()
    try:
        with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as page:
            yield page
    finally:
        server.should_exit = True
        thread.join()


def _report_january(report: Report, store: Path, out: Path, days: int) -> None:
    """Or, within four months, the operations of the first quarter of the days."""
    last = min(31, days // 4)
    choice = Choice(first_day=START.date(), last_day=START.date().replace(day=last))
    admitted = sum(
        _stay_at(bed, hour)[0] >= 0 and _stay_at(bed, hour)[1] == 0
        for bed in range(BEDS)
        for hour in range(24 * last)
    )
    began = time.process_time()
    request = Request(out, [], ["age_band"], UTC)
    written = write_stored_report(Settings(data_dir=store), choice, Kit.load(), request)
    name = f"operations of 1–{last} January reported on day {days}"
    report.figure(name, [written.cases], at_least=admitted)
    report.figure("  CPU s for each", [(time.process_time() - began) / admitted])


def _time_commands(report: Report, store: Path, folder: Path) -> None:
    out, backup = ("--out", folder / "export.jsonl"), folder / "backup"
    for name, command in {
        "export of one of January's stays": ("export", "--patient", "b0-s0", *out),
        "export of the whole run": ("export", "--run", "live", *out),
        "backup": ("backup", backup),
        "restore": ("restore", backup, "--replace"),
        "forget": ("forget", "--patient", "b0-s0", "--yes"),
        "doctor": ("doctor",),
    }.items():
        with new_process({"OXYWATCH_DATA_DIR": str(store)}) as process:
            report.figure(f"{name}: CPU s", [process.submit(cpu_s, run, command).result()])
            report.figure("  peak memory: MB", [process.submit(_resident_mb, "VmHWM").result()])


def _each_second(report: Report, folder: Path) -> None:
    """What samples cost until they expire, where each is a message of its own."""
    beds, seconds, rng = 40, 240, random.Random(0)
    unit = _Unit(folder, to_ms(START))

    def event(kind: str, bed: int, fields: dict) -> list[Event]:
        return [{"type": kind, "patient": f"p{bed}", "time": rfc3339(unit.now_ms), **fields}]

    with closing(unit.host):
        for bed in range(beds):
            unit.send(event("case", bed, CHILD))
        for _ in range(seconds * beds):
            unit.now_ms += 1000 // beds
            noisy = {name: round(v * rng.uniform(0.98, 1.02), 1) for name, v in VITALS.items()}
            unit.send(event("vitals", unit.now_ms * beds // 1000 % beds, noisy))
            if unit.now_ms % 1000 == 0:
                unit.host.tick()
        unit.now_ms += 1000 * Settings().checkpoint_s
        unit.host.tick(upkeep_s=0)
        with unit.host.rows.transaction() as db:
            query = "SELECT avg(length(entry)) FROM journal"
            [(loose_bytes,)] = db.execute(query)
        steps_ms = [1000 * cpu_s(unit.host.tick, 0) for _ in range(8)]
        with unit.host.rows.transaction() as db:
            query = (
                "SELECT sum(length(body)), (SELECT min(number) FROM journal) FROM journal_blocks"
            )
            [(packed_bytes, entries)] = db.execute(query)
    a_day = (beds + 1) * 86_400 / 1e6
    report.figure(f"journal of {beds} beds at 1 Hz: MB a day", [packed_bytes / entries * a_day])
    report.figure("  before it is packed", [loose_bytes * a_day])
    report.figure("  a tick with one step of upkeep: CPU ms", steps_ms, at_most=100)


def _hour_ms(hour: int) -> int:
    return to_ms(START) + hour * HOUR_MS


def _resident_mb(field: str = "VmRSS") -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6
