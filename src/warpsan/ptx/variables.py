"""Declarations of variables, parameters and registers."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from warpsan.ptx.expressions import integer, literal
from warpsan.ptx.tokens import Malformed, Tokens

TYPE_BITS = {
    **{f"{kind}{bits}": bits for kind in "bus" for bits in (8, 16, 32, 64)},
    **{"pred": 1, "b128": 128, "f16": 16, "bf16": 16, "f16x2": 32, "bf16x2": 32, "f32": 32, "f64": 64},
    **{"texref": 64, "surfref": 64, "samplerref": 64},
}
VECTOR_LENGTHS = {"v2": 2, "v4": 4, "v8": 8}
SPACES = (".reg", ".param", ".local", ".shared", ".global", ".const")
_LARGEST = 1 << 40


class Declared(NamedTuple):
    name: str
    space: str
    type: str
    align: int
    vector: int = 1
    dimensions: tuple[int, ...] = ()  # zero where the size is left out
    copies: int | None = None  # the N of name<N>
    pointer: bool = False
    managed: bool = False

    @property
    def element_size(self) -> int:
        return max(TYPE_BITS[self.type] // 8, 1)

    @property
    def size(self) -> int:
        return self.element_size * self.vector * prod(self.dimensions)


def declaration(tokens: Tokens) -> Iterator[Declared]:
    """Each name of `.space .type a, b;`. The caller may read an initialiser after each."""
    kind = _kind(tokens)
    yield _declarator(tokens, kind)
    while tokens.accept(","):
        yield _declarator(tokens, kind)
    tokens.expect(";")


def parameter_list(tokens: Tokens) -> tuple[Declared, ...]:
    """The parameters in parentheses, if any come next."""
    parameters: list[Declared] = []
    if tokens.accept("("):
        while not tokens.accept(")"):
            if parameters:
                tokens.expect(",")
            if tokens.next not in (".param", ".reg"):
                raise tokens.unexpected("a parameter")
            parameters.append(_declarator(tokens, _kind(tokens)))
    return tuple(parameters)


def _kind(tokens: Tokens) -> Declared:
    space = tokens.take()[1:]
    element, align, vector, pointer, managed = "", 0, 1, False, False
    while tokens.next.startswith("."):
        word = tokens.take()[1:]
        if word == "align":
            stated = literal(tokens)
            if stated.bit_count() != 1 or stated > 1 << 20:
                raise Malformed(f"an alignment of {stated} is not a power of two up to 2^20")
            align = align if pointer else stated  # after .ptr it describes what is pointed to
        elif word == "attribute":
            managed |= ".managed" in attribute(tokens)
        elif word in TYPE_BITS and not element:
            element = word
        elif word in VECTOR_LENGTHS:
            vector = VECTOR_LENGTHS[word]
        elif word == "ptr" or (pointer and f".{word}" in SPACES):
            pointer = True
        else:
            raise Malformed(f"'.{word[:40]}' does not belong in a declaration")
    if not element:
        raise tokens.unexpected("a type")
    kind = Declared("", space, element, align, vector, pointer=pointer, managed=managed)
    return kind._replace(align=max(align, kind.size))


def attribute(tokens: Tokens) -> list[str]:
    """The tokens between the parentheses of `.attribute`."""
    tokens.expect("(")
    words, depth = [], 1
    while depth:
        if not tokens.next:
            raise tokens.unexpected("')'")
        words.append(tokens.take())
        depth += (words[-1] == "(") - (words[-1] == ")")
    return words


def _declarator(tokens: Tokens, kind: Declared) -> Declared:
    name = tokens.identifier()
    if tokens.accept("<"):
        copies = literal(tokens)
        tokens.expect(">")
        return kind._replace(name=name, copies=copies)
    dimensions = []
    while tokens.accept("["):
        dimensions.append(0 if tokens.next == "]" else integer(tokens))
        tokens.expect("]")
    declared = kind._replace(name=name, dimensions=tuple(dimensions))
    if min(dimensions, default=0) < 0 or declared.size > _LARGEST:
        raise Malformed(f"the size of {name} is not between 0 and 2^40 bytes")
    return declared
