"""The search for the fewest barriers. It sees compiled kernels with markers, and no source."""
