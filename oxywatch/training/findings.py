"""What `validate` reports: our figures beside a paper's."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

Report = Callable[[str, float], None]
"""Told of each step of a long job, and of the fraction of the job that is done."""


@dataclass(frozen=True, slots=True)
class Finding:
    section: str
    figure: str
    paper: str
    ours: str
    note: str = ""


def publish(findings: Sequence[Finding], out: Path) -> None:
    """Prints the findings and writes them to `findings.csv`, beside the plots in `out`."""
    header = [column.name for column in fields(Finding)]
    out.mkdir(parents=True, exist_ok=True)
    with (out / "findings.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *map(astuple, findings)])
    shown = [name for name in header if any(getattr(finding, name) for finding in findings)]
    table = Table(*shown)
    for finding in findings:
        table.add_row(*(Text(getattr(finding, name)) for name in shown))
    Console().print(table)
