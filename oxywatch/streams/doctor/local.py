"""Checks of what is on this machine: models, profiles and the embedded store."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from oxywatch.errors import InputError
from oxywatch.monitor.kit import Kit
from oxywatch.settings import Settings
from oxywatch.streams.doctor.checks import Check, Kind
from oxywatch.streams.embedded import space
from oxywatch.streams.embedded.backup import check_store
from oxywatch.streams.embedded.database import FILE_NAME
from oxywatch.streams.embedded.visit import visiting
from oxywatch.streams.host import MAX_LAG_S, wall_ms

_LEAST_FREE_MB = 200
_LEAST_DAYS, _FEW_DAYS = 14, 90


def check_kit(settings: Settings) -> Iterator[Check]:
    """One at a time, so that each fault names its setting."""
    for name in ("garix_model", "glenn_model", "vq_model", "balance_model", "profiles"):
        kind: Kind = "profiles" if name == "profiles" else "models"
        path = getattr(settings, name)
        try:
            Kit.load(**{name: path}).for_live_use()
        except (InputError, OSError) as error:
            yield Check("FAULT", kind, f"{name}: {error}")
        else:
            yield Check("ok", kind, f"{name}: {path or 'as shipped'}")


def check_folder(folder: Path) -> Iterator[Check]:
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield Check("FAULT", "data", f"{nearest} is not a folder that this user can write to")
        return
    free_mb = shutil.disk_usage(nearest).free // 10**6
    yield Check("ok" if free_mb >= _LEAST_FREE_MB else "FAULT", "data", f"{free_mb} MB are free")
    if not (folder / FILE_NAME).exists():
        yield Check("ok", "data", f"`serve` will create its store in {folder}")
        return
    try:
        check_store(folder)
        with visiting(folder) as db:
            last = db.execute("SELECT written_ms FROM journal ORDER BY number DESC").fetchone()
            room = space.measure(db, folder)
    except InputError as error:
        yield Check("FAULT", "data", str(error))
        return
    yield Check("ok", "data", f"the store in {folder} is sound")
    yield _check_room(room)
    if last and (ahead_s := (last[0] - wall_ms()) / 1000) > MAX_LAG_S:
        message = f"the store's last entry is {ahead_s:.0f} s ahead of this clock: one is wrong"
        yield Check("FAULT", "clock", message)


def _check_room(room: space.Space) -> Check:
    size = f"the store holds {room.used_bytes / 1e6:,.0f} MB"
    if not room.bytes_a_day:
        return Check("ok", "disk", size)
    message = (
        f"{size} and has lately grown by {room.bytes_a_day / 1e6:,.1f} MB a day, "
        f"which would fill the disk in {room.days_left:,.0f} days"
    )
    if room.days_left >= _FEW_DAYS:
        return Check("ok", "disk", message)
    advice = "add space, lower retention_days, or set keep_results_days"
    return Check(
        "FAULT" if room.days_left < _LEAST_DAYS else "note", "disk", f"{message}: {advice}"
    )
