"""Every dashboard, as the JSON that Grafana loads."""

import json
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from oxywatch.dashboards.grafana.patient_boards import balance, bypass, glenn, lung, review
from oxywatch.dashboards.grafana.unit_boards import pipeline, ward
from oxywatch.monitor.alerts.profile import Profile

Document = dict[str, Any]


def documents(profile: Profile) -> list[Document]:
    """Limits are drawn where `profile` sets them."""
    boards = (
        ward(),
        *(board(profile) for board in (bypass, balance, glenn, lung, review)),
        pipeline(),
    )
    return [json.loads(JSONEncoder().encode(board.build())) for board in boards]


def write(dashboards: list[Document], folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{dashboard['uid']}.json" for dashboard in dashboards]
    for path, dashboard in zip(paths, dashboards, strict=True):
        text = json.dumps(dashboard, indent=1, sort_keys=True, ensure_ascii=False)
        path.write_text(f"{text}\n", encoding="utf-8")
    return paths
