"""OpenCL's built-in functions, which SPIR calls, as LLVM IR for NVPTX that is generated from tables.

Whatever synchronises is inline PTX, in the spelling of docs/model.md, so that LLVM cannot weaken it.
"""
