"""What the user's source, IR and mangled names say: enough to speak of kernels in the user's words."""
