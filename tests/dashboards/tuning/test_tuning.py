import numpy as np
import pytest

from oxywatch.dashboards.report.intervals import auroc, proportion
from oxywatch.dashboards.tuning.adoption import write_profiles
from oxywatch.dashboards.tuning.candidates import Candidate, line_up
from oxywatch.dashboards.tuning.choice import choose
from oxywatch.dashboards.tuning.trials import Trier, is_held_out
from oxywatch.errors import InputError
from oxywatch.monitor.kit import Kit
from oxywatch.replay.recording import from_events
from oxywatch.replay.simulation.scenarios import simulate
from tests.dashboards.report.reading import operation, run, save, table
from tests.stories import at, event, infant, kit, vitals


def comparison(out, which="all"):
    return {row["candidate"]: row for row in table(out / "comparison.csv") if row["set"] == which}


def figures(row, *names):
    return [float(row[name]) if row[name] else None for name in names]


@pytest.fixture
def dips(tmp_path):
    """An hour at DO2i 429, with 2 minutes at 268, 10 at 302 and 10 at 375."""
    flows = (3.2, 8), (2, 2), (3.2, 10), (2.25, 10), (3.2, 10), (2.8, 10), (3.2, 10)
    blind = [event("cpb", minute, patient="no Hb", ci_l_min_m2=2.5) for minute in range(60)]
    return save(tmp_path / "dips.jsonl", operation("p1", *flows), blind)


def test_fixed_targets_and_delays_gain_lose_and_delay_the_expected_episodes(dips, tmp_path):
    result = run("tune", dips, "--do2i", "280,340,400", "--delay", "1,5", "--out", tmp_path)
    rows = comparison(tmp_path)
    names = ("alerts_per_hour", "lost", "gained", "extra_delay_median_min", "lost_to_delay")
    # The baseline's target is 329, and its delay 4 minutes.
    assert {name: figures(row, *names) for name, row in rows.items()} == {
        "baseline: default 1": [1, 0, 0, 0, None],
        "DO2i 280, 1 min": [1, 1, 1, None, None],
        "DO2i 280, 5 min": [0, 1, 0, None, 1],
        "DO2i 340, 1 min": [2, 0, 1, -3, None],
        "DO2i 340, 5 min": [1, 0, 0, 1, 1],
        "DO2i 400, 1 min": [3, 0, 2, -3, None],
        "DO2i 400, 5 min": [2, 0, 1, 1, 1],
    }
    assert "1.0 bypass hours" in result.stdout
    assert "could judge: 1" in result.stderr
    lost = [row for row in table(tmp_path / "episodes.csv") if row["verdict"] == "lost"]
    assert {row["start"] for row in lost} == {"2027-01-04T08:24:05Z"}


def test_a_profile_is_compared_on_the_rules_that_it_changes(tmp_path):
    events = [infant(), *vitals(0, 10), *vitals(10, 20, spo2_pct=91), *vitals(20, 30)]
    (tmp_path / "new.toml").write_text(
        'format = 1\nname = "=1+1"\nversion = "<b>"\n[rules.spo2_low]\nlimit = 92\n'
    )
    icu = save(tmp_path / "icu.jsonl", events)
    result = run("tune", icu, "--profile", tmp_path / "new.toml", "--out", tmp_path)
    assert result.stdout.startswith("spo2_low: 1 case ")
    assert figures(comparison(tmp_path)["'=1+1 <b>"], "alerts_per_hour", "gained") == [2, 1]
    page = (tmp_path / "index.html").read_text()
    assert "=1+1 &lt;b&gt;" in page
    assert "no approval recorded" in page


def choosing(tmp_path, injury):
    """Half of the cases dip to 375. `injury` takes whether one dipped and is held out."""
    names = [f"p{number}" for number in range(24)]
    dipped = {name: number % 2 == 0 for number, name in enumerate(names)}
    cases = [operation(n, (3.2, 5), (2.8 if dipped[n] else 3.2, 8), (3.2, 5)) for n in names]
    injured = {name: injury(dipped[name], is_held_out(name, 0.5)) for name in names}
    stages = "".join(f"{name},{2 * injured[name]}\n" for name in names)
    (tmp_path / "aki.csv").write_text("patient,KDIGO\n" + stages)
    return run(
        *("tune", save(tmp_path / "all.jsonl", *cases), "--do2i", "400", "--held-out", "0.5"),
        *("--outcomes", tmp_path / "aki.csv", "--out", tmp_path),
    )


