"""Which kernel arguments each global address comes from.

Only the high half of a pointer matters: it is copied, selected and added to, while an index reaches it
through a shift or a product. An address of no known origin may point anywhere.
"""

import re
from functools import lru_cache

from warpsan.languages.amdgpu.assembly.effects import ANY_BUFFER, GLOBAL, QueuedOp, writes_register
from warpsan.languages.amdgpu.assembly.graph import AsmBlock, AsmGraph
from warpsan.languages.amdgpu.assembly.reader import AsmInstruction, CodeObject
from warpsan.languages.amdgpu.assembly.registers import APERTURE, WRITES_CARRY, halves, registers, split
from warpsan.languages.amdgpu.targets import Target

Origins = dict[str, int]  # for each register, a bit for each origin that its value may have
Move = tuple[str, tuple[str, ...]]  # a register, and those whose origins it takes

_MOST_ORIGINS = 3  # a value with more may point anywhere
_ENTRY_REGISTERS = 16
_AT_ENTRY = {f"s{number}": 2 << number for number in range(_ENTRY_REGISTERS)}
_ENTRY_BITS = sum(_AT_ENTRY.values())
_LOADED, _MEMORY = 1, "memory"  # the origin of a loaded value, and a register that always has it
_CODE, _PC = 2 << _ENTRY_REGISTERS, "pc"  # likewise for the addresses of a module's own variables
_NOT_GLOBAL = _CODE << 1
_KEEPS_POINTER = re.compile(
    r"[sv]_(dual_|pk_)?(mov|add|sub|and_|or_|cndmask|cselect|readfirstlane|accvgpr|lshl_add_u64|mad_(co_)?[ui]64)"
)
_ARGUMENT_LOAD = re.compile(r"s_load_(dword|b32|b64|b96|b128|b256|b512)")


def name_buffers(graph: AsmGraph) -> None:
    """Gives each global access of the graph its buffers, and drops those that go elsewhere."""
    tracer = _Tracer(graph.unit)
    start = {**_AT_ENTRY, _MEMORY: _LOADED, _PC: _CODE, APERTURE: _NOT_GLOBAL}
    states = graph.solve(start, tracer.through, _join)
    for block in graph.blocks:
        state, done = dict(states[block]), block.places.start
        for index, (place, effect) in enumerate(block.steps):
            if isinstance(effect, QueuedOp):
                tracer.follow(range(done, place), state)
                done, instruction = place, graph.unit.instructions[place]
                block.steps[index] = place, _named(effect, instruction, state, graph.target)


def _named(operation: QueuedOp, instruction: AsmInstruction, state: Origins, target: Target) -> QueuedOp:
    origins, in_buffer = state.get(_high_half(instruction), 0), instruction.opcode.startswith("buffer_")
    private = in_buffer and target.family.scratch_in_buffers and origins == _AT_ENTRY["s1"]
    accesses = [access for access in operation.accesses if access.space != GLOBAL]
    for access in () if private or origins == _NOT_GLOBAL else operation.accesses:
        if access.space == GLOBAL:
            accesses += [access._replace(buffers=bit & access.buffers) for bit in _each(origins)]
    return operation._replace(accesses=tuple(accesses))


def _each(origins: int) -> list[int]:
    """Taken one by one, so that the kinds of access do not multiply."""
    if not origins or origins & _LOADED:
        return [ANY_BUFFER]
    return [1 << bit for bit in range(origins.bit_length()) if origins >> bit & 1]


def _join(old: Origins, new: Origins) -> Origins | None:
    if old == new:
        return None
    more = {}
    for name, bits in new.items() - old.items():
        known = old.get(name, 0)
        if (both := _limited(known | bits)) != known:
            more[name] = both
    return old | more if more else None


def _limited(origins: int) -> int:
    return _LOADED if origins & _LOADED or origins.bit_count() > _MOST_ORIGINS else origins


class _Tracer:
    def __init__(self, unit: CodeObject) -> None:
        self._unit = unit
        self._arguments: dict[tuple[int, int], int] = {}  # a bit for each base and offset

    def through(self, block: AsmBlock, state: Origins) -> Origins:
        self.follow(block.places, state := dict(state))
        return state

    def follow(self, places: range, state: Origins) -> None:
        for place in places:
            if writes_register(instruction := self._unit.instructions[place]):
                self._step(instruction, state)

    def _step(self, instruction: AsmInstruction, state: Origins) -> None:
        if instruction.opcode.startswith("s_load") and self._load_arguments(instruction, state):
            return
        results = []
        for register, sources in _moves(instruction.opcode, instruction.operands):
            bits = 0
            for source in sources:
                bits |= state.get(source, 0)
            results.append((register, _limited(bits)))
        for register, bits in results:
            if bits:
                state[register] = bits
            else:
                state.pop(register, None)

    def _load_arguments(self, instruction: AsmInstruction, state: Origins) -> bool:
        operands = split(instruction.operands)
        if len(operands) != 3 or not _ARGUMENT_LOAD.match(instruction.opcode):
            return False
        base = state.get("".join(registers(operands[1])[1:]), 0)
        offset = 0 if operands[2] == "null" else self._unit.value(operands[2])
        if not base or base & ~_ENTRY_BITS or offset is None:
            return False
        for index, register in enumerate(registers(operands[0])):
            fresh = _NOT_GLOBAL << 1 + len(self._arguments)
            state[register] = self._arguments.setdefault((base, offset + 4 * index), fresh)
        return True


@lru_cache(maxsize=1 << 17)
def _moves(opcode: str, text: str) -> tuple[Move, ...]:
    if "::" in text:
        return tuple(move for half in halves(opcode, text) for move in _moves(*half))
    operands = split(text)
    result, *sources = map(registers, operands)
    if opcode.startswith("v_writelane") and sources:
        return ((f"{operands[0]}.{operands[-1]}", sources[0]),)
    if opcode.startswith("v_readlane") and sources:
        return tuple((register, (f"{operands[1]}.{operands[-1]}", *sources[0])) for register in result)
    if opcode.startswith(("s_getpc", "s_sext_i32_i16")):
        return tuple((register, sources[0] if sources else (_PC,)) for register in result)
    if not opcode.startswith(("s_", "v_")) or "_load" in opcode:
        return tuple((register, (_MEMORY,)) for register in result)
    carry = sources.pop(0) if sources and WRITES_CARRY.match(opcode) else ()
    if "_co_ci_" in opcode or opcode.startswith(("v_addc", "v_subb", "v_cndmask")):
        sources = sources[:2]
    if "lshl_add" in opcode and operands[2:3] != ["0"]:
        sources = sources[-1:]
    sources = [source for source in sources if len(source) == len(result) and _KEEPS_POINTER.match(opcode)]
    moves = [(register, tuple(source[index] for source in sources)) for index, register in enumerate(result)]
    return (*moves, *((register, ()) for register in carry))


def _high_half(instruction: AsmInstruction) -> str:
    """The register with the high half of a global access's address, if there is one."""
    if not instruction.opcode.startswith(("global_", "flat_", "buffer_", "tbuffer_")):
        return ""
    operands = [registers(operand) for operand in split(instruction.operands)]
    for names in operands:
        if names[1:] and names[0].startswith(("s", "vcc")):
            return names[1]
    addresses = [] if "buffer_" in instruction.opcode else operands[writes_register(instruction) :]
    return "".join(addresses[0][1:2]) if addresses else ""
