"""The declared shape of a variable, so that a byte offset can be written as an index."""

import ast
import operator
import re
from math import prod
from typing import NamedTuple

from warpsan.source import text
from warpsan.source.frames import Frame
from warpsan.source.types import cxx_type

_SPACE = r"__(?:shared|device|constant|managed)__|@\s*shared\b"
_OPENCL_SPACE = r"\b(?:__)?(?:local|constant)\b(?![^;(]*\))"  # not that of a parameter
_SPECIFIERS = (
    r"\b(__shared__|__device__|__constant__|__managed__|extern|static|(__align__|alignas)\s*\(.*?\))"
)
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
}


class ArrayShape(NamedTuple):
    element_size: int | None
    rank: int  # 0 for a variable that is not an array
    inner: tuple[int, ...] | None  # every dimension but the first; None if they could not be worked out


def shape(name: str, size: int | None, near: Frame) -> ArrayShape | None:
    """Of the last declaration of `name` before `near`. Its dimensions must agree with `size` to count."""
    if near.file.endswith(".ll"):
        from warpsan.source import ir_types

        found = ir_types.variable(name, size, near.file)
        return ArrayShape(found[0], len(found[1]), found[1][1:]) if found else None
    code = text.code(near.file)
    before = code[: text.line_offset(code, near.line + 1)]
    opencl = near.file.endswith(".cl")
    if opencl:
        name = name.rpartition(".")[2]  # clang puts the kernel's name first
    space = _OPENCL_SPACE if opencl else _SPACE
    pattern = rf"((?:{space})[^;{{}}=]*?)(?<=[\s*,]){re.escape(name)}\s*((?:\[[^\]]*\]\s*)*)[,;=]"
    declarations = re.findall(pattern, before)
    if not declarations:
        return None
    heading, brackets = declarations[-1]
    spelt = re.sub(_SPECIFIERS, " ", heading)
    declared = cxx_type(re.sub(r"\w+\s*(\[[^\]]*\]\s*)*,.*", "", spelt, flags=re.S), opencl=opencl)
    element_size = 8 if declared.indirection else declared.element_size
    written = re.findall(r"\[([^\]]*)\]", brackets)
    sizes = tuple(_constant(dimension, before) for dimension in written)
    count = prod(sizes)
    if size and count > 0 and size % count == 0 and element_size in (None, size // count):
        return ArrayShape(size // count, len(sizes), sizes[1:])
    return ArrayShape(element_size, len(sizes), () if len(sizes) == 1 else None)


def _constant(expression: str, code: str, depth: int = 0) -> int:
    """The value of simple arithmetic on literals, macros and constants; 0 for anything else."""

    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
                return int(_OPERATORS[type(symbol)](value(left), value(right)))
            case ast.Name(name) if depth < 4:
                macro = rf"#\s*define\s+{name}\s+(.+)|\bconst(?:expr)?\b[^;()]*\b{name}\s*=([^,;]+)"
                if found := re.search(macro, code):
                    return _constant(found[1] or found[2], code, depth + 1)
        raise ValueError

    try:
        return value(ast.parse(expression.strip(), mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError):
        return 0
