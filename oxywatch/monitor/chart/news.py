"""Values that came late or early, placed in the minute in which they were heard.

Rows keep every value at the time that its sender gave. Alerts cannot wait for that: a nurse charts
a pressure seven minutes after reading it, and a device's clock may be half an hour out. So rules
judge the chart as it was heard, which is its means with this news laid over them.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from oxywatch.models.oxygen import Column
from oxywatch.monitor.chart.disputes import settled
from oxywatch.monitor.chart.means import NO_MEANS, Means
from oxywatch.monitor.chart.outages import Outages
from oxywatch.monitor.chart.rhythms import STEADY_GAP_MIN, Rhythms
from oxywatch.monitor.chart.sample_store import SampleStore
from oxywatch.monitor.chart.spans import Span
from oxywatch.monitor.samples import NO_SAMPLES, Samples
from oxywatch.monitor.signals import FRESH_MIN, SAMPLED
from oxywatch.monitor.times import GRACE_MS, HORIZON_MS, MINUTE_MS, Flags, Integers, last_by

_EQUALLY_LATE = 3
"""So many values that are equally late show a clock that is behind."""


class Lateness(NamedTuple):
    """Of the newest value of a signal at each minute. NaN where it has none that is fresh."""

    late_min: Column
    """How long after its stated time it came. It is negative where a clock runs ahead."""
    age_min: Column
    lone: Flags
    """It came by itself, as a charted value does, and not from a steady feed."""


class News(msgspec.Struct):
    early: Samples = NO_SAMPLES
    late: Samples = NO_SAMPLES
    """These two wait for the close of the minute in which they came."""
    ahead: list[int] = []
    """Minutes that early samples claim. Their means are older than they look, and are not used."""

    values: Means = NO_MEANS
    late_min: Means = NO_MEANS
    lone: Means = NO_MEANS
    """1 for each late value that came by itself."""
    moved: Means = NO_MEANS
    """1 where a late value stood in the chart, so that it is not counted twice."""

    first_span: Span | None = None
    baselines: dict[int, list[float | None]] = {}
    """As the chart's own two, where what was heard before the horizon left them different."""

    rhythms: Rhythms = Rhythms()
    outages: Outages = Outages()

    def __bool__(self) -> bool:
        return bool(self.ahead or len(self.late_min.minute) or self.first_span or self.baselines)

    def hear_early(self, samples: Samples, store: SampleStore) -> None:
        """Call it before the store has them, as for `hear_late`, so that repeats are no news."""
        if (early := _is_early(samples)).any():
            new = store.lacking(samples.where(early))
            self.early = Samples.joined([self.early, new])
            self.ahead = sorted({*self.ahead, *(new.time_ms // MINUTE_MS).tolist()})

    def hear_late(self, samples: Samples, store: SampleStore) -> None:
        """Of a backlog, only the last minute's worth of each signal is news."""
        is_last = _in_last_minute(samples)
        late = Samples.joined([self.late, store.lacking(samples.where(is_last))])
        self.late = late.where(_in_last_minute(late))
        if not is_last.all():
            self.rhythms = self.rhythms.hearing(store.lacking(samples.where(~is_last)))

    def close(self, start: int, stop: int, store: SampleStore) -> None:
        """Places what was heard in the minutes from `start` to before `stop`."""
        if not self.rhythms.heard:
            # A state from the first release has none, and its samples have no receipt.
            older = store.between(start * MINUTE_MS - HORIZON_MS, start * MINUTE_MS - 1)
            self.rhythms = self.rhythms.hearing(older.where(_late_ms(older) == 0))
        punctual = store.between(start * MINUTE_MS, stop * MINUTE_MS - 1)
        heard = []
        if self.ahead:
            punctual = settled(punctual.where(~_is_early(punctual)))
            heard.append(self._place_early(start, stop, punctual))
        if len(self.late):
            # A late sample closes every minute before its own arrival, so it came in the first.
            heard.append(self._place_late(start, store.means))
        self.rhythms = self.rhythms.hearing(Samples.joined([punctual, *heard]))

    def over(self, means: Means, *, steady_only: bool = False) -> Means:
        """The means as they were heard."""
        news = self.values.without(self.lone) if steady_only else self.values
        kept = means.where(~np.isin(means.minute, self.ahead)).without(self.moved)
        return kept.under(news).filled()

    def lateness(self, name: str, heard: Means, minute: Integers) -> Lateness:
        """`heard` is what `over` gave."""
        came = np.union1d(heard.observed(name)[0], self.late_min.observed(name)[0])
        last = last_by(came, minute)
        late_min = np.nan_to_num(self.late_min.at(last)[name])
        late_min[minute - last > FRESH_MIN] = np.nan
        lone = (self.lone.at(last)[name] > 0) & ~np.isnan(late_min)
        return Lateness(late_min, late_min + minute - last, lone)

    def forget(self, before: int) -> None:
        self.ahead = [minute for minute in self.ahead if minute >= before]
        self.rhythms = self.rhythms.trimmed()
        self.values, self.late_min, self.lone, self.moved = (
            means.where(means.minute >= before)
            for means in (self.values, self.late_min, self.lone, self.moved)
        )

    def _place_early(self, start: int, stop: int, punctual: Samples) -> Samples:
        """Gives the early samples of these minutes, each at the time when it was heard."""
        due = self.early.received_ms < stop * MINUTE_MS
        early, self.early = self.early.where(due), self.early.where(~due)
        heard_ms = np.maximum(early.received_ms, start * MINUTE_MS)
        here = settled(early, heard_ms // MINUTE_MS).measured_at(heard_ms)
        # What came on time in a minute that is not used must be put back.
        claimed = [minute for minute in self.ahead if start <= minute < stop]
        put_back = punctual.where(np.isin(punctual.time_ms // MINUTE_MS, claimed))
        if len(heard := Samples.joined([here, put_back])):
            order = np.argsort(heard.time_ms, kind="stable")
            self.values = self.values.updated(Means.of(heard.at(order)))
            late_min = np.append(_late_ms(early) / MINUTE_MS, np.zeros(len(put_back)))
            self.late_min = self.late_min.updated(Means.of(heard.with_values(late_min).at(order)))
        return here

    def _place_late(self, minute: int, means: Means) -> Samples:
        """Gives those that are news, moved to this minute."""
        late, self.late, heard = settled(self.late.distinct()), NO_SAMPLES, self.over(means)
        # 1. A signal that also came on time in this minute needs no late value.
        late = late.where(heard.last_minutes(minute)[late.signal] < minute)
        # 2. Of the rest, those that are news move here from the minutes that they state.
        is_news = (self._is_newest(late, minute, means) | self._is_behind(late, minute))[
            late.signal
        ]
        self.moved = self.moved.under(_flagged(late.where(is_news)))
        here = late.measured_at(np.full(len(late), minute * MINUTE_MS))
        lone = here.where(~self._came_just_before(minute, heard.without(self.moved))[late.signal])
        self.values = self.values.under(Means.of(here.where(is_news)))
        # 3. News or not, each shows how late its feed is.
        self.late_min = self.late_min.under(Means.of(here.with_values(_late_ms(late) / MINUTE_MS)))
        self.lone = self.lone.under(_flagged(lone))
        return here.where(is_news)

    def _is_newest(self, late: Samples, minute: int, means: Means) -> Flags:
        """By signal: whether nothing newer is known from a clock that is right to a minute."""
        trusted = means.where(~np.isin(means.minute, self.ahead))
        right = (self.late_min.values <= 0) & (self.late_min.values >= -1)
        put_back = Means(self.late_min.minute, np.where(right, 1.0, np.nan))
        newest = np.maximum(trusted.last_minutes(minute), put_back.last_minutes(minute))
        is_newest: Flags = _last_times_ms(late) // MINUTE_MS >= newest
        return is_newest

    def _is_behind(self, late: Samples, minute: int) -> Flags:
        """By signal: a slow clock is equally late value after value, where a backlog catches up."""
        late_min = (minute + 1 - _last_times_ms(late) / MINUTE_MS)[:, None]
        before_min = self.late_min.at(np.arange(minute - 3, minute)).values
        steady = (before_min > 0) & (abs(before_min - late_min) <= STEADY_GAP_MIN)
        behind: Flags = steady.sum(axis=1) + 1 >= _EQUALLY_LATE
        # A stream shows it within one minute.
        for signal in np.flatnonzero(np.bincount(late.signal) >= _EQUALLY_LATE).tolist():
            own = late.where(late.signal == signal)
            behind[signal] |= np.ptp(_late_ms(own)) < np.ptp(own.time_ms) / 4
        return behind

    def _came_just_before(self, minute: int, heard: Means) -> Flags:
        """By signal: whether anything of it was heard in the last minutes, on time or not."""
        just_before = np.arange(minute - STEADY_GAP_MIN, minute)
        before = [each.at(just_before).values for each in (heard, self.late_min)]
        came: Flags = np.any(~np.isnan(before), axis=(0, 2))
        return came


def _flagged(samples: Samples) -> Means:
    return Means.of(samples.with_values(np.ones(len(samples))))


def _late_ms(samples: Samples) -> Integers:
    return samples.received_ms - samples.time_ms


def _is_early(samples: Samples) -> Flags:
    """No clock is exact, so a sample may be as early as it may be late."""
    return _late_ms(samples) < -GRACE_MS


def _last_times_ms(samples: Samples) -> Integers:
    """By position in `SAMPLED`."""
    last_ms = np.full(len(SAMPLED), samples.time_ms.min(initial=0))
    np.maximum.at(last_ms, samples.signal, samples.time_ms)
    return last_ms


def _in_last_minute(samples: Samples) -> Flags:
    """Of each one's own signal."""
    return samples.time_ms > _last_times_ms(samples)[samples.signal] - MINUTE_MS
