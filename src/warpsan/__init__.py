"""Finds GPU synchronisation bugs with no GPU present. `warpsan.api` is the Python interface.

PYTEST_DONT_REWRITE: or pytest would warn that `warpsan run` had imported its plugin's package first.
"""

__version__ = "0.1.0"
