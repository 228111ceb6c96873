"""The numbers by which a program knows the driver's objects."""

import re
from itertools import count
from typing import TypeVar

from warpsan.driver.state.graphs import Graph, Node
from warpsan.driver.status import CudaError, ErrorCode

T = TypeVar("T")


class Handles:
    def __init__(self) -> None:
        self._objects: dict[int, object] = {}
        self._numbers = count(0x5700_0000, 0x10)

    def new(self, item: object) -> int:
        handle = next(self._numbers)
        self._objects[handle] = item
        return handle

    def of(self, item: Graph | Node) -> int:
        item.handle = item.handle or self.new(item)
        return item.handle

    def get(self, handle: int, kind: type[T]) -> T | None:
        item = self._objects.get(handle)
        return item if isinstance(item, kind) else None

    def find(self, handle: int, kind: type[T]) -> T:
        """The report calls the object by the last word of its class's name."""
        if (item := self.get(handle, kind)) is None:
            noun = re.findall("[A-Z][a-z]*", kind.__name__)[-1].lower()
            raise CudaError(ErrorCode.INVALID_RESOURCE_HANDLE, f"it was given no valid {noun}")
        return item

    def destroy(self, handle: int, kind: type[object]) -> None:
        self.find(handle, kind)
        del self._objects[handle]
