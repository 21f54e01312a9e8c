"""Which rule watches in which phase. A new rule is a row here and a `Danger`; a phase, a column."""

import pytest

from oxywatch.monitor.events import PHASES
from tests.monitor.alerts.courses import (
    DANGERS,
    ONSET,
    TABLED,
    admitted,
    endangered,
    episodes,
    readings,
    rule_of,
    table,
)
from tests.stories import minutes, phase, scored

# With the phase declared and the rule's danger present, it FIRES or stays quiet (.).
# A ? is not tested, because the danger's own flow changes the phase: see test_weaning.py.
# A fall on ECMO is in test_stand_ins.py.
# The discharged child here is one whose monitor still sends.
BY_PHASE = """
rule                    pre   bypass arrest brain post  moved icu   ecmo  gone  wean  filter
o2_supply_low           ?     FIRES  .      .     ?     ?     ?     .     .     ?     ?
o2_supply_falling       ?     FIRES  .      .     ?     ?     ?     ?     .     ?     ?
o2_uptake_rising        ?     FIRES  .      .     ?     ?     ?     .     .     ?     ?
o2_extraction_rising    .     FIRES  .      .     .     .     .     .     .     ?     .
o2_uptake_low           .     FIRES  .      .     .     .     .     .     .     .     .
o2_svo2_low             .     FIRES  .      .     .     .     .     .     .     FIRES .
o2_wean_svo2_low        .     .      .      .     FIRES .     .     .     .     ?     FIRES
o2_do2i_low             ?     FIRES  .      .     ?     ?     ?     .     .     ?     ?
pump_stopped            .     FIRES  .      FIRES .     .     .     FIRES .     ?     ?
ecmo_flow_low           ?     .      .      .     ?     ?     ?     FIRES .     ?     ?

spo2_low                FIRES FIRES  .      .     FIRES FIRES FIRES FIRES FIRES ?     ?
spo2_low/pump_running   ?     .      .      .     ?     ?     ?     FIRES FIRES ?     ?
sao2_low                .     FIRES  .      FIRES .     .     .     FIRES .     FIRES .
svo2_low                FIRES .      .      .     FIRES FIRES FIRES FIRES FIRES .     FIRES
map_low                 FIRES .      .      .     FIRES FIRES FIRES FIRES FIRES .     FIRES
map_low/pump_stopped    FIRES FIRES  .      .     FIRES FIRES FIRES FIRES FIRES ?     ?
bypass_map_low          .     FIRES  .      .     .     .     .     .     .     FIRES .
map_high                FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
glenn_pressure_high     FIRES .      .      .     FIRES FIRES FIRES FIRES FIRES FIRES FIRES
nirs_low                FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
nirs_drop               FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
lactate_high            FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
ph_low                  FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
ph_high                 FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
pco2_high               FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
pco2_low                FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
pao2_low                FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
arterial_so2_low        FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
venous_so2_low          FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
hb_low                  FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
spo2_high               FIRES .      .      .     FIRES FIRES FIRES .     FIRES .     FIRES
hr_low                  FIRES .      .      .     FIRES FIRES FIRES FIRES FIRES FIRES FIRES
hr_high                 FIRES .      .      .     FIRES FIRES FIRES FIRES FIRES FIRES FIRES
cvp_high                FIRES FIRES  .      .     FIRES FIRES FIRES FIRES FIRES FIRES FIRES
atrial_pressure_high    FIRES .      .      .     FIRES FIRES FIRES FIRES FIRES FIRES FIRES
nirs_somatic_low        FIRES FIRES  .      .     FIRES FIRES FIRES FIRES FIRES FIRES FIRES
temp_high               FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES FIRES FIRES FIRES
temp_low                .     .      .      .     .     FIRES FIRES .     FIRES .     .
outlet_temp_high        .     FIRES  FIRES  FIRES .     .     .     FIRES .     FIRES .
temp_gradient           .     FIRES  FIRES  FIRES .     .     .     FIRES .     FIRES .
rewarming_gradient      .     FIRES  FIRES  FIRES .     .     .     FIRES .     FIRES .

feed_stale              FIRES FIRES  FIRES  FIRES FIRES .     FIRES FIRES .     FIRES FIRES
feed_stale/pump         .     FIRES  .      FIRES .     .     .     FIRES .     ?     ?
spo2_lost               FIRES .      .      .     FIRES .     FIRES FIRES .     .     FIRES
hr_lost                 FIRES .      .      .     FIRES .     FIRES FIRES .     .     FIRES
map_lost                FIRES FIRES  .      .     FIRES .     FIRES FIRES .     .     FIRES
nirs_lost               FIRES FIRES  FIRES  FIRES FIRES .     FIRES FIRES .     FIRES FIRES
nirs_somatic_lost       FIRES FIRES  FIRES  FIRES FIRES .     FIRES FIRES .     FIRES FIRES
supply_unknown          .     FIRES  .      .     .     .     .     .     .     .     .
svo2_implausible        .     FIRES  .      .     .     .     .     .     .     .     .
temp_probe_loose        .     FIRES  FIRES  FIRES .     .     .     .     .     FIRES .
size_implausible        FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES .     FIRES FIRES
bypass_lapsed           .     FIRES  .      .     .     .     .     .     .     ?     ?
arrest_long             .     .      FIRES  .     .     .     .     .     .     ?     ?
cerebral_perfusion_long .     .      .      FIRES .     .     .     .     .     ?     ?
flow_undeclared         ?     .      FIRES  FIRES ?     ?     ?     .     .     ?     ?
clock_ahead             FIRES FIRES  FIRES  FIRES FIRES FIRES FIRES FIRES .     FIRES FIRES
"""
IN_FULL = {"pre": "pre_bypass", "brain": "cerebral_perfusion", "post": "post_bypass"}
IN_FULL |= {
    "moved": "transport",
    "gone": "discharged",
    "wean": "weaning",
    "filter": "ultrafiltration",
}

