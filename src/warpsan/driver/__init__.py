"""The stand-in for CUDA's driver and runtime, which programs and frameworks run against."""