def test_a_lead_that_fails_on_the_held_out_cases_is_not_chosen(tmp_path):
    result = choosing(tmp_path, lambda dipped, held_out: dipped != held_out)
    tuning, held = (comparison(tmp_path, s)["DO2i 400, 3 min"] for s in ("tuning", "held_out"))
    assert figures(tuning, "auroc", "sensitivity", "specificity") == [1, 1, 1]
    assert figures(held, "auroc", "sensitivity", "specificity") == [0, 0, 0]
    assert float(tuning["auroc_lo"]) < 0.9
    assert "DO2i 400, 3 min led on the tuning cases, but failed" in result.stdout
    assert "best" not in result.stdout
    assert "Too few cases to tell which target matters" in result.stdout


def test_the_chosen_profile_needs_only_an_approval_and_sounds_as_the_old_one_did(tmp_path):
    assert "best on tuning cases" in choosing(tmp_path, lambda dipped, _: dipped).stdout
    chosen = tmp_path / "chosen.toml"
    with pytest.raises(InputError, match="needs `approved_by`"):
        Kit.load(profiles=chosen).for_live_use()
    draft = chosen.read_text()
    assert "\n# DO2i 400, 3 min did best on the tuning cases. The held-out cases" in draft
    chosen.write_text(draft.replace('approved_by = ""', 'approved_by = "Governance group"'))
    rules = Kit.load(profiles=chosen).for_live_use().profiles["default"].rules
    new = rules["o2_do2i_low"]
    assert (new.enabled, new.limit, new.priority, new.latching) == (True, 400, "high", True)
    assert not rules["o2_supply_low"].enabled
    with pytest.raises(InputError, match="was approved"):
        choosing(tmp_path, lambda dipped, _: dipped)

    chosen.write_text(draft)
    result = choosing(tmp_path, lambda dipped, _: not dipped)
    assert "none is clearly better than chance" in result.stdout
    assert not chosen.exists()


def test_the_outcome_and_what_to_adjust_for_may_be_the_sheets_own_columns(tmp_path):
    lines = ["Case,ICU days,Redo,Time,Pump flow index (L/min/m2),Hb (g/dL),SaO2 (%),Temp (C)"]
    for n in range(8):
        days, flow = (12, 2.8) if n % 2 else (3, 3.2)
        lines += [f"p{n},{days},no,{at(minute)},{flow},10,100,37" for minute in range(15)]
    (tmp_path / "pump.csv").write_text("\n".join(lines))
    asked = "--outcome", "icu days > 7", "--adjust", "redo"
    run("tune", tmp_path / "pump.csv", "--do2i", "400", *asked, "--out", tmp_path)

    assert figures(comparison(tmp_path)["DO2i 400, 3 min"], "auroc") == [1]


def test_a_sliver_of_auroc_does_not_buy_more_alerts_and_length_must_be_beaten():
    def row(name, auroc, alerts):
        return {"candidate": name, "alerts": alerts} | {
            f"auroc{end}": auroc + by for end, by in (("", 0), ("_lo", -0.1), ("_hi", 0.1))
        }

    rows = [row("baseline", 0.7, 10), row("loud", 0.8, 900), row("quiet", 0.79, 30)]
    sets = dict.fromkeys(("all", "tuning", "held_out"), rows)
    assert choose(sets, row("length", 0.6, 0)).candidate == "quiet"
    assert choose(sets, row("length", 0.85, 0)).candidate is None


def profiles_of(tmp_path, name, rules):
    (path := tmp_path / f"{name}.toml").write_text(f'format=1\nname="{name}"\nversion=1\n{rules}')
    return Kit.load(profiles=path).profiles


