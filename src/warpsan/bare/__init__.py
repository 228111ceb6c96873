"""Kernels with no main(): warpsan chooses the launch and the arguments that the user left out."""
