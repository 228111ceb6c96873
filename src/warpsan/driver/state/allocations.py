"""A process's allocations. Managed and pinned ones are mapped into both the program and the checker."""

import ctypes
import os
from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from warpsan.driver.host.link import Link
from warpsan.driver.state.untouched import UntouchedPages
from warpsan.driver.status import CudaError, ErrorCode
from warpsan.sizes import round_up

if TYPE_CHECKING:
    from warpsan.device.memory import Allocated, GlobalMemory

DEVICE_ADDRESSES = range(0x1000_0000_0000, 0x5000_0000_0000)

_PAGE = 4096
_WRITABLE_BUFFER = 0x200
_GAP = 1 << 21  # between shared mappings, so that an overrun of one does not land in the next
_READ_WRITE, _SHARED, _PRIVATE_ANONYMOUS, _FIXED = 3, 0x01, 0x22, 0x10


class MemoryKind(Enum):
    DEVICE = auto()
    POOLED = auto()
    GRAPH = auto()
    MAPPED = auto()  # by cuMemMap
    MANAGED = auto()
    MANAGED_VARIABLE = auto()
    PINNED = auto()
    REGISTERED = auto()


DEVICE_KINDS = (MemoryKind.DEVICE, MemoryKind.POOLED, MemoryKind.GRAPH, MemoryKind.MAPPED)
MANAGED_KINDS = (MemoryKind.MANAGED, MemoryKind.MANAGED_VARIABLE)
HOST_KINDS = (MemoryKind.PINNED, MemoryKind.REGISTERED)


class Allocation(NamedTuple):
    region: "Allocated"
    kind: MemoryKind
    flags: int = 0


class Allocations:
    def __init__(self, memory: "GlobalMemory") -> None:
        self.memory = memory
        self.live: dict[int, Allocation] = {}
        self.bytes_in_use = 0
        self.untouched = UntouchedPages()
        self._dormant: dict[int, int] = {}  # the sizes of graphs' allocations that have been freed
        # Registered bytes on a page that also holds other data. They are copied around each operation.
        self.partial_pages: dict[int, memoryview] = {}
        self._next_shared = DEVICE_ADDRESSES.stop  # only a hint, which makes addresses repeat between runs

    def kind_at(self, address: int) -> MemoryKind | None:
        region = self.memory.find(address)
        return self.kind_of(region) if region else None

    def kind_of(self, region: "Allocated") -> MemoryKind:
        allocation = self.live.get(region.address)
        return allocation.kind if allocation else MemoryKind.DEVICE

    def allocate(self, size: int, kind: MemoryKind, address: int | None = None) -> "Allocated":
        """`address`, if there is one, was reserved earlier."""
        self._reserve(size)
        try:
            region = self.memory.allocate(size) if address is None else self.memory.adopt(address, size)
        except MemoryError:
            raise _no_room(size) from None
        return self._keep(region, kind)

    def wake(self, address: int) -> None:
        """A graph's allocation that has been freed may still be named in new nodes."""
        for start, size in self._dormant.items() if not self.memory.find(address) else ():
            if 0 <= address - start < size:
                self.allocate(size, MemoryKind.GRAPH, start)

    def share(
        self, link: Link, size: int, kind: MemoryKind, flags: int = 0, name: str | None = None
    ) -> "Allocated":
        self._reserve(size)
        descriptor, host = _new_mapping(size)
        address = _map_in_program(link, os.dup(descriptor), self._next_shared, size, _SHARED)
        self._next_shared += round_up(size, _GAP) + _GAP
        if address != -1 and kind is MemoryKind.MANAGED and self.untouched.has_room:
            region = self.memory.adopt(address, size)
            self.untouched.watch(region, host, descriptor)
            return self._keep(region, kind, flags)
        os.close(descriptor)
        if address == -1:
            _libc().munmap(host, size)
            raise _no_room(size)
        return self._keep(self.memory.adopt(address, size, host, name=name), kind, flags)

    def register(self, link: Link, address: int, size: int, flags: int) -> None:
        """Replaces the whole pages of the program's own buffer with shared ones that hold the same bytes."""
        if any(
            start < address + size and address < start + other.region.size
            for start, other in self.live.items()
        ):
            raise CudaError(ErrorCode.HOST_MEMORY_ALREADY_REGISTERED)
        self._reserve(size)
        lead = address % _PAGE
        descriptor, mapping = _new_mapping(lead + size)
        region = self._keep(self.memory.adopt(address, size, mapping + lead), MemoryKind.REGISTERED, flags)
        link.read_rows(address, 0, [view(region, address, size)])
        start, end = _whole_pages(region)
        if start < end:
            _map_in_program(link, descriptor, start, end - start, _SHARED | _FIXED, start - address + lead)
        else:
            os.close(descriptor)
        for first, last in ((address, start), (end, address + size)):
            if first < last:
                self.partial_pages[first] = view(region, first, last - first)

    def free(self, link: Link | None, address: int) -> None:
        """`link` is None once the process has ended."""
        region, kind, _ = self.live.pop(address)
        self.bytes_in_use -= region.size
        host, size = region.host, region.size
        if kind is MemoryKind.GRAPH:
            self._dormant[address] = size
        if kind is MemoryKind.REGISTERED:
            start, end = _whole_pages(region)
            self.partial_pages = {
                at: data for at, data in self.partial_pages.items() if not 0 <= at - address < size
            }
            if link and start < end:
                flags = _PRIVATE_ANONYMOUS | _FIXED
                link.libc("mmap", start, end - start, _READ_WRITE, flags, -1, 0)
                link.write_rows(start, 0, [view(region, start, end - start)])
        elif link and kind in (MemoryKind.MANAGED, MemoryKind.PINNED):
            link.libc("munmap", address, size, quietly=True)
        self.untouched.forget(region)
        self.memory.free(region)
        if kind not in DEVICE_KINDS:
            _libc().munmap(host - host % _PAGE, size + host % _PAGE)

    def fetch_partial_pages(self, link: Link) -> dict[int, bytes]:
        for address, data in self.partial_pages.items():
            link.read_rows(address, 0, [data])
        return {address: bytes(data) for address, data in self.partial_pages.items()}

    def return_partial_pages(self, link: Link, fetched: dict[int, bytes]) -> None:
        for address, old in fetched.items():
            if (data := self.partial_pages[address]) != old:
                link.write(address, bytes(data))

    def _reserve(self, size: int) -> None:
        if self.bytes_in_use + size > self.memory.capacity:
            raise CudaError(ErrorCode.MEMORY_ALLOCATION, f"{size} more bytes do not fit on the device")

    def _keep(self, region: "Allocated", kind: MemoryKind, flags: int = 0) -> "Allocated":
        self.live[region.address] = Allocation(region, kind, flags)
        self.bytes_in_use += region.size
        return region


