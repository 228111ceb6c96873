"""The operand shapes that control and data flow rely on."""

import re

from warpsan.errors import BadInput, wrong_operands
from warpsan.model.effects.effect import Effect
from warpsan.ptx.instruction import (
    Address,
    Group,
    Instruction,
    Integer,
    Operand,
    Real,
    Register,
    Sink,
    Special,
    Symbol,
    items,
    leaves,
)
from warpsan.ptx.tokens import Malformed

_LETTERS = {
    Register: "r",
    Integer: "i",
    Real: "i",
    Special: "s",
    Symbol: "v",
    Sink: "_",
    Address: "a",
    Group: "g",
}
_SHAPES = {
    name: (re.compile(pattern), wanted)
    for names, pattern, wanted in (
        ("ld ldu", "[rg_]a[ri]?", "a destination and an address"),
        ("st", "a[risvg][ria]?", "an address and a value"),
        ("atom", "[rg_]a[risvg]{1,3}", "a destination, an address and one or two values"),
        ("red", "a[risvg][ria]?", "an address and a value"),
        ("mov", "[rg_][risvg]", "a destination and a source"),
        ("cvta", "r[riv]", "a destination and a source"),
        ("bra", "", "one label"),
        ("brx", "[ri]", "an index and a list of targets"),
        ("ret exit trap", "", "no operands"),
    )
    for name in names.split()
}


def check_shape(instruction: Instruction) -> None:
    if instruction.name in _SHAPES:
        pattern, wanted = _SHAPES[instruction.name]
        if not pattern.fullmatch("".join([_LETTERS[type(operand)] for operand in instruction.operands])):
            raise Malformed(f"{instruction.opcode} takes {wanted}")


def element_size(effect: Effect, instruction: Instruction) -> int:
    """In bytes. 128 bits are two elements."""
    if not effect.bits:
        raise BadInput(f"`{instruction.opcode}` has no type")
    return min(8, effect.bits // 8)


def access_elements(instruction: Instruction) -> tuple[Address, list[list[Operand]]]:
    """An access's address, and for each element its register, or an atomic's result and two operands."""
    compares = instruction.effect.operation == "cas"
    match instruction.name, instruction.operands:
        case ("ld" | "ldu", [values, Address() as address, *_]) | ("st", [Address() as address, values, *_]):
            return address, [[value] for value in leaves(values)]
        case "red", [Address() as address, values, *_]:
            return address, [[Sink(), value, value] for value in items(values)]
        case "atom", [result, Address() as address, compare, value, *_] if compares:
            return address, [[result, compare, value]]
        case "atom", [results, Address() as address, values, *_] if not compares:
            padded = (*items(results), *[Sink()] * len(items(values)))
            return address, [
                [result, value, value] for result, value in zip(padded, items(values), strict=False)
            ]
    raise wrong_operands(instruction.opcode)
