"""Puts findings into words and formats."""
