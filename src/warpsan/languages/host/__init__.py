"""Host code."""
