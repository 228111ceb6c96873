"""What the driver keeps for a process: its memory, modules, streams and graphs."""
