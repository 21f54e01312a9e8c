"""The minutes of a stay that has ended, compressed by the column."""

import zlib
from collections.abc import Sequence

import msgspec

from oxywatch.monitor.columns import Row

SCHEMA = """
CREATE TABLE {place}.packed_minutes (
    run TEXT NOT NULL, patient TEXT NOT NULL,
    time_ms INTEGER NOT NULL, sequence INTEGER NOT NULL, body BLOB NOT NULL,
    UNIQUE (run, patient, time_ms, sequence)
);
"""
"""A block has the latest time and the highest sequence of its rows."""
ROWS_IN_A_BLOCK = 360


def pack(rows: Sequence[Row]) -> bytes:
    names = dict.fromkeys(name for row in rows for name in row)
    return zlib.compress(msgspec.json.encode({n: [row.get(n) for row in rows] for n in names}))


def unpack(block: bytes) -> list[Row]:
    columns = msgspec.json.decode(zlib.decompress(block))
    return [
        {name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None}
        for cells in zip(*columns.values(), strict=True)
    ]
