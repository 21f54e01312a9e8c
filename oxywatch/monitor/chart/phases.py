"""The phase of care in each minute: declared, or inferred from what is seen."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from oxywatch.monitor.chart import aftermath
from oxywatch.monitor.chart.cases import CaseHistory
from oxywatch.monitor.chart.clamps import clamp_changes_ms
from oxywatch.monitor.chart.means import Means
from oxywatch.monitor.chart.spans import (
    LONG_AGO,
    LONGEST_RUN_MIN,
    STARTS_A_RUN,
    Placing,
    Span,
    end_of_stretch,
)
from oxywatch.monitor.chart.weaning import (
    COOLED_BELOW_C,
    Ending,
    Turn,
    is_flowing,
)
from oxywatch.monitor.signals import FRESH_MIN
from oxywatch.monitor.times import MINUTE_MS, Integers

LAPSE_MIN = 60
"""Bypass ends after this long without flow."""
TRANSPORT_MIN = 60
PUMP_SEEN_MIN = 10
"""Flow this close to a declaration shows that the child is on one."""

_CIRCUIT_SENSORS = ("sao2_pct", "svo2_pct", "pump_temp_c", "arterial_temp_c", "venous_temp_c")
_NEVER = -LONG_AGO


class Timeline:
    def __init__(
        self,
        first: Span,
        declared: Sequence[tuple[int, str]],
        means: Means,
        until: int,
        first_sampled: int = _NEVER,
        marks: Sequence[tuple[int, str]] = (),
        history: CaseHistory | None = None,
    ) -> None:
        """Follows on from `first`, up to the minute `until`.

        `declared` holds the time, in milliseconds, and the phase of each declaration, in order,
        and `marks` the same for marks.
        `first_sampled` is the stay's first minute with a sample, if the means no longer hold it.
        """
        # A minute's last declaration stands alone, so that undoing a wrong tap starts no new run.
        by_minute = {time_ms // MINUTE_MS: phase for time_ms, phase in declared}
        later = [(start, phase) for start, phase in by_minute.items() if start > first.start]
        self._means, self._declared, self._marks = means, by_minute, marks
        self._until = until
        self._history = history or CaseHistory()
        self._endings: dict[int, Ending | None] = {}
        self._first_sampled = min([first_sampled, *means.minute[:1].tolist()])
        self._flowing = means.minute[is_flowing(means["flow_l_min"], means["ci_l_min_m2"])]
        self.spans = [first]
        for start, phase in [*later, (until + 1, "")]:
            while (span := self._inferred_after(self.spans[-1])) and span.start < start:
                self.spans.append(span)
            if phase and (span := self._declared_after(self.spans[-1], start, phase)):
                self.spans.append(span)
        self._table = np.array([span.placed() for span in self.spans]).T

    def with_spans(self, spans: list[Span]) -> "Timeline":
        """The same marks and weans, with phases that are known from elsewhere."""
        other = copy(self)
        other.spans, other._table = spans, np.array([span.placed() for span in spans]).T
        return other

    def at(self, minute: int) -> Span:
        return next((span for span in reversed(self.spans) if span.start <= minute), self.spans[0])

    def place(self, minutes: Integers) -> Placing:
        return Placing(*self._table[:, self._table[1, 1:].searchsorted(minutes, side="right")])

    def context_start(self, minute: int) -> int:
        """The first minute that this one's row depends on: the start of its pump run."""
        span = self.at(minute)
        # The run may yet turn out to have gone on.
        return span.run_start if span.pumping or minute <= span.off + FRESH_MIN else minute

    def memory_start(self, minute: int) -> int:
        """The first minute that the phases from this one on depend on."""
        span = self.at(minute)
        return (
            span.run_start if span.pumping or minute <= span.off + aftermath.LASTS_MIN else minute
        )

    def clamp_changes_ms(self, run_start: int) -> list[int]:
        return clamp_changes_ms(self._marks, run_start * MINUTE_MS)

    def easing(self, run_start: int) -> list[int]:
        """The minutes of a run that may be the first of a wean."""
        ending = self._endings.get(run_start)
        return ending.easing if ending else []

    def _declared_after(self, last: Span, start: int, phase: str) -> Span | None:
        """What a declaration changes, if anything."""
        settles = last.lapsed or (last.doubted and last.doubted != phase) or phase == "transport"
        if phase == last.phase and not settles:
            return None
        if last.pumping and not last.doubted and phase not in (*STARTS_A_RUN, "ecmo", "discharged"):
            # What the pump does says whether the run is over, and whether supply is still judged.
            turn = next((turn for turn in self._turns(last) if turn.minute == start), None)
            unseen = Turn(start, phase, "shares" if phase == "weaning" else "off")
            return last.after(turn or unseen)
        if (last.phase, phase) == ("ecmo", "weaning"):
            return last.then(start, "ecmo", doubted=phase)
        if phase not in STARTS_A_RUN or self._is_on_a_pump(last, start, phase):
            return last.then(start, phase)
        if last.pumping or phase == "bypass":
            return last.then(start, phase, doubted=phase)
        # "Arrest" may have been meant as cardiac arrest, when the alerts matter most.
        return last.then(start, last.phase, doubted=phase)

    def _is_on_a_pump(self, last: Span, start: int, phase: str) -> bool:
        if last.pumping and not last.doubted:
            return True
        # Bypass may have been ended by a slip, or have lapsed in an arrest that nobody declared.
        just_off = (last.just_off or last.lapsed) and start - last.start <= PUMP_SEEN_MIN
        record_begins = self._first_sampled >= start
        if phase == "bypass":
            # In theatre, the pump may have no feed.
            in_theatre = last.phase in ("pre_bypass", "post_bypass", "weaning", "ultrafiltration")
            seen = self._first_sign(phase, start - PUMP_SEEN_MIN) <= start
            return just_off or record_begins or in_theatre or seen
        if last.phase == "ecmo":
            return False
        flowing = start in self._flowing and not last.just_off and last.phase != "ultrafiltration"
        cooled = just_off and self._is_cooled(start)
        return flowing or cooled or (record_begins and self._has_flow_value(start))

    def _inferred_after(self, span: Span) -> Span | None:
        """The next change of phase, if nobody declares one. Of two in a minute, the first wins."""
        flowing = self._flowing[self._flowing.searchsorted(span.start) :]
        changes = [span.after(turn) for turn in self._next_turn(span)]
        if span.doubted and span.phase != "ecmo":
            seen = self._first_sign(span.doubted, span.start + 1)
            if span.pumping or seen <= span.start + PUMP_SEEN_MIN:
                changes.append(span.then(seen, span.doubted))
        if span.pumping:
            run_end = span.run_start + LONGEST_RUN_MIN
            going_on = span.phase if span.phase in STARTS_A_RUN else "bypass"
            changes.append(span.then(run_end, going_on, doubted=span.doubted))
            if span.phase not in ("arrest", "cerebral_perfusion"):
                last_flow = end_of_stretch(span.start, flowing, LAPSE_MIN)
                changes.append(span.then(last_flow + LAPSE_MIN + 1, "post_bypass", lapsed=True))
        elif span.phase not in ("ecmo", "discharged"):
            changes += aftermath.changes(span, self._means, self._history)
            told = self._declared.get(span.start) == "ultrafiltration"
            flowing = aftermath.going_back_on(span, flowing, self._means, self._history, told)
            if len(flowing):
                changes.append(span.then(int(flowing[0]), "bypass"))
            if span.phase == "transport":
                changes.append(span.then(span.start + TRANSPORT_MIN, "icu"))
        return min(changes, key=lambda change: change.start, default=None)

    def _turns(self, span: Span) -> list[Turn]:
        if span.run_start not in self._endings:
            self._endings[span.run_start] = self._ending(span)
        ending = self._endings[span.run_start]
        return ending.turns if ending else []

    def _ending(self, span: Span) -> Ending | None:
        start, stop = span.run_start, span.run_start + LONGEST_RUN_MIN
        flowing = self._flowing[slice(*self._flowing.searchsorted([start, stop]))]
        if not len(flowing):
            return None
        stop = min(stop, int(flowing[-1]) + LAPSE_MIN, max(self._until, start) + 1)
        declared = {minute: phase for minute, phase in self._declared.items() if minute >= start}
        clamps = [ms // MINUTE_MS for ms in self.clamp_changes_ms(start)]
        means = self._means.at(np.arange(start, stop))
        return Ending(means, declared, clamps, self._history, span.pump_run > 1)

    def _next_turn(self, span: Span) -> list[Turn]:
        if span.pumping:
            if span.doubted or span.phase in ("arrest", "cerebral_perfusion"):
                return []
            turns = self._turns(span)
        elif span.start <= span.off + FRESH_MIN:
            turns = [turn for turn in self._turns(span) if turn.pump != "off"]
            turns = [turn for turn in turns if turn.minute <= span.off + FRESH_MIN]
        else:
            return []
        later = (turn for turn in turns if turn.minute > span.start and not span.is_in(turn))
        return [turn for turn in [next(later, None)] if turn]

    def _first_sign(self, phase: str, since: int) -> int:
        """The first minute from this one that bears out the phase. An idle pump bears out none."""
        signs = self._flowing
        if phase == "bypass":  # a blood monitor in the circuit may be all that reports
            signs = np.append(signs, self._means.minute[self._means.has_any(_CIRCUIT_SENSORS)])
        return int(signs[signs >= since].min(initial=_NEVER))

    def _is_cooled(self, minute: int) -> bool:
        recent = self._means.at(np.arange(minute - PUMP_SEEN_MIN, minute + 1))
        known_c = np.where(np.isnan(recent["temp_c"]), recent["pump_temp_c"], recent["temp_c"])
        return bool((known_c[~np.isnan(known_c)][-1:] < COOLED_BELOW_C).any())

    def _has_flow_value(self, minute: int) -> bool:
        return minute in self._means.minute[self._means.has_any(("flow_l_min", "ci_l_min_m2"))]
