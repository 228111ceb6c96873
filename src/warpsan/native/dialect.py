"""The typed subset of Python in which the engine is written, and its view from ordinary Python.

Code in it means what it means in Python, or `native.compiler` refuses it and names the line. It has
functions, `if`, `while`, `for` over `range` or `each`, `assert`, and these values:
- `int` and `bool`, while they fit in 64 signed bits. `native.primitives` has arithmetic that wraps.
- A `Struct` or `Ptr`: an address, false when it is zero. `Warp(address)` and `warp.address` convert.
- `native.primitives.V32` and `V64`: an unsigned number that wraps, for each lane of a warp.
A module's names are constants, and a variable keeps its first type.

Some faults show only as the code runs: a false `assert`, a number too large for 64 bits or for its field, a
negative shift, a division by zero, an access out of bounds. A checked build stops at each and names its
line. The usual build, in which `__debug__` is false, does not look for them.

Ordinary Python can read and write the same structs and arrays, which is how it talks to the engine.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Generic, NamedTuple, Self, TypeVar, get_args

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

U8 = Annotated[int, ctypes.c_uint8]
I8 = Annotated[int, ctypes.c_int8]
U16 = Annotated[int, ctypes.c_uint16]
I16 = Annotated[int, ctypes.c_int16]
U32 = Annotated[int, ctypes.c_uint32]
# Ptr[Ref[S]] is an array of addresses; Ptr[S] holds the structs themselves.
Ref = Annotated[T, ctypes.c_int64]


class FieldLayout(NamedTuple):
    """How a field or an array's item is stored."""

    type: Any
    size: int
    cell: Any  # a ctypes integer, or None if the value is the slot's own address
    length: int | str = 0  # of an array, if it is known: a number, or the field that holds it

    def read(self, address: int) -> Any:
        return self.type(self.cell.from_address(address).value if self.cell else address)

    def write(self, address: int, value: Any) -> None:
        self.cell.from_address(address).value = value.address if isinstance(value, Addressed) else value


class Addressed:
    address: int

    def __init__(self, address: int) -> None:
        self.address = address

    def __bool__(self) -> bool:
        return self.address != 0


class _Field:
    """Stands in for a field until its first use, which is when its struct is laid out."""

    def __init__(self, struct: type, name: str) -> None:
        self._struct, self._name = struct, name

    def _resolved(self) -> property:
        offset, (kind, _, cell, _) = layout(self._struct)[self._name]

        def get(struct: Addressed) -> Any:
            address = struct.address + offset
            return kind(cell.from_address(address).value if cell else address)

        def put(struct: Addressed, value: Any) -> None:
            cell.from_address(struct.address + offset).value = getattr(value, "address", value)

        setattr(self._struct, self._name, field := property(get, put))
        return field

    def __get__(self, struct: Addressed | None, owner: type) -> Any:
        return self._resolved().__get__(struct, owner)

    def __set__(self, struct: Addressed, value: Any) -> None:
        self._resolved().__set__(struct, value)


class Struct(Addressed):
    """Fields are annotations, in memory order.

    `Annotated[Ptr[T], n]` is an array inside the struct. `Annotated[Ptr[T], "count"]` points to an array
    whose length is in the field `count`.
    """

    @classmethod
    def new(cls) -> Self:
        """A zeroed struct that lives as long as the Python object does."""
        storage = ctypes.create_string_buffer(size_of(cls))
        struct = cls(ctypes.addressof(storage))
        struct.__dict__["storage"] = storage
        return struct

    if not TYPE_CHECKING:

        def __init_subclass__(cls):
            for name in cls.__annotations__:
                setattr(cls, name, _Field(cls, name))


class Ptr(Addressed, Generic[T]):
    item: Any

    def __getitem__(self, index: int) -> T:
        slot = item_slot(self.item)
        value: T = slot.read(self.address + index * slot.size)
        return value

    def __setitem__(self, index: int, value: T) -> None:
        slot = item_slot(self.item)
        slot.write(self.address + index * slot.size, value)

    if not TYPE_CHECKING:

        @classmethod
        @cache
        def __class_getitem__(cls, item):
            return type("Ptr", (cls,), {"item": item})


@cache
def field_slot(annotation: Any) -> FieldLayout:
    kind, detail = get_args(annotation) or (annotation, ctypes.c_int64)
    if isinstance(detail, int):
        return FieldLayout(kind, detail * item_slot(kind.item).size, None, detail)
    if isinstance(detail, str):
        return FieldLayout(kind, 8, ctypes.c_int64, detail)
    return FieldLayout(kind, ctypes.sizeof(detail), detail)


@cache
def item_slot(annotation: Any) -> FieldLayout:
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        return FieldLayout(annotation, size_of(annotation), None)
    return field_slot(annotation)


@cache
def _evaluated(annotation: str, module: str) -> Any:
    """`typing.get_type_hints` would take a noticeable part of a warm run."""
    return eval(annotation, vars(sys.modules[module]))


@cache
def layout(struct: Any) -> dict[str, tuple[int, FieldLayout]]:
    fields, offset = {}, 0
    for owner in reversed(struct.__mro__[: struct.__mro__.index(Struct)]):
        for name, annotation in owner.__annotations__.items():
            slot = field_slot(
                _evaluated(annotation, owner.__module__) if isinstance(annotation, str) else annotation
            )
            offset += -offset % (min(slot.size, 8) if slot.cell else 8)
            fields[name] = (offset, slot)
            offset += slot.size
    return fields


def offset_of(struct: Any, field: str) -> int:
    return layout(struct)[field][0]


def size_of(struct: Any) -> int:
    offset, slot = next(reversed(layout(struct).values()))
    return (offset + slot.size + 7) & -8


def _marker(role: str) -> Callable[[F], F]:
    def mark(function: F) -> F:
        function.role = role  # type: ignore[attr-defined]
        return function

    return mark


export = _marker("export")  # callable from Python
handler = _marker("handler")  # exported, with the signature in `native.abi`
inline = _marker("inline")
cold = _marker("cold")
