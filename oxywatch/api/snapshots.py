"""The gas models on tables of numbers, each row a case of its own."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from oxywatch.errors import InputError
from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.models.glenn.features import PAPER_MARKERS
from oxywatch.models.lung.inputs import INPUTS, REQUIRED
from oxywatch.models.lung.network import VqNetwork
from oxywatch.models.oxygen import Column
from oxywatch.monitor.columns import Field, Row
from oxywatch.monitor.gases.glenn_snapshots import HEADER, score_snapshots
from oxywatch.monitor.gases.vq_score import ESTIMATE_FIELDS, score_table

ReadColumns = Callable[[Sequence[str], Sequence[str]], dict[str, Column]]
"""Gives a table's required and optional columns."""
Answers = tuple[Sequence[Field], Iterable[Row]]

_AIR_MMHG = (450, 800)


def vq_answers(
    read: ReadColumns, *, exact: bool, barometric_mmhg: float | None, model: Path | None
) -> Answers:
    cases = read(REQUIRED, [name for name in INPUTS if name not in REQUIRED])
    if barometric_mmhg is not None:
        if not _AIR_MMHG[0] <= barometric_mmhg <= _AIR_MMHG[1]:
            raise InputError("--barometric-mmhg must be from {} to {}".format(*_AIR_MMHG))
        cases["barometric_mmhg"] = np.nan_to_num(cases["barometric_mmhg"], nan=barometric_mmhg)
    return ESTIMATE_FIELDS, score_table(cases, VqNetwork.load(model), exact=exact)


def glenn_answers(read: ReadColumns, model: Path | None) -> Answers:
    fields = [Field(n, "", kind="number" if n.startswith("p_") else "text") for n in HEADER]
    return fields, score_snapshots(read(PAPER_MARKERS, ()), GlennModel.load(model))
