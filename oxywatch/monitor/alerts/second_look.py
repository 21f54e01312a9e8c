"""Once a slip is put right, the alerts that it ended or hid are raised without waiting again."""

from oxywatch.monitor.alerts.book import AlertBook
from oxywatch.monitor.alerts.profile import Profile
from oxywatch.monitor.alerts.watch import LOOKBACK_MIN, Watch
from oxywatch.monitor.rows import Alert
from oxywatch.monitor.times import closing_ms

LOOKED_OVER_MIN = 360
"""The furthest that it goes back. What has breached for all that time is raised in any case."""


def missed_alerts(book: AlertBook, watch: Watch, profile: Profile, now_ms: int) -> list[Alert]:
    """Judges the watch's minutes again in a spare book, and raises what only that one holds."""
    began_ms = closing_ms(int(watch.minute[LOOKBACK_MIN]) - 1)
    then = [a for a in book.episodes.values() if a.start_ms <= began_ms < (a.end_ms or now_ms)]
    spare = AlertBook(book.owner, standing={a.rule: a.id for a in then})
    spare.episodes = {alert.id: alert for alert in then}
    spare.review(watch, profile)

    for rule, streak in spare.streaks.items():
        book.streaks[rule] = max(streak, book.streaks.get(rule, 0))
    ended = {a.rule: a for a in book.episodes.values() if (a.end_ms or began_ms) > began_ms}
    changes = []
    for rule, key in spare.standing.items():
        missed = spare.episodes[key]
        # Hindsight alone raises only a child's own danger, and only while it lasts.
        hidden = rule in spare.streaks and missed.priority != "technical"
        if rule not in book.standing and (rule in ended or hidden):
            changes += book.raise_again(missed, ended.get(rule), now_ms, profile)
    return changes
