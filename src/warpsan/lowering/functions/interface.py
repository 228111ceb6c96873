"""How a function takes its arguments and gives its results."""

from typing import NamedTuple

from warpsan.lowering.ir.cells import Extent, cell_bits, cut, elements
from warpsan.model.qualifiers import Space
from warpsan.ptx.body import Body
from warpsan.ptx.instruction import Address, Instruction, Symbol, leaves
from warpsan.ptx.module import Module
from warpsan.ptx.variables import TYPE_BITS, Declared


class ParameterPart(NamedTuple):
    offset: int
    size: int
    bits: int  # of the register that carries it


class Interface(NamedTuple):
    results: list[list[ParameterPart]]
    parameters: list[list[ParameterPart]]


class ParameterUse(NamedTuple):
    """What a body does with the `.param` variables that it names."""

    extents: dict[str, list[Extent]]
    in_memory: set[str]  # those whose address is taken


def is_parameter_access(instruction: Instruction) -> bool:
    return instruction.name in ("ld", "st") and instruction.effect.space is Space.PARAMETER


def address_of(instruction: Instruction) -> Address:
    return next(operand for operand in instruction.operands if isinstance(operand, Address))


def usage_of(body: Body) -> ParameterUse:
    usage = ParameterUse(
        {name: [] for name, declared in body.variables.items() if declared.space == "param"}, set()
    )
    for statement in body.statements:
        if not isinstance(statement, Instruction) or statement.name == "call":
            continue
        if is_parameter_access(statement):
            address = address_of(statement)
            if isinstance(address.base, Symbol) and address.base.name in usage.extents:
                kind, length = elements(statement)
                size = TYPE_BITS[kind] // 8
                usage.extents[address.base.name] += [
                    (address.offset + size * at, size) for at in range(length)
                ]
                continue
        for operand in statement.operands:
            for leaf in leaves(operand):
                named = leaf.base if isinstance(leaf, Address) else leaf
                if isinstance(named, Symbol) and named.name in usage.extents:
                    usage.in_memory.add(named.name)
    return usage


def whole(declared: Declared) -> list[ParameterPart]:
    if declared.space == "reg":
        bits = min(TYPE_BITS[declared.type], 64)
        size = max(bits // 8, 1)
        return [
            ParameterPart(at, size, 1 if bits == 1 else cell_bits(size))
            for at in range(0, declared.size, size)
        ]
    step = min(declared.align, 8)
    return pieces([(at, min(step, declared.size - at)) for at in range(0, declared.size, step)])


def pieces(extents: list[Extent]) -> list[ParameterPart]:
    return [ParameterPart(offset, size, cell_bits(size)) for offset, size in cut(extents)]


def interface_of(module: Module, name: str, usage: ParameterUse | None) -> Interface:
    """`usage` is None for a function that has no body."""
    signature = module.functions[name].signature
    if usage is None:
        return Interface(*([whole(declared) for declared in group] for group in signature))
    body = module.body(name)
    return Interface(
        *(
            [
                pieces(usage.extents[operand.name])
                if isinstance(operand, Symbol) and operand.name not in usage.in_memory
                else whole(declared)
                for declared, operand in zip(group, operands, strict=True)
            ]
            for group, operands in zip(signature, (body.results, body.parameters), strict=True)
        )
    )
