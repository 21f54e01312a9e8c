"""A lung model as release 0.1.0's `train vq` wrote it."""

from pathlib import Path

import numpy as np
import pytest

from oxywatch.models.lung.inputs import INPUTS
from oxywatch.models.lung.network import VqNetwork
from oxywatch.monitor.gases.vq_score import score_table

NETWORK = VqNetwork.load(Path(__file__).with_name("vq_format_1.onnx"))
GAS = {"fio2": 0.5, "ph": 7.38, "po2_mmhg": 80, "pco2_mmhg": 42, "hb_g_dl": 12, "so2_pct": 96}
MORE = {"vco2_ml_min": 200, "rq": 0.8, "cardiac_output_l_min": 5, "pn2_mmhg": 400}
MORE |= {"mean_alveolar_pco2_mmhg": 32, "second_fio2": 0.9, "second_po2_mmhg": 220}


def score(**values):
    table = {name: np.array([(GAS | values).get(name, np.nan)], float) for name in INPUTS}
    return score_table(table, NETWORK, exact=False)[0]


@pytest.mark.parametrize(
    ("values", "released"), [({}, (19.8352, 5.6394, 36.9678)), (MORE, (18.5922, 15.0347, 22.9656))]
)
def test_it_gives_the_shunt_that_its_release_gave(values, released):
    row = score(**values)
    found = [row[f"shunt_pct{end}"] for end in ("", "_lo", "_hi")]
    assert found == pytest.approx(released, abs=0.001)


def test_it_says_that_it_cannot_use_venous_blood():
    row = score(svo2_pct=50)
    assert row["shunt_pct"] == score()["shunt_pct"]
    assert "svo2_pct" not in row["inputs"] and "train vq" in row["note"]


def test_it_allows_for_altitude_as_far_as_it_can():
    row = score(fio2=1, po2_mmhg=560 - 47 - 42 - 50, so2_pct=100, barometric_mmhg=560)
    assert row["shunt_pct"] == pytest.approx(3, abs=1.5)
    assert "so thin" in score(fio2=0.21, po2_mmhg=45, so2_pct=81, barometric_mmhg=490)["reason"]


def test_its_ceiling_is_not_shown_as_certainty():
    row = score(fio2=1, po2_mmhg=40, so2_pct=74, vco2_ml_min=12, cardiac_output_l_min=0.6)
    assert row["shunt_pct_lo"] <= 40 and row["shunt_pct_hi"] > 65
    assert "may be larger" in row["note"]
