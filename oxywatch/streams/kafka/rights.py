"""The least that each command must be allowed to do. docs/kafka.md lists the same."""

from collections.abc import Mapping
from typing import NamedTuple

from oxywatch.settings import Settings
from oxywatch.streams.kafka.store import store_group
from oxywatch.streams.kafka.topics import DEVICE_ROLES, OUTPUT_ROLES


class Rights(NamedTuple):
    topics: Mapping[str, tuple[str, ...]]
    """Roles, by operation. Any operation implies Describe."""
    groups: Mapping[str, tuple[str, ...]] = {}
    """`workers` or `store`, by operation."""


RIGHTS: Mapping[str, Rights] = {
    "worker": Rights(
        {
            "Read": (
                *DEVICE_ROLES,
                "replay",
                "journal",
                "checkpoints",
                "results",
                "alerts",
                "forgotten",
            ),
            "Write": ("journal", "checkpoints", *OUTPUT_ROLES),
            "Delete": ("checkpoints",),
        },
        {"Read": ("workers",)},
    ),
    "store": Rights({"Read": (*OUTPUT_ROLES, "forgotten")}, {"Read": ("store",)}),
    "serve": Rights(
        {"Read": ("journal", *OUTPUT_ROLES, "forgotten"), "Write": ("case",)},
        {"Describe": ("workers",)},
    ),
    "replay": Rights({"Write": ("replay", "rejected"), "Describe": ("journal",)}),
    "export": Rights({"Read": ("journal", "results", "forgotten")}),
    "forget": Rights({"Read": ("journal",), "Write": ("journal", "forgotten")}),
}


def group_names(settings: Settings) -> dict[str, str]:
    return {"workers": settings.group, "store": store_group(settings)}
