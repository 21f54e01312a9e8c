"""Made-up recordings for the sweep. Each function writes `count` of something into a folder."""

import json
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.archives import slices
from oxywatch.replay.event_files import write_events
from oxywatch.replay.simulation.scenario_file import FirstNight, Operation, Scenario
from oxywatch.replay.simulation.scenarios import first_nights, simulate
from tests.formats.coded.senders import observed, obx
from tests.formats.devices import test_cdi500, test_radiometer, test_vital, test_wfdb
from tests.formats.files import written
from tests.formats.hl7.samples import GAS, message

START = datetime.fromisoformat("2027-01-14T00:00")
SEED = 4_817
_VITALS = {"8867-4": (120, "/min"), "59408-5": (96, "%"), "8478-0": (60, "mm[Hg]")}


def times(count, step_s):
    return (START + timedelta(seconds=step_s * n) for n in range(count))


@cache
def operation_events(count):
    return simulate(Scenario(version=1, group=[Operation()]), patients=count, seed=SEED).events


@cache
def stay_events(hours):
    return first_nights(FirstNight(after_bypass=True), patients=1, hours=hours, seed=SEED).events


def bedside_table(rows):
    return pd.concat(slices(rows, "one stay", 60)).assign(age_days=180, weight_kg=7)


def pump_table(rows):
    """Operations of 200 minutes, as a perfusionist heads them."""
    rng, row = np.random.default_rng(SEED), np.arange(rows)
    return pd.DataFrame({
        "Patient": np.char.add("case ", (row // 200).astype(str)),
        "Time": pd.Timestamp(START) + pd.to_timedelta(row // 200 * 1440 + row % 200, "min"),
        "Age (days)": 200, "Weight (kg)": 7.5, "Hb (g/dL)": 10, "SaO2": 100,
        "Flow index": rng.normal(2.6, 0.1, rows).round(2),
        "SvO2": rng.normal(72, 1, rows).round(),
        "Temp": (34 + 2 * np.cos(row * np.pi / 100)).round(1),
    })  # fmt: skip


def gas_table(rows):
    return _uniform(rows, fio2=(0.3, 0.8), ph=(7.25, 7.45), po2_mmhg=(55, 110), pco2_mmhg=(35, 60))


def glenn_table(rows):
    return _uniform(
        rows, spo2_pct=(68, 86), hr_bpm=(110, 160), map_mmhg=(50, 75), hb_g_dl=(12, 16),
        glenn_mmhg=(10, 20), svc_so2_pct=(40, 60),
    )  # fmt: skip


def _uniform(rows, **ranges):
    rng = np.random.default_rng(SEED)
    return pd.DataFrame({name: rng.uniform(*ends, rows).round(2) for name, ends in ranges.items()})


def _saved(table, path):
    save = {".csv": table.to_csv, ".xlsx": table.to_excel, ".parquet": table.to_parquet}
    save[path.suffix](path, index=False)
    return path


def operations(folder, count):
    write_events(operation_events(count), folder / "a.jsonl")
    return folder / "a.jsonl"


def stay(folder, hours):
    write_events(stay_events(hours), folder / "a.jsonl")
    return folder / "a.jsonl"


def nights(folder, count):
    write_events(simulate("first-night", patients=count, seed=SEED).events, folder / "a.jsonl")
    return folder / "a.jsonl"


def gases(folder, count):
    return _saved(gas_table(count), folder / "a.csv")


def glenn_markers(folder, count):
    return _saved(glenn_table(count), folder / "a.csv")


def csv(folder, count):
    return _saved(pump_table(count), folder / "a.csv")


def xlsx(folder, count):
    return _saved(pump_table(count), folder / "a.xlsx")


def parquet(folder, count):
    return _saved(pump_table(count), folder / "a.parquet")


def csv_for_each_case(folder, count):
    for name, table in pump_table(200 * count).groupby("Patient"):
        _saved(table, folder / f"{name}.csv")
    return folder


def physionet2012(folder, count):
    values = ("HR,90", "MAP,70", "Temp,37", "pH,7.4", "PaO2,90", "PaCO2,40", "FiO2,0.4", "Urine,30")
    rows = [f"{hour:02}:10,{value}" for hour in range(48) for value in values]
    for n in range(count):
        written(folder / f"{n}.txt", "Time,Parameter,Value", f"00:00,RecordID,{n + 1}", *rows)
    return folder


def mimic3(folder, count):
    written(folder / "ICUSTAYS.csv", "subject_id,icustay_id,intime,outtime", f"1,2,{START},")
    for name, items in (("CHARTEVENTS", (211, 779)), ("LABEVENTS", (50818, 50821))):
        rows = (f"1,{item},{t},80,80" for t in times(count // 4, 3600) for item in items)
        written(folder / f"{name}.csv", "subject_id,itemid,charttime,value,valuenum", *rows)
    return folder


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
    (folder / "a.hl7").write_bytes(b"".join(hl7_messages(times(count, 60))))
    return folder / "a.hl7"


def fhir(folder, count):
    return written(folder / "a.ndjson", *map(json.dumps, observations(times(count // 3, 60))))


def hl7_messages(moments):
    """Every tenth is a gas, and the rest are a monitor's. The times are UTC."""
    vitals = [obx(f"{code}^^LN", *quantity) for code, quantity in _VITALS.items()]
    for n, moment in enumerate(moments):
        stamp = f"{moment:%Y%m%d%H%M%S}+0000"
        if n % 10:
            yield message(*vitals, kind="ORU^R01", sent=stamp, drawn=stamp, sample="", specimen="")
        else:
            yield message(*GAS, sent=stamp, drawn=stamp, sample=stamp)


def observations(moments):
    """Three at each time."""
    return [
        observed(f"LN:{code}", *quantity, effectiveDateTime=f"{moment:%FT%X}Z")
        for moment in moments
        for code, quantity in _VITALS.items()
    ]
