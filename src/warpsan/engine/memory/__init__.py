"""Loads, stores and atomics, in every state space."""
