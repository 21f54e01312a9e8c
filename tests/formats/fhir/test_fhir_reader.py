import json

import pytest

from tests.formats.coded.senders import measured, observed
from tests.formats.files import convert, written

PH, PO2 = observed("LN:2744-1", 7.21), observed("LN:2703-7", 48, "mm[Hg]")


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([PH, PO2], indent=1),
        f"\ufeff{json.dumps(PH)}\r\n\r\n{json.dumps(PO2)}",
        json.dumps({"entry": [{"resource": PH}, {"resource": PO2}], "resourceType": "Bundle"}),
    ],
)
def test_an_array_a_bulk_export_and_a_bundle_give_one_gas(tmp_path, text):
    found = convert(written(tmp_path / "labs.json", text))

    assert measured(found) == [{"site": "arterial", "ph": 7.21, "po2_mmhg": 48}]


def test_a_broken_line_costs_only_itself(tmp_path):
    found = convert(written(tmp_path / "labs.ndjson", json.dumps(PH), json.dumps(PO2)[:50]))

    assert (found.values("ph"), [line for line, _ in found.reasons]) == ([7.21], [2])


def test_a_file_that_was_cut_short_says_so(tmp_path):
    found = convert(written(tmp_path / "labs.json", json.dumps(PH, indent=1)[:90]))

    assert "not JSON" in found.recording.failures[0]
