"""Serves programs that run in other processes, over one socket for each of their threads."""
