"""The memory model and the verdicts, stated once for every other layer."""
