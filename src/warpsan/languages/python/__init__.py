"""Kernels in Python. Their frameworks compile them."""
