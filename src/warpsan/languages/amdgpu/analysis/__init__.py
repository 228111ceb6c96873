"""Which waits and cache invalidations each barrier in such a graph needs, and whether it has them."""
