"""Writes pages that need nothing outside themselves, and tables that spreadsheets open safely."""

import base64
import hashlib
import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, tzinfo
from functools import cache
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2

from oxywatch.formats.files.clocks import is_undated
from oxywatch.monitor.columns import Row
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.times import MINUTE_MS, parse_ms
from oxywatch.replay.table_files import write_rows

_PARTS = Path(__file__).parent / "templates"
_UNKNOWN = "–"


def render(template: str, **context: Any) -> str:
    """`template` is a path under oxywatch/dashboards."""
    return _environment().get_template(template).render(context)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    header = {name: name for name in columns}
    rounded = ({k: round(v, 4) if isinstance(v, float) else v for k, v in r.items()} for r in rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, columns, chain([header], rounded))


def provenance(kit: Kit) -> Row:
    return {"model": kit.garix.version, "note": kit.garix.provenance.note}


def _figure(value: Any, decimals: int = 0) -> str:
    if value is None or isinstance(value, jinja2.Undefined) or math.isnan(value):
        return _UNKNOWN
    return f"{value:,.{decimals}f}".replace("-", "−")


def _brief(value: float) -> str:
    return _figure(value) if abs(value) >= 100 else f"{value:.3g}"


def clock(time: str | int, zone: tzinfo, form: str = "%H:%M") -> str:
    """`time` is in RFC 3339, or a minute."""
    time_ms = parse_ms(time) if isinstance(time, str) else time * MINUTE_MS
    return datetime.fromtimestamp(time_ms / 1000, UTC if is_undated(time_ms) else zone).strftime(
        form
    )


def age(days: float) -> str:
    if days < 61:
        return f"{days:.0f} d"
    return f"{days // 30.4375:.0f} mo" if days < 731 else f"{days // 365.25:.0f} y"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("oxywatch.dashboards", "."),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = (_PARTS / "sort.js").read_text(encoding="utf-8")
    environment.filters.update(figure=_figure, brief=_brief, clock=clock, age=age)
    environment.globals.update(
        version=version("oxywatch"),
        style=(_PARTS / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return environment
