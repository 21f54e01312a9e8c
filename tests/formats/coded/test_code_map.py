import tomllib

import pytest
from typer.testing import CliRunner

from oxywatch.cli.main import app
from tests.formats.coded.senders import from_fhir, from_hl7, measured, observed, obx, oru
from tests.formats.files import KEYED

ROWS = (
    obx("150344^^MDC", 27, "Cel", "1"),
    obx("150344^^MDC", 37, "Cel", "2"),
    obx("N1^Brain^99ZED", 61, "%", "L"),
    obx("N1^Brain^99ZED", 44, "%", "R"),
    obx("P9^Line 9^99ZED", 2, "ZED-KPA"),
    obx("SAT^^99ZED", 48),
    obx("RR^Breaths^99ZED", 30),
)
MAP = """
[codes]
"MDC|150344@2" = "temp_c"
"99ZED|N1@L" = "nirs_left_pct"
"n1@r" = "nirs_right_pct"
P9 = { signal = "glenn_mmhg", unit = "kPa" }
SAT = { signal = "so2_pct", site = "svc" }
RR = "ignore"
"""


def mapped(folder, text):
    (folder / "map.toml").write_text(text)
    return folder / "map.toml"


def drafted(path, *options):
    result = CliRunner().invoke(app, ["draft-map", str(path), *options], env=KEYED)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_map_assigns_codes_and_channels(tmp_path):
    found = from_hl7(tmp_path, oru(0, *ROWS), map=mapped(tmp_path, MAP))
    glenn_mmhg = pytest.approx(2 * 760 / 101.325, abs=0.001)

    assert measured(found) == [
        {"temp_c": 37, "glenn_mmhg": glenn_mmhg, "nirs_left_pct": 61, "nirs_right_pct": 44},
        {"site": "svc", "so2_pct": 48},
    ]
    assert "RR" not in found.said


def test_with_no_map_each_skipped_code_is_counted(tmp_path):
    said = from_hl7(tmp_path, oru(0, *ROWS), oru(1, ROWS[2])).said

    assert "'99ZED|N1@L Brain' (2), '99ZED|N1@R Brain' (1)" in said


@pytest.mark.parametrize("route", ["hl7", "json"])
def test_a_draft_changes_nothing_until_it_is_edited(tmp_path, route):
    def read(**options):
        if route == "hl7":
            return from_hl7(tmp_path, oru(0, *ROWS[:3]), **options)
        skin = observed("LN:8310-5", 30, "Cel", bodySite={"text": "Skin"})
        resources = observed("LN:8310-5", 27, "Cel"), skin, observed("urn.zed:N1", 61, "%")
        return from_fhir(tmp_path, *resources, **options)

    unmapped, draft = read(), drafted(tmp_path / f"feed.{route}")
    assert (tomllib.loads(draft)["version"], "61" in draft) == (1, False)
    assert list(tomllib.loads(draft)["codes"].values()) == ["ignore"]
    assert read(map=mapped(tmp_path, draft)).events == unmapped.events

    edited = mapped(tmp_path, draft.replace('= "ignore"', '= "nirs_left_pct"'))
    assert measured(read(map=edited)) == [{"temp_c": 27, "nirs_left_pct": 61}]
    again = drafted(tmp_path / f"feed.{route}", "--map", str(edited))
    assert tomllib.loads(again) == tomllib.loads(edited.read_text())


def test_a_spreadsheets_map_may_be_given_beside_hl7(tmp_path):
    columns = mapped(tmp_path, 'version = 1\nsite = "svc"\n[columns]\nPulse = "hr_bpm"')

    assert from_hl7(tmp_path, oru(0, obx("pH^M", 7.3)), map=columns).values("site") == ["svc"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("version = 2", "needs a newer oxywatch"),
        ('[codes]\nA = "nirs"', "'A' is mapped to 'nirs'"),
        ('[codes]\nA = { signal = "cvp_mmhg", unit = "kg" }', "a unit that is not known"),
        ('[codes]\nA = { signal = "ph", site = "arm" }', "the site of 'A'"),
        ('[codes]\nA = "ph"\na = "hr_bpm"', "only once"),
        ('[code]\nA = "ph"', "unknown field"),
    ],
)
def test_a_bad_map_is_named(tmp_path, text, reason):
    [failure] = from_hl7(tmp_path, oru(0, *ROWS), map=mapped(tmp_path, text)).recording.failures

    assert ("map.toml" in failure, reason in failure) == (True, True)
