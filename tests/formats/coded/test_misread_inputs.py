"""Inputs in the shapes of public samples, where they lie beside the repository."""

import pytest

from tests.formats.coded.senders import measured
from tests.formats.files import convert
from tests.places import SHARED
from tests.stories import at

GAS = {"site": "arterial", "ph": 7.18, "pco2_mmhg": 41, "po2_mmhg": 62}
NEWBORN = {"hr_bpm": 140, "map_mmhg": 28, "temp_c": 39.4}
EXPECTED = {
    "fhir_atrial_as_map.json": [{"map_mmhg": 70, "atrial_mmhg": 7}],
    "fhir_lactate_2519.json": [{"site": "other", "lactate_mmol_l": 9}],
    "fhir_myocardial_temp.json": [{"temp_c": 32}],
    "fhir_postductal.json": [{"spo2_post_pct": 62}],
    "hr_twice.hl7": [{"hr_bpm": 185}],
    "loinc_dropped.hl7": [
        GAS | {"lactate_mmol_l": 9.1, "hb_g_dl": 7.2, "so2_pct": 86, "hct_pct": 22}
    ],
    "mindray_pds.hl7": [{"hr_bpm": 140, "spo2_pct": 71, "map_mmhg": 32}],
    "obx8_flags.hl7": [],
    "philips_neonatal.hl7": [NEWBORN | {"spo2_pre_pct": 88, "spo2_post_pct": 66}],
    "pulse_codes.hl7": [{"hr_bpm": 63, "spo2_pct": 96}],
    "spo2_as_2708.hl7": [{"hr_bpm": 150, "spo2_pct": 62}],
    "two_spo2.hl7": [{"spo2_pct": 96}],
}


@pytest.mark.skipif(not (SHARED / "cases").is_dir(), reason="no such inputs beside the repo")
@pytest.mark.parametrize("name", EXPECTED)
def test_each_gives_its_right_values(tmp_path, name):
    data = (SHARED / "cases" / name).read_bytes()
    (tmp_path / name).write_bytes(data.replace(b'"NOW"', f'"{at(0)}"'.encode()))
    found = convert(tmp_path / name)

    assert (measured(found), found.recording.failures) == (EXPECTED[name], [])
