import dataclasses

import pytest

from oxywatch.monitor.alerts.profile import load_profile
from oxywatch.replay.recording import from_events
from oxywatch.replay.scoring import score
from tests.stories import infant, kit, phase, pump

WARM = {"temp_c": 37, "hb_g_dl": 10, "sao2_pct": 100, "svo2_pct": 55}
"""DO2i is 134 times the flow index, and this infant's demand needs 328."""


@pytest.mark.parametrize(
    ("fixed", "by_demand", "target", "deficit_min"),
    [(400, False, 400, 15), (280, False, 280, 0), (400, True, 400, 15), (280, True, 328, 5)],
)
def test_the_target_is_the_highest_that_an_alert_holds(
    tmp_path, fixed, by_demand, target, deficit_min
):
    (tmp_path / "fixed.toml").write_text(
        f'format = 1\nname = "fixed"\nversion = 1\n'
        f"[rules.o2_supply_low]\nenabled = {str(by_demand).lower()}\n"
        f"[rules.o2_do2i_low]\nenabled = true\nlimit = {fixed}\n"
    )
    own = dataclasses.replace(kit(), profiles={"default": load_profile(tmp_path / "fixed.toml")})
    flows = [*pump(0, 10, ci_l_min_m2=2.8, **WARM), *pump(10, 15, ci_l_min_m2=2.25, **WARM)]
    last = score(from_events([infant(), phase(0, "bypass"), *flows]), own).rows("minutes")[-1]
    assert last["target_do2i"] == pytest.approx(target, abs=1)
    assert last["deficit_min"] == deficit_min
    if target == fixed:
        # Enough to end the alert, whose hysteresis is 10, with 3% to spare.
        assert 134 * last["needed_ci_l_min_m2"] == pytest.approx(1.03 * (fixed + 10), abs=0.1)
