"""Writes a comparison's page, tables and profiles."""

from collections.abc import Sequence
from pathlib import Path

from oxywatch.dashboards.report.documents import provenance, render, write_csv
from oxywatch.dashboards.tuning import comparison
from oxywatch.dashboards.tuning.adoption import earlier_drafts, file_name, write_profiles
from oxywatch.dashboards.tuning.candidates import changes, weakenings, with_own_target
from oxywatch.dashboards.tuning.own_target import plots, words
from oxywatch.dashboards.tuning.study import TuningStudy
from oxywatch.monitor.kit import Kit
from oxywatch.replay.drafts import drafted

FILES = ("index.html", "comparison.csv", "episodes.csv", "trials.csv", "targets.csv")
_TRIAL_COLUMNS = (
    *("candidate", "patient", "run", "set", "outcome", "watched_min", "alerts", "alert_min"),
)  # fmt: skip


def write_study(study: TuningStudy, kit: Kit, failures: Sequence[str], out: Path) -> Path | None:
    """Gives the chosen profile's path, where one other than the baseline was chosen."""
    with drafted(out) as folder:
        chosen = _write(study, kit, failures, folder)
        for path in earlier_drafts(out):
            path.unlink()
    return chosen and out / chosen.name


def _write(study: TuningStudy, kit: Kit, failures: Sequence[str], out: Path) -> Path | None:
    candidates = study.plan.candidates
    rows = (row | {"set": name} for name, rows in study.sets.items() for row in rows)
    write_csv(out / "comparison.csv", comparison.COLUMNS, rows)
    episodes = (
        row | {"candidate": candidate.name}
        for index, candidate in enumerate(candidates[1:], 1)
        for row in comparison.match(study.cases, 0, index)
    )
    write_csv(out / "episodes.csv", comparison.EPISODE_COLUMNS, episodes)
    trials = (
        {
            "candidate": candidate.name,
            "patient": case.patient,
            "run": case.run,
            "set": study.plan.set_of(case),
            "outcome": int(study.outcomes[case.patient]) if case.patient in study.outcomes else "",
            "watched_min": case.watched_min,
            "alerts": trial.alerts,
            "alert_min": trial.alert_min,
        }
        for case in study.cases
        for candidate, trial in zip(candidates, case.trials, strict=True)
    )
    write_csv(out / "trials.csv", _TRIAL_COLUMNS, trials)
    own = study.own_target
    write_csv(out / "targets.csv", words.COLUMNS, words.rows(own) if own else [])

    baseline, *drafts = candidates
    if own and own.verdict == "found" and not any(own.curves[0].open_ends):
        best = own.curves[0]
        drafts.append(with_own_target(baseline.profiles, best.best, fixed=best.family == "fixed"))
    files = {each.name: f"candidates/{n}-{file_name(each)}" for n, each in enumerate(drafts, 1)}
    chosen = None
    for draft in drafts:
        write_profiles(draft, out / files[draft.name])
        if study.choice and draft.name == study.choice.candidate:
            chosen = (out / "chosen").with_suffix(Path(files[draft.name]).suffix)
            write_profiles(draft, chosen, study.choice.reason)

    curves = own.curves if own else []
    page = render(
        "tuning/templates/study.html",
        study=study,
        profiles=[(c, changes(baseline, c), weakenings(baseline, c)) for c in (baseline, *drafts)],
        files=files,
        chosen=chosen and chosen.name,
        plots=[(curve, plots.plot(curve, curves[0].gain.max())) for curve in curves],
        interval_words=words.interval_words,
        failures=failures,
        provenance=provenance(kit),
    )
    (out / "index.html").write_text(page, encoding="utf-8")
    return chosen
