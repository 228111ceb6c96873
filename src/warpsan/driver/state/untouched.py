"""Which managed memory is certainly uninitialised.

The host's stores cannot be seen, but a page that nobody has touched is still a hole in the file behind it.
Any other page may have been written by the host since the last operation, and so counts as initialised.
"""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from warpsan.device.memory import Allocated

MOST_ALLOCATIONS = 64  # each keeps a descriptor open
_EFFORT = 1 << 28  # for one allocation, in bytes marked
_EFFORT_OF_A_LOOK = 1 << 18


class UntouchedPages:
    def __init__(self) -> None:
        self._watched: dict[Allocated, tuple[int, int]] = {}  # the descriptor, and the effort that is left

    @property
    def has_room(self) -> bool:
        return len(self._watched) < MOST_ALLOCATIONS

    def watch(self, region: "Allocated", host: int, descriptor: int) -> None:
        """The region keeps its own map of defined bytes, and takes its contents from `host`."""
        region.host = region.native.host = host
        region.native.blank = 0  # so that a rollback puts back what the host wrote
        self._watched[region] = descriptor, _EFFORT

    def forget(self, region: "Allocated") -> None:
        if region in self._watched:
            os.close(self._watched.pop(region)[0])

    def define_touched_pages(self) -> None:
        for region, (descriptor, effort) in list(self._watched.items()):
            effort -= _EFFORT_OF_A_LOOK
            for start, size in _data_in(descriptor):
                effort -= _EFFORT if size == region.size else size + _EFFORT_OF_A_LOOK
                if effort < 0:
                    break
                region.define(start, size)
            self._watched[region] = descriptor, effort
            if effort < 0:
                region.define(0, region.size)
                region.native.defined = 0  # no copy may make it undefined again
                self.forget(region)


def _data_in(descriptor: int) -> Iterator[tuple[int, int]]:
    end = 0
    while True:
        try:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
        except OSError:  # the rest of the file is a hole
            return
        end = os.lseek(descriptor, start, os.SEEK_HOLE)
        yield start, end - start