def view(region: "Allocated", address: int, size: int) -> memoryview:
    """The region's own bytes, not a copy."""
    return _memory_view()(region.host + address - region.address, size, _WRITABLE_BUFFER)


@cache
def _memory_view() -> Callable[[int, int, int], memoryview]:
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)
    return prototype(("PyMemoryView_FromMemory", ctypes.pythonapi))


@cache
def _libc() -> ctypes.CDLL:
    # Python's own mmap would keep a descriptor open for each allocation.
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_long
    libc.mmap.argtypes = [ctypes.c_long] * 6
    libc.munmap.argtypes = [ctypes.c_long] * 2
    return libc


def _new_mapping(size: int) -> tuple[int, int]:
    descriptor = os.memfd_create("warpsan")
    os.ftruncate(descriptor, size)
    host: int = _libc().mmap(0, size, _READ_WRITE, _SHARED, descriptor, 0)
    if host == -1:
        os.close(descriptor)
        raise _no_room(size)
    return descriptor, host


def _map_in_program(link: Link, descriptor: int, at: int, size: int, flags: int, offset: int = 0) -> int:
    there = link.hand_over(descriptor)
    address = link.libc("mmap", at, size, _READ_WRITE, flags, there, offset)
    if there >= 0:
        link.libc("close", there, quietly=True)
    return address


def _whole_pages(region: "Allocated") -> tuple[int, int]:
    end = region.address + region.size
    start = min(round_up(region.address, _PAGE), end)
    return start, max(start, end - end % _PAGE)


def _no_room(size: int) -> CudaError:
    return CudaError(ErrorCode.MEMORY_ALLOCATION, f"this machine has no room for {size} more bytes")
