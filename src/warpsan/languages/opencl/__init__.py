"""OpenCL C, and the built-in functions that it shares with SPIR."""
