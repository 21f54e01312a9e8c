"""A stored stay's rows as they stood at an earlier instant, as far as last revisions can tell.

A row appears when it became known, and an alert gains its end and its answers when they came. What
cannot be undone is a recalculation: a minute or a score that was revised shows its final values.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from oxywatch.monitor.audit import in_force
from oxywatch.monitor.columns import Row, minute_of
from oxywatch.monitor.signals import HELD, SIGNALS
from oxywatch.monitor.tables import TABLES
from oxywatch.monitor.times import MINUTE_MS, closing_ms, parse_ms, rfc3339
from oxywatch.streams.past import Past

_REPLAYED = TABLES.keys() - {"minutes", "rejected"}


class KnownThen:
    def __init__(self, past: Past, run: str, patient: str) -> None:
        self._minutes = past.read(run, patient, "minutes")
        self._closes_ms = [closing_ms(minute_of(row)) for row in self._minutes]
        self._dated = {
            table: [(_known_ms(row), row) for row in past.read(run, patient, table)]
            for table in _REPLAYED
        }
        entries = [ms for ms, row in self._dated["events"] if row["kind"] != "monitor"]
        self.heard_ms = sorted(
            [*self._closes_ms, *entries, *(ms for ms, _ in self._dated["gases"])]
        )
        """When each minute, entry and gas became known."""
        ends = (parse_ms(alert["end"]) for _, alert in self._dated["alerts"] if "end" in alert)
        others = (ms for rows in self._dated.values() for ms, _ in rows)
        self._changes_ms = sorted([*self._closes_ms, *ends, *others])

    def version(self, at_ms: int) -> int:
        """Equal for two instants only if nothing became known between them."""
        return bisect_right(self._changes_ms, at_ms)

    def read(self, table: str, at_ms: int, last: int = -1) -> list[Row]:
        if table == "minutes":
            return self._read_minutes(at_ms, last)
        rows = self._trail(at_ms) if table == "events" else self._known(table, at_ms)
        rows = rows if last < 0 else rows[len(rows) - min(last, len(rows)) :]
        if table != "alerts":
            return rows
        answers: dict[str, list[Row]] = {}
        for event in in_force(self._trail(at_ms)):
            if event["kind"] == "ack":
                answers.setdefault(event["what"], []).append(event)
        paused = {row["what"] for _, row in self._dated["events"] if _pause_ms(row) is not None}
        return [_alert_then(a, answers.get(a["id"], []), a["id"] in paused, at_ms) for a in rows]

    def _known(self, table: str, at_ms: int) -> list[Row]:
        return [row for known_ms, row in self._dated.get(table, ()) if known_ms <= at_ms]

    def _trail(self, at_ms: int) -> list[Row]:
        """A slip stood until it was put right."""
        rows = self._known("events", at_ms)
        known = {row.get("entry_id") for row in rows}
        return [
            {name: v for name, v in row.items() if name != "replaced_by" or v in known}
            for row in rows
        ]

    def _read_minutes(self, at_ms: int, last: int) -> list[Row]:
        stop = bisect_right(self._closes_ms, at_ms)
        start = 0 if last < 0 else max(stop - last, 0)
        rows = self._minutes[start:stop]
        for known_ms, gas in self._dated["gases"]:
            if known_ms > at_ms >= (drawn_ms := closing_ms(minute_of(gas))):
                first = bisect_right(self._closes_ms, drawn_ms - 1)
                # Two gases may be awaited, so what went before has itself been put back.
                before = rows[first - start - 1 : first - start] if first > start else []
                at = max(first - start, 0)
                rows[at:] = _without_gas(rows[at:], gas, before[0] if before else {})
        return rows


def _known_ms(row: Row) -> int:
    if row["table"] == "events":
        return max(parse_ms(row["received"]), parse_ms(row["time"]))
    return parse_ms(row.get("received") or row.get("start") or row["time"])


def _without_gas(minutes: Iterable[Row], gas: Row, before: Row) -> list[Row]:
    """A late gas was written back into the minutes since its draw, which then held older values."""
    rows = [dict(row) for row in minutes]
    for name in HELD.keys() & gas.keys():
        age = HELD[name]
        for row in rows:
            if age in row and minute_of(row) - row[age] == minute_of(gas):
                del row[name], row[age]
                if age in before:
                    age_min = before[age] + minute_of(row) - minute_of(before)
                    if age_min <= SIGNALS[name].fresh_min:
                        row |= {name: before[name], age: age_min}
    return rows


def _alert_then(alert: Row, answers: Sequence[Row], ever_paused: bool, at_ms: int) -> Row:
    """`answers` holds the acknowledgements and pauses that had been given by then."""
    later = {"acknowledged", "acknowledged_by", "paused_by"}
    if ever_paused:  # Otherwise any pause is that of an earlier episode.
        later.add("paused_until")
    if "end" in alert and parse_ms(alert["end"]) > at_ms:
        later |= {"end", "superseded_by"}
    if "retracted" in alert and parse_ms(alert["retracted"]) > at_ms:
        later.add("retracted")
    row = {name: value for name, value in alert.items() if name not in later}
    for answer in answers:
        if (pause_ms := _pause_ms(answer)) is None:
            row["acknowledged"] = answer["received"]
        else:
            row["paused_until"] = rfc3339(parse_ms(answer["received"]) + pause_ms)
        if "by" in answer:
            row["acknowledged_by" if pause_ms is None else "paused_by"] = answer["by"]
    return row


def _pause_ms(event: Row) -> int | None:
    """From the audit trail's words: "paused for 10 min", or "resumed"."""
    if event["kind"] != "ack" or "text" not in event:
        return None
    return 0 if event["text"] == "resumed" else round(float(event["text"].split()[2]) * MINUTE_MS)
