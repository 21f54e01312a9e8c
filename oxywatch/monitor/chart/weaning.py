"""How a pump run ends: whether falling flow is a heart taking over, or a child going short.

If the pump alone carries the child, less flow means a lower pressure and darker venous blood. If
the heart makes up the difference, both hold. So each fall is compared with the minutes before it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan, log, nan
from statistics import median
from typing import Literal, NamedTuple

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.models.series import last_set
from oxywatch.monitor.chart.cases import CaseHistory
from oxywatch.monitor.chart.charted import LONGEST_MIN, as_last_charted, intervals, is_unbroken
from oxywatch.monitor.chart.means import Means
from oxywatch.monitor.chart.probe import fallen_out
from oxywatch.monitor.chart.rhythms import STEADY_GAP_MIN
from oxywatch.monitor.signals import FRESH_MIN
from oxywatch.monitor.times import Flags

FLOWING_L_MIN, FLOWING_L_MIN_M2 = 0.05, 0.3
COOLED_BELOW_C = 34
"""No colder child is weaned, and no warmer one is put into circulatory arrest."""
BELIEVED_MIN = 10
"""A declared end of bypass is taken back after this long, if the pump still carries the child."""
ULTRAFILTRATION_SHARE = (0.05, 0.4)
"""Of full flow."""
EASING_MIN = 3

_BEFORE_MIN = 10
_EASING, _FALLEN, _A_SETTING, _SHALLOW, _TRICKLE = 0.97, 0.9, 0.82, 0.7, 0.3
_UNFORESEEN, _ABRUPT, _SLIGHT, _STEP = 0.75, 0.45, 0.25, 0.04
"""Shares of the flow before the fall."""
_REWARMED_C, _FULLY_WARM_C = 1.0, 35.5
_BEATING_BPM, _EJECTING_MMHG, _FLAT_MMHG = 40, 15, 5
_CYANOSED_PCT, _NARROWEST_GAP_PCT, _WIDEST_GAP_PCT = 92, 21.0, 42
_MIXING_LOSS_PCT = 20
_DIP_MIN, _LONGEST_MIN = 4, 45

Pump = Literal["carries", "shares", "off"]


class Turn(NamedTuple):
    minute: int
    phase: str
    pump: Pump


def is_flowing(flow_l_min: Column, ci_l_min_m2: Column) -> Flags:
    return (flow_l_min >= FLOWING_L_MIN) | (ci_l_min_m2 >= FLOWING_L_MIN_M2)


def pump_flow(means: Means, history: CaseHistory) -> Column:
    """In the unit of its first value, for only shares of it are used."""
    indexed, plain = means["ci_l_min_m2"], means["flow_l_min"]
    sizes = np.array([case.bsa_m2 for case in history.cases], dtype=np.float64)
    bsa_m2 = sizes[history.positions(means.minute)]
    first = np.flatnonzero(~np.isnan(np.fmax(indexed, plain)))[:1]
    if np.isnan(indexed[first]).any():
        return np.where(np.isnan(plain), indexed * bsa_m2, plain)
    return np.where(np.isnan(indexed), plain / bsa_m2, indexed)


@dataclass(slots=True)
class _Fall:
    began: int
    flow: float
    map_mmhg: float
    gap_pct: float
    """Flow, pressure and the arteriovenous gap in the minutes before it."""
    moved: int
    share: float = 1.0
    """When flow last moved, and to what share."""
    steps: int = 0
    shared_min: int = 0
    refuted: bool = False
    washed_out: int = 0
    """Until then, pressure and SvO2 still show a dip that is over."""

    def is_over(self, at: int, share: float) -> bool:
        """Flow is back, or the fall was only a new setting."""
        held_min = at - self.moved
        if share >= _FALLEN:
            return share >= _EASING or at - self.began >= EASING_MIN
        if share >= _A_SETTING:
            return held_min >= EASING_MIN or share >= self.share + _STEP
        return share >= _SHALLOW and held_min > (FRESH_MIN if self.refuted else BELIEVED_MIN)


class Ending:
    """One run's turns between bypass, weaning and the end. None depends on a later minute."""

    def __init__(
        self,
        means: Means,
        declared: Mapping[int, str],
        clamps: Sequence[int],
        history: CaseHistory,
        second_run: bool,
    ) -> None:
        """`means` has every minute of the run, and `clamps` those of clamp on and off, by turns."""
        self._means, self._first, self._second_run = means, int(means.minute[0]), second_run
        mixing = np.array([case.circulation in ("mixing", "glenn") for case in history.cases])
        self._mixing = mixing[history.positions(means.minute)]
        self._declared = {minute - self._first: phase for minute, phase in declared.items()}
        self._clamps = [minute - self._first for minute in clamps]
        flow = pump_flow(means, history)
        flowing = is_flowing(means["flow_l_min"], means["ci_l_min_m2"]) & (flow > 0)
        self._flow: list[float] = flow.tolist()
        self._flowing = flowing.tolist()
        self._sampled_by: list[int] = last_set(flow == flow).tolist()
        self._row_due_min = _rows_due_min(flow)
        self._temp_c = _temperature_c(means)
        if rows := list(self._row_due_min):  # a chart leaves blank what has not changed
            self._temp_c[rows] = as_last_charted(means.minute, self._temp_c, flow)[rows]
        self._fall: _Fall | None = None
        self._word, self._word_at, self._announced = self._declared.get(0, "bypass"), 0, False
        if self._word not in ("arrest", "cerebral_perfusion"):
            self._word = "bypass"
        self.easing: list[int] = []
        """The minutes that may be the first of a wean, though it is too early to say."""
        self.turns = list(self._turns())

    def _turns(self) -> Iterator[Turn]:
        state: tuple[str, Pump] = ("bypass", "carries")
        warm = (~(self._temp_c < COOLED_BELOW_C)).tolist()
        for at in range(1, len(self._flow)):
            if word := self._declared.get(at):
                if word in ("ecmo", "discharged"):
                    return
                self._hear(word, at)
            if self._word in ("arrest", "cerebral_perfusion"):
                state = "bypass", "carries"
            elif warm[at] or self._fall or self._word != "bypass" or word:
                pump = self._pump(at, state[1])
                turn = self._phase(at, pump, state[1]), pump
                if turn != state or word:
                    yield Turn(self._first + at, *turn)
                state = turn
                if pump == "off" and not self._may_go_on(at):
                    return

    def _hear(self, word: str, at: int) -> None:
        self._word, self._word_at = word, at
        if word in ("arrest", "cerebral_perfusion"):
            self._fall = None
        elif word != "bypass":
            self._announced = True
        if self._fall:
            self._fall.refuted = word == "bypass"

    def _phase(self, at: int, pump: Pump, before: Pump) -> str:
        back_on = before == "shares" and self._fall is None
        if pump == "carries" and (back_on or at - self._word_at > BELIEVED_MIN):
            self._word = "bypass"
        if pump == "off" and self._word in ("bypass", "weaning"):
            return "post_bypass"
        return "weaning" if (pump, self._word) == ("shares", "bypass") else self._word

    def _may_go_on(self, at: int) -> bool:
        """After a declared end, a pump that has only missed a few minutes may still be running."""
        last = self._last_sampled(at)
        silent = isnan(self._flow[at]) and at - last <= self._row_due_min.get(last, FRESH_MIN)
        return silent and self._word not in ("bypass", "weaning")

    # Who does the work

    def _pump(self, at: int, before: Pump) -> Pump:
        ended = self._word not in ("bypass", "weaning")
        if isnan(self._flow[at]):
            return "off" if ended else self._while_silent(at, before)
        fall = self._follow_fall(at)
        if not self._flowing[at]:
            return "off" if ended or self._was_weaned(at, before) else "carries"
        if fall is None:
            return "carries"
        share = self._flow[at] / fall.flow
        # An end that is declared between a chart's rows may come before the last of the wean.
        seen_off = before == "off" and (share < _SLIGHT or not self._is_charted(at))
        if share < ULTRAFILTRATION_SHARE[1] and (seen_off or self._word == "ultrafiltration"):
            return "off"
        if not self._heart_shares(at, fall, before):
            return "carries"
        fall.shared_min += self._stood_min(at)
        # A trickle that goes on, in a child who does not need it, is ultrafiltration.
        return "off" if share <= _TRICKLE and at - fall.moved > 8 else "shares"

    def _while_silent(self, at: int, before: Pump) -> Pump:
        """Many records end with the last turn of the pump."""
        last = self._last_sampled(at)
        usual_min = FRESH_MIN if self._word == "weaning" else 1
        due_min = self._row_due_min.get(last, last - self._last_sampled(last))
        if at - last <= max(due_min, usual_min):
            return before
        if self._is_left_blank(at, before):
            return "off"
        if before == "shares" and self._fall and self._fall.share <= 0.55:
            return "off"
        return "shares" if self._word == "weaning" else "carries"

    def _is_left_blank(self, at: int, before: Pump) -> bool:
        """A chart goes on with a pulse and a pressure, but no flow. Outside a wean, one such row
        may be an oversight."""
        if not self._is_charted(at) or (self._fall and self._fall.refuted):
            return False
        last = self._last_sampled(at)
        rows = last + np.flatnonzero(~np.isnan(self._means["map_mmhg"][last : at + 1]))
        # A monitor's values say nothing of why the pump is silent.
        charted = rows[1:][np.diff(rows) > STEADY_GAP_MIN]
        if len(charted) < (1 if before == "shares" else 2):
            return False
        beating = self._means["hr_bpm"][charted[-1]] >= _BEATING_BPM
        return bool(beating) and self._is_ready(at) and self._is_expected(at)

    def _was_weaned(self, at: int, before: Pump) -> bool:
        """A pump that stops at once, with no word, has failed, whatever else is seen."""
        fall = self._fall
        if fall is None or self._pressure_fell(at, fall, 0.0):
            return self._word == "weaning" and fall is None
        if self._word == "weaning" or (before == "shares" and fall.shared_min >= 2):
            return True
        unseen = at - self._last_sampled(at) >= 3 and not fall.refuted
        holds = not isnan(self._means["map_mmhg"][at] + fall.map_mmhg)
        return unseen and holds and self._is_ready(at) and self._is_expected(at)

    def _follow_fall(self, at: int) -> _Fall | None:
        flow, fall = self._flow[at], self._fall
        if fall and fall.is_over(at, flow / fall.flow):
            fall = None
        if fall and fall.share >= _A_SETTING and self._stood_min(at) > EASING_MIN:
            fall = None  # a chart's last row was a new setting
        last = self._flow[self._last_sampled(at)]
        if fall is None and flow < _EASING * last and flow < _EASING * self._usual_flow(at):
            gap_pct = max(100 - self._before("svo2_pct", at), _NARROWEST_GAP_PCT)
            fall = _Fall(at, self._usual_flow(at), self._before("map_mmhg", at), gap_pct, at)
            # No wean starts with so large a step.
            at_once = at - self._last_sampled(at) <= 2 and flow < _ABRUPT * fall.flow
            fall.refuted = at_once and self._word == "bypass"
        if fall and abs(flow / fall.flow - fall.share) >= _STEP:
            fall.steps += flow / fall.flow < fall.share
            if fall.refuted and flow / fall.flow > fall.share + 0.2 and at - fall.began <= _DIP_MIN:
                fall.refuted, fall.washed_out = False, at + 2  # it was a dip for the surgeon
            fall.moved, fall.share = at, flow / fall.flow
        self._fall = fall
        return fall

    def _heart_shares(self, at: int, fall: _Fall, before: Pump) -> bool:
        share, told = self._flow[at] / fall.flow, self._word != "bypass"
        if not told and not self._is_ready(at):
            return False
        if share >= _FALLEN or (share >= _A_SETTING and fall.steps < 2) or at < fall.washed_out:
            self.easing.append(self._first + at)
            return False
        darker = self._darkening(at, fall)
        if self._blood_darkened(darker, fall, share) or self._pressure_fell(at, fall, share):
            fall.refuted = True
        elif fall.refuted:
            # A further fall, which the child takes well, opens the question again.
            further = share < min(_SHALLOW, self._flow[self._last_sampled(at)] / fall.flow - _STEP)
            fall.refuted = not ((further and darker < 0.15) or self._has_rallied(at, fall))
        if fall.refuted or told:
            return not fall.refuted
        witnessed = not isnan(darker) or not isnan(self._now("map_mmhg", at) + fall.map_mmhg)
        expected = self._is_expected(at)
        patience_min = 3 if not expected else FRESH_MIN if isnan(darker) else 15
        lingers = at - fall.moved > patience_min or at - fall.began > _LONGEST_MIN
        if before == "shares" and share <= _TRICKLE and self._is_charted(at):
            lingers = False  # a chart's next row may already be ultrafiltration
        fall.refuted = lingers or (share < _SHALLOW and self._has_no_pulse(at))
        if not (expected or fall.refuted or (fall.steps >= 2 and share < _UNFORESEEN)):
            self.easing += [self._first + at] * (at - fall.began < EASING_MIN)
            return False
        return witnessed and not fall.refuted

    # The signs

    def _is_ready(self, at: int) -> bool:
        """Warm for some minutes, and unclamped, though the mark for that is often forgotten."""
        if at < _BEFORE_MIN or (self._temp_c[at - 3 : at + 1] < COOLED_BELOW_C).any():
            return False
        clamped = sum(minute <= at for minute in self._clamps) % 2
        if not clamped or self._pulse_returned(at):
            return True
        before_fall = max((self._fall.began if self._fall else at) - 2, 0)
        fully_warm = not (self._temp_c[before_fall : at + 1] < _FULLY_WARM_C).any()
        return fully_warm and self._is_rewarmed(at) and not self._has_no_pulse(at)

    def _has_rallied(self, at: int, fall: _Fall) -> bool:
        """One row of a chart may have caught a bad moment, and the next shows pressure restored."""
        unspoken = self._word_at <= fall.began
        return unspoken and self._is_charted(at) and self._now("map_mmhg", at) >= fall.map_mmhg

    def _is_rewarmed(self, at: int) -> bool:
        return bool(self._temp_c[at] - np.fmin.reduce(self._temp_c[: at + 1]) >= _REWARMED_C)

    def _is_expected(self, at: int) -> bool:
        """Whether the operation has visibly come to its end."""
        unclamped = any(minute <= at for minute in self._clamps[1::2])
        known = self._announced or self._second_run or unclamped or self._is_rewarmed(at)
        return known or self._pulse_returned(at)

    def _pulse_returned(self, at: int) -> bool:
        if self._now("sbp_mmhg", at) - self._now("dbp_mmhg", at) >= _EJECTING_MMHG:
            return True
        beating = self._means["hr_bpm"][: at + 1] >= _BEATING_BPM
        watched = ~np.isnan(np.fmax(self._means["hr_bpm"], self._means["map_mmhg"])[: at + 1])
        return self._now("hr_bpm", at) >= _BEATING_BPM and (watched & ~beating).sum() >= FRESH_MIN

    def _has_no_pulse(self, at: int) -> bool:
        flat = self._now("sbp_mmhg", at) - self._now("dbp_mmhg", at) < _FLAT_MMHG
        return flat or self._now("hr_bpm", at) < _BEATING_BPM

    def _darkening(self, at: int, fall: _Fall) -> float:
        """The log of the rise in the arteriovenous gap. A heart that mixes ejects darker blood."""
        spo2_pct = self._now("spo2_pct", at)
        arterial_pct = spo2_pct if spo2_pct < _CYANOSED_PCT else 100.0
        if isnan(spo2_pct) and self._mixing[at]:
            arterial_pct -= _MIXING_LOSS_PCT * (1 - min(self._flow[at] / fall.flow, 1.0))
        gap_pct = arterial_pct - self._now("svo2_pct", at)
        return nan if isnan(gap_pct) else log(max(gap_pct, 1.0) / fall.gap_pct)

    def _blood_darkened(self, darker: float, fall: _Fall, share: float) -> bool:
        """By Fick, the gap widens as much as flow falls. A third of that is already too much."""
        widest = max(log(_WIDEST_GAP_PCT / fall.gap_pct), 0.15)
        return darker > min(0.12 + 0.35 * -log(share), 0.55, widest)

    def _pressure_fell(self, at: int, fall: _Fall, share: float) -> bool:
        allowed = 0.12 + 0.1 * -log(max(share, _TRICKLE))
        if fall.shared_min >= 3 and self._darkening(at, fall) < 0.15:
            allowed += 0.15  # SvO2 has had time to speak, and a weaned child may well run lower
        return log(fall.map_mmhg / self._now("map_mmhg", at)) > allowed

    # The record

    def _last_sampled(self, at: int) -> int:
        return max(self._sampled_by[at - 1], 0) if at else 0

    def _is_charted(self, at: int) -> bool:
        return bool(self._row_due_min) and self._last_sampled(at) in self._row_due_min

    def _stood_min(self, at: int) -> int:
        """The time that this minute's row speaks for: on a chart, all since the last one."""
        return at - self._last_sampled(at) if self._is_charted(at) else 1

    def _lately(self, at: int) -> slice:
        """The minutes before this one, as far back as a slow chart's last row."""
        back_min = min(self._stood_min(at), LONGEST_MIN) if self._row_due_min else 0
        return slice(max(at - max(_BEFORE_MIN, back_min), 0), at)

    def _latest(self, known: list[float], at: int) -> float:
        """The level of the last three minutes, which on a chart is one row."""
        return known[-1] if self._is_charted(at) else median(known[-3:])

    def _usual_flow(self, at: int) -> float:
        known = [flow for flow in self._flow[self._lately(at)] if flow == flow]
        return max(median(known), self._latest(known, at)) if known else 0.0

    def _before(self, name: str, at: int) -> float:
        """The lower of its usual and its latest level, since tissues may still be warming."""
        values = self._means[name][self._lately(at)].tolist()
        known: list[float] = [value for value in values if value == value]
        return min(median(known), self._latest(known, at)) if known else nan

    def _now(self, name: str, at: int) -> float:
        values = self._means[name][max(at - FRESH_MIN, 0) : at + 1].tolist()
        return next((value for value in reversed(values) if value == value), nan)


def _rows_due_min(flow: Column) -> dict[int, int]:
    """For each row that was charted by hand, the time within which the next is due."""
    rows = np.flatnonzero(~np.isnan(flow))
    if is_unbroken(rows):
        return {}
    _, longest_min, by_hand = intervals(rows)
    return dict(zip(rows[by_hand].tolist(), longest_min[by_hand].tolist(), strict=True))


def _temperature_c(means: Means) -> Column:
    probe_c = np.fmax(means["temp_c"], means["pump_temp_c"])
    venous_c = means["venous_temp_c"]
    if (unchecked := np.isnan(venous_c)).any():
        unknown = np.full(len(probe_c), np.nan)
        probe_c = np.where(unchecked & fallen_out(probe_c, unknown, unknown), np.nan, probe_c)
    body_c = np.fmax(probe_c, venous_c)
    return np.where(np.isnan(body_c), means["arterial_temp_c"], body_c)
