import re
from collections import Counter

import pytest

from oxywatch.formats.vocabulary.codes import CODES, MEANINGS, SOURCES, meaning_of, plain_code
from oxywatch.monitor.signals import SIGNALS


def test_every_code_has_one_meaning_and_a_source():
    names = Counter(plain_code(name, c.system) for c in CODES for name in (c.code, *c.names))
    twice = {name for (name, _), count in names.items() if count > 1}
    named = {(m.signal, m.of, m.in_a_gas, m.among_vitals) for m in MEANINGS}

    assert twice == set()
    assert {code.source for code in CODES} == SOURCES.keys()
    assert {name for row in named for name in row} <= {"", *SIGNALS}


def test_every_loinc_code_has_the_right_check_digit():
    def luhn(digits):
        doubled = (int(d) * (2 - at % 2) for at, d in enumerate(reversed(digits)))
        return -sum(n // 10 + n % 10 for n in doubled) % 10

    codes = [re.fullmatch(r"(\d+)-(\d)", code.code) for code in CODES if code.system == "LN"]
    assert [code[0] for code in codes if luhn(code[1]) != int(code[2])] == []


@pytest.mark.parametrize(
    ("code", "system", "signal"),
    [
        ("0002-F1D4", "MDIL", "spo2_post_pct"),
        ("160300", "urn:iso:std:iso:11073:10101", "spo2_post_pct"),
        ("NOM_PULS_OXIM_SAT_O2_PRE_DUCTAL", "", "spo2_pre_pct"),
        ("NOM_TEMP_VESICAL", "", "temp_c"),
        ("MDC_TEMP_RECT", "MDC", "temp_c"),
        ("0002-f0bf", "MDIL", "map_mmhg"),
        ("8400-4", "http://loinc.org", "atrial_mmhg"),
        ("NOM_PRESS_BLD_ART_PULM_MEAN", "", None),
        ("150019", "MDC", None),
        ("2520-5", "LN", None),
        ("101", "", None),
    ],
)
def test_a_code_is_known_by_number_and_by_reference_name(code, system, signal):
    assert getattr(meaning_of(code, system), "signal", None) == signal


def test_a_line_is_preferred_to_a_cuff():
    femoral, cuff = (meaning_of(f"NOM_PRESS_BLD_{kind}_MEAN") for kind in ("ART_FEMORAL", "NONINV"))
    assert femoral.rank < cuff.rank
