"""The `o2_` alerts beside fixed limits, on simulated operations. Run: python benchmarks/alerts.py

docs/evidence.md defines each figure. The exit status is 1 if a target is missed.
"""

import argparse
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import get_args

import numpy as np

from oxywatch.monitor.kit import Kit
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score_each
from oxywatch.replay.simulation.course import Truth
from oxywatch.replay.simulation.scenario_file import Operation, Scenario, Sensors
from oxywatch.replay.simulation.scenarios import Simulation, simulate

OURS, DO2I, SVO2 = "o2_ alerts", "DO2i < 280", "SvO2 < 65"
LIMITS = {DO2I: ("do2i", 280), SVO2: ("svo2_pct", 65)}
COMPARATOR_DELAY_MIN = 3
COLD_C = 30
EVENT_MIN = 5
UNSAFE_AFTER_BUILD_MIN = 30
"""A fault stays for up to 15 minutes and is put right in 5; the blood needs 10 more."""

Episode = tuple[int, int]
"""The minutes, from the simulation's start, at whose opening an alert starts and ends."""


def operations(*, mild_c=(30, 35), deep_c=(19, 24), **settings) -> Scenario:
    """Half the operations have no fault, and an eighth have each of the four."""
    settings = {"sensors": "clean"} | settings
    groups = [
        Operation(nadir_c=mild_c, fault="low_flow", **settings),
        Operation(nadir_c=mild_c, fault="haemodilution", **settings),
        Operation(nadir_c=deep_c, fault="low_flow", **settings),
        Operation(nadir_c=mild_c, fault="demand_surge", **settings),
        *[Operation(nadir_c=(19, 35), **settings)] * 4,
    ]
    return Scenario(version=1, group=groups)


# Rules and thresholds were chosen on seeds below 100.
SETTINGS = {
    "usual": (operations(sensors=None), {}),
    "clean": (operations(), {}),
    "half the noise": (operations(), {"noise": 0.5}),
    "twice the noise": (operations(), {"noise": 2.0}),
    "a sample every 10 s": (operations(), {"interval_s": 10}),
    "neonates, 19 °C": (operations(age_days=(1, 28), deep_c=19), {}),
    "over 5 years": (operations(age_days=(1826, 6500)), {}),
    "twice the dips, second runs": (operations(dips_per_hour=3, second_run=True), {}),
    "slow faults, to 36 °C": (operations(mild_c=(33, 36), build_min=(25, 30)), {}),
    "fast, deep faults": (operations(build_min=(10, 15), supply_ratio=(0.5, 0.6)), {}),
}
FLAWED = {name: (operations(sensors=name), {}) for name in get_args(Sensors)[1:]}


@dataclass
class Tally:
    """How one way of alerting did."""

    events: Counter[str] = field(default_factory=Counter)
    warnings_min: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """By fault, for each event caught."""
    false_alerts: int = 0
    cold_false_alerts: int = 0
    safe_min: int = 0
    cold_safe_min: int = 0
    standing_safe_min: int = 0

    def add(self, episodes: list[Episode], truth: Truth) -> None:
        standing = np.zeros(len(truth.phase), dtype=bool)
        for start, end in episodes:
            standing[start:end] = True
        safe, cold = safe_minutes(truth), np.array(truth.tissue_temp_c) < COLD_C
        # An alert raised as a minute opens was judged on the minute before.
        judged = [start - 1 for start, _ in episodes]
        self.false_alerts += int(safe[judged].sum())
        self.cold_false_alerts += int((safe & cold)[judged].sum())
        self.safe_min += int(safe.sum())
        self.cold_safe_min += int((safe & cold).sum())
        self.standing_safe_min += int((safe & standing).sum())
        for start, _ in truth.events_min:
            fault = truth.fault or "no fault"
            if fault == "low_flow" and cold[start]:
                fault = "low_flow, cold"
            self.events[fault] += 1
            if (warning := warning_min(standing, start, truth.onset_min or 0)) is not None:
                self.warnings_min[fault].append(warning)

    @property
    def warnings(self) -> list[int]:
        return [warning for each in self.warnings_min.values() for warning in each]

    @property
    def caught(self) -> float:
        return len(self.warnings) / self.events.total()

    @property
    def median_warning_min(self) -> float:
        return float(np.median(self.warnings))

    @property
    def standing(self) -> float:
        return self.standing_safe_min / self.safe_min


