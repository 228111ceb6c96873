"""The C++ and PTX types whose layout is known without a compiler."""

import re
from typing import NamedTuple


class Scalar(NamedTuple):
    family: str  # signed, unsigned, bool, float or bfloat
    size: int

    @property
    def is_real(self) -> bool:
        return self.family in ("float", "bfloat")


class SourceType(NamedTuple):
    scalar: Scalar | None  # None: a structure, void, or a name that only a compiler could resolve
    lanes: int = 1  # 4 for float4
    indirection: int = 0  # 2 for float**

    @property
    def element_size(self) -> int | None:
        """Of the type itself, or of what it points to."""
        if self.indirection > 1:
            return 8
        return self.scalar.size * self.lanes if self.scalar else None


class SourceParameter(NamedTuple):
    name: str | None
    type: SourceType


_QUALIFIERS = (
    r"@\s*\w+|\b(const|volatile|restrict|__restrict__|__restrict|__grid_constant__|struct|std::|cuda::"
    r"|(__)?(global|local|constant|private))"
)
_INTEGER_LITERAL = r"([-+]?)(0x[0-9a-f]+|0b[01]+|[1-9][0-9]*|(0[0-7]*))[ul]*"
_INTEGER_SIZES = {"char": 1, "short": 2, "int": 4, "long": 8, "longlong": 8}
_NAMED = {
    "bool": Scalar("bool", 1),
    "float": Scalar("float", 4),
    "double": Scalar("float", 8),
    "half": Scalar("float", 2),
    "nv_bfloat16": Scalar("bfloat", 2),
    "size_t": Scalar("unsigned", 8),
    "ptrdiff_t": Scalar("signed", 8),
    **{name: Scalar("signed", size) for name, size in _INTEGER_SIZES.items()},
    **{f"u{name}": Scalar("unsigned", size) for name, size in _INTEGER_SIZES.items()},
    **{f"int{8 * size}_t": Scalar("signed", size) for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}_t": Scalar("unsigned", size) for size in (1, 2, 4, 8)},
}


def cxx_type(text: str, *, opencl: bool = False) -> SourceType:
    """Reads a type such as `const unsigned long* __restrict__`. OpenCL pads a vector of three to four."""
    indirection = text.count("*") + ("[" in text and "*" not in text)
    words = re.findall(r"[\w:<>]+", re.sub(_QUALIFIERS + r"(?:\b|(?<=:))|\[.*\]", " ", text))
    if words and set(words) <= {"signed", "unsigned", *_INTEGER_SIZES}:
        size = next((_INTEGER_SIZES[word] for word in ("char", "short", "long") if word in words), 4)
        return SourceType(Scalar("unsigned" if "unsigned" in words else "signed", size), 1, indirection)
    name = words[0].removeprefix("__").removeprefix("atomic_") if len(words) == 1 else ""
    vector = re.fullmatch(r"(\w+?)([12348]|16)", name)
    if name not in _NAMED and vector and vector[1] in _NAMED:
        lanes = int(vector[2])
        return SourceType(_NAMED[vector[1]], 4 if opencl and lanes == 3 else lanes, indirection)
    return SourceType(_NAMED.get(name), 1, indirection)


def cxx_integer(literal: str) -> int | None:
    found = re.fullmatch(_INTEGER_LITERAL, literal.lower().replace("'", ""))
    return int(found[1] + found[2], 8 if found[3] else 0) if found else None


def ptx_scalar(modifier: str) -> Scalar | None:
    """Reads a type such as `u32`, `f16x2` or `bf16`. Untyped bits count as unsigned."""
    found = re.fullmatch(r"(s|u|b|f|bf)(8|16|32|64)(x2)?", modifier)
    if not found:
        return None
    family = {"s": "signed", "f": "float", "bf": "bfloat"}.get(found[1], "unsigned")
    return Scalar(family, int(found[2]) // 8)
