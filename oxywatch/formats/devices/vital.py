"""The numeric tracks of a Vital Recorder file."""

import gzip
import struct
import zlib
from pathlib import Path

import numpy as np
from vitaldb import VitalFile

from oxywatch.errors import InputError
from oxywatch.formats.files.channels import Channel, add_channels
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions
from oxywatch.monitor.validation import quoted

_NUMERIC = 2


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    _check_whole(path, intake)
    # vitaldb downloads anything that looks like an address, which an absolute path never does.
    local = str(path.absolute())
    try:
        listed = VitalFile(local, header_only=True).trks
        numeric = [name for name, track in listed.items() if track.type == _NUMERIC]
        intake.report(0.5)
        tracks = VitalFile(local, numeric).trks if numeric else {}
    except (ValueError, IndexError, KeyError, struct.error) as error:
        raise InputError(f"the Vital Recorder file is damaged: {error}") from None
    channels = (
        Channel(
            name,
            tracks[name].unit,
            np.array([record["dt"] for record in tracks[name].recs], dtype=np.float64) * 1000,
            np.array([record["val"] for record in tracks[name].recs], dtype=np.float64),
        )
        for name in numeric
    )
    add_channels(channels, options, intake)
    if others := [quoted(name) for name in listed if name not in numeric]:
        intake.note(f"waveforms and text are not read: {', '.join(others)}")


def _check_whole(path: Path, intake: FileIntake) -> None:
    """vitaldb says nothing of a file that is of another kind, or that stops short."""
    try:
        with gzip.open(path) as file:
            if file.read(4) != b"VITA":
                raise gzip.BadGzipFile
            while file.read(1 << 20):
                pass
    except (gzip.BadGzipFile, zlib.error):
        raise InputError("not a Vital Recorder file, or a damaged one") from None
    except EOFError:
        intake.reject("the file is cut short; what comes before the cut was read", intake.source)
