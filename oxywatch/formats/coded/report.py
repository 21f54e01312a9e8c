"""What the values that one patient's devices report together say about each other."""

from dataclasses import dataclass, field

from oxywatch.formats.coded.labels import Label
from oxywatch.formats.vocabulary.codes import Meaning
from oxywatch.monitor.signals import DUCTAL_SPO2, SIGNALS


@dataclass(slots=True)
class Report:
    _oximeters: set[Label] = field(default_factory=set)
    _pulse_ms: set[int] = field(default_factory=set)

    def add(self, meaning: Meaning, label: Label, value: float | None, time_ms: int) -> None:
        if meaning.signal == "spo2_pct" or meaning.signal in DUCTAL_SPO2:
            self._oximeters.add(label)
        # A cuff's pulse is no evidence, since monitors go on repeating it.
        is_pulse = meaning.signal == "hr_bpm" and meaning.place != "cuff"
        if is_pulse and value and not SIGNALS["hr_bpm"].refusal(value):
            self._pulse_ms.add(time_ms)

    def placed(self, meaning: Meaning) -> Meaning:
        """Of two oximeters, the right hand's is preductal and a foot's postductal."""
        if meaning.in_a_pair and len(self._oximeters) > 1:
            return meaning._replace(signal=meaning.in_a_pair)
        return meaning

    def contradicts(self, meaning: Meaning, value: float | None, time_ms: int) -> bool:
        """A loose lead gives a heart rate of zero."""
        return meaning.signal == "hr_bpm" and value == 0 and time_ms in self._pulse_ms
