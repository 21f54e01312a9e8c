"""A WFDB record of bedside numerics, named by its header file."""

import re
import warnings
from dataclasses import replace
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
import wfdb

from oxywatch.errors import InputError
from oxywatch.formats.files.channels import Channel, add_channels
from oxywatch.formats.files.clocks import read_times
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.stamps import parse_stamps

MAX_RATE_HZ = 10
_SURROGATE_YEAR = re.compile(r"\b(2[1-9]|[3-8]\d)\d\d\b")


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    if path.suffix != ".hea":
        raise InputError("give a WFDB record by its header file, which ends in .hea")
    lines = map(str.split, path.read_text(encoding="latin-1").splitlines())
    fields = next((words for words in lines if words and not words[0].startswith("#")), [])
    record = _record(path)
    time_ms = _start_ms(fields[4:], record, options, intake)
    time_ms += np.rint(np.arange(record.sig_len) * 1000 / record.fs)
    names = [name or "" for name in record.sig_name]
    channels = (
        Channel(name, record.units[column] or "", time_ms, record.p_signal[:, column])
        for column, name in enumerate(names)
    )
    add_channels(channels, options, intake)


def _record(path: Path) -> Any:
    # wfdb downloads anything that looks like an address, which an absolute path never does.
    local = str(path.absolute().with_suffix(""))
    try:
        with warnings.catch_warnings(action="ignore"):  # of dates, which are read here instead
            header = wfdb.rdheader(local)
            record = wfdb.rdrecord(local) if header.fs <= MAX_RATE_HZ else None
    except FileNotFoundError as error:
        raise InputError(f"the record also needs {Path(error.filename or '').name}") from None
    except Exception as error:  # wfdb raises plain Exception for much of what it cannot read
        raise InputError(f"the WFDB record is damaged: {error}") from None
    if record is None:
        raise InputError(f"it holds waveforms, at {header.fs:g} Hz; give the numerics record")
    if record.p_signal is None:
        raise InputError("the record holds no signal")
    return record


def _start_ms(written: list[str], record: Any, options: ReadOptions, intake: FileIntake) -> Any:
    """Headers are met with the date before the time, with the year first, and with a year alone."""
    clock = next((word for word in written if re.fullmatch(r"\d+:\d\d:[\d.]+", word)), "00:00")
    clock = record.base_time.isoformat() if record.base_time else clock
    day = next((word for word in written if ":" not in word), "")
    options = replace(options, day_order=options.day_order or "dmy")  # as the format prescribes
    if isnan(parse_stamps([f"{day} {clock}"], options).day_ms[0]):
        if day and options.date is None:
            intake.note("the date in its header is not a whole day/month/year")
        day = ""
    if _SURROGATE_YEAR.search(day) and options.timezone is None:
        intake.note("its date was shifted to hide the real one, so its times are taken as UTC")
        options = replace(options, timezone="UTC")
    [start_ms] = read_times([f"{day} {clock}"], options, intake)
    return start_ms
