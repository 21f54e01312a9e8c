"""`train garix`, `validate garix` and `what-if`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from oxywatch.api.fitting import Job, fit_garix, measure_garix, model_path
from oxywatch.api.options import configured_kit
from oxywatch.cli.fitting import Out, Quick, Seed, fit_and_say, measure_and_say, with_records
from oxywatch.cli.inputs import reads_recordings
from oxywatch.errors import InputError
from oxywatch.formats.files.options import ReadOptions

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
    path = model_path(out, "garix.json", inputs or ())
    with with_records(Job(path, quick, seed, leave_out=_listed(exclude)), inputs, options) as job:
        fit_and_say(fit_garix, job, "garix_model")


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
    with with_records(Job(out, quick, seed, leave_out=_listed(exclude)), inputs, options) as job:
        measure_and_say(measure_garix, job, model)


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
    kit = configured_kit(garix_model=model)
    garix, child = kit.garix, whatif.Child(age_days=age_days, weight_kg=weight_kg)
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
        rule = kit.profile(case).thresholds(case)["o2_supply_low"]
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


def _listed(exclude: Path | None) -> set[str]:
    from oxywatch.training.garix.records import read_patients

    return read_patients(exclude) if exclude else set()
