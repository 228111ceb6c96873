"""Finds GPU synchronisation bugs with no GPU present. `warpsan.api` is the Python interface."""

__version__ = "0.1.0"
