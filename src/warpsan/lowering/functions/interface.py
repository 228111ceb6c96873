"""How a module's functions take their arguments and give their results."""

from functools import cache
from typing import NamedTuple

from warpsan.errors import BadInput, Unsupported
from warpsan.lowering.ir.cells import Extent, cell_bits, cut, elements
from warpsan.lowering.ir.layout import Layout
from warpsan.lowering.ir.ops import Constants
from warpsan.model.qualifiers import Space
from warpsan.ptx.body import Body, Signature
from warpsan.ptx.instruction import Address, Instruction, Operand, Symbol, leaves
from warpsan.ptx.module import Module
from warpsan.ptx.variables import TYPE_BITS, Declared

_LARGEST_PARAMETER = 1 << 20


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


def _usage_of(body: Body) -> ParameterUse:
    names = [name for name, declared in body.variables.items() if declared.space == "param"]
    extents: dict[str, list[Extent]] = {name: [] for name in names}
    in_memory = set()
    for statement in body.statements:
        if not isinstance(statement, Instruction) or statement.name == "call":
            continue
        if is_parameter_access(statement):
            address = address_of(statement)
            if isinstance(address.base, Symbol) and address.base.name in extents:
                kind, length = elements(statement)
                size = TYPE_BITS[kind] // 8
                extents[address.base.name] += [(address.offset + size * at, size) for at in range(length)]
                continue
        for operand in statement.operands:
            for leaf in leaves(operand):
                named = leaf.base if isinstance(leaf, Address) else leaf
                if isinstance(named, Symbol) and named.name in extents:
                    in_memory.add(named.name)
    return ParameterUse(extents, in_memory)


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


class Functions:
    """What is known of them while one kernel is flattened."""

    def __init__(self, module: Module, symbolic: bool) -> None:
        self.module = module
        self.symbolic = symbolic
        self.layout = Layout()
        self.constants = Constants()
        self.usage = cache(self._usage)
        self.interface = cache(self._interface)

    def _usage(self, name: str) -> ParameterUse:
        body = self.module.body(name)
        self._refuse_huge(name, [each.size for each in body.variables.values() if each.space == "param"])
        return _usage_of(body)

    def _interface(self, name: str) -> Interface:
        signature = self.module.functions[name].signature
        self._refuse_huge(name, [size for group in _sizes(signature) for size in group])
        if not self.module.functions[name].span:
            return Interface(*(list(map(whole, group)) for group in signature))
        body, usage = self.module.body(name), self.usage(name)

        def parts(declared: Declared, operand: Operand) -> list[ParameterPart]:
            if isinstance(operand, Symbol) and operand.name not in usage.in_memory:
                return pieces(usage.extents[operand.name])
            return whole(declared)

        return Interface(
            list(map(parts, signature.results, body.results)),
            list(map(parts, signature.parameters, body.parameters)),
        )

    def candidates(self, callees: Signature | tuple[str, ...], position: str) -> list[str]:
        """The functions that an indirect call with this prototype or list of targets may reach."""
        module = self.module
        if isinstance(callees, Signature):
            wanted = _sizes(callees)
            return [
                name for name in module.address_taken if _sizes(module.functions[name].signature) == wanted
            ]
        names = [name for listed in callees for name in module.tables.get(listed, [listed])]
        if unknown := [name for name in names if name not in module.functions]:
            raise BadInput(f"{position}: the call target {unknown[0][:80]!a} is not a function")
        return list(dict.fromkeys(names))

    def _refuse_huge(self, name: str, sizes: list[int]) -> None:
        if max(sizes, default=0) > _LARGEST_PARAMETER:
            position = f"{self.module.name}:{self.module.functions[name].line}"
            raise Unsupported(f"{position}: {name} has a parameter that is over the limit of 1 MiB")


def _sizes(signature: Signature) -> list[list[int]]:
    return [[declared.size for declared in group] for group in signature]
