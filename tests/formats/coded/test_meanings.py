"""Each value reaches its own signal, or is named."""

import pytest

from tests.formats.coded.senders import coded, from_fhir, from_hl7, measured, observed, obx, oru

HR = obx("8867-4^^LN", 131, "/min")
PH = obx("2746-6^^LN", 7.31)
VITAL = [{"coding": [{"code": "vital-signs"}]}]


@pytest.mark.parametrize(
    ("code", "site", "unit", "signal"),
    [
        ("8478-0^^LN", "", "mmHg", "map_mmhg"),
        ("8478-0^^LN", "^Left radial artery", "mmHg", "map_mmhg"),
        ("8478-0^^LN^8400-4^^LN", "", "mmHg", "atrial_mmhg"),
        ("8478-0^^LN", "^Left atrium", "mmHg", "atrial_mmhg"),
        ("CVP^Central venous mean^L^8478-0^^LN", "", "mmHg", "cvp_mmhg"),
        ("8478-0^^LN^150047^^MDC", "", "mmHg", None),
        ("8478-0^^LN^150199^^MDC", "", "mmHg", None),
        ("8478-0^^LN", "81040000^^SCT", "mmHg", None),
        ("8480-6^^LN", "^Right ventricle", "mmHg", None),
        ("8480-6^^LN", "^Left atrium", "mmHg", None),
        ("8480-6^Systolic blood pressure^LN", "", "mmHg", "sbp_mmhg"),
        ("150019^^MDC", "", "mmHg", None),
        ("150019^^MDC^8478-0^^LN", "", "mmHg", "map_mmhg"),
        ("150019^Invasive pressure 2^MDC", "", "mmHg", None),
        ("150019^ART mean^MDC", "", "mmHg", "map_mmhg"),
        ("8480-6^^LN^72313002^^SCT", "", "mmHg", "sbp_mmhg"),
        ("150036^^MDC", "", "mmHg", None),
        ("TMP^Temperature^L^8310-5^^LN", "", "Cel", "temp_c"),
        ("8310-5^^LN", "^Urinary bladder", "Cel", "temp_c"),
        ("TSK^Toe temp^L^8310-5^^LN", "", "Cel", None),
        ("8310-5^^LN^60955-2^^LN", "", "Cel", None),
        ("8310-5^^LN^250124002^^SCT", "", "Cel", None),
        ("8310-5^^LN", "^Knee", "Cel", None),
        ("59408-5^^LN^59418-4^^LN", "", "%", "spo2_post_pct"),
        ("59408-5^SpO2 pre-ductal^LN", "", "%", "spo2_pre_pct"),
        ("150324^^MDC^59408-5^^LN", "", "%", "spo2_pct"),
        ("2708-6^SpO2, postductal^LN", "", "%", "spo2_post_pct"),
        ("150688^^MDC", "", "%", "nirs_cerebral_pct"),
        ("150688^^MDC", "^Left forehead", "%", "nirs_left_pct"),
        ("150688^^MDC", "^Left flank", "%", "nirs_somatic_pct"),
        ("151708^^MDC", "", "mmHg", "etco2_mmhg"),
        ("LAC^Lactate^L^2524-7^^LN", "", "mmol/L", "lactate_mmol_l"),
        ("LAC^Lactate^L", "", "mmol/L", "lactate_mmol_l"),
        ("LAC^Lactate^L^2520-5^^LN", "", "mmol/L", None),
        ("LAC^Lactate^L^99999-3^^LN", "", "mmol/L", None),
        ("LAC^Lactate, pleural^L", "", "mmol/L", None),
        ("8478-0^^LN^X1^PAPm^L", "", "mmHg", None),
        ("8478-0^^LN^X1^CPP^L", "", "mmHg", None),
        ("8478-0^^LN^X1^IAP bladder^L", "", "mmHg", None),
        ("8478-0^^LN^X1^P2 ART^L", "", "mmHg", "map_mmhg"),
        ("59408-5^SpO2 (Masimo SET)^LN", "", "%", "spo2_pct"),
        ("8310-5^Perioperative temperature^LN", "", "Cel", "temp_c"),
        ("8480-6^^LN^PAPs^^L", "", "mmHg", None),
        ("8478-0^^LN^X1^ABPm^L", "", "mmHg", "map_mmhg"),
        ("8478-0^^LN^X1^CVPm^L", "", "mmHg", "cvp_mmhg"),
        ("8478-0^^LN^X1^LAPm^L", "", "mmHg", "atrial_mmhg"),
        ("150344^Tperiph^MDC", "", "Cel", None),
        ("150344^Tmyo^MDC", "", "Cel", None),
        ("150344^Hauttemperatur^MDC", "", "Cel", None),
        ("150344^SkinTemp^MDC", "", "Cel", None),
        ("150344^Temp2 set point^MDC", "", "Cel", None),
        ("150344^Trect^MDC", "", "Cel", "temp_c"),
        ("150456^^MDC", "^Left foot", "%", "spo2_pct"),
        ("150688^rSO2 L^MDC", "", "%", "nirs_left_pct"),
        ("150456^SpO2 low alarm limit^MDC", "", "%", None),
        ("150039^MAP target^MDC", "", "mmHg", None),
        ("8867-4^Pacemaker set rate^LN", "", "/min", None),
        ("8867-4^^LN^8873-2^Heart rate 24 hour maximum^LN", "", "/min", None),
        ("3150-0^FiO2 sweep gas^LN", "", "%", None),
        ("11557-6^Transcutaneous pCO2^LN", "", "mmHg", None),
        ("718-7^Plasma free Hb^LN", "", "g/dL", None),
    ],
)
def test_the_most_specific_code_or_site_decides_by_either_route(tmp_path, code, site, unit, signal):
    parts, (site_code, site_text, *_) = code.split("^"), f"{site}^".split("^")
    systems = {"LN": "http://loinc.org", "SCT": "http://snomed.info/sct"}
    codings = [
        {"code": c, "display": text, "system": systems.get(system, system)}
        for c, text, system in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]
    place = {"text": site_text, "coding": [{"code": site_code}]}
    resource = observed("", 33, unit, code={"coding": codings}, bodySite=place)
    routes = [from_hl7(tmp_path, oru(0, obx(code, 33, unit, site=site)))]
    if code != "LAC^Lactate^L":  # only HL7's analysers are known by their own names
        routes.append(from_fhir(tmp_path, resource))

    for found in routes:
        assert measured(found) == ([{signal: 33}] if signal else [])
        assert ("not used" in found.said) == (signal is None)


