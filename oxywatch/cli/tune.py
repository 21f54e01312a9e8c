"""`oxywatch tune`."""

import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oxywatch.api.options import configured_kit
from oxywatch.cli.inputs import Inputs, reading, reads_recordings
from oxywatch.cli.progress import progress_bar
from oxywatch.cli.report import Attributes, Key
from oxywatch.errors import InputError
from oxywatch.formats.files.options import ReadOptions
from oxywatch.wording import counted

if TYPE_CHECKING:
    from oxywatch.dashboards.tuning.study import TuningStudy


@reads_recordings
def tune(
    inputs: Inputs,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the page, tables and profiles.")
    ] = None,
    profile: Annotated[
        list[Path] | None, typer.Option(help="A candidate profile. Repeatable.")
    ] = None,
    do2i: Annotated[list[str] | None, typer.Option(help="Fixed targets: 280,340,400.")] = None,
    delay: Annotated[list[str] | None, typer.Option(help="Their delays in minutes: 1,3,5.")] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="The profile to compare with; else the one in use.")
    ] = None,
    rule: Annotated[
        list[str] | None, typer.Option(help="A rule to count; else those that differ. Repeatable.")
    ] = None,
    attributes: Attributes = None,
    key: Key = None,
    outcome: Annotated[
        str | None, typer.Option(help='Its outcome column, or a cut of one: "ICU days>7".')
    ] = None,
    adjust: Annotated[
        list[str] | None, typer.Option(help="A column to adjust for, besides STAT or RACHS.")
    ] = None,
    held_out: Annotated[
        float, typer.Option(min=0, max=1, help="The share of cases kept out of the choice.")
    ] = 0.3,
    *,
    options: ReadOptions,
) -> None:
    """Run candidate alert profiles over past cases, and relate deficit to outcomes."""
    from oxywatch.dashboards.report.attributes import join, read_attributes
    from oxywatch.dashboards.tuning.adoption import earlier_drafts
    from oxywatch.dashboards.tuning.candidates import compared_rules, line_up
    from oxywatch.dashboards.tuning.outcome import columns_named, roles
    from oxywatch.dashboards.tuning.pages import FILES, write_study
    from oxywatch.dashboards.tuning.study import TuningPlan, run_study
    from oxywatch.replay.drafts import refuse_to_overwrite

    if not (profile or do2i or delay or attributes or outcome):
        raise InputError("name something to compare: --profile, --do2i 280,340 or --outcomes")
    if out:
        given = [*inputs, *(attributes or []), *(profile or []), *filter(None, [baseline])]
        refuse_to_overwrite(given, [*(out / name for name in FILES), *earlier_drafts(out)])
    tables = [read_attributes(path, key) for path in attributes or []]

    load_kit = partial(configured_kit, baseline)
    kit, others = load_kit(), [configured_kit(path).profiles for path in profile or []]
    candidates = line_up(kit.profiles, others, _numbers("--do2i", do2i), _numbers("--delay", delay))
    rules = compared_rules(candidates, rule or [])
    with reading(
        inputs, replace(options, details=columns_named(outcome, adjust or []))
    ) as recording:
        if not recording.frames:
            raise InputError("there is no case to compare on")
        joined = join(tables, recording.patients, recording.details)
        offered = [name for table in tables for name in table.columns]
        outcome, classes = roles(joined, offered, outcome, adjust or [])
        plan = TuningPlan(candidates, rules, held_out, outcome, classes)
        with progress_bar() as progress:
            study = run_study(recording, load_kit, plan, joined, progress)
        _print(study)
        print(*study.notes, f"{study.rejected} rejected.", sep="\n", file=sys.stderr)
        if out:
            if chosen := write_study(study, kit, recording.failures, out):
                print(f"The chosen profile, ready for approval: {chosen}", file=sys.stderr)
            print(f"Comparison: {out / 'index.html'}", file=sys.stderr)


def _numbers(option: str, given: list[str] | None) -> list[float]:
    try:
        return [float(number) for number in re.findall(r"[^,\s]+", " ".join(given or []))]
    except ValueError as error:
        raise InputError(f"{option} takes numbers with commas between them") from error


def _print(study: "TuningStudy") -> None:
    rows, held_out = study.sets["all"], study.sets["held_out"]
    width = max(len(row["candidate"]) for row in rows)
    print(
        f"{', '.join(study.plan.rules)}: {counted(rows[0]['cases'], 'case')} "
        f"({held_out[0]['cases']} held "
        f"out), {rows[0]['hours']:.1f} {study.plan.hour}s"
    )
    last = "  held-out AUROC (95%)" if study.outcomes else ""
    print(f"{'':{width}}  alerts  an hour  lost  gained  extra delay, min{last}")
    for row, held in zip(rows, held_out, strict=True):
        rate = f"{row['alerts_per_hour']:.2f}" if row["hours"] else "-"
        delay = f"{row['extra_delay_median_min']:+.1f}" if row["kept"] else "-"
        line = f"{row['candidate']:{width}}  {row['alerts']:6}  {rate:>7}"
        line += f"  {row['lost']:4}  {row['gained']:6}  {delay:>16}"
        if "auroc" in held:
            line += "  {auroc:.2f} ({auroc_lo:.2f} to {auroc_hi:.2f})".format_map(held)
        elif study.outcomes:
            line += "  too few cases"
        chosen = study.choice and study.choice.candidate == row["candidate"]
        print(line + ("  best on tuning cases" if chosen else ""))
    if study.choice:
        print(study.choice.reason)
    if study.finding:
        print(*study.finding)
