"""Block shapes that a kernel may have been written for, the likeliest first."""

from collections.abc import Iterable
from itertools import product
from math import prod

from warpsan.bare.usage import Axis, Usage
from warpsan.device.module import LoadedKernel
from warpsan.device.profile import WARP_SIZE, DeviceProfile
from warpsan.options import Dim3

_USUAL: dict[int, list[tuple[int, ...]]] = {
    1: [(256,), (128,), (64,), (32,), (512,), (1024,)],
    2: [(16, 16), (32, 8), (32, 32), (32, 4), (8, 8), (32, 16), (64, 4), (16, 8), (32, 2), (4, 4)],
    3: [(8, 8, 4), (8, 8, 8), (4, 4, 4), (32, 4, 2), (16, 4, 4)],
}
_MOST_SHAPES = 12
_WARP_SPECIALS = ("%laneid", "%warpid", "%lanemask")


def axes_read(special: str, kernel: LoadedKernel, usage: Usage) -> list[int]:
    return [at for at, axis in enumerate("xyz") if f"{special}.{axis}" in kernel.specials - usage.flattened]


def thread_axes(kernel: LoadedKernel, usage: Usage) -> list[int]:
    axes = axes_read("%tid", kernel, usage)
    reads_lane = any(special.startswith(_WARP_SPECIALS) for special in kernel.specials)
    return axes or ([0] if reads_lane else [])


def block_shapes(kernel: LoadedKernel, usage: Usage, profile: DeviceProfile) -> list[Dim3]:
    if kernel.entry.required_block:
        return [kernel.entry.required_block]
    axes, bound = thread_axes(kernel, usage), kernel.entry.max_threads
    if not axes:
        return [(bound or (2 * WARP_SIZE if usage.has_barrier else 1), 1, 1)]
    usual = _USUAL[len(axes)]
    hinted, firm = [], True
    for position, index in enumerate(axes):
        sizes = _hinted_sizes(usage.axes[index], len(axes))
        firm &= usage.axes[index].exact and f"%ntid.{'xyz'[index]}" not in kernel.specials
        hinted.append(sizes or list(dict.fromkeys(shape[position] for shape in usual)))
    shapes: list[tuple[int, ...]] = []
    if any(usage.axes[index].spans or usage.axes[index].rows for index in axes):
        shapes += product(*hinted)
        if not any(usage.axes[index].spans for index in axes):
            shapes.sort(key=lambda shape: len(set(shape)))  # square first
    if not (firm and _valid(shapes, axes, bound, profile)):
        shapes += [(size,) for size in _linear_sizes(usage)] if axes == [0] else usual
    if bound:
        # A launch bound is nearly always the size meant, and an overrun at that size is the kernel's fault.
        exact = [shape for shape in shapes if prod(shape) == bound]
        if exact or (len(axes) == 1 and not firm):
            shapes = exact or [(bound,)]
    return _valid(shapes, axes, bound, profile)[:_MOST_SHAPES] or [(1, 1, 1)]


def narrower_shapes(block: Dim3, kernel: LoadedKernel, usage: Usage, pitches: Iterable[int]) -> list[Dim3]:
    """Blocks no wider than a stride written in the kernel. A wider one would visit elements twice."""
    if kernel.entry.required_block or kernel.entry.max_threads:
        return []
    shapes = []
    axes = thread_axes(kernel, usage)
    for index in axes:
        fixed = () if f"%ntid.{'xyz'[index]}" in kernel.specials else usage.axes[index].strides
        for stride in sorted({*fixed, *pitches}, reverse=True):
            x, y, z = (stride if at == index else size for at, size in enumerate(block))
            several_warps = x * y * z > WARP_SIZE or not usage.has_barrier
            if 0 < stride < block[index] and _is_plausible(stride, len(axes)) and several_warps:
                shapes.append((x, y, z))
    return shapes


def _linear_sizes(usage: Usage) -> list[int]:
    """Downwards from the longest tile: too wide a block gives itself away, and too narrow a one may not."""
    whole_warps = {length - length % WARP_SIZE for length in usage.tile_lengths}
    usual = [size for (size,) in _USUAL[1]]
    likely = sorted({size for size in usual if size <= usual[0]} | whole_warps - {0}, reverse=True)
    strides = [stride for stride in usage.axes[0].strides if stride % WARP_SIZE == 0]
    return [*likely, *usual, *usage.tile_lengths, *strides]


def _is_plausible(size: int, rank: int) -> bool:
    return size % (WARP_SIZE if rank == 1 else 4) == 0


def _hinted_sizes(axis: Axis, rank: int) -> list[int]:
    """Each span, then the power of two that adds a halo to it, then the strides by which threads cover it."""
    sizes = []
    for span in axis.spans:
        sizes += [span, 1 << (span - 1).bit_length()]
        sizes += [size for size in reversed(axis.strides) if span % size == 0 and _is_plausible(size, rank)]
    if not sizes:
        sizes = [1 << (row.bit_length() - 1) for row in axis.rows]
    return list(dict.fromkeys(sizes))


def _valid(
    shapes: Iterable[tuple[int, ...]], axes: list[int], bound: int | None, profile: DeviceProfile
) -> list[Dim3]:
    valid = []
    for shape in dict.fromkeys(shapes):
        x, y, z = (dict(zip(axes, shape, strict=True)).get(index, 1) for index in range(3))
        if x * y * z <= (bound or profile.max_threads_per_block) and z <= profile.max_block[2]:
            valid.append((x, y, z))
    return valid
