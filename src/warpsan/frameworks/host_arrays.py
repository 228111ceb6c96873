"""The program's own arrays, which kernels read and write in place.

Kernels see each allocation at an address far from all others, so that a wild index cannot land in a
neighbour. One whose address the program has taken is seen at that address.
"""

import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from warpsan.device.launch import packed_parameters
from warpsan.device.memory import Allocated, GlobalMemory
from warpsan.errors import BadInput
from warpsan.ptx.declarations import Entry

_ALIGNMENT = 64  # what PyTorch gives on a CPU; such an allocation is aligned here as CUDA would align it
_START = attrgetter("region.host")


class HostArray(NamedTuple):
    pointer: int  # to its first element
    start: int  # of the whole allocation that it is a view of
    size: int
    owner: object  # lives as long as that allocation, and can be weakly referenced


class _Extent:
    def __init__(self, region: Allocated) -> None:
        self.region = region
        self.owners: dict[int, weakref.ref[object]] = {}  # by id


class HostArrays:
    def __init__(self, memory: GlobalMemory) -> None:
        self._memory = memory
        self._extents: list[_Extent] = []  # by host address; they do not overlap
        self._homes: dict[int, _Extent] = {}  # by the owner's id
        self._dead: list[int] = []  # owners die at any time, even during a launch

    def pack(self, entry: Entry, values: Sequence[bytes | HostArray]) -> bytes:
        if len(values) != len(entry.parameters):
            raise BadInput(f"`{entry.name}` has {len(entry.parameters)} parameters, and got {len(values)}")
        for value in values:  # all before any address is taken, since one may join two others
            if isinstance(value, HostArray):
                self.register(value)
        words = []
        for parameter, value in zip(entry.parameters, values, strict=True):
            data = self.address(value).to_bytes(8, "little") if isinstance(value, HostArray) else value
            if len(data) != parameter.size:
                raise BadInput(f"`{parameter.name}` has {parameter.size} bytes, and got {len(data)}")
            words.append(data)
        return packed_parameters(entry, words)

    def address(self, array: HostArray) -> int:
        """Where kernels see an array that has been registered."""
        if not array.size:
            return 0
        region = self._homes[id(array.owner)].region
        return region.address + array.pointer - region.host

    def register(self, array: HostArray, *, at_own_address: bool = False) -> None:
        while self._dead:
            self._disown(self._dead.pop())
        _, start, size, owner = array
        if extent := self._homes.get(id(owner)):
            region = extent.region
            fits = region.host <= start and start + size <= region.host + region.size
            is_resized = len(extent.owners) == 1 and (region.host, region.size) != (start, size)
            if fits and not is_resized and (region.address == region.host or not at_own_address):
                return
            self._disown(id(owner))
        if size:
            extent = self._cover(start, start + size, at_own_address)
            key = id(owner)
            extent.owners[key] = weakref.ref(owner, lambda _: self._dead.append(key))
            self._homes[key] = extent

    def _cover(self, start: int, end: int, at_own_address: bool) -> _Extent:
        """Allocations that overlap share a region, or races through both would be missed."""
        first = bisect_right(self._extents, start, key=lambda one: one.region.host + one.region.size)
        last = bisect_left(self._extents, end, key=_START)
        joined = self._extents[first:last]
        for region in (extent.region for extent in joined):
            start, end = min(start, region.host), max(end, region.host + region.size)
            at_own_address |= region.address == region.host
            is_placed = region.address == region.host or not at_own_address
            if (region.host, region.size) == (start, end - start) and is_placed:
                return joined[0]
        for old in joined:
            self._memory.free(old.region)
        skew = start % _ALIGNMENT
        address = start if at_own_address else self._memory.reserve(skew + end - start) + skew
        extent = _Extent(self._memory.adopt(address, end - start, start))
        for old in joined:
            extent.owners |= old.owners
        self._homes |= dict.fromkeys(extent.owners, extent)
        self._extents[first:last] = [extent]
        return extent

    def _disown(self, key: int) -> None:
        extent = self._homes.pop(key)
        del extent.owners[key]
        if not extent.owners:
            del self._extents[bisect_left(self._extents, extent.region.host, key=_START)]
            self._memory.free(extent.region)