@pytest.mark.parametrize(
    ("whole", "expected"),
    [
        ("LN:85354-9", {"sbp_mmhg": 31, "map_mmhg": 17}),
        ("LN:85354-9 MDC:150032", {"sbp_mmhg": 31, "map_mmhg": 17}),
        ("SCT:75367002 LN:60988-3", {"atrial_mmhg": 17}),
        ("SCT:75367002 MDC:150044", None),
        ("SCT:75367002 SCT:252076005", None),
    ],
)
def test_a_panel_says_where_its_components_were_measured(tmp_path, whole, expected):
    parts = [coded("LN:8480-6", 31, "mm[Hg]"), coded("LN:8478-0 SCT:6797001", 17, "mm[Hg]")]
    found = from_fhir(tmp_path, observed(whole, component=parts))

    assert measured(found) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("rows", "order", "expected"),
    [
        ([obx("2708-6^^LN", 64, "%")], "8716-3^^LN", [{"spo2_pct": 64}]),
        ([HR, obx("2708-6^^LN", 64, "%")], "", [{"hr_bpm": 131, "spo2_pct": 64}]),
        ([obx("2708-6^^LN", 64, "%")], "", [{"site": "arterial", "so2_pct": 64}]),
        ([obx("97549-0^^LN", 58, "%")], "", [{"svo2_pct": 58}]),
        ([PH, obx("97549-0^^LN", 58, "%")], "", [{"site": "other", "ph": 7.31, "so2_pct": 58}]),
        (
            [PH, obx("19224-5^^LN", 58, "%")],
            "",
            [{"site": "mixed_venous", "ph": 7.31, "so2_pct": 58}],
        ),
        (
            [obx("2713-6^^LN", 61, "%"), obx("2711-0^^LN", 58, "%")],
            "",
            [{"site": "other", "so2_pct": 58}],
        ),
    ],
)
def test_a_saturation_is_a_gas_or_a_vital_sign_by_its_company(tmp_path, rows, order, expected):
    assert measured(from_hl7(tmp_path, oru(0, *rows, order=order))) == expected


def test_in_fhir_too_a_saturation_goes_by_its_company(tmp_path):
    found = from_fhir(
        tmp_path,
        observed("LN:2708-6", 64, "%", category=VITAL),
        observed("LN:2708-6", 65, "%", 1, id="s"),
        observed("LN:85353-1", minute=1, hasMember=[{"reference": "Observation/s"}]),
        observed("LN:2746-6", 7.31, minute=2),
        observed("LN:97549-0", 58, "%", 2),
        observed("LN:2746-6", 7.32, minute=3),
        observed("LN:19224-5", 57, "%", 3),
        observed("LN:2524-7", 4, "mmol/L", 3),
    )

    assert measured(found) == [
        {"spo2_pct": 64},
        {"spo2_pct": 65},
        {"site": "other", "ph": 7.31, "so2_pct": 58},
        {"site": "mixed_venous", "ph": 7.32, "so2_pct": 57, "lactate_mmol_l": 4},
    ]


