"""RAMs, delay lines, small logic and the interfaces that the units share."""
