"""Runs a comparison of profiles, and the search for a unit's own target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from oxywatch.dashboards.report.attributes import Joined
from oxywatch.dashboards.tuning import comparison
from oxywatch.dashboards.tuning.candidates import Candidate, weakenings
from oxywatch.dashboards.tuning.choice import Recommendation, choose
from oxywatch.dashboards.tuning.outcome import outcomes_of
from oxywatch.dashboards.tuning.own_target import words
from oxywatch.dashboards.tuning.own_target.analysis import OwnTarget, StudiedCase, analyse
from oxywatch.dashboards.tuning.own_target.exposure import LEAST_COVERAGE
from oxywatch.dashboards.tuning.trials import TriedCase, Trier, is_held_out, phases_of
from oxywatch.errors import InputError
from oxywatch.monitor.columns import Row
from oxywatch.monitor.kit import Kit
from oxywatch.replay.batch import map_patients
from oxywatch.replay.recording import Recording

_MOST_WITHOUT_DEMAND = 0.1


@dataclass(frozen=True, slots=True)
class TuningPlan:
    candidates: Sequence[Candidate]
    rules: Sequence[str]
    held_out_share: float = 0.3
    outcome: str | None = None
    classes: Sequence[str] = ()
    """The joined columns to adjust for."""

    @property
    def hour(self) -> str:
        return "bypass hour" if phases_of(self.rules) == {"bypass"} else "monitored hour"

    def set_of(self, case: TriedCase) -> str:
        return "held_out" if is_held_out(case.patient, self.held_out_share) else "tuning"


@dataclass(frozen=True, slots=True)
class TuningStudy:
    plan: TuningPlan
    cases: list[TriedCase]
    outcomes: dict[str, bool]
    sets: dict[str, list[Row]]
    """The comparison on `all`, `tuning` and `held_out` cases."""
    time_alone: dict[str, Row]
    """By set: how well the length of a case tells the outcome, which a profile should beat."""
    notes: list[str]
    rejected: int
    choice: Recommendation | None
    own_target: OwnTarget | None
    """None without an outcome, or without a case on bypass."""

    @property
    def finding(self) -> list[str]:
        own, plan = self.own_target, self.plan
        return words.finding(own, str(plan.outcome), plan.held_out_share) if own else []


def run_study(
    recording: Recording,
    load_kit: Callable[[], Kit],
    plan: TuningPlan,
    joined: Joined,
    progress: Callable[[str, float], None] = lambda step, fraction_done: None,
) -> TuningStudy:
    outcomes = outcomes_of(joined, plan.outcome) if plan.outcome else {}
    work = Trier(plan.candidates, plan.rules, with_exposure=bool(outcomes))
    tried: list[TriedCase] = []
    for case in map_patients(work, recording, load_kit, passes=1 + len(plan.candidates) // 10):
        tried.append(case)
        progress("Comparing", len(tried) / len(recording.frames))

    # A case that the rules could not see is not a case without alerts.
    cases = [c for c in tried if c.watched_min or any(trial.alerts for trial in c.trials)]
    if not cases:
        raise InputError(f"no case has data that {', '.join(plan.rules)} could judge")
    notes = list(joined.notes)
    for candidate in plan.candidates:
        if weaker := weakenings(plan.candidates[0], candidate):
            notes.append(f"In {candidate.name}, {'; '.join(weaker)}.")
    if unseen := len(tried) - len(cases):
        notes.append(f"Cases left out, with no data that the compared rules could judge: {unseen}")
    members = {"all": cases} | {
        name: [case for case in cases if plan.set_of(case) == name]
        for name in ("tuning", "held_out")
    }
    sets = {n: comparison.compare(some, plan.candidates, outcomes) for n, some in members.items()}
    time_alone = {
        name: comparison.discrimination(some, [case.watched_min for case in some], outcomes)
        for name, some in members.items()
    }
    rejected = len(recording.rejected) + sum(case.rejected for case in tried)
    choice = choose(sets, time_alone["tuning"]) if outcomes and plan.candidates[1:] else None
    subjects = _subjects(tried, outcomes, joined, plan, notes)
    own_target = analyse(subjects, plan.classes) if subjects else None
    return TuningStudy(plan, cases, outcomes, sets, time_alone, notes, rejected, choice, own_target)


def _subjects(
    cases: Sequence[TriedCase],
    outcomes: dict[str, bool],
    joined: Joined,
    plan: TuningPlan,
    notes: list[str],
) -> list[StudiedCase]:
    """One for each patient, whose outcome would otherwise count twice."""
    subjects = {
        case.patient: StudiedCase(
            case.exposure,
            outcomes[case.patient],
            plan.set_of(case) == "held_out",
            joined.by_patient[case.patient],
        )
        for case in cases
        if case.exposure and case.patient in outcomes
    }
    kept = [s for s in subjects.values() if "following" in s.exposure.deficits]
    if len(kept) < (1 - _MOST_WITHOUT_DEMAND) * len(subjects):
        notes.append("Only fixed targets were searched, since many cases have no temperature.")
        kept = list(subjects.values())
    if kept and (left_out := len(outcomes) - len(kept)):
        notes.append(
            f"Cases left out of the search for a target, with under {LEAST_COVERAGE:.0%} of "
            f"any bypass assessed: {left_out}"
        )
    return kept
