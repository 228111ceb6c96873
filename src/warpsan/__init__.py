"""Finds GPU synchronisation bugs with no GPU present."""
