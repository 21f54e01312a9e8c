"""The monitor's tables as DataFrames."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from oxywatch.monitor.columns import Field, Row
from oxywatch.monitor.derived import MINUTE_NUMBERS
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.results import MinuteRows
from oxywatch.monitor.tables import TABLES
from oxywatch.replay.scoring import Scored


def frames_of(scored: Scored) -> dict[str, pd.DataFrame]:
    return {
        name: _minutes(scored.minutes)
        if name == "minutes" and scored.minutes
        else frame_of(table.fields, scored.rows(name))
        for name, table in TABLES.items()
    }


def frame_of(fields: Sequence[Field], rows: Sequence[Row]) -> pd.DataFrame:
    """With every column, in its own type, however few the rows."""
    return _typed(fields, {field.name: [row.get(field.name) for row in rows] for field in fields})


def _minutes(blocks: Sequence[MinuteRows]) -> pd.DataFrame:
    lengths = [len(block.minute) for block in blocks]
    numbers = np.concatenate([block.numbers for block in blocks])
    columns: dict[str, Any] = dict(zip(MINUTE_NUMBERS, numbers.T, strict=True))
    for name in ("patient", "run", "model"):
        columns[name] = np.array([getattr(b, name) for b in blocks], object).repeat(lengths)
    columns |= {
        "time": np.concatenate([block.minute for block in blocks]).astype("datetime64[m]"),
        "revision": np.concatenate([block.revision for block in blocks]),
        "phase": np.array(PHASES, object)[np.concatenate([block.phase for block in blocks])],
        "profile": list(chain.from_iterable(block.profile for block in blocks)),
        "reason": list(chain.from_iterable(block.reasons() for block in blocks)),
        "balance_model": list(chain.from_iterable(block.balance_models() for block in blocks)),
        "stand_ins": list(chain.from_iterable(block.stand_ins() for block in blocks)),
    }
    return _typed(TABLES["minutes"].fields, columns)


def _typed(fields: Sequence[Field], columns: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({field.name: _column(field, columns[field.name]) for field in fields})


def _column(field: Field, values: Any) -> "pd.Series[Any]":
    if field.kind == "time":
        return pd.Series(pd.to_datetime(values, utc=True, format="ISO8601").as_unit("us"))
    if field.kind == "text":
        texts = pd.Series(values, dtype=object)
        return texts.astype("str").where(texts.notna() & (texts != ""))
    numbers = pd.Series(np.asarray(values, np.float64))
    return numbers.astype(np.int64) if field.kind == "integer" and not numbers.hasnans else numbers
