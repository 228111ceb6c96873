"""Tensor-core instructions: wgmma, and how doubt crosses a tile. mma.sync itself is a row in `isa`."""
