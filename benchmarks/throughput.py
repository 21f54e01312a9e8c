"""Samples per CPU-second from a 1 Hz recording to InfluxDB: oxywatch, Faust and Quix Streams."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchmarks.commands import command_cpu_s, cpu_s, new_process
from benchmarks.figures import Report, ratios
from benchmarks.peers.driver import Driver
from benchmarks.rig import FAUST, OXYWATCH, QUIX, Servers, System
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.samples import FEEDS
from oxywatch.monitor.times import rfc3339
from oxywatch.replay.event_files import write_events
from oxywatch.replay.recording import load
from oxywatch.replay.scoring import Scored, score
from oxywatch.replay.simulation.scenarios import simulate
from oxywatch.streams.kafka.topics import DEVICE_ROLES
from tests.oracle import OF_ARRIVAL, ORDER_FREE, assert_stored
from tests.waiting import eventually

_LINES_A_FLUSH = 2_000
"""As in `replay --as-devices`, so that no device topic runs far ahead of another."""
_AS_DEVICES = {"tables": ORDER_FREE, "ignoring": OF_ARRIVAL}
"""Sent as devices, alerts and revision numbers depend on the timing."""

Costs = list[dict[str, float]]
"""For each repeat, each process's CPU in µs a sample."""


@dataclass(frozen=True)
class Take:
    """The recording under one run's name, and what `score` makes of it."""

    run: str
    file: Path
    samples: int
    ends: list[bytes]
    """A line for each patient, which tells a peer that the recording is over."""
    expected: Scored


class _Address(msgspec.Struct):
    type: str
    patient: str


_address = msgspec.json.Decoder(_Address).decode


def measure_throughput(report: Report, servers: Servers, repeats: int, scale: float) -> None:
    kit = Kit.load()
    events = simulate("ward", patients=4, seed=1, interval_s=1).events
    events = events[: round(len(events) * scale)]
    # The first take is not counted: it pays for imports, compiling and joining the group.
    takes = [_take(servers.folder, "warm", simulate("ward", patients=4).events, kit)]
    takes += [_take(servers.folder, f"take{n}", events, kit) for n in range(repeats)]
    write_events(events[:3], few := servers.folder / "few.jsonl")
    print(f"  {takes[-1].samples:,} samples of {len(takes[-1].ends)} patients")

    def replayed(system: System) -> Costs:
        with new_process(system.environ) as process:

            def send(take: Take) -> float:
                options = ("--speed", "max", "--keep-times")
                command = ("replay", take.file, "--run", take.run, *options)
                return process.submit(command_cpu_s, command, ("replay", few, *options)).result()

            return _costs(system, takes, send)

    def line_by_line(system: System, *, ours: bool = False) -> Costs:
        producer = servers.producer(linger_ms=20)
        vitals = system.topics["vitals"].name
        topics = {role: system.topics[role].name for role in DEVICE_ROLES}

        def send(take: Take) -> None:
            lines, run = take.file.read_bytes().splitlines(), take.run
            for number, line in enumerate(lines if ours else lines + take.ends, 1):
                to = _address(line)
                topic = topics.get(to.type, topics["case"]) if ours else vitals
                producer.produce(topic, line, run + to.patient)
                if ours and number % _LINES_A_FLUSH == 0:
                    producer.flush()
            producer.flush()

        return _costs(system, takes, lambda t: cpu_s(send, t), **(_AS_DEVICES if ours else {}))

    worker, store = {"app": (*OXYWATCH, "worker")}, {"store": (*OXYWATCH, "store")}
    costs: dict[str, Costs] = {}
    for name, commands, measure in (
        ("ours-packed", worker | store, replayed),
        ("ours-single", worker | store, lambda system: line_by_line(system, ours=True)),
        ("quix-packed", {"app": (*QUIX, "packed")}, replayed),
        ("quix-single", {"app": (*QUIX, "samples")}, line_by_line),
        ("faust-single", {"app": FAUST} | store, line_by_line),
    ):
        with System(servers, name) as system:
            for role, command in commands.items():
                system.start(role, *command)
            costs[name] = measure(system)
        report.figure(f"{name}: samples per CPU-second", [1e6 / t for t in _totals(costs[name])])
        for role in costs[name][0]:
            report.figure(f"  {role}: µs a sample", [cost[role] for cost in costs[name]])
    alone = [1e6 * _monitor_cpu_s(take, kit) / take.samples for take in takes[1:]]
    report.figure("of a single-sample peer's app, parsing and the monitor: µs", alone)
    _compare(report, costs)


def _compare(report: Report, costs: dict[str, Costs]) -> None:
    for title, ours, peer, uncounted, least in (
        ("replay, to Faust", "ours-packed", "faust-single", "", 10),
        ("replay, to Quix", "ours-packed", "quix-single", "", 2),
        ("devices, to Faust", "ours-single", "faust-single", "sender", 2),
        ("devices, to Quix", "ours-single", "quix-single", "sender", 2),
        ("replay, to Quix with packed messages", "ours-packed", "quix-packed", "", 0.9),
    ):
        gains = ratios(_totals(costs[peer], uncounted), _totals(costs[ours], uncounted))
        report.figure(f"samples per CPU-second, {title}", gains, at_least=least)


def _totals(costs: Costs, uncounted: str = "") -> list[float]:
    return [sum(us for role, us in cost.items() if role != uncounted) for cost in costs]


def _take(folder: Path, run: str, events: list[dict], kit: Kit) -> Take:
    write_events((event | {"run": run} for event in events), file := folder / f"{run}.jsonl")
    recording = load([file])
    end = {"type": "tick", "run": run, "time": rfc3339(recording.end_ms[run])}
    ends = [msgspec.json.encode(end | {"patient": frame.patient}) for frame in recording.frames]
    samples = sum(event["type"] in FEEDS for event in events)
    return Take(run, file, samples, ends, score(recording, kit))


def _costs(
    system: System, takes: list[Take], send: Callable[[Take], float], **compared: tuple[str, ...]
) -> Costs:
    """CPU runs from before the first message until InfluxDB holds every row that `score` gives."""

    def cpu_once_stored(take: Take, minutes: int) -> dict[str, float]:
        used_s = system.cpu_s()
        counted = system.query(f"SELECT count(revision) FROM minutes WHERE run = '{take.run}'")
        assert [row["count"] for row in counted] == [minutes], f"{system.name} has {counted}"
        assert_stored(system, take.expected, take.run, **compared)
        return used_s

    costs = []
    for take in takes:
        minutes = len(take.expected.rows("minutes"))
        time.sleep(0.5)
        before_s = system.cpu_s()
        sender_s = send(take)
        after_s = eventually(lambda t=take, m=minutes: cpu_once_stored(t, m), timeout_s=200)
        used_s = {"sender": sender_s} | {role: after_s[role] - before_s[role] for role in after_s}
        costs.append({role: 1e6 * s / take.samples for role, s in used_s.items()})
    return costs[1:]


def _monitor_cpu_s(take: Take, kit: Kit) -> float:
    """What a peer's application costs with no framework around it."""
    lines = take.file.read_bytes().splitlines() + take.ends
    keyed = [(_address(line).patient.encode(), line) for line in lines]
    driver = Driver(kit, lines_a_slot=1)

    def drive() -> None:
        for offset, (key, line) in enumerate(keyed):
            driver.take(key, offset, line, lambda _: None, lambda *_: None)

    return cpu_s(drive)
