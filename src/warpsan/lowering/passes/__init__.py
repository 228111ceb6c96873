"""Simplifies a flattened kernel, and gives it its final registers."""
