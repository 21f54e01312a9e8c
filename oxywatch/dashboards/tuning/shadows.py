"""Judges a patient under other profiles while the monitor runs, on the minutes that it derived."""

from collections.abc import Collection, Mapping

import msgspec

from oxywatch.monitor.alerts.book import AlertBook
from oxywatch.monitor.alerts.profile import Profile
from oxywatch.monitor.alerts.watch import Watch
from oxywatch.monitor.rows import Alert
from oxywatch.monitor.state import copied
from oxywatch.monitor.times import NEVER_MS


class ShadowedBook(AlertBook, kw_only=True):
    """The patient's own book, which keeps another beside it for each set of profiles."""

    profiles: tuple[Mapping[str, Profile], ...]
    raised: tuple[dict[str, Alert], ...]
    """For each set, every alert by its id. The caller reads these afterwards."""
    shadows: list[AlertBook] = msgspec.field(default_factory=list)
    shadowed_to: int = -NEVER_MS

    def review(self, watch: Watch, profile: Profile) -> list[Alert]:
        # A book may review a watch in halves, which the shadows have then seen whole.
        if watch.minute[-1] > self.shadowed_to:
            self.shadowed_to, name = int(watch.minute[-1]), watch.chart.history.latest.profile
            for book, profiles, raised in self._each():
                changes = book.review(watch, profiles.get(name or "") or profiles["default"])
                raised.update((alert.id, alert) for alert in changes)
        return super().review(watch, profile)

    def end_all(self, time_ms: int) -> list[Alert]:
        for book, _, raised in self._each():
            raised.update((alert.id, alert) for alert in book.end_all(time_ms))
        return super().end_all(time_ms)

    def _each(self) -> "zip[tuple[AlertBook, Mapping[str, Profile], dict[str, Alert]]]":
        # Copies, since a step that fails is tried again from the state before it.
        self.shadows = [*map(copied, self.shadows)] or [AlertBook(self.owner) for _ in self.raised]
        return zip(self.shadows, self.profiles, self.raised, strict=True)


def only(rules: Collection[str], profile: Profile) -> Profile:
    """With every other rule switched off. Rules are independent, so none is judged twice."""
    replace = msgspec.structs.replace
    kept = {
        name: threshold if name in rules else replace(threshold, enabled=False, groups=())
        for name, threshold in profile.rules.items()
    }
    return replace(profile, rules=kept)
