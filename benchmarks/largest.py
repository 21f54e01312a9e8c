"""Scores a very large wide CSV under a cap on memory, and checks it against the embedded host.

It needs about 300 bytes of temporary disk for each row.
"""

import argparse
import csv
import io
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks.archives import SHAPES, STAY_ROWS, slices, write_archive
from oxywatch.monitor.kit import Kit
from oxywatch.monitor.tables import TABLES
from oxywatch.replay.player import Player, restaged
from oxywatch.replay.recording import from_events
from oxywatch.replay.table_files import csv_text
from oxywatch.settings import Settings
from oxywatch.streams.embedded.host import EmbeddedHost

CAP_BYTES = 2_000_000_000
_CHECKED_ROWS = 200_000
"""Of one long stay, enough to cross several of the cuts that reading and scoring make."""
_PATIENT, _RUN = "child-0", "check"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    asked = parser.parse_args()
    failed = False
    for shape in asked.shapes:
        with tempfile.TemporaryDirectory(prefix="oxywatch-bench-") as name:
            folder = Path(name)
            archive = write_archive(folder / "archive.csv", asked.rows, shape)
            wall_s, peak_mb = _score_capped(archive, folder / "tables")
            hosted = _hosted_minutes(asked.rows, shape, folder / "host")
            same = _scored_minutes(folder / "tables", len(hosted)) == hosted
            print(
                f"{shape}: {asked.rows:,} rows, {archive.stat().st_size / 1e6:,.0f} MB, scored in "
                f"{wall_s:.0f} s; its peak memory {peak_mb} MB; {len(hosted):,} minutes "
                f"{'equal' if same else 'DIFFER from'} the embedded host's",
                flush=True,
            )
            failed |= not (same and hosted)
    sys.exit(failed)


def _score_capped(archive: Path, out: Path) -> tuple[float, int]:
    """The cap is on each process's address space, which is stricter than one on resident memory."""
    began = time.monotonic()
    command = [sys.executable, "-c", _CAPPED, "score", str(archive), "--out", str(out)]
    said = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.monotonic() - began, round(float(said))


_CAPPED = f"""
import atexit, resource
resource.setrlimit(resource.RLIMIT_AS, ({CAP_BYTES}, {CAP_BYTES}))
from benchmarks.commands import peak_mb
from oxywatch.cli.main import main
atexit.register(lambda: print(peak_mb()))
main()
"""


def _hosted_minutes(rows: int, shape: str, folder: Path) -> list[list[str]]:
    """The first patient's, from events that never were a table, but for the last, still open."""
    events = []
    for table in slices(rows, shape):
        events += table[table["patient"] == _PATIENT].assign(type="vitals").to_dict("records")
        if len(events) >= (_CHECKED_ROWS if shape == "one stay" else STAY_ROWS):
            break
    folder.mkdir()
    host = EmbeddedHost(folder, Kit.load(), Settings())
    for frames in Player(restaged(from_events(events), _RUN)).play(None):
        host.play(frames)
    minutes = [row | {"run": "live"} for row in host.rows.read(_RUN, _PATIENT, "minutes")]
    host.close()
    return list(csv.reader(io.StringIO(csv_text(TABLES["minutes"].columns, minutes[:-1]))))


def _scored_minutes(out: Path, count: int) -> list[list[str]]:
    with (out / "minutes.csv").open(newline="") as file:
        return list(islice(csv.reader(file), 1, count + 1))


if __name__ == "__main__":
    main()
