"""From what users have to launches on the simulated device."""
