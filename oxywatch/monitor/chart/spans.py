"""A stretch of minutes in one phase, and where that puts each of them."""

from typing import NamedTuple

import msgspec
import numpy as np

from oxywatch.monitor.chart.weaning import Turn
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.times import Integers

STARTS_A_RUN = ("bypass", "arrest", "cerebral_perfusion")
PUMP_PHASES = (*STARTS_A_RUN, "weaning")
"""The phases that make up a pump run."""
LONGEST_RUN_MIN = 1_440
"""A longer run counts as several, which bounds a patient's state."""
LONG_AGO = -(1 << 40)

_BYPASS = PHASES.index("bypass")


class Span(msgspec.Struct, frozen=True, array_like=True):
    """A phase, from its first minute. A minute belongs to the phase in which it ends.

    It is stored by position, so a new field goes last.
    """

    start: int = LONG_AGO
    phase: str = "icu"
    pump_run: int = 0
    """The number of the current run, or of the last."""
    run_start: int = LONG_AGO
    lapsed: bool = False
    """Bypass ran out with no flow and no word, so nobody has said that it is over."""
    just_off: bool = False
    """It follows straight on a pump run or ECMO."""
    doubted: str = ""
    """A pump phase that was declared though no pump is seen. It switches off no alert."""
    pump: str = "off"
    """In a phase that starts no run: whether the pump still "carries" the child, or "shares"."""
    off: int = LONG_AGO
    """When the last run was weaned."""

    @property
    def pumping(self) -> bool:
        return self.phase in STARTS_A_RUN or self.pump != "off"

    def is_like(self, other: "Span") -> bool:
        """Whether the rules would make the same of both, long after either began."""
        expires = self.phase in ("transport", "weaning", "ultrafiltration")
        timed = self.pumping or self.just_off or self.doubted or expires
        same = (self.phase, self.lapsed, self.doubted) == (other.phase, other.lapsed, other.doubted)
        return same and (
            not timed or (self.start, self.run_start) == (other.start, other.run_start)
        )

    def is_in(self, turn: Turn) -> bool:
        return self.phase == turn.phase and (self.phase == "bypass" or self.pump == turn.pump)

    def then(self, start: int, phase: str, *, lapsed: bool = False, doubted: str = "") -> "Span":
        pumping = phase in STARTS_A_RUN
        if pumping and (not self.pumping or start >= self.run_start + LONGEST_RUN_MIN):
            return Span(start, phase, self.pump_run + 1, start, doubted=doubted)
        just_off = (self.pumping or self.phase == "ecmo") and not pumping and not lapsed
        off = LONG_AGO if pumping or phase == "ecmo" else self.off
        return Span(start, phase, self.pump_run, self.run_start, lapsed, just_off, doubted, off=off)

    def after(self, turn: Turn) -> "Span":
        """The same run goes on, or ends."""
        run = turn.minute, turn.phase, self.pump_run, self.run_start
        if turn.pump == "off":
            return Span(*run, just_off=True, off=turn.minute)
        return Span(*run, pump="off" if turn.phase == "bypass" else turn.pump)

    def placed(self) -> tuple[int, ...]:
        """As a `Placing`."""
        phase = PHASES.index(self.phase)
        run = self.pump_run if self.pumping else 0
        doubted = PHASES.index(self.doubted) if self.doubted else -1
        judged = _BYPASS if self.pump == "carries" else phase
        return phase, self.start, run, self.run_start, self.lapsed, doubted, judged


class Placing(NamedTuple):
    """Where each of some minutes stands."""

    phase: Integers
    """Positions in `PHASES`."""
    start: Integers
    pump_run: Integers
    """0 off the pump."""
    run_start: Integers
    lapsed: Integers
    doubted: Integers
    """The position of the phase in doubt, or -1."""
    judged: Integers
    """The phase whose rules apply: bypass for as long as the pump carries the child."""

    def as_judged(self) -> "Placing":
        return self._replace(phase=self.judged)


def end_of_stretch(start: int, minutes: Integers, gap_min: int) -> int:
    """The last of these minutes, from `start`, before a gap of more than `gap_min`."""
    minutes = np.concatenate([[start], minutes, [-LONG_AGO]])
    return int(minutes[(minutes[1:] - minutes[:-1] > gap_min + 1).argmax()])
