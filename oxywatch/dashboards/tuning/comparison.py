"""What each candidate costs and finds, over a set of cases."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from oxywatch.dashboards.report.intervals import Estimate, auroc, proportion
from oxywatch.dashboards.tuning.candidates import Candidate
from oxywatch.dashboards.tuning.trials import TriedCase
from oxywatch.monitor.columns import Row
from oxywatch.monitor.times import MINUTE_MS, rfc3339

COLUMNS = (
    *("set", "candidate", "target_do2i", "delay_min", "cases", "hours", "alerts"),
    *("alerts_per_hour", "cases_alerted", "alert_min", "all_rules_alerts", "episodes"),
    *("kept", "lost", "gained", "extra_delay_median_min", "extra_delay_max_min"),
    *("lost_to_delay", "episodes_at_shortest_delay", "later_than_shortest_median_min"),
    *("with_outcome", "without_outcome"),
    *(f"{n}{end}" for n in ("auroc", "sensitivity", "specificity") for end in ("", "_lo", "_hi")),
)
EPISODE_COLUMNS = ("candidate", "patient", "run", "verdict", "start", "end", "extra_delay_min")


def match(cases: Sequence[TriedCase], reference: int, candidate: int) -> Iterator[Row]:
    """Each of the reference's episodes as kept or lost, and the candidate's own as gained."""
    for case in cases:
        before, after = case.trials[reference].episodes, case.trials[candidate].episodes
        gained = [new for new in after if not any(map(new.overlaps, before))]
        for episode in sorted(before + gained):
            row: Row = {"patient": case.patient, "run": case.run}
            row |= {"start": rfc3339(episode.start_ms), "end": rfc3339(episode.end_ms)}
            if episode in gained:
                yield row | {"verdict": "gained"}
            elif first := next(filter(episode.overlaps, after), None):
                delay_min = (first.start_ms - episode.start_ms) / MINUTE_MS
                yield row | {"verdict": "kept", "extra_delay_min": delay_min}
            else:
                yield row | {"verdict": "lost"}


def compare(
    cases: Sequence[TriedCase], candidates: Sequence[Candidate], outcomes: Mapping[str, bool]
) -> list[Row]:
    """A row for each candidate, the first of which is the baseline."""
    hours = sum(case.watched_min for case in cases) / 60
    targets = [candidate.target_do2i for candidate in candidates]
    rows = []
    for index, candidate in enumerate(candidates):
        trials = [case.trials[index] for case in cases]
        verdicts, delays_min = _tally(cases, 0, index)
        row: Row = {
            "candidate": candidate.name,
            "target_do2i": candidate.target_do2i,
            "delay_min": candidate.delay_min,
            "cases": len(cases),
            "hours": hours,
            "alerts": sum(trial.alerts for trial in trials),
            "cases_alerted": sum(trial.alerts > 0 for trial in trials),
            "alert_min": sum(trial.alert_min for trial in trials),
            "all_rules_alerts": sum(trial.all_alerts for trial in trials),
            "episodes": sum(len(trial.episodes) for trial in trials),
        } | {verdict: verdicts[verdict] for verdict in ("kept", "lost", "gained")}
        if hours:
            row["alerts_per_hour"] = row["alerts"] / hours
        if delays_min:
            row["extra_delay_median_min"] = float(np.median(delays_min))
            row["extra_delay_max_min"] = max(delays_min)
        if candidate.target_do2i and (shortest := targets.index(candidate.target_do2i)) < index:
            verdicts, delays_min = _tally(cases, shortest, index)
            row["lost_to_delay"] = verdicts["lost"]
            row["episodes_at_shortest_delay"] = verdicts["lost"] + verdicts["kept"]
            if delays_min:
                row["later_than_shortest_median_min"] = float(np.median(delays_min))
        rows.append(row | discrimination(cases, [trial.alert_min for trial in trials], outcomes))
        if outcomes:
            rows[-1] |= _any_alert(cases, [trial.alerts > 0 for trial in trials], outcomes)
    return rows


def discrimination(
    cases: Sequence[TriedCase], scores: Sequence[float], outcomes: Mapping[str, bool]
) -> Row:
    """How well a score for each case tells those with the outcome from the rest."""
    if not outcomes:
        return {}
    harmed, spared = _by_outcome(cases, scores, outcomes)
    row: Row = {"with_outcome": len(harmed), "without_outcome": len(spared)}
    if harmed and spared:
        row |= _cells("auroc", auroc(np.array(harmed), np.array(spared)))
    return row


def _any_alert(
    cases: Sequence[TriedCase], alerted: Sequence[bool], outcomes: Mapping[str, bool]
) -> Row:
    harmed, spared = _by_outcome(cases, alerted, outcomes)
    row: Row = {}
    if harmed:
        row |= _cells("sensitivity", proportion(harmed.count(True), len(harmed)))
    if spared:
        row |= _cells("specificity", proportion(spared.count(False), len(spared)))
    return row


def _by_outcome(
    cases: Sequence[TriedCase], scores: Sequence[float], outcomes: Mapping[str, bool]
) -> tuple[list[float], list[float]]:
    pairs = [(outcomes.get(case.patient), s) for case, s in zip(cases, scores, strict=True)]
    return [s for had, s in pairs if had is True], [s for had, s in pairs if had is False]


def _tally(
    cases: Sequence[TriedCase], reference: int, candidate: int
) -> tuple[Counter[str], list[float]]:
    episodes = list(match(cases, reference, candidate))
    delays_min = [row["extra_delay_min"] for row in episodes if row["verdict"] == "kept"]
    return Counter(row["verdict"] for row in episodes), delays_min


def _cells(name: str, estimate: Estimate) -> Row:
    return dict(zip((name, f"{name}_lo", f"{name}_hi"), estimate, strict=True))
