"""Textures and surfaces, as ordinary instructions."""
