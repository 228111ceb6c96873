"""Copies and fills of boxes of bytes, in the device's memory or the program's."""

from typing import TYPE_CHECKING, NamedTuple

from warpsan.driver.host.link import Link
from warpsan.driver.ordering.happens_before import Timeline, Touch
from warpsan.driver.ordering.history import Accessor, pages_of
from warpsan.driver.state.allocations import DEVICE_ADDRESSES, view
from warpsan.driver.state.process import Process
from warpsan.driver.status import CudaError, ErrorCode

if TYPE_CHECKING:
    from warpsan.device.memory import Allocated


class Extent(NamedTuple):
    width: int
    height: int = 1
    depth: int = 1


class PitchedPointer(NamedTuple):
    address: int
    pitch: int = 0
    slice_pitch: int = 0

    def slices(self, extent: Extent) -> list[int]:
        return [self.address + z * self.slice_pitch for z in range(extent.depth)]

    def rows(self, extent: Extent) -> list[int]:
        return [start + y * self.pitch for start in self.slices(extent) for y in range(extent.height)]

    def region(self, process: Process, extent: Extent, *, on_device: bool) -> "Allocated | None":
        """The region that holds the whole box, or None if it is in the program's pageable memory."""
        region = process.device.memory.find(self.address)
        if region is None:
            if on_device or not self.address or self.address in DEVICE_ADDRESSES:
                raise CudaError(ErrorCode.INVALID_VALUE, "a pointer is not to live memory of the stated kind")
            return None
        span = (extent.depth - 1) * self.slice_pitch + (extent.height - 1) * self.pitch + extent.width
        if (excess := self.address + span - region.address - region.size) > 0:
            reason = f"it would reach byte {region.size + excess - 1} of a {region.size}-byte allocation"
            raise CudaError(ErrorCode.INVALID_VALUE, reason)
        return region


def record(
    process: Process, timeline: Timeline, extent: Extent, *sides: tuple[Accessor, PitchedPointer]
) -> None:
    """Orders an operation that touched these boxes."""
    touches = (Touch(site, pages_of(at.rows(extent), extent.width)) for site, at in sides)
    process.perform(timeline, list(touches) if process.may_overlap(timeline, kernel=False) else None)


class Copy(NamedTuple):
    process: Process
    to: PitchedPointer
    source: PitchedPointer
    extent: Extent
    site: Accessor

    def run(self, link: Link, timeline: Timeline) -> None:
        process, to, source, extent, site = self
        memory, width = process.device.memory, extent.width
        # Looked up again, because a graph may be launched after its memory has been freed.
        target, origin = (place.region(process, extent, on_device=False) for place in (to, source))
        layer = Extent(width, extent.height)
        for to_slice, source_slice in zip(to.slices(extent), source.slices(extent), strict=True):
            to_rows = PitchedPointer(to_slice, to.pitch).rows(layer)
            source_rows = PitchedPointer(source_slice, source.pitch).rows(layer)
            if target and origin:
                for to_row, source_row in zip(to_rows, source_rows, strict=True):
                    memory.copy(to_row, source_row, width)
            elif target:
                link.read_rows(source_slice, source.pitch, [view(target, row, width) for row in to_rows])
                for row in to_rows:
                    memory.mark_defined(row, width)
            elif origin:
                link.write_rows(to_slice, to.pitch, [view(origin, row, width) for row in source_rows])
            else:
                rows = [memoryview(bytearray(width)) for _ in to_rows]
                link.read_rows(source_slice, source.pitch, rows)
                link.write_rows(to_slice, to.pitch, rows)
        sides = ((site._replace(writes=False), source, origin), (site, to, target))
        record(process, timeline, extent, *((side, at) for side, at, region in sides if region))


class Fill(NamedTuple):
    process: Process
    to: PitchedPointer
    element: bytes
    extent: Extent
    site: Accessor

    def run(self, link: Link, timeline: Timeline) -> None:
        process, to, element, extent, site = self
        to.region(process, extent, on_device=True)
        for row in to.rows(extent):
            if len(element) == 1:
                process.device.memory.fill(row, element[0], extent.width)
            else:
                process.device.memory.write(row, element * (extent.width // len(element)))
        record(process, timeline, extent, (site, to))
