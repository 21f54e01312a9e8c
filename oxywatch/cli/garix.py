"""`train garix`, `validate garix` and `what-if`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oxywatch.cli.fitting import Out, Quick, Seed, make_folder
from oxywatch.cli.inputs import configured_kit, reading, reads_recordings
from oxywatch.cli.progress import progress_bar
from oxywatch.errors import InputError
from oxywatch.formats.files.options import ReadOptions

if TYPE_CHECKING:
    from oxywatch.models.garix.model import Garix
    from oxywatch.training.garix.cohort import PumpRun

Records = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[INPUT...]", help="Your bypass records, in any form that score reads."),
]
Exclude = Annotated[
    Path | None,
    typer.Option(help="Patients to leave out, one a line, such as those with kidney injury."),
]
Model = Annotated[Path | None, typer.Option(help="A file from `train garix`.")]


@reads_recordings
def train_garix(
    inputs: Records = None,
    out: Annotated[
        Path, typer.Option(help="A .json file, or a folder to write garix.json in.")
    ] = Path("trained"),
    exclude: Exclude = None,
    quick: Quick = False,
    seed: Seed = 0,
    *,
    options: ReadOptions,
) -> None:
    """Fit GARIX to your records. With none, calibrate it to the published summaries."""
    from oxywatch.training.garix.calibration import calibrate
    from oxywatch.training.garix.fit import checked_design, fit

    path = out if out.suffix == ".json" else out / "garix.json"
    if path.resolve() in [source.resolve() for source in inputs or ()]:
        raise InputError(f"{path} is one of the inputs; choose another name")
    make_folder(path.parent)
    with _records(inputs, exclude, options) as runs:
        with progress_bar() as report:
            report("Calibrating" if runs is None else "Fitting", 0.0)
            model = calibrate(seed, quick) if runs is None else fit(checked_design(runs))
        try:
            model.save(path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        typer.echo(f"Wrote {model.version} to {path}. {model.provenance.note}")
        typer.echo(f"To use it, set OXYWATCH_GARIX_MODEL={path.resolve()}")


@reads_recordings
def validate_garix(
    inputs: Records = None,
    out: Out = Path("validation/garix"),
    model: Model = None,
    exclude: Exclude = None,
    quick: Quick = False,
    seed: Seed = 1,
    *,
    options: ReadOptions,
) -> None:
    """Repeat the GARIX paper's analyses, and measure forecasts beside persistence.

    With records, they are analysed, and fitted unless --model is given.
    """
    from oxywatch.training.findings import publish
    from oxywatch.training.garix.fit import checked_design, fit
    from oxywatch.training.garix.validate import validate

    make_folder(out)
    with _records(inputs, exclude, options) as runs:
        garix = _load(model) if model or runs is None else fit(checked_design(runs))
        with progress_bar() as report:
            findings = validate(garix, runs, seed=seed, quick=quick, out=out, report=report)
        publish(findings, out)


def what_if(
    age_days: Annotated[float, typer.Option(help="The child's age.")],
    weight_kg: Annotated[float, typer.Option(help="The child's weight.")],
    ci: Annotated[float, typer.Option(help="Flow index now, L/min/m².")],
    hb: Annotated[float, typer.Option(help="Hb now, g/dL.")],
    temp: Annotated[float, typer.Option(help="Temperature now, °C.")],
    sao2: Annotated[float, typer.Option(help="SaO2, %.")] = 99.5,
    svo2: Annotated[
        float | None, typer.Option(help="SvO2 now, %. The child's own demand is learned from it.")
    ] = None,
    to_ci: Annotated[float | None, typer.Option(help="The planned flow index.")] = None,
    to_hb: Annotated[float | None, typer.Option(help="The planned Hb.")] = None,
    to_temp: Annotated[float | None, typer.Option(help="The planned temperature.")] = None,
    over: Annotated[int, typer.Option(help="Minutes that the change takes.")] = 1,
    minutes: Annotated[int, typer.Option(help="How far to look ahead.")] = 30,
    oer_limit: Annotated[
        float | None, typer.Option(help="The most extraction to accept; else what ends the alert.")
    ] = None,
    model: Model = None,
) -> None:
    """Print a CSV of extraction after a planned change, and the flow or Hb that meets demand."""
    import numpy as np

    from oxywatch.models.garix import own_demand, whatif
    from oxywatch.models.garix.dynamics import MAX_OER
    from oxywatch.models.oxygen import extraction_ratio, oxygen_delivery_ml_min_m2
    from oxywatch.monitor.chart.cases import Case

    _refuse_impossible(
        ci_l_min_m2=(ci, to_ci),
        hb_g_dl=(hb, to_hb),
        temp_c=(temp, to_temp),
        sao2_pct=(sao2,),
        svo2_pct=(svo2,),
    )
    oer = None
    if svo2 is not None and svo2 < sao2:
        oer = float(extraction_ratio(sao2_pct=np.array(sao2), svo2_pct=np.array(svo2)))
    elif svo2 is not None and temp >= own_demand.SATURATED_BELOW_C:
        raise InputError("SvO2 must be below SaO2")
    case = Case(age_days=age_days, weight_kg=weight_kg)
    if doubt := case.size_doubt():
        print(f"{doubt}. Demand depends on it.", file=sys.stderr)
    garix, child = _load(model), whatif.Child(age_days=age_days, weight_kg=weight_kg)
    now = {"ci_l_min_m2": ci, "hb_g_dl": hb, "sao2_pct": sao2}
    known = None
    if (oer is None or oer > MAX_OER) and ci > 0:
        do2i = float(oxygen_delivery_ml_min_m2(**{name: np.array(x) for name, x in now.items()}))
        known = max(float(whatif.starting_vo2i(garix, child, np.array(temp))), do2i * (oer or 0))
        oer = oer or known / do2i
    # A child too short of oxygen to forecast needs the arithmetic most.
    beyond = oer is not None and oer > MAX_OER
    history = whatif.steady_state(garix, child, **now, temp_c=temp, oer=MAX_OER if beyond else oer)
    plan = whatif.Plan(ci_l_min_m2=to_ci, hb_g_dl=to_hb, temp_c=to_temp, over_min=over)
    outlook = whatif.what_if(garix, child, history, plan, minutes, own_demand_vo2i=known)
    if beyond:
        outlook.oer[:] = outlook.oer_held[:] = np.nan
    if oer_limit is None:
        rule = configured_kit().profile(case).thresholds(case)["o2_supply_low"]
        oer_limit = round((rule.limit - rule.hysteresis) / own_demand.SPARE, 4)
    need = whatif.to_meet_demand(
        demand_vo2i=outlook.alert_demand_vo2i[-1],
        ci_l_min_m2=outlook.ci_l_min_m2[-1],
        hb_g_dl=outlook.hb_g_dl[-1],
        sao2_pct=sao2,
        oer_limit=oer_limit,
    )

    by_hb = f", or Hb {need.hb_g_dl:.1f} at a flow index of {outlook.ci_l_min_m2[-1]:.2f}."
    if need.hb_g_dl > own_demand.MOST_HB_G_DL:
        by_hb = ". Transfusion alone cannot do it."
    columns = asdict(outlook)
    print(*columns, sep=",")
    for row in zip(*columns.values(), strict=True):
        print(*("" if np.isnan(value) else f"{value:.4g}" for value in row), sep=",")
    print(
        f"At minute {minutes}, this child's demand is {outlook.alert_demand_vo2i[-1]:.0f} "
        f"mL/min/m², which needs an extraction of {outlook.required_oer[-1]:.2f}.\n"
        f"By arithmetic, an extraction of {oer_limit:.2f} needs DO2i {need.do2i:.0f}: a flow index "
        f"of {need.ci_l_min_m2:.2f} at Hb {outlook.hb_g_dl[-1]:.1f}{by_hb}\n"
        f"{garix.version}: {garix.provenance.note}",
        file=sys.stderr,
    )


def _refuse_impossible(**values: tuple[float | None, ...]) -> None:
    from oxywatch.monitor.signals import SIGNALS

    for name, given in values.items():
        for value in given:
            if value is not None and (reason := SIGNALS[name].refusal(value)):
                raise InputError(reason)


def _load(path: Path | None) -> "Garix":
    from oxywatch.models.garix.model import Garix
    from oxywatch.settings import load_settings

    return Garix.load(path or load_settings().garix_model)


@contextmanager
def _records(
    inputs: list[Path] | None, exclude: Path | None, options: ReadOptions
) -> Iterator["list[PumpRun] | None"]:
    from oxywatch.training.garix.records import pump_runs, read_patients

    if not inputs:
        if exclude:
            raise InputError("--exclude needs records to leave patients out of")
        yield None
        return
    leave_out = read_patients(exclude) if exclude else set()
    with reading(inputs, options) as recording:
        patients = {frame.patient for frame in recording.frames}
        if leave_out and patients and not leave_out & patients:
            raise InputError(f"no line of {exclude} names a patient in the records")
        print(
            f"{len(patients)} patients read, {len(recording.rejected)} values rejected. Left out: "
            f"{len(leave_out & patients)} of {len(leave_out)} listed.",
            file=sys.stderr,
        )
        with progress_bar() as report:
            runs = pump_runs(recording, leave_out, report)
        yield runs