def safe_minutes(truth: Truth) -> np.ndarray:
    """Bypass away from any fault or event. Surgical dips in flow and weaning count as safe."""
    safe = np.isin(truth.phase, ("bypass", "weaning"))
    if truth.fault:
        safe[truth.onset_min : truth.onset_min + truth.build_min + UNSAFE_AFTER_BUILD_MIN] = False
    for start, end in truth.events_min:
        safe[start:end] = False
    return safe


def warning_min(standing: np.ndarray, event_min: int, onset_min: int) -> int | None:
    """For how long an alert had stood without a break, back to the fault's onset at most."""
    within = np.flatnonzero(standing[event_min : event_min + EVENT_MIN + 1])
    if not len(within):
        return None
    since = event_min + int(within[0])
    while since > onset_min and standing[since - 1]:
        since -= 1
    return event_min - since


def limit_episodes(below: np.ndarray) -> list[Episode]:
    """A fixed limit, judged at the close of each minute as the monitor's rules are."""
    edges = np.flatnonzero(np.diff(below, prepend=False, append=False)).reshape(-1, 2)
    return [
        (start + COMPARATOR_DELAY_MIN, end + 1)
        for start, end in edges.tolist()
        if end - start >= COMPARATOR_DELAY_MIN
    ]


def measure(simulation: Simulation, kit: Kit) -> dict[str, Tally]:
    def minute(time: str) -> int:
        return int((datetime.fromisoformat(time) - simulation.start).total_seconds() // 60)

    tallies = {name: Tally() for name in (OURS, *LIMITS)}
    for scored in score_each(from_events(simulation.events), kit):
        truth = simulation.truth[scored.minutes[0].patient]
        episodes = [
            (minute(row["start"]), minute(row["end"]) if "end" in row else len(truth.phase))
            for row in scored.rows("alerts")
            if row["rule"].startswith("o2_")
        ]
        tallies[OURS].add(episodes, truth)
        on_bypass = [row for row in scored.rows("minutes") if row["phase"] in ("bypass", "weaning")]
        for name, (column, limit) in LIMITS.items():
            below = np.zeros(len(truth.phase), dtype=bool)
            below[[minute(r["time"]) for r in on_bypass if r.get(column, limit) < limit]] = True
            tallies[name].add(limit_episodes(below), truth)
    return tallies


def targets(tallies: dict[str, Tally]) -> dict[str, tuple[str, bool]]:
    """Each target, with the figure measured and whether it is met."""
    ours, do2i = tallies[OURS], tallies[DO2I]
    cold = ours.cold_false_alerts / do2i.cold_false_alerts
    overall = ours.false_alerts / do2i.false_alerts
    warning, rival = ours.median_warning_min, tallies[SVO2].median_warning_min
    return {
        "events caught, ≥ 95%": (
            f"{ours.caught:.1%} of {ours.events.total()}",
            ours.caught >= 0.95,
        ),
        "cold false alerts, ≤ 0.10 of DO2i's": (f"{cold:.3f}", cold <= 0.1),
        "all false alerts, ≤ 0.25 of DO2i's": (f"{overall:.3f}", overall <= 0.25),
        "safe minutes in alert, ≤ 2%": (f"{ours.standing:.2%}", ours.standing <= 0.02),
        "median warning, ≥ 5 min and twice SvO2's": (
            f"{warning:g} against {rival:g}",
            warning >= max(5, 2 * rival),
        ),
    }


def flawed_targets(tallies: dict[str, Tally]) -> dict[str, tuple[str, bool]]:
    ours = tallies[OURS]
    hourly = 60 * ours.false_alerts / ours.safe_min
    return {
        "events caught, ≥ 95%": (
            f"{ours.caught:.1%} of {ours.events.total()}",
            ours.caught >= 0.95,
        ),
        "median warning, ≥ 5 min": (f"{ours.median_warning_min:g}", ours.median_warning_min >= 5),
        "false alerts an hour, ≤ 0.1": (f"{hourly:.3f}", hourly <= 0.1),
    }


def followed(group: Operation, count: int, seed: int, kit: Kit, **sensors):
    """Each operation's truth, its rows by minute, and when each supply or pump alert stood."""
    simulation = simulate(Scenario(version=1, group=[group]), patients=count, seed=seed, **sensors)

    def minute(time: str) -> float:
        return (datetime.fromisoformat(time) - simulation.start).total_seconds() / 60

    for scored in score_each(from_events(simulation.events), kit):
        alerts = [
            (row["rule"], minute(row["start"]), minute(row["end"]) if "end" in row else np.inf)
            for row in scored.rows("alerts")
            if row["rule"].startswith(("o2_", "pump_"))
        ]
        rows = {int(minute(row["time"])): row for row in scored.rows("minutes")}
        yield simulation.truth[scored.minutes[0].patient], rows, alerts


def ending_targets(count: int, seed: int, kit: Kit, **sensors) -> dict[str, tuple[str, bool]]:
    """Weans that nobody declares, and the faults that look most like them."""
    alerted = added = reruns = 0
    for truth, rows, alerts in followed(Operation(declared="late"), count, seed, kit, **sensors):
        began = truth.phase.index("weaning")
        alerted += any(start > began + 1 for _, start, _ in alerts)
        totals = [row["deficit_min"] for row in rows.values() if "deficit_min" in row]
        added += totals[-1] > rows[began - 1]["deficit_min"]
        reruns += any(row.get("pump_run", 0) > 1 for row in rows.values())

    low_flow = Operation(fault="low_flow", rewarmed=True, build_min=(1, 30))
    low = sum(
        any(
            truth.onset_min < start < truth.onset_min + truth.build_min + 6
            for _, start, _ in alerts
        )
        for truth, _, alerts in followed(low_flow, count, seed + 1, kit, **sensors)
    )
    failure = Operation(fault="pump_failure", rewarmed=True)
    # The pump stops a quarter of the way through the minute of onset.
    stops = sum(
        any(
            rule == "pump_stopped" and 0 < start - truth.onset_min <= 2.25
            for rule, start, _ in alerts
        )
        for truth, _, alerts in followed(failure, count, seed + 2, kit, **sensors)
    )
    return {
        "weans that alert, ≤ 5%": (f"{alerted / count:.1%}", alerted <= 0.05 * count),
        "weans that add deficit, none": (f"{added} of {count}", not added),
        "second runs, none": (f"{reruns}", not reruns),
        "warm low flows alert, ≥ 95%": (f"{low / count:.1%}", low >= 0.95 * count),
        "pump failures in 2 min, ≥ 95%": (f"{stops / count:.1%}", stops >= 0.95 * count),
    }


def print_verdicts(verdicts: dict[str, dict[str, tuple[str, bool]]]) -> bool:
    """Gives whether all were met."""
    rows = [
        [name, *(figure if met else f"**{figure}, missed**" for figure, met in verdict.values())]
        for name, verdict in verdicts.items()
    ]
    print_table(["setting", *next(iter(verdicts.values()))], rows)
    return all(met for verdict in verdicts.values() for _, met in verdict.values())


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def print_comparison(tallies: dict[str, Tally]) -> None:
    figures = {
        "events caught": lambda t: f"{t.caught:.1%}",
        "false alerts a cold hour": lambda t: f"{60 * t.cold_false_alerts / t.cold_safe_min:.3f}",
        "false alerts an hour": lambda t: f"{60 * t.false_alerts / t.safe_min:.3f}",
        "safe minutes in alert": lambda t: f"{t.standing:.2%}",
        "median warning, min": lambda t: f"{t.median_warning_min:g}",
    }
    rows = [[label, *map(figure, tallies.values())] for label, figure in figures.items()]
    for fault, count in sorted(tallies[OURS].events.items()):
        caught = [tally.warnings_min[fault] for tally in tallies.values()]
        cells = [f"{len(w) / count:.0%}, {np.median(w):g} min" if w else "0%" for w in caught]
        rows.append([f"{fault} ({count} events)", *cells])
    print_table(["", *tallies], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=400, help="for each setting")
    parser.add_argument("--seed", type=int, default=3000, help="of the first setting")
    parser.add_argument("--profile", type=Path, help="in place of the default one")
    options = parser.parse_args()
    if options.operations < 40:
        parser.error("fewer than 40 operations hold too few events")
    kit = Kit.load(profiles=options.profile)
    results = {}
    for seed, (name, (scenario, sensors)) in enumerate((SETTINGS | FLAWED).items(), options.seed):
        print(f"Scoring: {name}", file=sys.stderr)
        simulation = simulate(scenario, patients=options.operations, seed=seed, **sensors)
        results[name] = measure(simulation, kit)
    print_comparison(results["usual"])
    print_comparison(results["clean"])
    endings = {
        f"a sample every {interval_s} s": ending_targets(
            options.operations, options.seed + 100 + interval_s, kit, interval_s=interval_s
        )
        for interval_s in (60, 15)
    }
    met = [
        print_verdicts({name: targets(results[name]) for name in SETTINGS}),
        print_verdicts({name: flawed_targets(results[name]) for name in FLAWED}),
        print_verdicts(endings),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
