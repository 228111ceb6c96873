"""The driver's virtual memory. Mappings that touch become one region, so that a copy may span them."""

from warpsan.driver.calls.memory import PINNED_ON_DEVICE
from warpsan.driver.calls.table import alias, destructor, served, succeed
from warpsan.driver.state.allocations import MemoryKind
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import CudaError, ErrorCode, require
from warpsan.errors import Unsupported
from warpsan.sizes import round_up

_GRANULE = 1 << 21
_PROPERTIES_BYTES = 32  # a `CUmemAllocationProp`

alias(succeed, "cuMemAddressFree", "cuMemSetAccess")


class Physical:
    def __init__(self, size: int, properties: bytes) -> None:
        self.size, self.properties = size, properties
        self.was_mapped = False


def _require_granules(address: int, size: int) -> None:
    if not size or (address | size) % _GRANULE:
        raise CudaError(ErrorCode.INVALID_VALUE, f"addresses and sizes must be multiples of {_GRANULE} bytes")


@served()
def cuMemGetAllocationGranularity(thread: Thread, result: int) -> None:
    thread.link.put(result, "<Q", _GRANULE)


@served()
def cuMemAddressReserve(thread: Thread, result: int, size: int, alignment: int) -> None:
    alignment = max(alignment, _GRANULE)
    try:
        address = thread.process.device.memory.reserve(size + alignment)
    except MemoryError as error:
        raise Unsupported(f"the program reserves addresses, and {error}") from None
    thread.link.put(result, "<Q", round_up(address, alignment))


@served()
def cuMemCreate(thread: Thread, result: int, size: int, properties: int) -> None:
    _require_granules(0, size)
    if thread.link.get(properties, "<i4xi") != PINNED_ON_DEVICE:
        raise Unsupported("the program calls cuMemCreate for host memory, which is not supported")
    physical = Physical(size, thread.link.read(properties, _PROPERTIES_BYTES))
    thread.give(result, physical)


@served()
def cuMemGetAllocationPropertiesFromHandle(thread: Thread, result: int, physical: Physical) -> None:
    thread.link.write(result, physical.properties)


destructor(Physical, "cuMemRelease")


def _mapped_at(thread: Thread, address: int) -> range:
    allocations = thread.process.allocations
    region = allocations.memory.find(address)
    if region is None or allocations.kind_of(region) is not MemoryKind.MAPPED:
        return range(address, address)
    return range(region.address, region.address + region.size)


def _rearrange(thread: Thread, old: list[range], new: list[range]) -> None:
    """Bytes that are in both keep their values."""
    allocations = thread.process.allocations
    kept = [range(max(a.start, b.start), min(a.stop, b.stop)) for a in old for b in new]
    saved = {span: allocations.allocate(len(span), MemoryKind.DEVICE).address for span in kept if span}
    for span, copy in saved.items():
        allocations.memory.copy(copy, span.start, len(span))
    for span in filter(None, old):
        allocations.free(thread.link, span.start)
    for span in filter(None, new):
        allocations.allocate(len(span), MemoryKind.MAPPED, span.start)
    for span, copy in saved.items():
        allocations.memory.copy(span.start, copy, len(span))
        allocations.free(thread.link, copy)


@served()
def cuMemMap(thread: Thread, address: int, size: int, offset: int, physical: Physical) -> None:
    end = address + size
    _require_granules(address, size)
    if offset or size > physical.size or any(_mapped_at(thread, at) for at in range(address, end, _GRANULE)):
        raise CudaError(ErrorCode.INVALID_VALUE, "the memory is too small, or the addresses are in use")
    if physical.was_mapped:
        raise Unsupported("the program gives cuMemMap the same memory twice, which is not supported")
    physical.was_mapped = True
    before, after = _mapped_at(thread, address - 1), _mapped_at(thread, end)
    _rearrange(thread, [before, after], [range(before.start if before else address, after.stop)])


@served()
def cuMemUnmap(thread: Thread, address: int, size: int) -> None:
    _require_granules(address, size)
    whole = _mapped_at(thread, address)
    require(address + size <= whole.stop, "the addresses are not all mapped")
    _rearrange(thread, [whole], [range(whole.start, address), range(address + size, whole.stop)])
