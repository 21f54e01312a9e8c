"""Measuring the balance model on a unit's records, and refitting it to them."""
