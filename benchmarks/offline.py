"""`score` beside `json.loads` and pandas, and how time and memory grow. It needs no server."""

import gc
import json
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.archives import SHAPES, VITALS, write_archive
from benchmarks.commands import command_cpu_s, command_peak_mb, cpu_s, new_process
from benchmarks.figures import Report, ratios
from oxywatch.monitor.engine import Engine
from oxywatch.monitor.intake import Intake
from oxywatch.monitor.journal import Entry
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import DAY_MS, HOUR_MS, MINUTE_MS, rfc3339, to_ms
from oxywatch.replay.event_files import write_events
from oxywatch.replay.recording import load
from oxywatch.replay.scoring import score_in_stretches
from oxywatch.replay.simulation.scenario_file import Ards, Glenn, Operation, Scenario
from oxywatch.replay.simulation.scenarios import DEFAULT_START, simulate
from oxywatch.replay.table_files import lines_of, write_tables

TEN_PROFILES = ("--do2i", "260,280,310,340,400", "--delay", "1,4")
CHILD = {"age_days": 180, "weight_kg": 7, "height_cm": 65, "circulation": "biventricular"}
GAS = {"site": "arterial", "ph": 7.38, "po2_mmhg": 85, "pco2_mmhg": 42, "fio2": 0.4}


def measure_score(report: Report, folder: Path, repeats: int, scale: float) -> None:
    def stays(minutes: int) -> Scenario:
        return Scenario(version=1, group=[Glenn(), Ards()], duration_min=round(minutes * scale))

    operations, count = Scenario(version=1, group=[Operation()]), round(100 * scale)
    simulations = {
        "1 Hz": lambda: simulate("ward", patients=max(1, round(8 * scale)), interval_s=1),
        "operations": lambda: simulate(operations, patients=count),
        "operations × 10": lambda: simulate(operations, patients=10 * count),
        "stays": lambda: simulate(stays(1_000), patients=6),
        "stays × 10": lambda: simulate(stays(10_000), patients=6),
    }
    files = {name: folder / f"{name}.jsonl" for name in simulations}
    for name, simulation in simulations.items():
        print(f"  {name}: {write_events(simulation().events, files[name]):,} lines")
    write_events(simulate("ward", patients=1).events[:3], few := folder / "few.jsonl")
    write_events(simulate("ward").events, ward := folder / "ward.jsonl")

    scoring: dict[str, list[float]] = {name: [] for name in files}
    parsing: dict[str, list[float]] = {"1 Hz": [], "operations × 10": []}
    tuning: list[float] = []
    out = ("--out", folder / "tables")
    with new_process() as process:
        process.submit(command_cpu_s, ("score", ward, *out), ("score", few, *out)).result()
        for _ in range(repeats):
            for name, file in files.items():
                job = process.submit(command_cpu_s, ("score", file, *out), ("score", few, *out))
                scoring[name].append(job.result())
                if name in parsing:
                    parsing[name].append(process.submit(_parsing_cpu_s, file).result())
            tune = ("tune", files["operations"], *TEN_PROFILES, *out)
            tuning.append(process.submit(command_cpu_s, tune, ("score", few, *out)).result())
    for name, most in (("1 Hz", 4), ("operations × 10", 12)):
        report.figure(f"score, {name}: CPU s", scoring[name])
        report.figure("  to json.loads", ratios(scoring[name], parsing[name]), at_most=most)
    for name in ("operations", "stays"):
        growth = ratios(scoring[f"{name} × 10"], scoring[name])
        report.figure(f"score, {name} × 10 to {name}", growth, at_most=12)
    report.figure("tune, ten profiles, to score", ratios(tuning, scoring["operations"]), at_most=3)
    measure_archives(report, folder, repeats, scale)


