"""Python programs: their frameworks are hooked, and the engine runs in their own process."""
