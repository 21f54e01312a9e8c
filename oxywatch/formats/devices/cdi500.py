"""A log of a Terumo CDI 500's serial output."""

from datetime import UTC, datetime
from math import nan
from pathlib import Path
from statistics import median

import numpy as np

from oxywatch.errors import InputError
from oxywatch.formats.devices.cdi_line import UNUSED_FIELDS, CdiLine, parse_line
from oxywatch.formats.files.channels import without_steps_back
from oxywatch.formats.files.clocks import read_times
from oxywatch.formats.files.device_tables import numbered_lines
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.monitor.numerals import count_values

_DAY_S = 86_400


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    rows: dict[int, CdiLine] = {}
    for line, text in numbered_lines(path, options, intake):
        try:
            row = parse_line(text)
        except InputError as error:
            intake.reject(str(error), intake.source, line)
            continue
        if row:
            rows[line] = row
            for reason in row.refusals:
                intake.reject(reason, intake.source, line)
    if not rows:
        return

    fields = list(zip(*(row.cells for row in rows.values()), strict=False))
    for position, name in UNUSED_FIELDS.items():
        intake.skip("fields", name, count_values(fields[position]))
    _note_clock_error(list(rows.values()), intake)
    stamps = [(row.logged or row.clock).isoformat() for row in rows.values()]
    lines = list(rows)
    time_ms = without_steps_back(read_times(stamps, options, intake, lines), lines, intake)
    placed = ~np.isnan(time_ms)
    time_ms, lines = time_ms[placed], np.array(lines)[placed].tolist()

    names = sorted({name for row in rows.values() for name in row.values})
    columns = {name: np.array([rows[n].values.get(name, nan) for n in lines]) for name in names}
    whole_ms = time_ms.astype(np.int64)
    intake.add_columns("cpb", intake.patient, whole_ms, columns, intake.source, lines)
    stated_m2 = None
    for line, at_ms in zip(lines, time_ms.tolist(), strict=True):
        if rows[line].bsa_m2 not in (None, stated_m2):
            stated_m2, moment = rows[line].bsa_m2, datetime.fromtimestamp(at_ms / 1000, UTC)
            intake.add({"type": "case", "time": moment, "bsa_m2": stated_m2}, intake.source, line)


def _note_clock_error(rows: list[CdiLine], intake: FileIntake) -> None:
    leads = (
        datetime.combine(row.logged, row.clock, row.logged.tzinfo) - row.logged
        for row in rows
        if row.logged
    )
    if leads_s := [(lead.total_seconds() + _DAY_S / 2) % _DAY_S - _DAY_S / 2 for lead in leads]:
        intake.note(
            f"times are the logging computer's; the CDI's own clock read {median(leads_s):+.0f} s "
            "from it"
        )
