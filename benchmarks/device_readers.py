"""CPU time of each device reader on made-up files, at one size and at ten times that size.

Run from the repository's root: python -m benchmarks.device_readers
"""

import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from unittest import mock

from oxywatch.formats.files.options import ReadOptions
from oxywatch.replay.recording import load
from tests.formats.devices import test_cdi500, test_radiometer, test_vital, test_wfdb
from tests.formats.files import KEYED, written
from tests.formats.hl7.samples import GAS, message

START = datetime.fromisoformat("2027-01-14T00:00")


def times(count, step_s):
    return (START + timedelta(seconds=step_s * n) for n in range(count))


def cdi500(folder, count):
    fields = test_cdi500.ARTERIAL + test_cdi500.VENOUS
    return written(folder / "a.log", *(f"[{t}]  {t:%X}\t{fields}" for t in times(count, 6)))


def radiometer(folder, count):
    rest = test_radiometer.row(0).split(";", 2)[2]
    rows = (f"{t:%d.%m.%Y %H:%M};{n};{rest}" for n, t in enumerate(times(count, 600)))
    return test_radiometer.export(folder, *rows)


def vscapture(folder, count):
    rows = (f"{t:%d/%m/%Y %X},120,80,60,97" for t in times(count, 5))
    return written(folder / "a.csv", "Time,ECG_HR,NIBP_Systolic,NIBP_Mean,SpO2", *rows)


def wfdb(folder, count):
    return test_wfdb.record(folder, [("HR", "bpm", [120] * count), ("SpO2", "%", [97] * count)])


def vital(folder, count):
    return test_vital.vital(folder / "a.vital", [("HR", "/min", dict.fromkeys(range(count), 120))])


def hl7(folder, count):
    stamps = (f"{t:%Y%m%d%H%M}" for t in times(count, 600))
    (folder / "a.hl7").write_bytes(b"".join(message(*GAS, drawn=t, sample=t) for t in stamps))
    return folder / "a.hl7"


def mimic3(folder, count):
    written(folder / "ICUSTAYS.csv", "subject_id,icustay_id,intime,outtime", f"1,2,{START},")
    for name, items in (("CHARTEVENTS", (211, 779)), ("LABEVENTS", (50818, 50821))):
        rows = (f"1,{item},{t},80,80" for t in times(count // 4, 3600) for item in items)
        written(folder / f"{name}.csv", "subject_id,itemid,charttime,value,valuenum", *rows)
    return folder


def cpu_s(write, count):
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict("os.environ", KEYED):
        path, runs_s = write(Path(folder), count), []
        for _ in range(3):
            started_s = time.process_time()
            recording = load([path], ReadOptions(timezone="UTC"))
            runs_s.append(time.process_time() - started_s)
            assert not (recording.failures or recording.rejected)
        return min(runs_s)


if __name__ == "__main__":
    print("| format | rows | CPU s | at ten times the rows | ratio |\n|---|---|---|---|---|")
    sizes = {cdi500: 5000, radiometer: 2000, mimic3: 5000, wfdb: 50_000, vital: 3000}
    for write, count in (sizes | {vscapture: 5000, hl7: 200}).items():
        small_s, large_s = cpu_s(write, count), cpu_s(write, 10 * count)
        cells = f"`{write.__name__}`", f"{count:,}", f"{small_s:.3f}", f"{large_s:.2f}"
        print("|", " | ".join(cells), f"| {large_s / small_s:.1f} |")
