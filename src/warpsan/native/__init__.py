"""Generates and caches machine code."""
