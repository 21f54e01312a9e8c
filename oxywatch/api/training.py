"""`oxywatch.fit` and `oxywatch.validate`."""

from collections.abc import Iterable
from dataclasses import asdict
from numbers import Integral
from os import PathLike
from typing import Literal, Unpack

import pandas as pd

from oxywatch.api import fitting
from oxywatch.api.inputs import Data, read, warn
from oxywatch.api.messages import worded_for_python
from oxywatch.api.options import AnyPath, Options, as_path, optional_path, read_options
from oxywatch.errors import InputError
from oxywatch.training.findings import write_findings
from oxywatch.training.garix.records import read_patients
from oxywatch.wording import counted

ModelName = Literal["garix", "balance", "glenn", "vq"]
_FITS = {
    "garix": fitting.fit_garix,
    "balance": fitting.fit_balance,
    "glenn": fitting.fit_glenn,
    "vq": fitting.fit_vq,
}
_MEASURES = {
    "garix": fitting.measure_garix,
    "balance": fitting.measure_balance,
    "glenn": fitting.measure_glenn,
    "vq": fitting.measure_vq,
}


@worded_for_python
def fit(
    name: ModelName,
    data: Data | None = None,
    *,
    out: AnyPath = "trained",
    exclude: AnyPath | Iterable[str] = (),
    quick: bool = False,
    seed: int = 0,
    **options: Unpack[Options],
) -> fitting.FittedModel:
    """As `oxywatch train NAME`. Only `garix` and `balance` are fitted to `data`."""
    job = _job(name, data, out, exclude, quick, seed, options)
    if isinstance(data, str | PathLike):  # which the model must not overwrite
        fitting.model_path(job.out, f"{name}.json", [as_path(data)])
    return _FITS[name](job)


@worded_for_python
def validate(
    name: ModelName,
    data: Data | None = None,
    *,
    model: AnyPath | None = None,
    out: AnyPath | None = None,
    exclude: AnyPath | Iterable[str] = (),
    quick: bool = False,
    seed: int | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """As `oxywatch validate NAME`: its findings. Plots go to `out`, or else `validation/NAME`."""
    if seed is None:
        seed = fitting.BALANCE_SEED if str(name) == "balance" else 1
    job = _job(name, data, out or f"validation/{name}", exclude, quick, seed, options)
    findings = _MEASURES[name](job, optional_path(model))
    write_findings(findings, job.out)
    return pd.DataFrame(map(asdict, findings))


def _job(
    name: str,
    data: Data | None,
    out: AnyPath,
    exclude: AnyPath | Iterable[str],
    quick: bool,
    seed: int,
    options: Options,
) -> fitting.Job:
    if not isinstance(name, str) or name not in _FITS:
        raise InputError(f"first name the model, one of {', '.join(_FITS)}")
    if data is not None and name in ("glenn", "vq"):
        raise InputError(f"the {name} model takes no records: its patients are simulated")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError("--seed must be a whole number, 0 or more")
    if isinstance(exclude, str | PathLike):
        exclude = read_patients(as_path(exclude))
    if (leave_out := set(map(str, exclude))) and name != "garix":
        raise InputError("--exclude is only for garix")
    reading = read_options(**options)
    recording = None if data is None else read(data, reading)
    if recording and (rejected := recording.rejected):
        warn(f"{counted(len(rejected), 'value')} rejected; `score` lists them")
    return fitting.Job(as_path(out), quick, seed, recording=recording, leave_out=leave_out)
