"""What one case raises under each candidate."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from oxywatch.dashboards.report.record import ReviewedCase, review
from oxywatch.dashboards.report.stood import stood
from oxywatch.dashboards.tuning.candidates import Candidate, changes
from oxywatch.dashboards.tuning.own_target.exposure import Exposure, exposure_of
from oxywatch.dashboards.tuning.shadows import ShadowedBook, only
from oxywatch.monitor.alerts.book import RULES
from oxywatch.monitor.events import PHASES, Frame
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.rows import Alert
from oxywatch.monitor.times import MINUTE_MS, parse_ms

_DELIVERY_RULES = {"o2_supply_low", "o2_supply_falling", "o2_do2i_low"}
_WARD_CHART_MIN = 120
"""Off the pump, a charted row stands for at most this long."""


class Episode(NamedTuple):
    """A time for which at least one of the compared rules stood raised."""

    start_ms: int
    end_ms: int

    def overlaps(self, other: "Episode") -> bool:
        return self.start_ms <= other.end_ms and other.start_ms <= self.end_ms


@dataclass(frozen=True, slots=True)
class Trial:
    alerts: int
    """Of the compared rules."""
    all_alerts: int
    episodes: list[Episode]

    @property
    def alert_min(self) -> float:
        return sum(end_ms - start_ms for start_ms, end_ms in self.episodes) / MINUTE_MS


@dataclass(frozen=True, slots=True)
class TriedCase:
    run: str
    patient: str
    watched_min: int
    """Minutes with data for the compared rules, in a phase where one applies."""
    rejected: int
    trials: list[Trial]
    """One for each candidate."""
    exposure: Exposure | None


def phases_of(rules: Sequence[str]) -> set[str]:
    return {phase for rule in RULES if rule.name in rules for phase in rule.phases}


def is_held_out(patient: str, share: float) -> bool:
    """Decided by the name alone, so that a case never changes sides as others are added."""
    return int.from_bytes(hashlib.sha256(patient.encode()).digest()[:4]) < share * 2**32


class Trier:
    """Scores a case once, under the baseline, and judges on the way what each candidate changes."""

    def __init__(
        self, candidates: Sequence[Candidate], rules: Sequence[str], *, with_exposure: bool
    ) -> None:
        baseline, *others = candidates
        self.rules, self.with_exposure = rules, with_exposure
        self.changed = [set(changes(baseline, other)) for other in others]
        self.shadows = tuple(
            {name: only(changed, profile) for name, profile in other.profiles.items()}
            for other, changed in zip(others, self.changed, strict=True)
        )
        # A case keeps the name of a profile that only a candidate has.
        names = {name for other in others for name in other.profiles}
        self.profiles = dict.fromkeys(names, baseline.default) | dict(baseline.profiles)

    def __call__(self, frame: Frame, end_ms: int, kit: Kit) -> TriedCase:
        raised: tuple[dict[str, Alert], ...] = tuple({} for _ in self.shadows)
        new_book = partial(ShadowedBook, profiles=self.shadows, raised=raised)
        record = review(frame, replace(kit, profiles=self.profiles, new_book=new_book))
        scored = record.scored

        own = [
            (a["rule"], Episode(parse_ms(a["start"]), parse_ms(a["end"]) if "end" in a else end_ms))
            for a in scored.rows("alerts")
        ]
        trials = [self._trial(own)]
        for changed, alerts in zip(self.changed, raised, strict=True):
            theirs = [(a.rule, Episode(a.start_ms, a.end_ms or end_ms)) for a in alerts.values()]
            trials.append(self._trial([each for each in own if each[0] not in changed] + theirs))
        counts = self._watched_min(record), len(scored.rows("rejected"))
        exposure = exposure_of(record) if self.with_exposure else None
        return TriedCase(frame.run, frame.patient, *counts, trials, exposure)

    def _trial(self, alerts: Sequence[tuple[str, Episode]]) -> Trial:
        compared = [episode for rule, episode in alerts if rule in self.rules]
        return Trial(len(compared), len(alerts), _merged(compared))

    def _watched_min(self, record: ReviewedCase) -> int:
        watched = np.isin(PHASES, list(phases_of(self.rules)))[record.rows.placing.phase]
        if _DELIVERY_RULES.issuperset(self.rules):
            # A pump export with no Hb raises nothing, and must not dilute the rate.
            watched &= ~np.isnan(record.rows["do2i"])
        return len(stood(record, watched, _WARD_CHART_MIN).minute)


def _merged(episodes: Iterable[Episode]) -> list[Episode]:
    merged: list[Episode] = []
    for episode in sorted(episodes):
        if merged and episode.overlaps(merged[-1]):
            merged[-1] = Episode(merged[-1].start_ms, max(merged[-1].end_ms, episode.end_ms))
        else:
            merged.append(episode)
    return merged
