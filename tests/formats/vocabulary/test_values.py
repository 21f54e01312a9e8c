"""One reading of numbers, units, zeros and specimens, whichever file brings them."""

import json

import pytest

from oxywatch.errors import InputError
from oxywatch.formats.vocabulary.values import value_of
from oxywatch.monitor.sites import site_of, unusable
from tests.formats.files import convert, written

T0 = "2027-01-04T08:00:00Z"
UNITS = [
    ("hb_g_dl", "11", "g%", 11),
    ("hb_g_dl", "110", "264192", 11),
    ("hct_pct", "0.33", "L/L", 33),
    ("hct_pct", "33", "%PCV", 33),
    ("hct_pct", "33", "0004-04e0", 33),
    ("hr_bpm", "150", "{H.B.}/min", 150),
    ("hr_bpm", "150", "264672", 150),
    ("hr_bpm", "150", "MDC_DIM_BEAT_PER_MIN", 150),
    ("mean_airway_cmh2o", "10", "mbar", 1000 / 98.0665),
    ("mean_airway_cmh2o", "10", "265986", 1000 / 98.0665),
    ("mean_airway_cmh2o", "10", "cm[H2O]", 10),
    ("cvp_mmhg", "10", "cmH₂O", 980.665 / 133.322),
    ("po2_mmhg", "100", "hPa", 10_000 / 133.322),
    ("weight_kg", "3200", "263872", 3.2),
    ("weight_kg", "3,2", "263875", 3.2),
    ("temp_c", "98.6", "[degF]", 37),
]


@pytest.mark.parametrize(("signal", "text", "unit", "expected"), UNITS)
def test_a_unit_means_the_same_from_a_device_and_in_a_table(tmp_path, signal, text, unit, expected):
    label = "Pmean" if signal == "mean_airway_cmh2o" else signal.partition("_")[0]
    table = written(tmp_path / "a.csv", "Time;Parameter;Value;Unit", f"{T0};{label};{text};{unit}")

    assert value_of(signal, text, unit) == pytest.approx(expected, abs=0.001)
    assert convert(table).values(signal) == [pytest.approx(expected, abs=0.001)]


@pytest.mark.parametrize(
    ("signal", "text", "expected", "said"),
    [
        ("lactate_mmol_l", ">20", 20, ""),
        ("lactate_mmol_l", "≥ 15,5", 15.5, ""),
        ("lactate_mmol_l", "<0.3", None, "beyond the device's range"),
        ("po2_mmhg", ">600", None, "beyond the device's range"),
        ("spo2_pct", "(75)", None, "unreliable"),
        ("ph", "<6.8", 6.8, ""),
        ("lactate_mmol_l", "9.1 HH", 9.1, ""),
        ("ph", "7,352", 7.352, ""),
        ("map_mmhg", "60/40", None, "not a number"),
        ("hr_bpm", "0", 0, ""),
        ("cvp_mmhg", "0", 0, ""),
        ("spo2_pct", "0", None, ""),
        ("lactate_mmol_l", "0", None, ""),
    ],
)
def test_bounds_brackets_commas_and_zeros_agree_by_every_route(
    tmp_path, signal, text, expected, said
):
    kind = "gas" if signal in ("lactate_mmol_l", "po2_mmhg", "ph") else "vitals"
    event = json.dumps({"type": kind, "time": T0, signal: text})
    files = (
        written(tmp_path / "a.csv", f"Time;{signal}", f"{T0};{text}"),
        written(tmp_path / "a.jsonl", event),
    )

    for found in map(convert, files):
        assert found.values(signal) == ([] if expected is None else [expected])
        assert said in found.said
    unit = {"lactate_mmol_l": "mmol/L"}.get(signal, "")
    if said:
        with pytest.raises(InputError, match=said):
            value_of(signal, text, unit)
    else:
        assert value_of(signal, text, unit) == expected


def test_a_pressure_that_stays_at_zero_has_no_transducer_but_a_heart_may_stop(tmp_path):
    cvp = [4, 0, 3, 0, 0, 0, 0, 0]
    rows = (f"2027-01-04T08:0{n}:00Z,0,{value}" for n, value in enumerate(cvp))
    found = convert(written(tmp_path / "a.csv", "Time,HR,CVP", *rows))

    assert (found.values("hr_bpm"), found.values("cvp_mmhg")) == ([0] * 8, [4, 0, 3])
    assert "'CVP' (5)" in found.said


@pytest.mark.parametrize(
    ("words", "site"),
    [
        ("Arterial line", "arterial"),
        ("A-line", "arterial"),
        ("UAC", "arterial"),
        ("A", "arterial"),
        ("Blood, mixed venous", "mixed_venous"),
        ("gemischtvenös", "mixed_venous"),
        ("Central venous (SVC)", "svc"),
        ("Central line", "other"),
        ("Arterial, pre-membrane", "other"),
        ("Jugular bulb", "other"),
        ("Coronary sinus", "other"),
        ("Left atrium", "other"),
        ("SVC, by the internal jugular", "svc"),
        ("Arterialised capillary", "other"),
    ],
)
def test_a_site_is_the_same_in_a_message_and_in_a_cell(tmp_path, words, site):
    table = written(tmp_path / "a.csv", "Time;Site;pH", f"{T0};{words};7.3")

    assert [site_of(words)] == convert(table).values("site") == [site]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("Lactate CSF", "not blood"),
        ("Pleural fluid", "not blood"),
        ("Urine", "not blood"),
        ("258450006", "not blood"),
        ("Perfusate", "not blood"),
        ("Cell saver", "not blood"),
        ("Fetal scalp", "not blood"),
        ("Arterial, after PRBC", None),
        ("Packed cell volume", None),
        ("Control level 2", "quality-control"),
        ("QC1", "quality-control"),
        ("Arterial, Pressure Control", None),
        ("Arterial, volume-control 40%", None),
        ("Arterial, poor quality", None),
    ],
)
def test_other_fluids_and_controls_are_no_patients_blood(tmp_path, words, reason):
    wide = ["Time;Specimen;Lactate (mmol/L)", f"{T0};{words};9"]
    long = ["Time;Test;Result", f"{T0};Specimen;{words}", f"{T0};Lactate (mmol/L);9"]

    assert reason in unusable(words) if reason else unusable(words) is None
    for lines in (wide, long):
        found = convert(written(tmp_path / "a.csv", *lines))
        assert found.values("lactate_mmol_l") == ([] if reason else [9])
        assert (reason or "") in found.said
