"""What the user's C++ source and mangled names say: enough to speak of kernels in the user's words."""
