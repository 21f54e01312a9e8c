import numpy as np
import pytest

from benchmarks.own_target import TRUTHS, Population, tally
from oxywatch.dashboards.tuning.own_target.analysis import analyse
from oxywatch.dashboards.tuning.own_target.exposure import TARGETS, deficits
from oxywatch.dashboards.tuning.own_target.logistic import fit_doses
from oxywatch.monitor.alerts.profile import load_profile
from tests.dashboards.report.reading import operation, run, save, table


@pytest.fixture(scope="module")
def drawn():
    return Population(2000, seed=2)


@pytest.fixture
def population(drawn):
    drawn.random = np.random.default_rng(3)
    return drawn


def test_deficits_follow_from_arithmetic():
    found = deficits(np.array([250.0, 290, 400]), np.array([60.0, 120, 120]), np.full(3, np.nan))
    assert found["fixed"][:, TARGETS["fixed"] == 300].ravel().tolist() == [2, 50 + 10]
    # At 40%, the cold minute needs 150 and the warm ones 300.
    assert found["following"][:, TARGETS["following"] == 0.4].ravel().tolist() == [1, 10]


def test_a_fit_agrees_with_statsmodels():
    models = pytest.importorskip("statsmodels.discrete.discrete_model")
    random = np.random.default_rng(0)
    adjusters = random.normal(size=(800, 2))
    dose = np.exp(adjusters[:, 0] / 2 + random.normal(size=800) / 2)
    outcome = (random.logistic(0.7 * dose + adjusters[:, 1] - 2) > 0).astype(float)
    plain = np.c_[np.ones(800), adjusters]
    without, full = (models.Logit(outcome, x).fit(disp=0) for x in (plain, np.c_[plain, dose]))
    fits = fit_doses(np.array([dose, -dose, 0 * dose]), adjusters, outcome)
    expected = full.params[-1], full.bse[-1], 2 * (full.llf - without.llf)
    assert [column[0] for column in fits] == pytest.approx(expected, rel=0.01)
    assert (fits.gain[1], fits.error[2]) == (0, np.inf)


def test_the_interval_holds_a_known_threshold_in_about_nine_of_ten(population):
    found = [tally(population, TRUTHS[name], 500, 20) for name in ("area", "minutes, following")]
    claimed = sum(each.claimed for each in found)
    assert claimed >= 30
    assert sum(each.held for each in found) >= 0.8 * claimed
    assert np.median(found[0].widths) < 340 / 2  # of the range that is searched


def test_no_link_is_claimed_where_only_a_confounder_matters(population):
    names = ("no effect", "bypass time alone", "age alone", "risk class alone")
    assert sum(tally(population, TRUTHS[name], 500, 10).claimed for name in names) <= 1


def test_a_link_that_the_held_out_cases_lack_is_not_claimed(population):
    subjects, _ = population.cohort(TRUTHS["area"], 800)
    assert analyse(subjects).verdict == "found"
    unrelated = [
        s._replace(outcome=n % 4 == 0) if s.held_out else s for n, s in enumerate(subjects)
    ]
    assert analyse(unrelated).verdict == "none"


def test_the_command_finds_a_units_threshold_and_drafts_its_profile(tmp_path):
    random, cases, lines = np.random.default_rng(4), [], ["patient,STAT category,ICU days"]
    for number in range(150):
        do2i, minutes = random.uniform(200, 420), int(random.integers(6, 14))
        cases.append(operation(f"p{number}", (3.6, 3), (do2i / 134, minutes), (3.6, 3)))
        harmed = random.logistic(minutes * max(300 - do2i, 0) / 100 - 2.5) > 0
        lines.append(f"p{number},{random.integers(1, 6)},{12 if harmed else 3}")
    (tmp_path / "cases.csv").write_text("\n".join(lines))
    result = run(
        *("tune", save(tmp_path / "all.jsonl", *cases), "--out", tmp_path),
        *("--outcomes", tmp_path / "cases.csv", "--outcome", "icu days>7"),
    )
    assert "ICU days > 7 goes with deficit below" in result.stdout
    rows = [row for row in table(tmp_path / "targets.csv") if row["family"] == "fixed"]
    inside = [float(row["target"]) for row in rows if row["in_interval"] == "1"]
    assert 300 in inside
    assert len(inside) < len(rows) / 2
    assert "age and STAT category" in (tmp_path / "index.html").read_text()
    assert load_profile(tmp_path / "candidates/1-own-target.toml").version.startswith("1-own")
