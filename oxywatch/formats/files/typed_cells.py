"""The numbers and times of a workbook or a Parquet file, as the text that a CSV would hold."""

import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oxywatch.formats.files.blocks import Block

_PLAIN_TYPES = (pa.types.is_integer, pa.types.is_string, pa.types.is_large_string)
_FLOATS = (pa.float32(), pa.float64())


def text_of(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime.timedelta):
        minutes, ms = divmod(round(value.total_seconds() * 1000), 60_000)
        return f"{minutes // 60}:{minutes % 60:02}:{ms / 1000:06.3f}"
    return str(value).strip()


def block_of(batch: Any, first_line: int) -> Block:
    """Takes an Arrow batch. Each cell is as `text_of` would give it."""
    rows, width = batch.num_rows, batch.num_columns
    by_column = pa.concat_arrays([_texts(column) for column in batch.columns])
    by_row = by_column.take(np.arange(rows * width).reshape(width, rows).T.ravel())
    offsets = width * np.arange(rows + 1, dtype=np.int32)
    return Block(first_line + np.arange(rows), pa.ListArray.from_arrays(offsets, by_row))


def _texts(column: Any) -> Any:
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz in (None, "UTC"):
        seconds = column.cast(pa.timestamp("s"), safe=False)
        if seconds.cast(kind).equals(column):
            offset = "+00:00" if kind.tz else ""
            return pc.binary_join_element_wise(seconds.cast(pa.string()), offset, "").fill_null("")
    if kind in _FLOATS or any(is_a(kind) for is_a in _PLAIN_TYPES):
        column = column.dictionary_encode()
    if isinstance(column, pa.DictionaryArray):
        # A signal has few different values, so each is written only once.
        return _each_text(column.dictionary).take(column.indices).fill_null("")
    return _each_text(column)


def _each_text(values: Any) -> Any:
    return pa.array(map(text_of, values.to_pylist()), pa.string())
