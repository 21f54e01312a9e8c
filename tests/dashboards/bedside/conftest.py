import pytest

from tests.dashboards.bedside.screens import SIZES, Serving
from tests.streams.embedded.clocked import Clocked


@pytest.fixture
def unit(tmp_path):
    unit = Clocked(tmp_path)
    unit.serving = Serving(unit.host)
    yield unit
    unit.serving.stop()
    unit.host.close()


@pytest.fixture(params=SIZES)
def screen(request, unit, behind_nginx, open_screen):
    """The tablet reaches the page as a unit's would: over TLS, through nginx."""
    url = unit.serving.url
    if request.param == "tablet":
        url = behind_nginx(url)
    return open_screen(url, request.param)


@pytest.fixture
def desktop(unit, open_screen):
    return open_screen(unit.serving.url)
