"""Takes one symbolic thread through a kernel."""
