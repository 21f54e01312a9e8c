"""`make bench`. docs/evidence.md gives the method. The exit status is 1 for a missed target."""

import argparse
import os
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

PARTS = ("score", "memory", "throughput", "delay", "year", "sweep")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of the inputs; 0.1 for a trial")
    parser.add_argument("--days", type=int, default=28, help="of `year`; 365 for a whole one")
    parser.add_argument("--jobs", help="of `sweep`, as a regular expression for their names")
    asked = parser.parse_args()

    # Before any library is imported, and so for every process of every system alike.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")
    for name in [name for name in os.environ if name.startswith("OXYWATCH_")]:
        del os.environ[name]
    from benchmarks.delay import measure_delay
    from benchmarks.figures import Report
    from benchmarks.offline import measure_memory, measure_score
    from benchmarks.rig import private_servers
    from benchmarks.sweep import measure_sweep
    from benchmarks.throughput import measure_throughput
    from benchmarks.year import measure_year

    peers = ", ".join(f"{name} {version(name)}" for name in ("faust-streaming", "quixstreams"))
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}, {peers}. Median (range).")
    report = Report()
    with tempfile.TemporaryDirectory(prefix="oxywatch-bench-") as name:
        folder = Path(name)
        # The operator's own settings must not lead a run to real servers.
        (folder / "empty.toml").touch()
        os.environ["OXYWATCH_CONFIG"] = str(folder / "empty.toml")
        for part in asked.only:
            print(f"{part}, at {time.strftime('%X')}, load {os.getloadavg()[0]:.1f}", flush=True)
            (here := folder / part).mkdir()
            if part == "score":
                measure_score(report, here, asked.repeats, asked.scale)
            elif part == "memory":
                measure_memory(report, days=10)
            elif part == "year":
                measure_year(report, here, asked.repeats, asked.days)
            elif part == "sweep":
                measure_sweep(report, here, asked.jobs)
            else:
                measure = measure_throughput if part == "throughput" else measure_delay
                with private_servers(here) as servers:
                    measure(report, servers, asked.repeats, asked.scale)
    sys.exit(f"Missed: {'; '.join(map(str.strip, report.missed))}" if report.missed else 0)


if __name__ == "__main__":
    main()
