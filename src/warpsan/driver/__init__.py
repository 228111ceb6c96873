"""The stand-in CUDA runtime that whole programs run against."""