def test_a_venous_code_for_hb_does_not_unsettle_an_arterial_gas(tmp_path):
    specimen = {"specimen": {"reference": "Specimen/4"}}
    by_hl7 = from_hl7(tmp_path, oru(0, obx("2744-1^^LN", 7.3), obx("30350-3^^LN", 9, "g/dL")))
    analytes = observed("LN:2744-1", 7.3, **specimen), observed("LN:30350-3", 9, "g/dL", **specimen)

    for found in (by_hl7, from_fhir(tmp_path, *analytes)):
        assert measured(found) == [{"site": "arterial", "ph": 7.3, "hb_g_dl": 9}]


def test_a_monitors_arterial_and_venous_gases_stay_two(tmp_path):
    rows = obx("0002-7004^^MDIL", 7.4), obx("0002-7034^^MDIL", 7.3)
    found = from_hl7(tmp_path, oru(0, *rows))

    assert {event["site"]: event["ph"] for event in found.events} == {"arterial": 7.4, "other": 7.3}


@pytest.mark.parametrize("specimen", ["CSF", "PLR&Pleural fluid", "Urine"])
def test_other_fluids_are_not_blood(tmp_path, specimen):
    by_hl7 = from_hl7(tmp_path, oru(0, obx("32693-4^^LN", 8, "mmol/L"), specimen=specimen))
    by_fhir = from_fhir(
        tmp_path, observed("LN:32693-4", 8, "mmol/L", specimen={"display": specimen})
    )

    for found in (by_hl7, by_fhir):
        assert (found.events, "(not of blood) not used: 'LN|32693-4'" in found.said) == ([], True)


def test_a_ventilators_mode_is_no_quality_control(tmp_path):
    found = from_hl7(tmp_path, oru(0, obx("pH^M", 7.2), specimen="Arterial^^Pressure Control"))

    assert found.values("ph") == [7.2]


@pytest.mark.parametrize(
    "marks",
    [{"flag": flag} for flag in ("INV", "QUES", "CAL", "TEST", "EARLY", "H~cal", "NAV^^HL70078")]
    + [{"status": "X"}],
)
def test_a_flagged_obx_costs_only_itself_and_is_named(tmp_path, marks):
    found = from_hl7(tmp_path, oru(0, HR, obx("150039^^MDC", 3, "mmHg", **marks)))

    assert measured(found) == [{"hr_bpm": 131}]
    assert "codes (flagged as" in found.said


def test_a_question_mark_or_a_flagged_device_leaves_a_vital_sign_out(tmp_path):
    rows = (
        obx("69854^^MDC", "", channel="1.4.0.0", flag="CAL", status="X"),
        obx("150039^^MDC", 3, "mmHg", "1.4.1.1"),
        obx("150087^^MDC", 8, "mmHg", "1.40.1.1", flag="H"),
        obx("150456^^MDC", "?41", "%"),
    )

    assert measured(from_hl7(tmp_path, oru(0, *rows))) == [{"cvp_mmhg": 8}]


@pytest.mark.parametrize(
    "marks",
    [
        {"interpretation": [{"coding": [{"code": "questionable"}]}]},
        {"interpretation": [{"coding": [{"code": "calibration-ongoing"}]}]},
        {"meta": {"security": [{"code": "UNRELIABLE"}]}},
        {"meta": {"tag": [{"code": "test-data"}]}},
        {"interpretation": [{"coding": [{"code": ">"}]}]},
    ],
)
def test_a_flagged_observation_is_left_out_with_its_components(tmp_path, marks):
    part = coded("LN:8480-6", 4, "mm[Hg]")
    panel = observed("LN:85354-9", component=[part | marks], meta=marks.get("meta", {}))
    sound = observed("LN:8867-4", 131, interpretation=[{"coding": [{"code": "H"}]}])
    found = from_fhir(tmp_path, observed("LN:8478-0", 3, "mm[Hg]", **marks), panel, sound)

    assert measured(found) == [{"hr_bpm": 131}]
    assert "flagged as" in found.said or "beyond the device's range" in found.said


