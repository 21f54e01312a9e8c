"""A Glenn model that release 0.1.0 trained must score as it did then. Never write the file again.

It is from that release's `train glenn --quick --seed 5`, and the figures are from its `score`.
"""

import tarfile
from pathlib import Path

import pytest

from oxywatch.models.glenn.circulation import MECHANISMS
from oxywatch.monitor.kit import Kit
from tests.stories import event, infant, scored, vitals

STORY = [
    infant(circulation="glenn"),
    *vitals(0, 40, spo2_pct=81, glenn_mmhg=11, map_mmhg=67),
    event("gas", 35, site="svc", so2_pct=65, hb_g_dl=15, pco2_mmhg=50),
    *vitals(240, 280, spo2_pct=72, glenn_mmhg=13, map_mmhg=65, temp_c=38),
    event("gas", 275, site="svc", so2_pct=53, hb_g_dl=15, pco2_mmhg=52),
]


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with tarfile.open(Path(__file__).with_name("glenn_format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return Kit.load(glenn_model=folder).for_live_use()


def test_it_gives_the_probabilities_that_it_gave(kit):
    row = scored(STORY, using=kit).rows("glenn")[-1]

    assert [row[f"p_{name}"] for name in (*MECHANISMS, "none")] == pytest.approx(
        [0.067971, 0.025333, 0.140855, 0.736586, 0.029255, 0.008935], abs=1e-5
    )
    assert row["present_pvr"] == pytest.approx(row["p_pvr"] * (1 - row["p_none"]), abs=1e-5)


def test_it_claims_nothing_that_it_was_not_trained_on(kit):
    row = scored(STORY, using=kit).rows("glenn")[-1]
    old_pressure = scored(STORY, event("gas", 320, site="svc", so2_pct=53), using=kit)

    assert "present_hypovolaemia" not in row
    assert "hypovolaemia, low PaCO2, anaemia and mixed causes" in row["not_assessed"]
    assert "PCO2" not in row["inputs"]
    assert "stale, from 41 min" in old_pressure.rows("glenn")[-1]["reason"]
