"""What a function's symbols, special registers and 128-bit registers become."""

from dataclasses import replace

from warpsan.lowering.functions.interface import Functions, address_of
from warpsan.lowering.ir.writer import Writer
from warpsan.lowering.kernel import RESERVED_SHARED
from warpsan.model.qualifiers import Space
from warpsan.native.abi import RESERVED_SHARED_BYTES
from warpsan.ptx.declarations import PARAMETERS
from warpsan.ptx.instruction import Address, Group, Instruction, Integer, Operand, Register, Special, Symbol
from warpsan.ptx.variables import Declared

_RESERVED = Declared(RESERVED_SHARED, "shared", "b8", align=8, dimensions=(RESERVED_SHARED_BYTES,))
_WIDE_SPECIALS = ("%globaltimer", "%gridid", "%current_graph_exec")


class Names:
    def __init__(self, functions: Functions, function: str, writer: Writer) -> None:
        self.locals: dict[str, tuple[Register, Declared]] = {}  # the register is given the address on entry
        self.kernel_parameters: dict[str, int] = {}
        self._functions = functions
        self._function = function
        self._writer = writer
        self._body = functions.module.body(function)
        self._halves: dict[int, Group] = {}
        if entry := functions.module.declarations.entries.get(function):
            for symbol, parameter in zip(self._body.parameters, entry.parameters, strict=True):
                assert isinstance(symbol, Symbol)
                self.kernel_parameters[symbol.name] = parameter.offset

    def resolve(self, instruction: Instruction) -> Instruction:
        for operand in instruction.operands:
            if not (type(operand) is Integer or (type(operand) is Register and operand.bits != 128)):
                break
        else:
            return instruction
        name, operands = instruction.name, instruction.operands
        if name == "mov" and isinstance(operands[1], Special) and operands[1].name != RESERVED_SHARED:
            return instruction
        # A variable's name in a generic access stands for its generic address.
        if (effect := instruction.effect).space is Space.GENERIC and effect.is_access:
            base = address_of(instruction).base
            if isinstance(base, Symbol) and (declared := self._declared(base.name)):
                is_local = declared.space == "param" and base.name not in self.kernel_parameters
                space = "local" if is_local else declared.space
                instruction = replace(instruction, modifiers=(space, *instruction.modifiers))
        elif effect.space is Space.GENERIC:
            instruction = replace(instruction, operands=(operands := tuple(map(self._generic, operands))))
        resolved = tuple([self.operand(operand) for operand in operands])
        if name in ("mov", "cvta") and isinstance(operands[1], Symbol):
            target, source = resolved
            if isinstance(source, Register) and isinstance(target, Register) and target.bits == 32:
                resolved = (target, self._writer.compute("cvt.u32.u64", source))
        return instruction if resolved == operands else replace(instruction, operands=resolved)

    def operand(self, operand: Operand) -> Operand:
        writer = self._writer
        if isinstance(operand, Register) and operand.bits == 128:
            if operand.number not in self._halves:
                self._halves[operand.number] = Group((writer.register(64), writer.register(64)))
            return self._halves[operand.number]
        if isinstance(operand, Group):
            return Group(tuple(map(self.operand, operand.items)))
        if isinstance(operand, Special) and operand.name == RESERVED_SHARED:
            self._functions.layout.add_shared(RESERVED_SHARED, _RESERVED, dynamic=False)
            return Symbol(RESERVED_SHARED)
        if isinstance(operand, Special):
            kind = "u64" if operand.name.endswith("64") or operand.name in _WIDE_SPECIALS else "u32"
            if operand.name == "%is_explicit_cluster":
                kind = "pred"
            return writer.compute(f"mov.{kind}", operand)
        if isinstance(operand, Symbol):
            base, offset = self._locate(operand.name, operand.offset)
            if isinstance(base, Register):
                return writer.compute("add.s64", base, Integer(offset)) if offset else base
            return Symbol(base.name, offset) if base else Integer(offset)
        if isinstance(operand, Address) and (isinstance(operand.base, Symbol) or operand.extra):
            base, offset = operand.base, operand.offset
            if isinstance(base, Symbol):
                base, offset = self._locate(base.name, offset)
            return Address(base, offset, tuple(map(self.operand, operand.extra)))
        return operand

    def _generic(self, operand: Operand) -> Operand:
        if isinstance(operand, Address) and isinstance(operand.base, Symbol):
            declared = self._declared(operand.base.name)
            if declared and declared.space == "shared":
                base = self._writer.compute("cvta.shared.u64", self.operand(operand.base))
                return replace(operand, base=base)
        return operand

    def _declared(self, name: str) -> Declared | None:
        return self._body.variables.get(name) or self._functions.module.shared.get(name)

    def _locate(self, name: str, offset: int) -> tuple[Register | Symbol | None, int]:
        module, declared = self._functions.module, self._declared(name)
        if name in self.kernel_parameters:
            return Symbol(PARAMETERS), self.kernel_parameters[name] + offset
        if name in module.functions:
            return None, module.function_address(name) + offset
        if declared is None:
            return Symbol(name), offset
        if declared.space == "shared":
            symbol = name if name in module.shared else f"{self._function}#{name}"
            self._functions.layout.add_shared(symbol, declared, name in module.extern_shared)
            return Symbol(symbol), offset
        if name not in self.locals:
            self.locals[name] = (self._writer.register(64), declared)
        return self.locals[name][0], offset
