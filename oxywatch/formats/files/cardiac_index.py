"""A measured cardiac index, as the cardiac output that the monitor indexes again."""

from collections.abc import Iterable

import numpy as np

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.records import Record
from oxywatch.monitor.amendments import standing
from oxywatch.monitor.chart.cases import case_history
from oxywatch.monitor.events import LIVE


def outputs_of(intake: FileIntake, records: Iterable[Record], offset_ms: int) -> list[Record]:
    """For one file's indices. `records` are those of all files, since any may give the size."""
    live = {record.patient: record for record in records if record.run == LIVE}
    for patient, label, kept in intake.cardiac_indices:
        time_ms, index = kept()
        events = live[patient].events() if patient in live else []
        cases = standing([event for event in events if event.type == "case"])
        history = case_history(sorted(cases, key=lambda event: event.content))
        at_ms = time_ms + offset_ms
        bsa_m2 = np.array([history.at(t).bsa_m2 for t in at_ms.tolist()], dtype=np.float64)
        output = {"cardiac_output_l_min": index * bsa_m2}
        intake.add_columns("vitals", patient, at_ms, output, intake.source)
        kind = "cardiac indices that lack a BSA, or a weight and height,"
        intake.skip(kind, label, int(np.isnan(bsa_m2).sum()))
        intake.put_away()
    return intake.records()