def test_a_quieter_alert_is_never_unsaid(dips, tmp_path):
    swap = "rules.o2_supply_low.enabled=false\nrules.o2_do2i_low.enabled=true\n"
    profiles_of(tmp_path, "a", swap + "rules.pump_stopped.latching=false")
    result = run("tune", dips, "--profile", tmp_path / "a.toml", "--out", tmp_path / "out")
    for said in (
        "o2_supply_low (high, latching) gives way to o2_do2i_low, which is medium, not latching",
        "pump_stopped (high, latching) becomes high, not latching",
    ):
        assert said in result.stderr
        assert said in (tmp_path / "out/index.html").read_text()


def test_judging_in_one_pass_equals_scoring_under_each_written_profile(tmp_path):
    others = [
        profiles_of(tmp_path, "a", "rules.o2_supply_low.limit=0.28\nrules.nirs_low.limit=70"),
        profiles_of(tmp_path, "b", "rules.o2_svo2_low.escalate_by=2\nrules.map_low.enabled=false"),
        profiles_of(
            tmp_path, "c", "[rules.spo2_low]\nlimit=98\ngroups=[{under_days=181, limit=80}]"
        ),
    ]
    candidates = line_up(kit().profiles, others, [300, 420], [2])
    # This child grows out of a limit, is let go with an alert standing, and comes back.
    stay = [infant(), *vitals(1380, 1500, step=5), *vitals(20_000, 20_020, spo2_pct=70)]
    ward = from_events(simulate("ward", seed=3).events).frames
    every_rule = list(kit().profiles["default"].rules)
    for rule, chosen in ((every_rule, ward), (["spo2_low"], from_events(stay).frames)):
        trier = Trier(candidates, rule, with_exposure=False)
        together = [trier(frame, 0, kit()).trials for frame in chosen]
        assert any(trials[0] != trial for trials in together for trial in trials)
        for index, candidate in enumerate(candidates):
            write_profiles(candidate, tmp_path / "draft.toml")
            written = Candidate("", Kit.load(profiles=tmp_path / "draft.toml").profiles)
            assert written.default == candidate.default
            alone = Trier([written], rule, with_exposure=False)
            assert [alone(f, 0, kit()).trials[0] for f in chosen] == [t[index] for t in together]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "something to compare"),
        (["--do2i", "high"], "takes numbers"),
        (["--do2i", "nan"], "between 50 and 1000"),
        (["--do2i", "280", "--delay", "0.5"], "whole minutes"),
        (["--do2i", "280", "--rule", "do2i"], "no rule is named do2i"),
        (["--do2i", "280", "--outcome", "aki"], "--outcomes"),
    ],
)
def test_a_doubtful_request_is_refused_with_its_cause(dips, arguments, cause):
    with pytest.raises(InputError, match=cause):
        run("tune", dips, *arguments)


def test_an_outcome_that_is_a_measurement_is_refused(dips, tmp_path):
    (tmp_path / "labs.csv").write_text("patient,creatinine\np1,1.4\n")
    with pytest.raises(InputError, match="yes, no, or a stage"):
        run("tune", dips, "--do2i", "280", "--outcomes", tmp_path / "labs.csv")


def test_estimates_agree_with_scipy():
    stats = pytest.importorskip("scipy.stats")
    for count, total in ((0, 20), (3, 11), (7, 7)):
        expected = stats.binomtest(count, total).proportion_ci(method="wilson")
        assert proportion(count, total)[1:] == pytest.approx(tuple(expected), abs=1e-6)
    harmed, spared = np.random.default_rng(0).integers(0, 4, (2, 15)).astype(float)
    assert auroc(harmed, spared).value == stats.mannwhitneyu(harmed, spared).statistic / 15**2


def test_the_auroc_interval_holds_the_truth_with_few_cases():
    # Unit normal distributions one apart have an AUROC of Φ(1/√2).
    random = np.random.default_rng(1)
    estimates = [auroc(random.normal(1, 1, 5), random.normal(0, 1, 10)) for _ in range(1000)]
    assert 0.93 < np.mean([low <= 0.7602 <= high for _, low, high in estimates]) < 0.98
