"""The libraries that a program loads in place of NVIDIA's, and what they say to the checker."""
