"""Reruns of a launch, to learn more of its races."""
