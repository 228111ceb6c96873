"""The simulated device: memory, modules and launches."""
