"""Tensor-core instructions: wgmma, and how taint crosses a tile. mma.sync itself is a row in `isa`."""
