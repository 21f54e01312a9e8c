"""Recordings as pump runs. The live monitor makes their minutes, so a fit sees what it will."""

from collections.abc import Collection, Iterator
from operator import attrgetter
from pathlib import Path

import numpy as np

from oxywatch.errors import InputError
from oxywatch.models.garix.model import Perfusion
from oxywatch.monitor.amendments import standing
from oxywatch.monitor.chart.cases import case_history
from oxywatch.monitor.derived import MINUTE_NUMBERS
from oxywatch.monitor.events import PHASES, Frame
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.results import MinuteRows
from oxywatch.monitor.times import MINUTE_MS
from oxywatch.replay.recording import Recording, end_ms_of
from oxywatch.replay.scoring import score_patient
from oxywatch.training.findings import Report
from oxywatch.training.garix.cohort import PumpRun

_FEMALE = {"female": True, "male": False}


def read_patients(path: Path) -> set[str]:
    """One pseudonym a line."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    return {line.strip() for line in lines} - {""}


def pump_runs(
    recording: Recording,
    leave_out: Collection[str] = (),
    report: Report = lambda step, fraction_done: None,
) -> list[PumpRun]:
    # The shipped model, since a site's last fit may cover fewer children than its next should.
    kit, runs = Kit.load(), list[PumpRun]()
    for done, frame in enumerate(recording.frames):
        report("Finding pump runs", done / len(recording.frames))
        if frame.patient not in leave_out:
            for block in score_patient(frame, end_ms_of(frame), kit).minutes:
                runs.extend(_runs_of(frame, block))
    return runs


def _runs_of(frame: Frame, block: MinuteRows) -> Iterator[PumpRun]:
    events = standing([event for event in frame.events if event.type == "case"])
    history = case_history(sorted(events, key=attrgetter("time_ms")))
    # A change of case applies to the whole minute in which it falls.
    changes = np.array(history.changes_ms, dtype=np.int64) // MINUTE_MS
    case = changes.searchsorted(block.minute, "right")
    age_days, weight_kg, doubted = np.array(
        [(c.age_days, c.weight_kg, c.size_doubt() is not None) for c in history.cases], np.float64
    )[case].T

    column = dict(zip(MINUTE_NUMBERS, block.numbers.T, strict=True))
    oer = np.where((block.phase == PHASES.index("bypass")) & (doubted == 0), column["oer"], np.nan)
    for number in np.unique(column["pump_run"][column["pump_run"] > 0]):
        own = column["pump_run"] == number
        perfusion = Perfusion(
            minute=block.minute[own],
            ci_l_min_m2=column["ci_l_min_m2"][own],
            hb_g_dl=column["hb_g_dl"][own],
            sao2_pct=column["used_sao2_pct"][own],
            oer=oer[own],
            temp_c=column["used_temp_c"][own],
            demand_vo2i=column["demand_vo2i"][own],
        )
        female = _FEMALE.get(history.latest.sex or "")
        yield PumpRun(frame.patient, perfusion, age_days[own], weight_kg[own], female)
