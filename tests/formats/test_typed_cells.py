from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from oxywatch.formats.files.grids import read_grids

NOON = datetime.fromisoformat("2027-01-04T12:00")
UTC_NOON = NOON.replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (7.0, pa.float64(), "7"),
        (0.1 + 0.2, pa.float64(), "0.3"),
        (2.5, pa.float32(), "2.5"),
        (-3, pa.int8(), "-3"),
        (" bed 1 ", pa.large_string(), "bed 1"),
        ("svc", pa.dictionary(pa.int32(), pa.string()), "svc"),
        (None, pa.float64(), ""),
        (None, pa.null(), ""),
        (Decimal("7.40"), pa.decimal128(3, 2), "7.40"),
        (date(2027, 1, 4), pa.date32(), "2027-01-04"),
        (timedelta(minutes=61), pa.duration("s"), "1:01:00.000"),
        (NOON, pa.timestamp("ns"), "2027-01-04 12:00:00"),
        (NOON.replace(microsecond=250_000), pa.timestamp("ms"), "2027-01-04 12:00:00.250000"),
        (UTC_NOON, pa.timestamp("us", "UTC"), "2027-01-04 12:00:00+00:00"),
        (UTC_NOON, pa.timestamp("us", "Europe/Berlin"), "2027-01-04 13:00:00+01:00"),
        ([1, 2], pa.list_(pa.int64()), "[1, 2]"),
    ],
)
def test_a_parquet_cell_reads_as_a_csv_would_hold_it(tmp_path, value, kind, text):
    table = pa.table({"row": [1, 2, 3], "cell": pa.array([value, None, value], kind)})
    parquet.write_table(table, tmp_path / "a.parquet", row_group_size=2)

    [grid] = read_grids(tmp_path / "a.parquet", lambda cells: "row" in cells)

    assert (grid.rows, grid.lines) == ([("1", text), ("2", ""), ("3", text)], [2, 3, 4])


def test_a_parquet_file_with_no_rows_still_has_its_header(tmp_path):
    parquet.write_table(pa.table({"row": pa.array([], pa.int64())}), tmp_path / "a.parquet")

    [grid] = read_grids(tmp_path / "a.parquet", lambda cells: "row" in cells)

    assert (grid.header, grid.rows) == (("row",), [])
