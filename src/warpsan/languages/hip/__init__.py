"""HIP, compiled by nvcc against headers of our own."""
