"""Recognises kernels on two streams that store one value, as when each may raise the same flag."""

from typing import TYPE_CHECKING

from warpsan.device.launch import FOOTPRINT_PAGE
from warpsan.driver.ordering.happens_before import StreamConflict, StreamOrder, Timeline
from warpsan.driver.ordering.history import Accessor, lowest_address

if TYPE_CHECKING:
    from warpsan.device.memory import GlobalMemory

MOST_STREAMS = 16
MOST_PAGES_OF_A_STORE = 2
MOST_PAGES = 64


def _is_store(site: Accessor) -> bool:
    return site.party.action == "write"


class StoredValues:
    """What unfinished kernels on other streams had left in memory just before a launch."""

    def __init__(self, memory: "GlobalMemory", ordering: StreamOrder, timeline: Timeline) -> None:
        self._memory = memory
        self._pages: dict[int, tuple[int, bytes]] = {}  # the address of the copy, and the copy
        for other in ordering.unordered_with(timeline, MOST_STREAMS):
            for site, history in other.histories.items():
                if len(history.ever) <= MOST_PAGES_OF_A_STORE and _is_store(site):
                    for page, bits in history.ever.items():
                        if page not in self._pages and len(self._pages) < MOST_PAGES:
                            self._copy(page, lowest_address({page: bits}))

    def is_unchanged_by(self, conflict: StreamConflict) -> bool:
        return (
            _is_store(conflict.earlier)
            and _is_store(conflict.later)
            and all(self._is_unchanged(page, bits) for page, bits in conflict.pages.items())
        )

    def _copy(self, page: int, inside: int) -> None:
        if region := self._memory.find(inside):
            start = max(region.address, page * FOOTPRINT_PAGE)
            end = min(region.address + region.size, (page + 1) * FOOTPRINT_PAGE)
            self._pages[page] = start, self._memory.read(start, end - start)

    def _is_unchanged(self, page: int, bits: int) -> bool:
        if page not in self._pages:
            return False
        start, before = self._pages[page]
        pairs = enumerate(
            zip(before, self._memory.read(start, len(before)), strict=True), start % FOOTPRINT_PAGE
        )
        return sum(bits >> at & 1 for at, (old, new) in pairs if old == new) == bits.bit_count()
