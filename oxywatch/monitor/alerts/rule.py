"""What a rule is, and the two comparisons that most of them make."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.alerts.profile import Threshold
from oxywatch.monitor.alerts.watch import Watch
from oxywatch.monitor.chart.spans import STARTS_A_RUN
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.times import Flags, Integers

IN_CARE = tuple(phase for phase in PHASES if phase != "discharged")
OFF_PUMP = tuple(phase for phase in IN_CARE if phase not in STARTS_A_RUN)
"""Where the child's own heart is at work, which includes weaning."""


class Condition(NamedTuple):
    """A minute that neither breaches nor clears changes nothing: its data is missing or between."""

    breached: Flags
    cleared: Flags
    explain: Callable[[int], str]
    """The sentence for an episode raised at this position."""
    excess: Column | None = None
    """How far past the limit the value is, for a rule that can escalate."""


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    phases: tuple[str, ...]
    """Declaring any other phase ends its episode."""
    check: Callable[[Watch, Threshold], Condition | None]
    """None where there is nothing to judge. The threshold's `limit` is this patient's."""
    signals: tuple[str, ...] = ()
    """The samples that it rests on, so that an alert can say when they came late."""
    may_breach: Callable[[Watch, Threshold], bool] | None = None
    """A quick look that saves the check. It is False only where no minute can breach."""

    def applies(self, phase: Integers) -> Flags:
        """`phase` holds positions in `PHASES`."""
        return np.array([name in self.phases for name in PHASES])[phase]


Side = Callable[[Column, Threshold, str, str, int], Condition]


def below(values: Column, threshold: Threshold, what: str, unit: str, digits: int = 0) -> Condition:
    limit = threshold.limit
    return Condition(
        values < limit,
        values >= round(limit + threshold.hysteresis, 6),
        lambda at: f"{what} is {values[at]:.{digits}f}{unit}, below {limit:g}{unit}.",
        limit - values,
    )


def above(values: Column, threshold: Threshold, what: str, unit: str, digits: int = 0) -> Condition:
    limit = threshold.limit
    return Condition(
        values > limit,
        values <= round(limit - threshold.hysteresis, 6),
        lambda at: f"{what} is {values[at]:.{digits}f}{unit}, above {limit:g}{unit}.",
        values - limit,
    )


def unit_of(signal: str) -> str:
    """As it follows a number."""
    unit = SIGNALS[signal].unit
    return unit if unit[:1] in ("", "%", "/") else f" {unit}"
