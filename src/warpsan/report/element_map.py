"""Lays a variable out in its declared shape, and marks the elements on which a race was seen."""

from collections.abc import Callable
from itertools import pairwise
from math import prod

import numpy
from numpy.typing import NDArray

from warpsan.model.findings import Finding
from warpsan.model.origins import Array
from warpsan.model.phrases import counted
from warpsan.model.replays import Raced
from warpsan.report.data import ElementMap
from warpsan.report.places import accessed_size, declaration

_MOST_ROWS, _MOST_COLUMNS = 40, 40
_ROW, _ROWS = 32, 16  # for an array of one dimension
_MOST_ELEMENTS = 1 << 28

Flags = NDArray[numpy.bool_]


def element_map(finding: Finding) -> ElementMap | None:
    memory, raced = finding.memory, finding.raced
    if not (memory and memory.size and raced):
        return None
    array = finding.origin and finding.origin.array
    name, declared = (array.name, None) if array else declaration(finding, memory)
    size = array.element_size if array else declared and declared.element_size
    size = size or accessed_size(finding) or 1
    if not 1 < (count := memory.size // size) <= _MOST_ELEMENTS:
        return None
    flags, example = _flags(raced, memory.offset, count, size), memory.offset // size
    inner = declared.inner if declared and declared.inner and not count % prod(declared.inner) else ()
    shape = (count // prod(inner), *inner)
    if array and (view := _as_array(flags, example, array)):
        flags, example = view
        shape = array.shape

    def subscripts(*parts: str) -> str:
        return f"[{', '.join(parts)}]" if array else "".join(f"[{part}]" for part in parts)

    whole = f"`{name}{subscripts(*map(str, shape))}`" if name else "the allocation"
    caption = f"The race was seen on {numpy.count_nonzero(flags):,} of the {flags.size:,} elements of {whole}"
    if len(shape) == 1:
        return _line(flags, example, caption, name or "")
    return _table(flags, shape, example, caption, lambda *parts: (name or "") + subscripts(*parts))


def _flags(raced: Raced, offset: int, count: int, size: int) -> Flags:
    start = offset + raced.start
    racing = numpy.unpackbits(numpy.frombuffer(raced.bits, numpy.uint8), bitorder="little")[max(0, -start) :]
    first, skew = divmod(max(0, start), size)
    racing = numpy.pad(racing, (skew, -(skew + len(racing)) % size))[: (count - first) * size]
    flags = numpy.zeros(count, bool)
    for byte in range(size):
        flags[first : first + len(racing) // size] |= racing[byte::size].view(bool)
    return flags


def _as_array(flags: Flags, example: int, array: Array) -> tuple[Flags, int] | None:
    """In the order of the array's own indices, if they reach every racing element just once."""
    steps = [stride // array.element_size for stride in array.strides]
    last = sum((extent - 1) * step for extent, step in zip(array.shape, steps, strict=True))
    if not steps or min(steps) <= 0 or not 0 <= last < flags.size or prod(array.shape) > flags.size:
        return None
    ordered = numpy.lib.stride_tricks.as_strided(flags, array.shape, steps).ravel()
    marked = numpy.zeros_like(flags)
    marked[example] = True
    places = numpy.flatnonzero(numpy.lib.stride_tricks.as_strided(marked, array.shape, steps))
    is_whole = len(places) and numpy.count_nonzero(ordered) == numpy.count_nonzero(flags)
    return (ordered, int(places[0])) if is_whole else None


def _bounds(extent: int, most: int) -> list[int]:
    """Of at most `most` stretches, each a power of two long."""
    return [*range(0, extent, 1 << (-(-extent // most) - 1).bit_length()), extent]


def _span(start: int, end: int) -> str:
    return f"{start}..{end - 1}" if end > start + 1 else str(start)


def _with_scale(caption: str, elements: int) -> str:
    return f"{caption}; each cell stands for {counted(elements, 'element')}" if elements > 1 else caption


def _line(flags: Flags, example: int, caption: str, name: str) -> ElementMap:
    columns = min(flags.size, _ROW)
    bounds = _bounds(flags.size, _ROW * _ROWS)
    cells = tuple(
        (f"{name}[{_span(start, end)}]", int(numpy.count_nonzero(flags[start:end])), end - start)
        for start, end in pairwise(bounds)
    )
    rows, step = tuple(map(str, bounds[:-1:columns])), bounds[1]
    offsets = tuple(f"+{column * step}" for column in range(columns))
    return ElementMap(_with_scale(caption, step), columns, cells, example // step, rows, offsets)


def _table(
    flags: Flags, shape: tuple[int, ...], example: int, caption: str, named: Callable[..., str]
) -> ElementMap:
    """The last dimension runs across, and all the others down."""
    grid = flags.reshape(-1, shape[-1])
    down, across = _bounds(len(grid), _MOST_ROWS), _bounds(shape[-1], _MOST_COLUMNS)

    def outer(start: int, end: int) -> list[str]:
        firsts, lasts = (numpy.unravel_index(row, shape[:-1]) for row in (start, end - 1))
        return [_span(int(first), int(last) + 1) for first, last in zip(firsts, lasts, strict=True)]

    cells = []
    for top, bottom in pairwise(down):
        racing, indices = grid[top:bottom].sum(axis=0), outer(top, bottom)
        for left, right in pairwise(across):
            size = (bottom - top) * (right - left)
            cells.append((named(*indices, _span(left, right)), int(racing[left:right].sum()), size))
    row, column = divmod(example, shape[-1])
    return ElementMap(
        _with_scale(caption, down[1] * across[1]),
        len(across) - 1,
        tuple(cells),
        row // down[1] * (len(across) - 1) + column // across[1],
        tuple(",".join(outer(top, top + 1)) for top in down[:-1]),
        tuple(map(str, across[:-1])),
    )
