"""CUDA's driver and runtime, served inside a Python process. Numba, CuPy and TVM run on them."""