def measure_archives(report: Report, folder: Path, repeats: int, scale: float) -> None:
    rows, out = round(1_000_000 * scale), ("--out", folder / "tables")
    few = ("score", write_archive(folder / "few.csv", 3, "one stay"), *out)
    tables = [(shape, 1, rows) for shape in SHAPES] + [("in turn", 60, rows // 10)]
    for shape, interval_s, length in tables:
        file = write_archive(folder / "archive.csv", length, shape, interval_s)
        scoring, reading = [], []
        with new_process() as process:
            process.submit(command_cpu_s, few, few).result()
            for _ in range(repeats):
                scoring.append(process.submit(command_cpu_s, ("score", file, *out), few).result())
                reading.append(process.submit(cpu_s, _read_with_pandas, file).result())
            shares = process.submit(_shares_pct, file, folder / "tables").result()
        report.figure(f"score, wide CSV, {shape}, a row each {interval_s} s: CPU s", scoring)
        report.figure("  to pandas.read_csv and its times", ratios(scoring, reading), at_most=8)
        print("    reading {:.0f}%, the monitor {:.0f}%, writing {:.0f}%".format(*shares))
    for suffix in (".csv", ".jsonl"):
        for shape in SHAPES:
            path = (folder / "archive").with_suffix(suffix)
            files = (write_archive(path, length, shape) for length in (rows // 10, rows))
            small_mb, large_mb = (command_peak_mb(("score", file, *out)) for file in files)
            report.figure(f"score, {suffix}, {shape}: peak MB", [large_mb])
            report.figure("  to a tenth of the rows", [large_mb / small_mb], at_most=2)


def _read_with_pandas(file: Path) -> None:
    pd.to_datetime(pd.read_csv(file)["time"])


def _shares_pct(file: Path, out: Path) -> list[float]:
    """Of reading, the monitor and writing."""
    kit, marks_s = Kit.load(), [time.process_time()]
    recording = load([file])
    marks_s.append(time.process_time())
    scored = [each for record in recording.records for each in score_in_stretches(record, kit)]
    marks_s.append(time.process_time())
    write_tables(map(lines_of, scored), out)
    spent_s = np.diff([*marks_s, time.process_time()])
    return list(100 * spent_s / spent_s.sum())


def _parsing_cpu_s(file: Path) -> float:
    """The lines are text and in memory already, and nothing is kept: the least that it can cost."""

    def parse(lines: list[str]) -> None:
        for line in lines:
            json.loads(line)

    return cpu_s(parse, file.read_text().splitlines())


def measure_memory(report: Report, days: int) -> None:
    """All that a worker keeps for a bed is in its `Engine`. This one has 8 signals at 1 Hz."""
    kit, start_ms = Kit.load(), to_ms(DEFAULT_START)
    held_kb = [_held_kb(kit, start_ms, length, decimals=0) for length in (2, days)]
    report.figure("memory of a bed after 2 days: kB", held_kb[:1], at_most=5000)
    report.figure(f"  after {days} days", held_kb[1:], at_most=5000)
    report.figure(f"  {days} days to 2", [held_kb[1] / held_kb[0]], at_most=1.05)
    report.figure("  with noise in tenths on every signal", [_held_kb(kit, start_ms, 3, 1)])
    for age_days in (0, days):
        engine = _after(kit, start_ms, age_days, 0)
        at_ms = start_ms + age_days * DAY_MS
        entries = [_entry(engine, at_ms + n * MINUTE_MS, MINUTE_MS, 0) for n in range(30)]
        closes_ms = [1000 * cpu_s(engine.advance, entry) for entry in entries]
        report.figure(f"closing a bed's minute on day {age_days + 1}: CPU ms", closes_ms[2:])


def _held_kb(kit: Kit, start_ms: int, days: int, decimals: int) -> float:
    """What dropping the bed sets free, which leaves out the caches that all beds share."""
    tracemalloc.start()
    engine = _after(kit, start_ms, days, decimals)
    gc.collect()
    with_bed = tracemalloc.get_traced_memory()[0]
    del engine
    gc.collect()
    freed = with_bed - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return freed / 1000


def _after(kit: Kit, start_ms: int, days: int, decimals: int) -> Engine:
    engine = Engine(kit)
    for at_ms in range(start_ms, start_ms + days * DAY_MS, HOUR_MS):
        engine.advance(_entry(engine, at_ms, HOUR_MS, decimals))
    return engine


def _entry(engine: Engine, at_ms: int, length_ms: int, decimals: int) -> Entry:
    """Monitors send whole numbers, but for a temperature."""
    intake, rng = Intake("bed"), np.random.default_rng(at_ms)
    if not engine.lanes and at_ms % HOUR_MS == 0:
        intake.add({"type": "case", "time": rfc3339(at_ms), **CHILD}, "bench")
    if at_ms % (2 * HOUR_MS) == 0:
        intake.add({"type": "gas", "time": rfc3339(at_ms), **GAS}, "bench")
    time_ms = np.arange(at_ms, at_ms + length_ms, 1000)
    columns = {
        name: (usual * rng.uniform(0.98, 1.02, len(time_ms))).round(
            decimals or int(name == "temp_c")
        )
        for name, usual in VITALS.items()
    }
    intake.add_columns("vitals", "bed", time_ms, columns, "bench")
    [frame] = intake.frames()
    frame.clock_ms = at_ms + length_ms
    return Entry([frame])
