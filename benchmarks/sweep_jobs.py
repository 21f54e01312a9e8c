"""The sweep's table. A job's name, up to any comma, is what it covers."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial
from io import BytesIO, StringIO
from pathlib import Path
from unittest import mock

import oxywatch
from benchmarks import sweep_files as files
from benchmarks.commands import run
from benchmarks.sweep_unit import (
    BEDS,
    LONG_STAY,
    NOW,
    ON_BYPASS,
    PERSON,
    STAY_H,
    VENTILATED,
    Served,
    fill_store,
    served,
)
from oxywatch.formats.files.options import ReadOptions
from oxywatch.replay.recording import load
from oxywatch.server.access.roles import Role

OXYWATCH = (sys.executable, "-c", "from oxywatch.cli.main import main; main()")
ELSEWHERE = {
    "oxywatch worker": "in `throughput` and `delay`",
    "oxywatch store": "in `throughput` and `delay`",
    "oxywatch replay": "in `throughput`",
    "oxywatch dashboards push": "as `dashboards build`, but for its requests to Grafana",
    "POST /api/fhir/": "as POST /api/fhir, which is the same function",
    "POST /api/fhir/Bundle": "as POST /api/fhir, which is the same function",
    "oxywatch.InputError": "nowhere, since it does no work",
}


class Inputs:
    """Those of one size, each made when a job first needs it."""

    def __init__(self, folder: Path, scale: int, running: ExitStack) -> None:
        self.scale, self._folder, self._running = scale, folder, running

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

    @cached_property
    def store(self) -> Path:
        return fill_store(self.new_folder(), self.scale)

    @cached_property
    def server(self) -> Served:
        return self._running.enter_context(served(self.store, self.new_folder() / "store"))


Work = Callable[[], object]


@dataclass(frozen=True)
class Job:
    name: str
    count: int
    """Of units in the small input, or 0 for work that has no size."""
    unit: str
    prepare: Callable[[Inputs, int], Work]
    """Makes an input of so many units, untimed, and gives the work to time."""


@dataclass(frozen=True)
class Command:
    words: tuple[object, ...]
    store: Path

    def __call__(self) -> None:
        with (
            mock.patch.dict(os.environ, OXYWATCH_DATA_DIR=str(self.store)),
            mock.patch("sys.stdin", StringIO(PERSON["password"])),
        ):
            run(self.words)

    def in_new_process(self) -> None:
        """A server is stopped as soon as it gives its address."""
        with subprocess.Popen(
            [*OXYWATCH, *map(str, self.words)],
            env=os.environ | {"OXYWATCH_DATA_DIR": str(self.store)},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        ) as process:  # fmt: skip
            if "--port" in self.words:
                next(line for line in process.stdout if "page is at" in line)
                process.terminate()
            said, _ = process.communicate(PERSON["password"])
        if process.returncode:
            raise RuntimeError(said)


def command(name, words="", count=0, unit="", write=None, *, stored=False, after=()):
    """In `words`, IN is what `write` wrote, OUT a new path and N the count."""

    def prepare(inputs, n):
        folder = inputs.new_folder()
        store = shutil.copytree(inputs.store, folder / "store") if stored else folder / "store"
        values = {"IN": write and write(inputs.new_folder(), n), "OUT": folder / "out", "N": n}
        *earlier, timed = (
            Command(tuple(values.get(word, word) for word in line.split()), store)
            for line in (*after, f"{name.partition(',')[0]} {words}")
        )
        for each in earlier:
            each()
        return timed.in_new_process if "--port" in words else timed

    return Job(f"oxywatch {name}", count, unit, prepare)


def reader(name, write, count, unit="row"):
    def read(path):
        recording = load([path], ReadOptions(timezone="UTC"))
        if faults := recording.failures or list(recording.rejected)[:1]:
            raise RuntimeError(faults)

    return Job(f"reader {name}", count, unit, lambda i, n: partial(read, write(i.new_folder(), n)))


def route(name, query="", count=0, unit="", role=Role.CLINICIAN, content=lambda n: {}):
    method, path = name.partition(",")[0].split()

    def prepare(inputs, n):
        return partial(inputs.server.ask, method, path + query, role, **content(n))

    return Job(name, count, unit, prepare)


def call(name, count, unit, make, use=None):
    """Times `use`, or else the function of this name, on what `make` gives for the count."""
    use = use or (lambda data: getattr(oxywatch, name.partition(",")[0])(data))
    return Job(f"oxywatch.{name}", count, unit, lambda _, n: partial(use, make(n)))


def _lately(count):
    return [NOW - timedelta(seconds=count - n) for n in range(count)]


def _events(count):
    sample = {"type": "vitals", "patient": "sent", "hr_bpm": 120, "spo2_pct": 96, "map_mmhg": 60}
    return {"json": [sample | {"time": moment.isoformat()} for moment in _lately(count)]}


def _bundle(count):
    entries = [{"resource": each} for each in files.observations(_lately(count // 3))]
    return {"json": {"resourceType": "Bundle", "type": "batch", "entry": entries}}


def _observation(_count):
    return {"json": files.observations([NOW])[0]}


def _late_gas(_count):
    gas = {"site": "arterial", "ph": 7.36, "po2_mmhg": 80, "pco2_mmhg": 44, "hb_g_dl": 11}
    entry = {"type": "gas", "patient": LONG_STAY, "fields": gas, "confirmed": True}
    return {"json": entry | {"time": (NOW - timedelta(hours=1)).isoformat()}}


def _mllp(inputs, count):
    return partial(inputs.server.send_hl7, list(files.hl7_messages(_lately(count))))


def _zoned_pump_table(rows):
    table = files.pump_table(rows)
    return table.assign(Time=table["Time"].dt.tz_localize("UTC"))


def _scored(hours):
    return oxywatch.score(files.stay_events(hours))


def _draw(result):
    oxywatch.plot(result).savefig(BytesIO())


def _fitting(name):
    def prepare(inputs, n):
        arguments = "garix", files.operation_events(n)
        return partial(getattr(oxywatch, name), *arguments, out=inputs.new_folder(), quick=True)

    return Job(f"oxywatch.{name}", 20, "operation", prepare)


_OPERATIONS, _STAY = (6, "operation", files.operations), (STAY_H, "hour", files.stay)
_BEDS, _HOURS = (BEDS, "bed"), (STAY_H, "hour")
_LONG, _REPLAY = f"?patient={LONG_STAY}", f"?run=stay:live:{LONG_STAY}"
_CHILD = "--age-days 180 --weight-kg 7 --ci 2.4 --hb 10 --temp 34"

JOBS = (
    command("score", "IN --out OUT", *_OPERATIONS),
    command("score, one stay", "IN --out OUT", *_STAY),
    command("convert", "IN --out OUT --timezone UTC", 2000, "row", files.csv),
    command("draft-map", "IN --timezone UTC", 2000, "row", files.csv),
    command("report", "IN --out OUT", *_OPERATIONS),
    command("report, one stay", "IN --out OUT", *_STAY),
    command("report, stored", "--from 2000-01-01 --out OUT", *_BEDS, stored=True),
    command("tune", "IN --do2i 280,340 --out OUT", *_OPERATIONS),
    command("simulate", "ward --patients N --out OUT", 8, "patient"),
    command("predict vq", "IN", 100, "row", files.gases),
    command("predict glenn", "IN", 500, "row", files.glenn_markers),
    command("what-if", f"{_CHILD} --to-ci 2.8 --minutes N", 12, "minute"),
    command("demo", "IN --port 0", *_OPERATIONS),
    command("serve", "--port 0", *_BEDS, stored=True),
    command("export", "--run live --out OUT", *_BEDS, stored=True),
    command("forget", f"--patient {LONG_STAY} --yes", *_HOURS, stored=True),
    command("backup", "OUT", *_BEDS, stored=True),
    command("restore", "OUT --replace", *_BEDS, stored=True, after=["backup OUT"]),
    command("doctor", "", *_BEDS, stored=True),
    command("schemas", "--out OUT"),
    command("dashboards build", "--out OUT"),
    command("users add", "nurse"),
    command("users token", "pump"),
    command("users list", after=["users token pump"]),
    command("users remove", "pump", after=["users token pump"]),
    reader("jsonl", files.operations, 6, "operation"),
    reader("csv", files.csv, 5000),
    reader("csv, xlsx", files.xlsx, 1000),
    reader("csv, Parquet", files.parquet, 5000),
    reader("csv, a file for each case", files.csv_for_each_case, 6, "file"),
    reader("physionet2012", files.physionet2012, 10, "file"),
    reader("mimic3", files.mimic3, 2000),
    reader("cdi500", files.cdi500, 2000),
    reader("radiometer", files.radiometer, 500),
    reader("wfdb", files.wfdb, 50_000),
    reader("vital", files.vital, 2000),
    reader("vscapture", files.vscapture, 2000),
    reader("hl7", files.hl7, 300, "message"),
    reader("fhir", files.fhir, 900, "Observation"),
    route("GET /"),
    route("GET /static", "/index.html"),
    route("GET /openapi.json"),
    route("GET /healthz"),
    route("GET /readyz"),
    route("GET /metrics", "", *_BEDS, Role.METRICS),
    route("GET /sign-in", role=None),
    route("POST /sign-in", role=None, content=lambda _: {"data": PERSON}),
    route("POST /sign-out", role=None),
    route("GET /api/user"),
    route("GET /api/legend"),
    route("GET /api/skipped"),
    route("GET /api/runs", "", *_BEDS),
    route("GET /api/ward", "", *_BEDS),
    route("GET /api/updates", "", *_BEDS),
    route("GET /api/stay", _LONG, *_HOURS),
    route("GET /api/limits", _LONG, *_HOURS),
    route("GET /api/titration", f"?patient={VENTILATED}", *_BEDS),
    route("GET /api/what-if", f"?patient={ON_BYPASS}&ci_l_min_m2=2.8", *_BEDS),
    route("GET /api/past", "", *_BEDS),
    route("GET /api/past/report", _LONG, *_HOURS),
    route("GET /api/ward, a replay", _REPLAY, *_HOURS),
    route("GET /api/stay, a replay", f"{_REPLAY}&patient={LONG_STAY}", *_HOURS),
    route("POST /api/entries", "", *_HOURS, content=_late_gas),
    route("POST /api/events", "", 500, "event", Role.FEED, _events),
    route("GET /api/fhir/metadata", role=Role.FEED),
    route("POST /api/fhir", "", 90, "Observation", Role.FEED, _bundle),
    route("POST /api/fhir/Observation", role=Role.FEED, content=_observation),
    Job("MLLP", 50, "message", _mllp),
    call("score", 1000, "row", _zoned_pump_table),
    call("score, events", 6, "operation", files.operation_events),
    call("score, Hb in every row", 100, "row", lambda n: files.bedside_table(n).assign(hb_g_dl=12)),
    call("Result", *_HOURS, _scored, lambda result: (dict(result.tables), repr(result))),
    call("plot", *_HOURS, _scored, _draw),
    call("predict_vq", 100, "row", files.gas_table),
    call("predict_glenn", 500, "row", files.glenn_table),
    call("predict_garix", 1000, "row", _zoned_pump_table),
    call("predict_balance", 1000, "row", files.bedside_table),
    call("simulate", 2, "night", int, lambda n: oxywatch.simulate("first-night", patients=n)),
)

TRAINING = (
    *(
        job
        for verb in ("train", "validate")
        for job in (
            command(f"{verb} garix", "IN --quick --out OUT", 20, "operation", files.operations),
            command(f"{verb} balance", "IN --quick --out OUT", 20, "night", files.nights),
            command(f"{verb} glenn", "--quick --out OUT"),
            command(f"{verb} vq", "--quick --out OUT"),
        )
    ),
    _fitting("fit"),
    _fitting("validate"),
)
"""Even their quick forms take minutes, so they run only when asked for."""
