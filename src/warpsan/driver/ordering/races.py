"""Turns conflicts between operations into findings."""

from collections.abc import Callable

from warpsan.device.memory import GlobalMemory
from warpsan.driver.ordering.happens_before import StreamConflict, Timeline
from warpsan.driver.ordering.history import lowest_address
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.parties import Memory
from warpsan.source.frames import Stack

_SIGNALLED = (
    "kernels that may overlap share data and also a flag or lock; "
    "warpsan does not follow such synchronisation from one launch to another"
)


def finding_of(
    conflict: StreamConflict, timeline: Timeline, memory: GlobalMemory, arguments: dict[int, int],
    source_of: Callable[[int], Stack],
) -> Finding:  # fmt: skip
    """`arguments` holds the later launch's pointer-sized parameters, by position."""
    sides = earlier, later = conflict.earlier, conflict.later
    in_kernel = later if later.party.kernel else earlier
    between = causes.BetweenStreams(earlier=conflict.timeline.name, later=timeline.name)
    overlapping = sum(bits.bit_count() for bits in conflict.pages.values())
    return Finding(
        causes.BeforeDependencyWait() if conflict.timeline is timeline else between,
        in_kernel.party.kernel,
        tuple(one.party._replace(stack=source_of(one.caller)) if one.caller else one.party for one in sides),
        _describe(memory, lowest_address(conflict.pages), in_kernel.size, arguments),
        occurrences=max(1, overlapping // in_kernel.size) if in_kernel.party.kernel else 1,
        kernel_frame=in_kernel.kernel_frame,
        unmodelled=_SIGNALLED if conflict.signalled else "",
    )


def _describe(memory: GlobalMemory, address: int, size: int, arguments: dict[int, int]) -> Memory | None:
    region = memory.find(address)
    if region is None:
        return None
    pointers = [
        (value, -position) for position, value in arguments.items() if region.address <= value <= address
    ]
    if region.name or not pointers:
        return Memory("global", address - region.address, size, region.size, region.name)
    nearest, position = max(pointers)
    return Memory("global", address - nearest, size, region.size, parameter=-position)
