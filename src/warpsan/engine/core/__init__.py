"""The engine's state, and the few operations on it that every handler needs."""
