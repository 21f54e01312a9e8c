"""Flow through the circuit after a pump run: ultrafiltration, or a return to bypass."""

import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.chart.cases import CaseHistory
from oxywatch.monitor.chart.means import Means
from oxywatch.monitor.chart.spans import Span, end_of_stretch
from oxywatch.monitor.chart.weaning import BELIEVED_MIN, ULTRAFILTRATION_SHARE, pump_flow
from oxywatch.monitor.signals import FRESH_MIN
from oxywatch.monitor.times import Integers

LASTS_MIN = 60
"""For this long after a run, or after it is declared, a trickle is ultrafiltration."""

_USUAL_FULL_FLOW_L_MIN_M2 = 2.8
_LEAST, _MOST_DECLARED = ULTRAFILTRATION_SHARE
_MOST = 1 / 3
"""With no word, more than this may be a failing heart going back on."""


def changes(span: Span, means: Means, history: CaseHistory) -> list[Span]:
    """Where ultrafiltration would start or end, after a span off the pump."""
    found = []
    if span.phase in ("weaning", "ultrafiltration"):
        found.append(span.then(span.start + LASTS_MIN, "post_bypass"))
    if span.phase not in ("post_bypass", "ultrafiltration") or not _has_any_flow(span, means):
        return found
    minute, share = _shares_of_full_flow(span, means, history)
    most = _MOST if span.phase == "post_bypass" else _MOST_DECLARED
    trickling = (share >= _LEAST) & (share < most)
    if span.phase == "post_bypass":
        still_falling = (minute == span.off) | (share < 0.9 * np.append(0, share[:-1]))
        began = minute[trickling & ~still_falling]
        found += [span.then(int(start), "ultrafiltration") for start in began[:1]]
    elif trickling.any():
        first = int(minute[trickling][0])
        silent = end_of_stretch(first, minute[minute > first], FRESH_MIN) + FRESH_MIN + 1
        stopped = minute[(minute > first) & (share < _LEAST)].min(initial=silent)
        found.append(span.then(int(stopped), "post_bypass"))
    return found


def going_back_on(
    span: Span, flowing: Integers, means: Means, history: CaseHistory, declared: bool
) -> Integers:
    """Of the minutes with flow from the span's start on, those that would start a run."""
    if len(flowing) and flowing[0] < _end(span):
        minute, share = _shares_of_full_flow(span, means, history)
        # The minute in which a wean ends may still have much flow.
        most = np.where(declared | (minute == span.off), _MOST_DECLARED, _MOST)
        return flowing[(flowing >= _end(span)) | np.isin(flowing, minute[share >= most])]
    if span.just_off or span.phase == "weaning":
        # After ECMO, or a run that was never seen, flow may take some minutes to stop.
        weaned = min(end_of_stretch(span.start, flowing, 0), span.start + BELIEVED_MIN)
        return flowing[flowing > weaned]
    return flowing


def _end(span: Span) -> int:
    return (span.start if span.phase == "ultrafiltration" else span.off) + LASTS_MIN


def _has_any_flow(span: Span, means: Means) -> bool:
    own = slice(*means.minute.searchsorted([span.start, _end(span)]))
    return bool((np.fmax(means["flow_l_min"][own], means["ci_l_min_m2"][own]) > 0).any())


def _shares_of_full_flow(span: Span, means: Means, history: CaseHistory) -> tuple[Integers, Column]:
    """The minutes of the span that have a value of flow, and its share of the run's."""
    since = span.run_start if span.start <= span.off + LASTS_MIN else span.start
    means = means.where((means.minute >= since) & (means.minute < _end(span)))
    flow = pump_flow(means, history)
    during = np.sort(flow[(means.minute < span.off) & (flow > 0)])
    if len(during):
        share = flow / during[len(during) * 3 // 4]
    else:
        share = means["ci_l_min_m2"] / _USUAL_FULL_FLOW_L_MIN_M2
    known = (means.minute >= span.start) & ~np.isnan(share)
    return means.minute[known], share[known]
