"""What the engine must know of a kernel before it runs."""
