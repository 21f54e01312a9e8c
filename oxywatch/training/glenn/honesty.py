"""How often the monitor's score is confidently wrong on the simulator that it never saw."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.monitor.columns import Row
from oxywatch.monitor.gases.glenn_advice import LABELS
from oxywatch.monitor.kit import Kit
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from oxywatch.training.findings import Finding
from oxywatch.training.glenn.fick import Charting, fick_stay

CHARTINGS = {
    "Hourly charting": Charting(),
    "Hourly charting, no baseline": Charting(baseline=False),
    "Hourly pressures, SpO2 and heart rate each minute": Charting(others_every_min=1),
    "All each minute": Charting(pressures_every_min=1, others_every_min=1),
    "All each minute, with an atrial line": Charting(
        pressures_every_min=1, others_every_min=1, atrial_line=True
    ),
}
_CONFIDENT = 0.8


@dataclass(frozen=True, slots=True)
class Honesty:
    scored: float
    """A share of all children. The rest are of those who were scored."""
    held_every_cause: float
    list_length: float
    confidently_wrong: float


def measure_honesty(
    rng: np.random.Generator, count: int, charting: Charting, model: GlennModel
) -> Honesty:
    """From raw events through the whole monitor."""
    kit = replace(Kit.load(), glenn=model)
    stays = [fick_stay(rng, charting) for _ in range(count)]
    rows = [(s.causes, score(from_events(s.events), kit).rows("glenn")[-1]) for s in stays]
    verdicts = [judge_row(causes, row) for causes, row in rows if row["status"] == "scored"]
    return Honesty(len(verdicts) / count, *np.mean(verdicts, axis=0).tolist())


def judge_row(causes: tuple[str, ...], row: Row) -> tuple[bool, int, bool]:
    """Whether the list held every cause, its length, and whether any column named a wrong one."""
    listed = row["not_ruled_out"].split("; ")
    wrong = any(
        row.get(f"{column}_{cause}", 0) > _CONFIDENT
        for cause in LABELS.keys() - causes
        for column in ("present", "p")
    )
    return all(LABELS[cause] in listed for cause in causes), len(listed), wrong


def honesty_findings(rng: np.random.Generator, count: int, model: GlennModel) -> Iterator[Finding]:
    for name, charting in CHARTINGS.items():
        found = measure_honesty(rng, count, charting, model)
        yield Finding(
            "Second simulator",
            f"{name}: scored, every cause held, list length, a wrong cause above 80%",
            "",
            f"{found.scored:.3f}, {found.held_every_cause:.3f}, {found.list_length:.2f}, "
            f"{found.confidently_wrong:.3f}",
            f"{count:,} children",
        )