CELLS = {
    (row["rule"], IN_FULL.get(column, column)): {"FIRES": True, ".": False, "?": None}[mark]
    for row in table(BY_PHASE)
    for column, mark in row.items()
    if column != "rule"
}
TESTED = [cell for cell, fires in CELLS.items() if fires is not None]


def changes_of_phase():
    """From one phase in which each danger alerts to every other that could follow."""
    for danger, then in TESTED:
        first = next(p for p in ("bypass", "ecmo", *PHASES) if CELLS.get((danger, p)))
        on_no_pump = first not in ("bypass", "arrest", "cerebral_perfusion") and then in (
            "arrest",
            "cerebral_perfusion",
        )
        if then not in (first, "weaning", "ultrafiltration") and not on_no_pump:
            yield danger, first, then


def test_the_table_has_every_rule_and_every_phase():
    assert CELLS.keys() == {(danger, name) for danger in DANGERS for name in PHASES}
    assert {rule_of(danger) for danger in DANGERS} == TABLED


@pytest.mark.parametrize("during", [name for name in PHASES if name != "discharged"])
def test_a_well_child_raises_nothing(during, all_rules):
    story = admitted(), readings(0, 20), phase(20, during), readings(20, 50, during)

    assert scored(*story, using=all_rules).rows("alerts") == []


@pytest.mark.parametrize(("danger", "during"), TESTED)
def test_a_danger_alerts_in_just_the_phases_that_watch_for_it(danger, during, all_rules):
    tables = endangered(danger, during, using=all_rules)

    assert minutes(tables)[ONSET + 8]["phase"] == during
    ends = [end for _, end in episodes(tables, rule_of(danger))]
    assert ends == ([None] if CELLS[danger, during] else [])


@pytest.mark.parametrize(("danger", "first", "then"), list(changes_of_phase()))
def test_declaring_a_phase_ends_just_the_episodes_that_it_does_not_watch_for(
    danger, first, then, all_rules
):
    now = ONSET + DANGERS[danger].lasts_min
    going_on = readings(now, now + 5, then, **DANGERS[danger].changes)
    tables = endangered(danger, first, phase(now, then), going_on, using=all_rules)

    [(_, end)] = episodes(tables, rule_of(danger))
    assert end == (None if CELLS[danger, then] else now + 1)
