"""Finds and runs nvcc, clang and g++, and keeps what they make."""