def test_mindrays_older_dialect_is_read_and_its_numbers_mean_nothing_elsewhere(tmp_path):
    rows = [
        obx("51^Weight", 3.4),
        obx("101^HR", "-100", channel="2101"),
        obx("161^PR", 152, channel="2103"),
        obx("200^T1", 36.4, channel="2104"),
        obx("201^T2", 29, channel="2104"),
        obx("172^Mean", 44, channel="2105"),
        obx("504^PA-Mean", 19, channel="2117"),
        obx("566^CVP-Mean", 9, channel="2118"),
    ]
    found = from_hl7(tmp_path, *(oru(minute, *rows, sender="Mindray") for minute in (0, 1)))
    signs = {"hr_bpm": 152, "temp_c": 36.4, "map_mmhg": 44, "cvp_mmhg": 9}

    assert measured(found) == [{"weight_kg": 3.4}, signs, signs]
    assert "'PDS|504@2117 PA-Mean' (2)" in found.said
    assert from_hl7(tmp_path, oru(0, obx("101^Sodium", 140))).events == []


def test_a_reference_name_serves_where_its_number_is_not_known(tmp_path):
    found = from_hl7(tmp_path, oru(0, obx("0^MDC_PRESS_BLD_ART_FEMORAL_MEAN^MDC", 41, "mmHg")))

    assert measured(found) == [{"map_mmhg": 41}]


def test_a_waveform_is_skipped_and_costs_no_refusal(tmp_path):
    found = from_hl7(tmp_path, oru(0, HR, "OBX||NA|150084^^MDC||4^5^7^6"))

    assert (measured(found), found.reasons) == ([{"hr_bpm": 131}], [])


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (obx("150344^^MDC", 29, "Cel", "Skin"), []),
        (obx("150688^^MDC", 29, "%", "Right"), [{"nirs_right_pct": 29}]),
        (obx("150456^^MDC", "96~68", "%"), []),
    ],
)
def test_a_channels_words_count_and_a_repeated_value_is_refused(tmp_path, row, expected):
    found = from_hl7(tmp_path, oru(0, row))

    assert measured(found) == expected
    assert expected or "not used" in found.said or found.reasons


@pytest.mark.parametrize(
    ("kind", "members"), [("DiagnosticReport", "result"), ("Observation", "hasMember")]
)
@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        ("Gas panel - Arterial blood", "11558-4", [{"site": "arterial", "ph": 7.1}]),
        ("Gas panel - Arterial blood", "2746-6", [{"site": "other", "ph": 7.1}]),
        ("Arterial or venous gas", "11558-4", [{"ph": 7.1}]),
        ("Pleural fluid panel", "11558-4", []),
    ],
)
def test_a_report_or_panel_describes_its_members(tmp_path, kind, members, name, code, expected):
    whole = {
        "resourceType": kind,
        "code": {"text": name},
        members: [{"reference": "Observation/a"}],
    }

    assert measured(from_fhir(tmp_path, whole, observed(f"LN:{code}", 7.1, id="a"))) == expected


def test_a_set_fio2_is_the_fio2(tmp_path):
    found = from_hl7(tmp_path, oru(0, obx("3150-0^FiO2 setting^LN", 40, "%")))

    assert measured(found) == [{"fio2": 0.4}]


@pytest.mark.parametrize(
    ("note", "specimen", "is_blood"),
    [
        ("CSF", "", False),
        ("Specimen: CSF", "", False),
        ("Pleural fluid sample.", "", False),
        ("Run twice. Sample type = left pleural fluid, cloudy", "", False),
        ("Specimen: CSF", "Arterial", True),
        ("Pressure Control", "", True),
        ("After fluid bolus", "", True),
        ("Sent with blood cultures, urine, CSF", "", True),
        ("Sample: after pleural fluid was drained", "", True),
        ("CSF sample to follow", "", True),
        ("Cardioplegia", "", True),
    ],
)
def test_a_note_may_name_the_specimen_but_a_mention_does_not(tmp_path, note, specimen, is_blood):
    found = from_hl7(tmp_path, oru(0, obx("pH^M", 7.1), f"NTE|1||{note}", specimen=specimen))

    assert found.values("ph") == [7.1] * is_blood
    assert ("not of blood" in found.said) != is_blood


@pytest.mark.parametrize(
    ("code", "unit", "signal"),
    [
        ("PH^Phase^99ZED", "", None),
        ("PH^Phase", "", None),
        ("PH^^99ZED", "", None),
        ("LAC^Left atrial catheter^L", "mmol/L", None),
        ("PH", "", "ph"),
        ("pH^^L", "", "ph"),
        ("PH^Blood pH^99ZED", "", "ph"),
        ("LAC^Lactate^L", "mmol/L", "lactate_mmol_l"),
        ("THB^Total haemoglobin^L", "g/dL", "hb_g_dl"),
    ],
)
def test_a_private_code_is_an_analyte_only_if_its_label_agrees(tmp_path, code, unit, signal):
    found = from_hl7(tmp_path, oru(0, obx(code, 7, unit)))

    assert measured(found) == ([{signal: 7}] if signal else [])
    assert ("not used" in found.said) == (signal is None)
