"""The oxygen balance off the pump: venous saturation, from whatever the bed has."""
