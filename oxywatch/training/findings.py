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


_HEADER = [column.name for column in fields(Finding)]


def write_findings(findings: Sequence[Finding], out: Path) -> None:
    """To `findings.csv`, beside the plots in `out`."""
    out.mkdir(parents=True, exist_ok=True)
    with (out / "findings.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([_HEADER, *map(astuple, findings)])


def publish(findings: Sequence[Finding], out: Path) -> None:
    """Writes the findings, and prints them."""
    write_findings(findings, out)
    shown = [name for name in _HEADER if any(getattr(finding, name) for finding in findings)]
    table = Table(*shown)
    for finding in findings:
        table.add_row(*(Text(getattr(finding, name)) for name in shown))
    Console().print(table)
