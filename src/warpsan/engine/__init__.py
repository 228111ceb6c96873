"""Runs and checks a launch. Written in the typed subset of Python that `native.dialect` describes."""
