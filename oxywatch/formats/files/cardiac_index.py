"""A measured cardiac index, as the cardiac output that the monitor indexes again."""

from collections.abc import Iterable

import numpy as np

from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.monitor.amendments import standing
from oxywatch.monitor.chart.cases import case_history
from oxywatch.monitor.events import LIVE, Frame


def outputs_of(intake: FileIntake, frames: Iterable[Frame], offset_ms: int) -> list[Frame]:
    """For one file's indices. `frames` are those of all files, since any may give the size."""
    events = {frame.patient: frame.events for frame in frames if frame.run == LIVE}
    for patient, label, time_ms, index in intake.cardiac_indices:
        cases = standing([event for event in events.get(patient, ()) if event.type == "case"])
        history = case_history(sorted(cases, key=lambda event: event.content))
        at_ms = time_ms + offset_ms
        bsa_m2 = np.array([history.at(t).bsa_m2 for t in at_ms.tolist()], dtype=np.float64)
        output = {"cardiac_output_l_min": index * bsa_m2}
        intake.add_columns("vitals", patient, at_ms, output, intake.source)
        kind = "cardiac indices that lack a BSA, or a weight and height,"
        intake.skip(kind, label, int(np.isnan(bsa_m2).sum()))
    return intake.frames()
