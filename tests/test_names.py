import re
from collections import defaultdict

from tests.places import ROOT


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in (ROOT / "oxywatch").rglob("*.py"):
        # Python 3.11's `ast.parse` can fail when a finalizer of an earlier test runs inside it.
        for name in re.findall(r"^ *class (\w+)[(:]", path.read_text(encoding="utf-8"), re.M):
            homes[name].append(path.name)

    assert "Engine" in homes
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
