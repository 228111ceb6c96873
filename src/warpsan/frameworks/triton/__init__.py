"""Triton, whose launches go straight to the session's device."""
