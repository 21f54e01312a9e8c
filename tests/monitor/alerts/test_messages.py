"""What an alert says: the value that raised it, and the limit that applied."""

import pytest

from tests.monitor.alerts.courses import TABLED, endangered, rule_of
from tests.stories import alerts

# For the infant and the dangers of courses.py. A flow index of 2 delivers 268, which is 29% below
# the 375 of 2.8, and the target is about 94 / 0.35.
# A NIRS of 60 is 25% below its baseline of 80.
SAYS = [
    ("o2_supply_low", "bypass", "DO2i is 214, below the 269 mL/min/m² that demand needs at 37.0"),
    ("o2_supply_falling", "bypass", "DO2i has fallen 29% in about 10 minutes"),
    ("o2_uptake_rising", "bypass", "Extraction has risen 48% in about 10 minutes, to 0.37, more"),
    ("o2_extraction_rising", "bypass", "Extraction has risen 48% in about 10 minutes, to 0.37. Hb"),
    ("o2_uptake_low", "bypass", "Uptake is 60% below this child's demand, though SvO2 is 90%."),
    ("ecmo_flow_low", "ecmo", "ECMO flow is 1.10 L/min/m², below 1.2 L/min/m²."),
    ("temp_probe_loose", "bypass", "Temperature reads 24.0 °C, so its probe may have fallen out."),
    ("o2_svo2_low", "bypass", "SvO2 is 58%, below 60%."),
    ("o2_wean_svo2_low", "post_bypass", "SvO2 is 58%, below 60%. The heart may not be coping"),
    ("o2_do2i_low", "bypass", "DO2i is 268 mL/min/m², below 280 mL/min/m²."),
    ("pump_stopped", "bypass", "Pump flow has stopped, and neither arrest nor weaning"),
    ("spo2_low", "icu", "SpO2 is 88%, below 90%."),
    ("spo2_low", "bypass", "SpO2 is 88%, below 90%."),
    ("sao2_low", "bypass", "SaO2 is 88%, below 90%."),
    ("svo2_low", "icu", "SvO2 is 53%, below 55%."),
    ("map_low", "icu", "MAP is 38 mmHg, below 40 mmHg."),
    ("bypass_map_low", "bypass", "MAP is 33 mmHg, below 35 mmHg."),
    ("map_high", "icu", "MAP is 103 mmHg, above 100 mmHg."),
    ("glenn_pressure_high", "icu", "Glenn pressure is 19 mmHg, above 18 mmHg."),
    ("nirs_low", "icu", "Cerebral NIRS is 48%, below 50%."),
    ("nirs_drop", "icu", "The fall in cerebral NIRS from baseline is 25%, above 20%."),
    ("lactate_high", "icu", "Lactate is 4.3 mmol/L, above 4 mmol/L."),
    ("ph_low", "icu", "pH is 7.18, below 7.2."),
    ("ph_high", "icu", "pH is 7.62, above 7.6."),
    ("pco2_high", "icu", "PCO2 is 72 mmHg, above 70 mmHg."),
    ("pco2_low", "icu", "PCO2 is 20 mmHg, below 22 mmHg."),
    ("pao2_low", "icu", "PaO2 is 48 mmHg, below 50 mmHg."),
    ("arterial_so2_low", "icu", "Arterial saturation is 83%, below 85%."),
    ("venous_so2_low", "icu", "Venous saturation is 48%, below 50%."),
    ("hb_low", "icu", "Hb is 6.8 g/dL, below 7 g/dL."),
    ("spo2_high", "icu", "SpO2 is 100%, above 99%."),
    ("hr_low", "icu", "Heart rate is 78/min, below 80/min."),
    ("hr_high", "icu", "Heart rate is 192/min, above 190/min."),
    ("cvp_high", "icu", "CVP is 17 mmHg, above 16 mmHg."),
    ("atrial_pressure_high", "icu", "Atrial pressure is 16 mmHg, above 15 mmHg."),
    ("nirs_somatic_low", "icu", "NIRS somatic is 43%, below 45%."),
    ("temp_high", "icu", "Temperature is 38.7 °C, above 38.5 °C."),
    ("temp_low", "icu", "Temperature is 34.8 °C, below 35 °C."),
    ("outlet_temp_high", "bypass", "Arterial outlet is 37.3 °C, above 37 °C."),
    ("temp_gradient", "bypass", "The outlet-to-inlet gradient is 10.5 °C, above 10 °C."),
    ("rewarming_gradient", "bypass", "The rewarming gradient is 4.5 °C, above 4 °C."),
    ("feed_stale", "bypass", "No new value from the bedside for 3 minutes"),
    ("feed_stale/pump", "bypass", "No new value from the pump for 3 minutes"),
    ("spo2_lost", "icu", "No SpO2 for 3 minutes"),
    ("hr_lost", "icu", "No heart rate for 3 minutes"),
    ("map_lost", "icu", "No MAP for 3 minutes"),
    ("nirs_lost", "icu", "No NIRS left for 3 minutes"),
    ("nirs_somatic_lost", "icu", "No NIRS somatic for 3 minutes"),
    ("supply_unknown", "bypass", "Supply cannot be judged: no SaO2."),
    ("svo2_implausible", "bypass", "SvO2 reads at or above SaO2"),
    ("size_implausible", "icu", "Weight 70 kg does not fit a length of 65 cm."),
    ("bypass_lapsed", "bypass", "Bypass was taken as over after 60 minutes without flow."),
    ("arrest_long", "arrest", "Supply alerts have been off for 41 minutes of declared arrest."),
    (
        "cerebral_perfusion_long",
        "cerebral_perfusion",
        "Supply alerts have been off for 91 minutes of declared cerebral perfusion.",
    ),
    ("flow_undeclared", "arrest", "Flow is 2.8 L/min/m², yet supply alerts are off."),
    ("clock_ahead", "icu", "Flow index, Hb, SaO2, SvO2,"),
]


def test_the_table_has_every_rule():
    assert {rule_of(danger) for danger, _, _ in SAYS} == TABLED


@pytest.mark.parametrize(("danger", "during", "opening"), SAYS, ids=[row[0] for row in SAYS])
def test_an_alert_says_what_is_wrong(danger, during, opening, all_rules):
    [alert] = alerts(endangered(danger, during, using=all_rules), rule_of(danger))

    assert alert["message"].startswith(opening)
