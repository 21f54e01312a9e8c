"""The same operations as a 1-minute sheet and as charts. Run: python -m benchmarks.sparse_charts

A chart keeps only some minutes' rows, of pump and bedside alike. "Ideal" is what sampling alone
leaves of the deficit: the sheet's own shortfall in each of those minutes, held until the next.
The exit status is 1 if a 5-minute chart misses a target.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.alerts import print_table
from oxywatch.dashboards.report.measures import Measurer
from oxywatch.dashboards.report.record import review
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import Integers
from oxywatch.replay.recording import from_events
from oxywatch.replay.simulation.devices import Event
from oxywatch.replay.simulation.scenarios import simulate

MOST_DEFICIT_ERROR, LEAST_COVERAGE = 0.2, 0.9
_LONGEST_MIN = 600

Rows = Callable[[Generator], Integers]


def every(step_min: int) -> Rows:
    """Each case has its own offset."""
    return lambda rng: np.arange(rng.integers(step_min), _LONGEST_MIN, step_min)


def irregular(rng: Generator) -> Integers:
    """Every 4 to 8 minutes, but one time in ten with a flurry of three rows 1 or 2 apart."""
    gaps_min = [
        rng.integers(1, 3, size=3) if rng.random() < 0.1 else rng.integers(4, 9, size=1)
        for _ in range(_LONGEST_MIN // 4)
    ]
    return np.concatenate([rng.integers(5, size=1), *gaps_min]).cumsum()


CHARTS = {"every 5": every(5), "every 10": every(10), "irregular": irregular}


class Case(NamedTuple):
    patient: str
    bypass_min: float
    assessed_min: float
    deficit_area: float
    runs: int
    alerts: list[str]
    minute: Integers
    shortfall: np.ndarray
    """In each minute in which the pump alone carried the child."""


def cases(events: list[Event], start: datetime, kit: Kit) -> Iterator[Case]:
    for frame in from_events(events).frames:
        record = review(frame, kit)
        measurer = Measurer(record)
        row = measurer.measure(record.stretches)
        yield Case(
            record.patient,
            *(row.get(name, 0) for name in ("bypass_min", "assessed_min", "deficit_area")),
            runs=len(record.pump_runs),
            alerts=[alert["rule"] for alert in record.scored.rows("alerts")],
            minute=record.rows.minute[measurer.carried] - int(start.timestamp()) // 60,
            shortfall=np.nan_to_num(measurer.shortfall[measurer.carried]).clip(min=0),
        )


def thinned(events: list[Event], start: datetime, kept: dict[str, Integers]) -> list[Event]:
    def is_kept(event: Event) -> bool:
        minute = (datetime.fromisoformat(event["time"]) - start).total_seconds() // 60
        return event["type"] not in ("cpb", "vitals") or minute in kept[event["patient"]]

    return list(filter(is_kept, events))


def ideal_area(case: Case, kept: Integers) -> float:
    charted = np.isin(case.minute, kept)
    row = charted.cumsum() - 1
    return float(case.shortfall[charted][row[row >= 0]].sum())


def summary(chart: list[Case], ideal: list[float], sheet: list[Case]) -> dict[str, str]:
    def an_hour(prefixes: tuple[str, ...]) -> str:
        count = sum(rule.startswith(prefixes) for case in chart for rule in case.alerts)
        return f"{60 * count / sum(case.bypass_min for case in sheet):.2f}"

    areas, true = [case.deficit_area for case in chart], [case.deficit_area for case in sheet]
    places = np.argsort(np.argsort(true)[::-1]) + 1
    lowest = min(case.assessed_min / case.bypass_min for case in chart)
    return {
        "deficit": f"{sum(areas) / sum(true):.0%}",
        "ideal": f"{sum(ideal) / sum(true):.0%}",
        "worst case's place (ideal)": f"{places[np.argmax(areas)]} ({places[np.argmax(ideal)]})",
        "coverage (lowest)": f"{coverage(chart):.0%} ({lowest:.0%})",
        "runs": str(sum(case.runs for case in chart)),
        "o2_ an hour": an_hour(("o2_",)),
        "pump_stopped": an_hour(("pump_stopped",)),
        "feed_stale": an_hour(("feed_stale",)),
        "all": an_hour(("",)),
    }


def coverage(chart: list[Case]) -> float:
    return sum(case.assessed_min for case in chart) / sum(case.bypass_min for case in chart)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=100, help="of each scenario")
    parser.add_argument("--seed", type=int, default=600, help="the rules were made on others")
    options = parser.parse_args()
    kit, rng, table, met = Kit.load(), np.random.default_rng(options.seed), [], True
    for scenario, declared in product(("routine", "low-flow"), (True, False)):
        simulation = simulate(scenario, patients=options.operations, seed=options.seed)
        events = [e for e in simulation.events if declared or e["type"] not in ("phase", "mark")]
        sheet = list(cases(events, simulation.start, kit))
        setting = {"scenario": scenario, "phases": "declared" if declared else "inferred"}
        areas = [case.deficit_area for case in sheet]
        table.append(setting | {"rows": "every 1"} | summary(sheet, areas, sheet))
        for name, rows in CHARTS.items():
            kept = {case.patient: rows(rng) for case in sheet}
            chart = list(cases(thinned(events, simulation.start, kept), simulation.start, kit))
            ideal = [ideal_area(case, kept[case.patient]) for case in sheet]
            table.append(setting | {"rows": name} | summary(chart, ideal, sheet))
            if name == "every 5":
                error = sum(case.deficit_area for case in chart) / sum(areas) - 1
                met &= abs(error) <= MOST_DEFICIT_ERROR and coverage(chart) > LEAST_COVERAGE
    print_table(list(table[0]), [list(row.values()) for row in table])
    sys.exit(not met)


if __name__ == "__main__":
    main()
