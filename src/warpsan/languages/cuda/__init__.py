"""CUDA C++, compiled by nvcc."""
