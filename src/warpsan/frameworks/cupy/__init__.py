"""CuPy, which runs on the in-process driver."""
