"""The figures of a phase, a pump run or a case. A figure that was never measured is left out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from oxywatch.dashboards.report.record import ReviewedCase, Stretch, by_pump_run
from oxywatch.dashboards.report.stood import stood
from oxywatch.models.oxygen import Column
from oxywatch.monitor.alerts.book import RULES
from oxywatch.monitor.alerts.watch import Watch
from oxywatch.monitor.chart.pump_runs import nadir, pump_alone, run_deficit, run_timers
from oxywatch.monitor.columns import Row
from oxywatch.monitor.derived import TIMERS
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import CEREBRAL_NIRS
from oxywatch.monitor.times import MINUTE_MS, Flags, parse_ms, rfc3339

WORST_MIN = 10

BREACHES = ("outlet_temp_high", "temp_gradient", "rewarming_gradient", "temp_high", "nirs_low")
COUNTED_RULES = (*BREACHES, "nirs_drop", "o2_do2i_low", "pump_stopped")
MEASURES = (
    *("start", "end", "length_min", "sampled_min", *TIMERS),
    *("assessed_min", "missing_min", "coverage_pct", "met_min", "deficit_min", "deficit_area"),
    *("worst_episode_min", "worst_episode_area", "nadir_do2i", "nadir_time", "nadir_temp_c"),
    *("lowest_svo2_pct", "lowest_spo2_pct", "lowest_hb_g_dl", "lowest_temp_c", "lowest_nirs_pct"),
    *(f"{rule}_{count}" for rule in COUNTED_RULES for count in ("min", "of_min")),
    *("nirs_low_area", "lactates", "peak_lactate_mmol_l", "alerts", "high_alerts"),
)


class Window(NamedTuple):
    start: int
    stop: int
    deficit_area: float


class _AsMeasured(Watch):
    """Shows a rule only what each minute measured, since a held value is not evidence."""

    def __getitem__(self, name: str) -> Column:
        return self.rows[name]

    def has(self, *names: str) -> bool:
        return True


def carried_by_pump(record: ReviewedCase) -> Flags:
    """The rows of whole-body bypass, but for those in which the heart did part of the work."""
    rows = record.rows
    carried = np.zeros(len(rows.minute), np.bool_)
    for number, run in record.pump_runs.items():
        own = rows.placing.pump_run == number
        do2i, ci = rows["do2i"][own], rows["ci_l_min_m2"][own]
        carried[own] = pump_alone(rows.minute[own], do2i, ci, rows.placing.phase[own], run[0].start)
    return carried


class Measurer:
    def __init__(self, record: ReviewedCase) -> None:
        self.record, self.rows = record, record.rows
        on_bypass = self.rows.placing.phase == PHASES.index("bypass")
        shortfall = np.where(on_bypass, self.rows["target_do2i"] - self.rows["do2i"], np.nan)
        self.assessed, self.carried = ~np.isnan(shortfall), carried_by_pump(record)
        # As in the deficit, flow that is coming up or easing off is no shortage.
        self.shortfall = np.where(self.carried, shortfall, np.nan)
        self.nirs_pct = np.fmin.reduce([self.rows[name] for name in CEREBRAL_NIRS])
        self.verdicts = dict(self._verdicts())
        self.stood = {rule: stood(record, judged) for rule, (_, judged) in self.verdicts.items()}
        self.delivery = stood(record, ~np.isnan(self.rows["do2i"]))

    def measure(self, stretches: list[Stretch]) -> Row:
        if not stretches:
            return {}
        inside, record = self._inside(stretches), self.record
        row: Row = {
            "start": rfc3339(stretches[0].start * MINUTE_MS),
            "end": rfc3339(stretches[-1].stop * MINUTE_MS),
            "length_min": sum(stretch.stop - stretch.start for stretch in stretches),
            "sampled_min": int(inside.sum()),
        }
        row |= self._supply(stretches) | self._nadir(stretches)

        lowest = {name: self.rows[name] for name in ("svo2_pct", "spo2_pct", "hb_g_dl", "temp_c")}
        for name, column in (lowest | {"nirs_pct": self.nirs_pct}).items():
            if (known := inside & ~np.isnan(column)).any():
                row[f"lowest_{name}"] = float(column[known].min())
        for rule, (breached, _) in self.verdicts.items():
            judged = self.stood[rule].row[inside[self.stood[rule].row]]
            if len(judged):
                row |= {f"{rule}_min": int(breached[judged].sum()), f"{rule}_of_min": len(judged)}
            if len(judged) and rule == "nirs_low":
                under_pct = record.profile.limit(rule, record.case) - self.nirs_pct
                row["nirs_low_area"] = float(under_pct[judged[breached[judged]]].sum())

        def within(minute: int) -> bool:
            return any(stretch.start <= minute < stretch.stop for stretch in stretches)

        lactates = [lactate for minute, lactate in record.lactates if within(minute)]
        if lactates:
            row["peak_lactate_mmol_l"] = max(lactates)
        # An alert is raised just after the end of the minute that caused it.
        alerts = record.true_alerts
        raised = [a["priority"] for a in alerts if within(parse_ms(a["start"]) // MINUTE_MS - 1)]
        counts = {"alerts": len(raised), "high_alerts": raised.count("high")}
        return row | counts | {"lactates": len(lactates)}

    def worst_window(self) -> Window | None:
        """The ten minutes of a run with most area below target, or else the closest approach."""
        found, (minute, row) = [], self.delivery
        for stretches in self.record.pump_runs.values():
            start, stop = stretches[0].start, stretches[-1].stop
            known = (self._inside(stretches) & ~np.isnan(self.shortfall))[row]
            if not known.any():
                continue
            shortfall = np.full(stop - start, -np.inf)
            shortfall[minute[known] - start] = self.shortfall[row[known]]
            length = min(WORST_MIN, stop - start)
            windows = np.lib.stride_tricks.sliding_window_view(shortfall, length)
            area, peak = np.maximum(windows, 0).sum(axis=1).round(3), windows.max(axis=1)
            worst = np.flatnonzero(area == area.max() if area.any() else peak == peak.max())
            at = int(worst[len(worst) // 2])  # of equals, the one that centres the dip
            found.append((area[at], peak[at], Window(start + at, start + at + length, area[at])))
        return max(found)[2] if found else None

    def gaps(self) -> list[tuple[int, int]]:
        """Each spell of bypass in which delivery could not be set against a target."""
        minute = np.concatenate(
            [
                [],
                *(np.arange(s.start, s.stop) for s in self.record.stretches if s.phase == "bypass"),
            ]
        ).astype(np.int64)
        blind = np.setdiff1d(minute, self.delivery.minute[self.assessed[self.delivery.row]])
        spells = np.split(blind, np.flatnonzero(np.diff(blind) > 1) + 1)
        return [(int(spell[0]), int(spell[-1]) + 1) for spell in spells if len(spell)]

    def _inside(self, stretches: Iterable[Stretch]) -> Flags:
        inside = np.zeros(len(self.rows.minute), dtype=np.bool_)
        for stretch in stretches:
            inside[slice(*self.rows.minute.searchsorted(stretch[:2]))] = True
        return inside

    def _verdicts(self) -> Iterator[tuple[str, tuple[Flags, Flags]]]:
        """For each rule, the minutes that breach its limit and those that could be judged."""
        record, rows = self.record, self.rows
        watch = _AsMeasured(rows.minute, rows.placing, rows, record.chart, record.timeline)
        for rule in RULES:
            if rule.name in COUNTED_RULES:
                # With no hysteresis, a minute neither breached nor cleared is one without data.
                threshold = record.profile.thresholds(record.case)[rule.name]
                threshold = msgspec.structs.replace(threshold, hysteresis=0)
                if condition := rule.check(watch, threshold):
                    applies = rule.applies(rows.placing.phase)
                    judged = condition.breached | condition.cleared
                    yield rule.name, (condition.breached & applies, judged & applies)

    def _supply(self, stretches: list[Stretch]) -> Row:
        runs = [self._totals(run) for run in by_pump_run(stretches).values()]
        if not runs:
            return {}
        row: Row = {name: sum(run[name] for run in runs) for name in TIMERS}
        if not self.record.chart.marks("clamp_on"):
            del row["clamp_min"]
        if bypass_min := row["bypass_min"]:
            assessed_min = sum(run["assessed_min"] for run in runs)
            row |= {"assessed_min": assessed_min, "missing_min": bypass_min - assessed_min}
            row["coverage_pct"] = 100 * assessed_min / bypass_min
        if row.get("assessed_min"):
            for name in ("deficit_min", "deficit_area"):
                row[name] = sum(run[name] for run in runs)
            for name in ("worst_episode_min", "worst_episode_area"):
                row[name] = max(run[name] for run in runs)
            row["met_min"] = row["assessed_min"] - row["deficit_min"]
        return row

    def _totals(self, stretches: list[Stretch]) -> Row:
        """The monitor's running totals over adjoining stretches of one run."""
        record, start, inside = self.record, stretches[0].start, self._inside(stretches)
        timeline, minute = record.timeline, np.arange(start, stretches[-1].stop)
        do2i, ci, target = np.full((3, len(minute)), np.nan)
        for column, name in ((do2i, "do2i"), (ci, "ci_l_min_m2"), (target, "target_do2i")):
            column[self.rows.minute[inside] - start] = self.rows[name][inside]
        running = run_timers(minute, timeline) | run_deficit(minute, do2i, ci, target, timeline)
        totals = {name: column[-1].item() for name, column in running.items()}
        if start > timeline.at(start).run_start:
            # Timers count from the start of the run.
            before = run_timers(minute[:1] - 1, timeline)
            totals |= {name: totals[name] - before[name].item() for name in TIMERS}
        return totals

    def _nadir(self, stretches: list[Stretch]) -> Row:
        rows, inside = self.rows, self._inside(stretches)
        at = nadir(rows["do2i"], inside & self.carried)
        if at is None:
            return {}
        row = {
            "nadir_do2i": float(rows["do2i"][at]),
            "nadir_time": rfc3339(rows.minute[at] * MINUTE_MS),
        }
        temp_c = float(rows["used_temp_c"][at])
        return row if np.isnan(temp_c) else row | {"nadir_temp_c": temp_c}
