"""A slip of each kind and its undoing, in the first 40 minutes of a stay with a pump run."""

from tests.stories import GAS, event

SLIPS = [
    event("mark", 5.5, what="clamp_on", entry_id="late", by="A"),
    event("mark", 3.5, 6.5, what="clamp_on", replaces="late", by="B", reason="hands were full"),
    event("phase", 17.2, phase="arrest", entry_id="tap", by="A"),
    event("phase", 19.5, replaces="tap", withdrawn=True, by="A"),
    event("case", 25.5, weight_kg=70, entry_id="size", by="A"),
    event("case", 25.5, 28.5, weight_kg=7.1, replaces="size", by="A"),
    event("gas", 26.5, **GAS, lactate_mmol_l=21, entry_id="gas", by="A"),
    event("gas", 24.5, 29.5, **GAS, lactate_mmol_l=2.1, replaces="gas", by="B"),
]
