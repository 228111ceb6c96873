"""LLVM IR for NVPTX, AMDGPU and SPIR, lowered to PTX without being optimised."""
