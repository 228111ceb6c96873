"""Handlers for the instructions that only compute: the LLVM back end of `isa`."""
