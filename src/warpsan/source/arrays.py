"""The declared shape of a variable, so that a byte offset can be written as an index."""

from math import prod
from typing import NamedTuple

from warpsan.source import text
from warpsan.source.frames import Frame


class ArrayShape(NamedTuple):
    element_size: int | None
    rank: int  # 0 for a variable that is not an array
    inner: tuple[int, ...] | None  # every dimension but the first; None if they could not be worked out


def shape(name: str, size: int | None, near: Frame) -> ArrayShape | None:
    """Of the last declaration of `name` before `near`. Its dimensions must agree with `size` to count."""
    if text.grammar_of(near.file) is text.Grammar.LLVM_IR:
        from warpsan.source import ir_types

        found = ir_types.variable(name, size, near.file)
        return ArrayShape(found[0], len(found[1]), found[1][1:]) if found else None
    # In OpenCL, clang puts the kernel's name first.
    if (declared := _declared(text.source_of(near.file), name.rpartition(".")[2], near.line)) is None:
        return None
    element_size, sizes = declared
    count = prod(sizes)
    if size and count > 0 and size % count == 0 and element_size in (None, size // count):
        return ArrayShape(size // count, len(sizes), sizes[1:])
    return ArrayShape(element_size, len(sizes), () if len(sizes) == 1 else None)


@text.remembered
def _declared(source: text.SourceText, name: str, line: int) -> tuple[int | None, tuple[int, ...]] | None:
    from warpsan.source.syntax import declarations

    return declarations.array(source, name, line)
