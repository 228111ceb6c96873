"""The checker's hold on one thread of the program, which is inside a CUDA call: reads, writes and calls."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from struct import calcsize, pack, unpack
from typing import Any


class Link(ABC):
    def __init__(self, addresses: dict[str, int]) -> None:
        self.addresses = addresses  # of libc's functions and more, as the stand-in that was called sees them

    @abstractmethod
    def read(self, address: int, size: int) -> bytes: ...

    @abstractmethod
    def write(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def read_rows(self, address: int, pitch: int, rows: list[memoryview]) -> None: ...

    @abstractmethod
    def write_rows(self, address: int, pitch: int, rows: list[memoryview]) -> None: ...

    @abstractmethod
    def read_through(self, pointers: int, sizes: Sequence[int]) -> list[bytes]:
        """The objects that an array of pointers points to."""

    @abstractmethod
    def call(self, function: int, *arguments: int, quietly: bool = False) -> int:
        """A quiet call may be made later, and its result means nothing."""

    @abstractmethod
    def hand_over(self, descriptor: int) -> int:
        """Moves a descriptor into the program, and gives its number there."""

    @abstractmethod
    def print(self, output: bytes, errors: bytes) -> None:
        """To the program's own stdout and stderr, to keep its order with what they have buffered."""

    @abstractmethod
    def finish(self, value: int) -> None:
        """The CUDA call returns."""

    def libc(self, function: str, *arguments: int, quietly: bool = False) -> int:
        return self.call(self.addresses[function], *arguments, quietly=quietly)

    def get(self, address: int, layout: str) -> tuple[Any, ...]:
        return unpack(layout, self.read(address, calcsize(layout)))

    def put(self, address: int, layout: str, *values: object) -> None:
        self.write(address, pack(layout, *values))

    def put_optional(self, address: int, layout: str, *values: object) -> None:
        """For a result that the program declines with a null pointer."""
        if address:
            self.put(address, layout, *values)

    def place(self, data: bytes) -> int:
        """Copies `data` on to the program's heap."""
        address = self.libc("malloc", len(data))
        self.write(address, data)
        return address

    def read_string(self, address: int) -> str:
        return self.read(address, self.libc("strlen", address)).decode()
