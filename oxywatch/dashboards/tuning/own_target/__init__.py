"""Which target of delivery a unit's own outcomes point to."""
