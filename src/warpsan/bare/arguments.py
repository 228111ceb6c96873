"""A kernel's arguments: what each one is, and what the user said of it."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from warpsan import cache
from warpsan.bare.usage import ArgumentRole, Field, Fields, Pointee, Usage
from warpsan.errors import BadInput
from warpsan.ptx.declarations import Entry, Parameter
from warpsan.source import signature
from warpsan.source.types import Scalar, SourceType, ptx_scalar

Number = int | float
LARGEST_BUFFER = 4 << 30
LARGEST_REACH = 256 << 20  # either side of a pointer whose size was not stated
DEFAULT_SCALAR = Scalar("unsigned", 4)
_UNTYPED = SourceType(None)


class Stated(NamedTuple):
    """A buffer whose size the user gave."""

    size: int  # in bytes; 0 for a null pointer
    contents: bytes | None = None


class Picked(NamedTuple):
    """A made-up buffer in which the user set some elements."""

    elements: tuple[tuple[int, bytes], ...]  # by offset in bytes


Value = Number | Stated | Picked


class Argument(NamedTuple):
    name: str
    aliases: tuple[str, ...]
    offset: int
    scalar: Scalar
    roles: ArgumentRole
    cases: tuple[int, ...]
    target: Pointee | None
    element_size: int | None  # of the target
    value: Value | None = None  # from --arg
    spelt: str = ""  # the same, as the user wrote it

    @property
    def element(self) -> Scalar:
        """What its buffer is taken to hold."""
        return (self.target and self.target.scalar) or DEFAULT_SCALAR

    @property
    def identifiers(self) -> list[str]:
        """Its aliases as --assume spells them."""
        return [f"arg{alias}" if alias.isdigit() else alias for alias in self.aliases]


def usage(ptx: str, name: str, kernel: str) -> Usage:
    def make() -> Usage:
        from warpsan.bare.dataflow import analyse
        from warpsan.lowering.flatten import flatten
        from warpsan.ptx.module import parse

        return analyse(flatten(parse(ptx, name), kernel))

    return cache.value(f"usage/{cache.key(__name__, ptx, kernel)}", make)


def arguments(entry: Entry, fields: Fields, given: dict[str, str]) -> list[Argument]:
    declared = signature.matching(entry.name, entry.frame, len(entry.parameters))
    found: list[Argument] = []
    for position, (parameter, (name, spelt)) in enumerate(zip(entry.parameters, declared, strict=True)):
        generated = parameter.name.endswith(f"_param_{position}")
        names = (name or (str(position) if generated else parameter.name), str(position), parameter.name)
        found += _parts(parameter, names, spelt, fields)
    return [_with_value(argument, given) for argument in found]


def _parts(parameter: Parameter, names: tuple[str, ...], spelt: SourceType, fields: Fields) -> list[Argument]:
    """The parameter itself, or each member of a structure or vector that the kernel reads, as NAME+OFFSET."""
    own = ptx_scalar(parameter.type)
    if own is not None and own.size != parameter.size:
        own = None
    is_vector = not spelt.indirection and (spelt.lanes > 1 or own is None)
    lane = spelt.scalar if is_vector and spelt.element_size == parameter.size else None
    if lane or own is None:
        return [
            _argument(tuple(f"{name}+{offset - parameter.offset}" for name in names), offset, field, _UNTYPED)
            for offset, field in (_lanes(parameter, lane, fields) if lane else fields.items())
            if 0 <= offset - parameter.offset < parameter.size
        ]
    field = fields.get(parameter.offset, Field(own))
    if parameter.pointer and field.target is None:
        field = field._replace(target=Pointee())
    if field.scalar.size != own.size:
        field = field._replace(scalar=own)
    return [_argument(names, parameter.offset, field, spelt)]


def _lanes(parameter: Parameter, scalar: Scalar, fields: Fields) -> Iterator[tuple[int, Field]]:
    """Those of a vector that the kernel reads, by offset. One load may bring several."""
    for offset in range(parameter.offset, parameter.offset + parameter.size, scalar.size):
        loads = (one for start, one in fields.items() if 0 <= offset - start < one.scalar.size)
        if field := fields.get(offset) or next(loads, None):
            yield offset, field._replace(scalar=scalar, target=None)


def _argument(names: tuple[str, ...], offset: int, field: Field, spelt: SourceType) -> Argument:
    scalar, target, element_size = field.scalar, field.target, None
    if spelt.indirection:
        target = _declared_target(target or Pointee(), spelt.indirection, spelt.scalar)
        element_size = spelt.element_size
    elif spelt.scalar and spelt.scalar.size == scalar.size:
        scalar, target = spelt.scalar, field.target if spelt.scalar.family == "unsigned" else None
    elif target and target.scalar:
        element_size = target.scalar.size
    return Argument(names[0], names, offset, scalar, field.roles, field.cases, target, element_size)


def _declared_target(seen: Pointee, indirection: int, scalar: Scalar | None) -> Pointee:
    if indirection > 1:
        return seen._replace(inner=_declared_target(seen.inner or Pointee(), indirection - 1, scalar))
    # A structure that holds pointers among its members is not a table of them, and is not made up.
    return seen._replace(scalar=scalar or seen.scalar, inner=None)


def _with_value(argument: Argument, given: dict[str, str]) -> Argument:
    spelt = next((given[name] for name in argument.aliases if name in given), None)
    if spelt is None:
        return argument
    try:
        value = _buffer(argument, spelt) if argument.target else _number(argument.scalar, spelt)
    except ValueError as reason:
        raise BadInput(f"--arg {argument.name}={spelt}: {reason}") from None
    return argument._replace(value=value, spelt=spelt)


def _number(scalar: Scalar, spelt: str) -> Number:
    spelt = {"true": "1", "false": "0"}.get(spelt.lower(), spelt)
    try:
        value = float(spelt) if scalar.is_real else int(spelt, 0)
        packed(scalar, value)
    except (ValueError, OverflowError):
        kind = "number" if scalar.is_real else "integer"
        raise ValueError(f"this parameter takes a {8 * scalar.size}-bit {kind}") from None
    return value


def packed(scalar: Scalar, *values: Number) -> bytes:
    """Integers may be given signed or unsigned, since PTX does not say which a parameter is."""
    if scalar.family == "bfloat":
        return b"".join(struct.pack("<f", value)[2:] for value in values)
    if scalar.is_real:
        return struct.pack(f"<{len(values)}{'efd'[scalar.size // 4]}", *values)
    return b"".join(int(value).to_bytes(scalar.size, "little", signed=value < 0) for value in values)


def _buffer(argument: Argument, spelt: str) -> Stated | Picked:
    if spelt.endswith(".npy"):
        return _array(argument, spelt)
    if spelt.startswith("{"):
        return _picked(argument.element, spelt)
    if spelt in ("null", "nullptr", "0"):
        return Stated(0)
    found = re.fullmatch(r"\[?([1-9][0-9]*)(B?)\]?", spelt)
    if not found:
        raise ValueError(
            "this parameter is a pointer, and takes [ELEMENTS], [BYTESB], {INDEX:VALUE,...}, FILE.npy or null"
        )
    unit = 1 if found[2] else argument.element_size
    if unit is None:
        raise ValueError("the size of its elements is not known; give bytes, such as [4096B]")
    if int(found[1]) * unit > LARGEST_BUFFER:
        raise ValueError(f"a buffer may have at most {LARGEST_BUFFER >> 30} GiB")
    return Stated(int(found[1]) * unit)


def _picked(scalar: Scalar, spelt: str) -> Picked:
    elements = []
    for item in spelt[1:].removesuffix("}").split(","):
        found = re.fullmatch(r"\s*(-?[0-9]+)\s*:\s*(\S+)\s*", item)
        if not (found and spelt.endswith("}")):
            raise ValueError("expected {INDEX:VALUE,...}")
        if abs(offset := int(found[1]) * scalar.size) >= LARGEST_REACH:
            raise ValueError(f"an element may lie at most {LARGEST_REACH >> 20} MiB from the pointer")
        elements.append((offset, packed(scalar, _number(scalar, found[2]))))
    return Picked(tuple(elements))


def _array(argument: Argument, path: str) -> Stated:
    import numpy

    try:
        with open(path, "rb") as file:
            array = numpy.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise ValueError(error.strerror) from None
    scalar = argument.target.scalar if argument.target and argument.element_size else None
    # NumPy has no bfloat16, so those come as raw 16-bit patterns.
    if scalar and array.dtype.kind in "biuf":
        same_family = scalar.family == "bfloat" or scalar.is_real == (array.dtype.kind == "f")
        if array.itemsize != scalar.size or not same_family:
            wanted = f"{8 * scalar.size}-bit {'floats' if scalar.is_real else 'integers'}"
            raise ValueError(f"the file holds {array.dtype.name}, and the kernel takes {wanted}")
    if not array.size:
        raise ValueError("the array is empty")
    return Stated(array.nbytes, array.astype(array.dtype.newbyteorder("<")).tobytes())
