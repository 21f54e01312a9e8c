"""Fits and measures each model, for the commands and for Python. Libraries load as they run."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from oxywatch.api.options import configured_kit
from oxywatch.errors import InputError

if TYPE_CHECKING:
    from oxywatch.replay.recording import Recording
    from oxywatch.training.findings import Finding
    from oxywatch.training.garix.cohort import PumpRun

BALANCE_SEED = 100
"""Of the nights on which the balance is measured."""
_BALANCE_ROUNDS, _NIGHTS, _QUICK_NIGHTS = 4, 300, 12


@dataclass(frozen=True, slots=True)
class Job:
    out: Path
    quick: bool
    seed: int
    report: Callable[[str, float], None] = lambda step, fraction_done: None
    recording: "Recording | None" = None
    leave_out: Collection[str] = ()


@dataclass(frozen=True, slots=True)
class FittedModel:
    """It serves wherever a model's path does."""

    path: Path
    version: str
    note: str = ""

    def __fspath__(self) -> str:
        return str(self.path)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error


def model_path(out: Path, name: str, inputs: Collection[Path] = ()) -> Path:
    """Where to write a model: `out` itself if it is a .json file, or else `name` inside it."""
    from oxywatch.replay.drafts import refuse_to_overwrite

    path = out if out.suffix == ".json" else out / name
    refuse_to_overwrite(inputs, [path])
    make_folder(path.parent)
    return path


def fit_garix(job: Job) -> FittedModel:
    from oxywatch.training.garix.calibration import calibrate
    from oxywatch.training.garix.fit import checked_design, fit

    path, runs = model_path(job.out, "garix.json"), _pump_runs(job)
    job.report("Calibrating" if runs is None else "Fitting", 0.0)
    model = calibrate(job.seed, job.quick) if runs is None else fit(checked_design(runs))
    try:
        model.save(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    return FittedModel(path, model.version, model.provenance.note)


def fit_balance(job: Job) -> FittedModel:
    from oxywatch.training.balance.fit import refit
    from oxywatch.training.balance.stays import evidence_of, venous_gases

    if job.recording is None:
        raise InputError("the balance is fitted to a unit's records, so give some")
    path = model_path(job.out, "balance.json")
    stays = [stay for stay in map(evidence_of, job.recording.frames) if venous_gases(stay)]
    model = refit(stays, 1 if job.quick else _BALANCE_ROUNDS, job.report)
    model.save(path)
    return FittedModel(path, model.version, model.provenance.note)


def fit_glenn(job: Job) -> FittedModel:
    from oxywatch.training.glenn.fit import fit, save

    make_folder(job.out)
    return FittedModel(job.out, save(fit(job.seed, job.quick, job.report), job.out))


def fit_vq(job: Job) -> FittedModel:
    from oxywatch.models.lung.network import VqNetwork
    from oxywatch.training.lung.train import train

    make_folder(job.out)
    path = train(job.out, seed=job.seed, quick=job.quick, report=job.report)
    return FittedModel(path, VqNetwork.load(path).version)


def measure_garix(job: Job, model: Path | None) -> "Sequence[Finding]":
    """Records are also fitted, unless a model is given."""
    from oxywatch.training.garix.fit import checked_design, fit
    from oxywatch.training.garix.validate import validate

    make_folder(job.out)
    runs = _pump_runs(job)
    garix = (
        configured_kit(garix_model=model).garix
        if model or runs is None
        else fit(checked_design(runs))
    )
    return validate(garix, runs, seed=job.seed, quick=job.quick, out=job.out, report=job.report)


def measure_balance(job: Job, model: Path | None) -> "Sequence[Finding]":
    from oxywatch.training.balance.validate import validate_records, validate_simulated

    make_folder(job.out)
    kit = configured_kit(balance_model=model)
    if job.recording is not None:
        return validate_records(job.recording, kit, job.out, job.report)
    nights = _QUICK_NIGHTS if job.quick else _NIGHTS
    return validate_simulated(kit, nights, job.seed, job.out, job.report)


def measure_glenn(job: Job, model: Path | None) -> "Sequence[Finding]":
    from oxywatch.models.glenn.classifier import GlennModel
    from oxywatch.training.glenn.validate import validate

    classifier = GlennModel.load(model)
    make_folder(job.out)
    return validate(classifier, job.seed, job.quick, job.out, job.report)


def measure_vq(job: Job, model: Path | None) -> "Sequence[Finding]":
    from oxywatch.models.lung.network import VqNetwork
    from oxywatch.training.lung.validate import validate

    network = VqNetwork.load(model)
    make_folder(job.out)
    return validate(network, job.out, seed=job.seed, quick=job.quick, report=job.report)


def _pump_runs(job: Job) -> "list[PumpRun] | None":
    from oxywatch.training.garix.records import pump_runs

    if job.recording is None:
        if job.leave_out:
            raise InputError("--exclude needs records to leave patients out of")
        return None
    patients = set(job.recording.patients)
    if job.leave_out and patients and patients.isdisjoint(job.leave_out):
        raise InputError("no line of --exclude names a patient in the records")
    return pump_runs(job.recording, job.leave_out, job.report)
