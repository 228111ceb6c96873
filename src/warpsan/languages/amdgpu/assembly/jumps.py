"""Where each branch, call and return leads."""

import re
from bisect import bisect_right
from enum import Enum, auto
from typing import NamedTuple

from warpsan.languages.amdgpu.assembly.reader import END, AsmInstruction, CodeObject
from warpsan.languages.amdgpu.assembly.registers import has_result, registers, split
from warpsan.sizes import signed


class JumpKind(Enum):
    BRANCH = auto()
    MAYBE_BRANCH = auto()
    CALL = auto()
    RETURN = auto()
    STOP = auto()


class Jump(NamedTuple):
    kind: JumpKind
    to: int | None = None  # None: not known
    name: str = ""


class _Address(NamedTuple):
    """What the low register of a pair holds, as the code builds a callee's address."""

    name: str = ""
    number: int | None = None


_CONTROL = ("s_branch", "s_cbranch", "s_call", "s_swappc", "s_setpc", "s_endpgm", END, "s_rfe", "s_subvector")
_SYMBOL = re.compile(r'\(?"?([\w.$]+)"?(@\w*rel32@lo|@abs32@lo|-[\w.$]+\))')
_RETURN_ADDRESS = "s30"


def jumps(unit: CodeObject) -> dict[int, Jump]:
    resolver, found = _Resolver(unit), {}
    for place, instruction in enumerate(unit.instructions):
        if instruction.opcode.startswith(_CONTROL):
            found[place] = resolver.jump(place, instruction)
        elif resolver.held or instruction.opcode.startswith("s_getpc") or "@" in instruction.operands:
            resolver.follow(place, instruction)
    return found


class _Resolver:
    def __init__(self, unit: CodeObject) -> None:
        self.held: dict[str, _Address] = {}
        self._unit = unit
        addresses = enumerate(one.address for one in unit.instructions)
        self._places = {address: at for at, address in addresses if address is not None}
        self._links = {_RETURN_ADDRESS}  # where calls leave the address to return to
        for one in unit.instructions:
            if one.opcode.startswith(("s_call", "s_swappc")):
                self._links.update(registers(one.operands)[:1])

    def jump(self, place: int, instruction: AsmInstruction) -> Jump:
        opcode, last = instruction.opcode, split(instruction.operands)[-1]
        if opcode.startswith(("s_endpgm", END, "s_rfe")):
            if opcode == END:
                self.held.clear()
            return Jump(JumpKind.STOP)
        if not opcode.startswith(("s_swappc", "s_setpc")):
            kind = {"s_branch": JumpKind.BRANCH, "s_call_b64": JumpKind.CALL}.get(
                opcode, JumpKind.MAYBE_BRANCH
            )
            return Jump(kind, self._named(place, last), last)
        kind, register = JumpKind.CALL if "swap" in opcode else JumpKind.BRANCH, "".join(registers(last)[:1])
        address = self.held.get(register)
        if address is None:
            return Jump(JumpKind.RETURN if kind is JumpKind.BRANCH and register in self._links else kind)
        if address.number is not None:
            return Jump(kind, self._places.get(address.number), address.name)
        return Jump(kind, self._unit.labels.get(address.name), address.name)

    def _named(self, place: int, name: str) -> int | None:
        unit = self._unit
        address = unit.instructions[place].address
        if address is not None and (words := unit.value(name)) is not None:
            return self._places.get(address + 4 + 4 * signed(words, 16))
        if name[-1:] in "bf" and (places := unit.numbered.get(name[:-1])):
            index = bisect_right(places, place) - (name[-1] == "b")
            return places[index] if 0 <= index < len(places) else None
        return unit.labels.get(name.strip('"'))

    def follow(self, place: int, instruction: AsmInstruction) -> None:
        opcode = instruction.opcode
        if not (opcode.startswith(("s_", "v_read", "v_writelane")) and has_result(opcode)):
            return
        operands = split(instruction.operands)
        written = registers(operands[0])
        address = self._computed(place, instruction, operands)
        if opcode.startswith("v_writelane"):
            written = (f"{operands[0]}.{operands[-1]}",)
        for register in written:
            self.held.pop(register, None)
        if address and written:
            self.held[written[0]] = address

    def _computed(self, place: int, instruction: AsmInstruction, operands: list[str]) -> _Address | None:
        opcode, unit = instruction.opcode, self._unit
        if opcode.startswith("s_getpc"):
            return _Address(number=None if instruction.address is None else instruction.address + 4)
        if symbol := _SYMBOL.match(operands[-1]):
            return _Address(symbol[1])
        if len(operands) < 2:
            return None
        if opcode.startswith("v_readlane"):
            return self.held.get(f"{operands[1]}.{operands[-1]}")
        source = self.held.get("".join(registers(operands[1])[:1]))
        if opcode.startswith(("s_mov", "s_load", "v_writelane")):  # a load reads the global offset table
            return source
        if not (source and source.number is not None and opcode in ("s_add_u32", "s_add_co_u32")):
            return None
        if relocation := unit.relocations.get(place):
            name, addend = relocation
            if unit.labels.get(name, len(unit.instructions)) == len(unit.instructions):
                return _Address(name)
            # The field that is relocated lies 4 bytes into the instruction.
            base = unit.instructions[unit.labels[name]].address or 0
            return _Address(name, source.number + base + addend - (instruction.address or 0) - 4)
        offset = unit.value(operands[-1])
        return _Address(number=source.number + signed(offset, 32)) if offset else _Address()
