"""Global memory: regions far apart in the address space, which are all that a kernel can reach."""

import ctypes
import mmap
from array import array
from bisect import bisect_right
from contextlib import suppress

from warpsan.engine.core import records
from warpsan.engine.core.records import PAGE, Page
from warpsan.engine.library import entry
from warpsan.native.dialect import Ptr, Ref, size_of
from warpsan.sizes import round_up

FIRST_ADDRESS = 0x1000_0000_0000
LAST_ADDRESS = 0x5000_0000_0000
FIRST_PARAMETER_ADDRESS = 0x7000_0000  # Triton keeps the address of a parameter in 32 bits
# Below each address, the gap after a region. Wide gaps keep a wild index from landing in a neighbour.
GAPS = ((0x3000_0000_0000, 1 << 34), (0x4000_0000_0000, 1 << 24), (LAST_ADDRESS, 1 << 12))
HUGE_PAGE = 1 << 21
MAP_NORESERVE = 0x4000


class Storage:
    """Zeroed memory that is paid for only when it is touched."""

    def __init__(self, size: int, huge: bool = True) -> None:
        self._owner: mmap.mmap | ctypes.Array[ctypes.c_char]
        if size < HUGE_PAGE // 16:
            self._owner = ctypes.create_string_buffer(size + 64)
            self.address = round_up(ctypes.addressof(self._owner), 64)
            return
        try:
            self._owner = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE)
        except OSError as error:
            raise MemoryError(f"could not reserve {size} bytes of address space") from error
        if huge:
            with suppress(OSError):
                self._owner.madvise(mmap.MADV_HUGEPAGE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._owner))


class Allocated:
    def __init__(self, address: int, size: int, name: str | None, host: int | None, space: str) -> None:
        self.address, self.size, self.name, self.space = address, size, name, space
        span = round_up(size, 64)
        pages = (size // PAGE + 2) * size_of(Page)
        self.storage: Storage | None = Storage(pages + (2 * span if host is None else 0))
        self.host = self.storage.address if host is None else host
        self.native = native = records.Region.new()
        native.start, native.host = address, self.host
        if host is None:
            native.pages, native.defined = Ptr[Page](self.host + span), self.host + span + pages
            native.blank = 1
        else:
            native.pages, native.defined_up_to = Ptr[Page](self.storage.address), size

    def track_defined_bytes(self) -> None:
        """Brings the map back into use, so that defined bytes can become undefined."""
        if self.native.defined_up_to == self.size:
            ctypes.memset(self.native.defined, 0xFF, self.size)
        self.native.defined_up_to = 0

    def define(self, offset: int, size: int) -> None:
        """The map is exact until all of the region is defined. From then on it is not read."""
        native = self.native
        native.blank = 0
        if native.defined_up_to == self.size:
            return
        if offset <= native.defined_up_to and offset + size == self.size:
            native.defined_up_to = self.size
        else:
            ctypes.memset(native.defined + offset, 0xFF, size)
            entry("extend_defined")(native.address)


class GlobalMemory:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.next_address = FIRST_ADDRESS
        self._next_low = FIRST_PARAMETER_ADDRESS
        self._table = array("q")  # of the live regions' structs, by address
        self.freed: list[Allocated] = []  # kept for reports, and because ops remember regions
        self.rolled_back: list[records.Region] = []  # allocated in undone runs; ops remember them too
        self._starts: list[int] = []
        self._live: list[Allocated] = []
        self._bytes = 0

    def reserve(self, size: int) -> int:
        """An address that no other region has had."""
        gap = next((gap for below, gap in GAPS if self.next_address + size + gap < below), None)
        if gap is None or self._bytes + size > self.capacity:
            raise MemoryError(f"the device has no room for {size} more bytes")
        address, self.next_address = self.next_address, round_up(self.next_address + size + gap, PAGE)
        return address

    def _reserve_low(self, size: int) -> int:
        address, self._next_low = self._next_low, round_up(self._next_low + size + PAGE, PAGE)
        if self._next_low > 1 << 32:
            raise MemoryError("the device has no room for another kernel's parameters")
        return address

    def allocate(
        self, size: int, *, name: str | None = None, defined: bool = False, space: str = "global"
    ) -> Allocated:
        address = self._reserve_low(size) if space == "param" else self.reserve(size)
        region = Allocated(address, size, name, None, space)
        if defined:
            region.define(0, size)
        self.map(region)
        return region

    def adopt(
        self, address: int, size: int, host: int | None = None, *, name: str | None = None
    ) -> Allocated:
        """A region at an address that is already chosen, over the bytes at `host` or over new ones."""
        region = Allocated(address, size, name, host, "global")
        self.map(region)
        return region

    def native_table(self) -> tuple[Ptr[Ref[records.Region]], int]:
        """Good until the next region is mapped or unmapped."""
        return Ptr[Ref[records.Region]](self._table.buffer_info()[0]), len(self._table)

    def map(self, region: Allocated) -> None:
        place = bisect_right(self._starts, region.address)
        self._starts.insert(place, region.address)
        self._live.insert(place, region)
        self._table.insert(place, region.native.address)
        region.native.size = region.size
        self._bytes += region.size

    def unmap(self, region: Allocated) -> None:
        place = bisect_right(self._starts, region.address) - 1
        del self._starts[place], self._live[place], self._table[place]
        region.native.size = 0
        self._bytes -= region.size

    def discard(self, region: Allocated) -> None:
        """For an unmapped region that will not be mapped again."""
        region.storage = None
        self.freed.append(region)

    def free(self, region: Allocated) -> None:
        self.unmap(region)
        self.discard(region)

    def find(self, address: int) -> Allocated | None:
        region = self.neighbours(address)[:1]
        return region[0] if region and 0 <= address - region[0].address < region[0].size else None

    def neighbours(self, address: int) -> list[Allocated]:
        place = bisect_right(self._starts, address)
        return self._live[max(0, place - 1) : place + 1]

    def _locate(self, address: int, size: int) -> tuple[Allocated, int]:
        region = self.find(address)
        if region is None or address + size > region.address + region.size:
            raise ValueError(f"no region holds {size} bytes at {address:#x}")
        return region, address - region.address

    def read(self, address: int, size: int) -> bytes:
        if not size:
            return b""
        region, offset = self._locate(address, size)
        return ctypes.string_at(region.host + offset, size)

    def write(self, address: int, data: bytes) -> None:
        if data:
            region, offset = self._locate(address, len(data))
            ctypes.memmove(region.host + offset, data, len(data))
            region.define(offset, len(data))

    def fill(self, address: int, byte: int, size: int) -> None:
        if size:
            region, offset = self._locate(address, size)
            ctypes.memset(region.host + offset, byte, size)
            region.define(offset, size)

    def mark_defined(self, address: int, size: int) -> None:
        if size:
            region, offset = self._locate(address, size)
            region.define(offset, size)

    def copy(self, to: int, source: int, size: int) -> None:
        if not size:
            return
        (target, at), (origin, start) = self._locate(to, size), self._locate(source, size)
        ctypes.memmove(target.host + at, origin.host + start, size)
        if origin.native.defined_up_to >= start + size or not target.native.defined:
            target.define(at, size)
            return
        target.track_defined_bytes()
        target.native.blank = 0
        ctypes.memmove(target.native.defined + at, origin.native.defined + start, size)
        entry("extend_defined")(target.native.address)
