"""Starts blocks, and decides what runs next."""
