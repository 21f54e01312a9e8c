"""What a server leaves in its data folder for `doctor` to read."""

import logging
from pathlib import Path

import msgspec

_logger = logging.getLogger(__name__)


def leave_for_doctor(path: Path, content: object) -> None:
    try:
        draft = path.with_suffix(".new")
        draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(msgspec.json.encode(content))
        draft.replace(path)
    except OSError as error:
        _logger.warning("`doctor` will not see what the page shows: %s", error)
