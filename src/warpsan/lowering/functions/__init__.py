"""Takes functions and their calls away."""
