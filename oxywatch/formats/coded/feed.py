"""What a reader of HL7 or FHIR carries from one message to the next."""

from dataclasses import dataclass, field

from oxywatch.formats.coded.code_map import CodeMap
from oxywatch.formats.coded.probes import Probes
from oxywatch.formats.coded.stays import Stays

_MAX_SIZES = 100_000


@dataclass(slots=True)
class Feed:
    codes: CodeMap = field(default_factory=CodeMap)
    probes: Probes = field(default_factory=Probes)
    stays: Stays = field(default_factory=Stays)
    _sizes: dict[tuple[str, str, str], float] = field(default_factory=dict)

    def new_sizes(self, patient: str, sender: str, sizes: dict[str, float]) -> dict[str, float]:
        """A monitor repeats the weight in every message, which must not undo a correction."""
        new = {k: v for k, v in sizes.items() if self._sizes.get((patient, sender, k)) != v}
        if len(self._sizes) > _MAX_SIZES:
            self._sizes.clear()
        self._sizes |= {(patient, sender, name): value for name, value in new.items()}
        return new
