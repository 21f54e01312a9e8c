"""What the `predict` commands share: a file's numbers in, and a CSV out."""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path

from oxywatch.api.number_tables import read_numbers
from oxywatch.api.snapshots import Answers
from oxywatch.models.oxygen import Column

_SHOWN = 5


def read_columns(path: Path, required: Sequence[str], optional: Sequence[str]) -> dict[str, Column]:
    columns, unreadable = read_numbers(path, required, optional)
    if unreadable:
        print(f"{path}: cells taken as missing: {len(unreadable)}", file=sys.stderr)
        print(
            *(f"  {fault}" for fault in [*dict.fromkeys(unreadable)][:_SHOWN]),
            sep="\n",
            file=sys.stderr,
        )
    return columns


def print_answers(answers: Answers) -> None:
    """What a row leaves out is an empty cell."""
    fields, rows = answers
    header = [field.name for field in fields]
    writer = csv.DictWriter(sys.stdout, header, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
