"""Compares the rows that a store holds with those that `score` gives."""

from collections import Counter

from oxywatch.monitor.tables import TABLES
from oxywatch.monitor.times import parse_ms

RESULTS = [name for name in TABLES if name != "rejected"]
ORDER_FREE = ("minutes", "gases", "glenn", "vq")
"""The tables whose last revisions do not depend on how events arrived, but for `OF_ARRIVAL`."""
OF_ARRIVAL = ("revision", "received")


def stored(influx, table, run, where=""):
    return influx.query(f"SELECT * FROM \"{table}\" WHERE run = '{run}' {where}")


def assert_stored(influx, scored, run, tables=tuple(TABLES), ignoring=()):
    return assert_same(lambda table: stored(influx, table, run), scored, tables, ignoring)


def assert_same(rows_of, scored, tables=tuple(TABLES), ignoring=()):
    """Every column of every row, once, and no other row. Gives the number of rows."""
    count = 0
    for name in tables:
        wanted = Counter(_plain(name, row, ignoring) for row in scored.rows(name))
        found = Counter(_plain(name, row, ignoring) for row in rows_of(name))
        missing, surplus = wanted - found, found - wanted
        if missing or surplus:
            raise AssertionError(
                f"{name}: of {wanted.total()} rows, {missing.total()} are missing, such as\n"
                f"{min(missing, key=str, default=None)}\nand {surplus.total()} are surplus, "
                f"such as\n{min(surplus, key=str, default=None)}"
            )
        count += wanted.total()
    return count


def _plain(name, row, ignoring):
    """InfluxDB gives tags as text, a row's time in milliseconds, and a time to a row with none."""
    table = TABLES[name]
    plain = {k: v for k, v in row.items() if k not in ("table", "time", "open", *ignoring)}
    plain |= {tag: str(row[tag]) for tag in table.tags if tag in row}
    if table.time:
        when = row.get("time") or row[table.time]
        plain["time"] = parse_ms(when) if isinstance(when, str) else when
    return tuple(sorted(plain.items()))
