"""When each feed was heard, and so how soon it is expected again.

A feed's **expected gap** is the longest of its last six, since even nurses chart every 5 minutes
for a while. But nobody keeps up a gap of 2 minutes or less, so that is taken for a device's as soon
as it comes twice running, and for as long as it is the feed's usual gap. On a chart that is kept
every few minutes it must come six times running, for rows come in a flurry around an event.
"""

import msgspec
import numpy as np

from oxywatch.monitor.chart.outages import Outages
from oxywatch.monitor.samples import Samples
from oxywatch.monitor.signals import CEREBRAL_NIRS, DUCTAL_SPO2, SAMPLED, carried_by, positions_of
from oxywatch.monitor.times import MINUTE_MS, NEVER_MS, Integers

STEADY_GAP_MIN = 2
"""A feed that sends at least this often is a device's."""
CLOSE_CHART_MIN = 6
"""One that comes at least this often is still missed, though later."""

_LAST_GAPS = 6
_PERFUSION_CHART_MIN = 20
_USUAL_OVER_MIN, _LONGEST_SILENCE_MIN = 90, 30
"""The usual gap is the median over this long, where no silence counts for more than the second. So
it outlasts a stutter, or one silence of any length, but not three that show charting by hand."""
_COUNTED_A_MINUTE = 3
_KEPT = _COUNTED_A_MINUTE * (_USUAL_OVER_MIN + 2)

_PUMP_ONLY = positions_of(name for name in SAMPLED if name not in carried_by("vitals"))
_BEDSIDE_ONLY = positions_of(name for name in SAMPLED if name not in carried_by("cpb"))
_SENSORS = {
    "spo2_pct": positions_of(["spo2_pct", *DUCTAL_SPO2]),
    **{
        name: positions_of([name])
        for name in ("hr_bpm", "map_mmhg", *CEREBRAL_NIRS, "nirs_somatic_pct")
    },
}
_NOTHING: Integers = np.empty(0, np.int64)


class Rhythms(msgspec.Struct, frozen=True):
    """Of the feeds `pump` and `bedside`, and of the signal of each sensor that can come off."""

    heard: dict[str, Integers] = {}
    """By feed, the minute of each of its last values, in order."""

    def of(self, feed: str) -> Integers:
        return self.heard.get(feed, _NOTHING)

    def expected_gap_min(self, feed: str, last: int, outages: Outages) -> int:
        """As it stood once the feed had been heard in this minute."""
        heard = self.of(feed)
        heard = heard[: heard.searchsorted(last, side="right")][-_KEPT:]
        gaps_min = np.diff(heard)[~outages.interrupt(heard)][::-1]
        twice_min = np.maximum(gaps_min[:-1], gaps_min[1:])
        reach_min = gaps_min.clip(max=_LONGEST_SILENCE_MIN).cumsum()
        recent = slice(reach_min.searchsorted(_USUAL_OVER_MIN) + 1)
        recent_min = sorted(twice_min[recent].tolist())
        usually = bool(recent_min) and recent_min[len(recent_min) // 2] <= STEADY_GAP_MIN
        if usually or (recent_min and twice_min[0] <= STEADY_GAP_MIN):
            return CLOSE_CHART_MIN if _is_a_flurry(gaps_min[recent], usually) else STEADY_GAP_MIN
        return int(gaps_min[:_LAST_GAPS].max()) if len(gaps_min) >= _LAST_GAPS else NEVER_MS

    def hearing(self, samples: Samples) -> "Rhythms":
        """With these samples, none of them a repeat, heard at their times."""
        if not len(samples):
            return self
        minute = samples.time_ms // MINUTE_MS
        minutes = np.arange(minute.min(), minute.max() + 1)
        cell = samples.signal * len(minutes) + minute - minutes[0]
        counts = np.bincount(cell, minlength=len(SAMPLED) * len(minutes)).reshape(len(SAMPLED), -1)
        heard = dict(self.heard)
        for feed, count in _by_feed(np.minimum(counts, _COUNTED_A_MINUTE)).items():
            if len(new := minutes.repeat(count)):
                heard[feed] = _joined(self.of(feed), new)
        return Rhythms(heard)

    def moved(self, since: int, by_min: int) -> "Rhythms":
        """With what was heard from this minute on moved by so much."""
        return Rhythms({feed: np.sort(m + by_min * (m >= since)) for feed, m in self.heard.items()})

    def trimmed(self) -> "Rhythms":
        return Rhythms({feed: minutes[-_KEPT:].copy() for feed, minutes in self.heard.items()})


def _is_a_flurry(gaps_min: Integers, usually_short: bool) -> bool:
    """Whether the short ones among these gaps, the newest first, may be a person's."""
    long = np.flatnonzero(gaps_min > STEADY_GAP_MIN)
    short_running = np.diff(long, prepend=-1, append=len(gaps_min)) - 1
    kept_up = (short_running.max() if usually_short else short_running[0]) >= _LAST_GAPS
    charted = (gaps_min[long] <= _PERFUSION_CHART_MIN).sum() >= 2
    return bool(charted and not kept_up and gaps_min[:2].any())


def _by_feed(counts: Integers) -> dict[str, Integers]:
    """A feed sends as often as its most frequent signal, since people type signals one by one.

    A signal that either feed may carry is the pump's in a minute in which the pump sent.
    """
    pump = counts[_PUMP_ONLY].max(axis=0)
    bedside = np.where(pump, counts[_BEDSIDE_ONLY].max(axis=0), counts.max(axis=0))
    sensors = {name: counts[signals].max(axis=0) for name, signals in _SENSORS.items()}
    return {"pump": pump, "bedside": bedside} | sensors


def _joined(known: Integers, new: Integers) -> Integers:
    if not len(known) or new[0] > known[-1]:
        return np.concatenate([known, new])
    return np.sort(np.concatenate([known, new[~np.isin(new, known)]]))
