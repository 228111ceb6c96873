"""Turns a note into a finding where one path shows two waves on the same bytes across a barrier."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from warpsan.languages.amdgpu.analysis.rules import Ruling
from warpsan.languages.amdgpu.analysis.values import LaneValues, Workgroup
from warpsan.languages.amdgpu.assembly import effects
from warpsan.languages.amdgpu.assembly.effects import GLOBAL, LDS, BarrierEffect, WaveAccess
from warpsan.languages.amdgpu.assembly.graph import AsmBlock, AsmGraph
from warpsan.languages.amdgpu.assembly.reader import AsmInstruction, CodeObject
from warpsan.languages.amdgpu.assembly.registers import split
from warpsan.model import causes
from warpsan.options import Dim3

_MOST_TRIPS = 6  # enough to go round a ring of buffers
_MOST_LDS = 160 << 10
_BYTES = {"byte": 1, "short": 2, "dword": 4}
_OFFSET = re.compile(r"\b(offset[01]?):(-?(?:0x\w+|[1-9]\d*))")
_WIDTH = re.compile(r"_(?:[biuf](8|16|32|64|96|128)|(dword)(?:x(\d))?|[su]?(byte|short))(?:_|$)")


@dataclass
class _Issued:
    access: WaveAccess
    place: int
    waves: dict[int, int]  # a wave that touched each byte
    behind: int = 0  # later operations in its queue
    is_complete: bool = False


def settled(graph: AsmGraph, block: Dim3, notes: list[Ruling]) -> dict[Ruling, Ruling]:
    """The finding that each of these notes becomes, if any."""
    walk = _Walk(graph.unit, Workgroup(graph.unit, graph.target, block), notes)
    for step in _path(graph, walk.group):
        if not walk.through(step):
            break
    return walk.found


def _path(graph: AsmGraph, group: Workgroup) -> Iterator[AsmBlock]:
    """Ends at a branch that depends on what is not known, or on which the waves part."""
    block, trips = graph.blocks[0], Counter[AsmBlock]()
    while trips[block] < _MOST_TRIPS:
        trips[block] += 1
        yield block
        taken: bool | None = len(block.successors) == 1 or None
        if len(block.successors) == 2 and block.places:
            taken = group.takes(graph.unit.instructions[block.places[-1]].opcode)
        if taken is None:
            return
        block = block.successors[not taken]


class _Walk:
    def __init__(self, unit: CodeObject, group: Workgroup, rulings: list[Ruling]) -> None:
        self.group, self._unit = group, unit
        self.found: dict[Ruling, Ruling] = {}
        self._spaces = {ruling.space for ruling in rulings}
        self._rulings: dict[int, list[Ruling]] = {}
        for ruling in rulings:
            self._rulings.setdefault(ruling.barrier, []).append(ruling)
        self._issued: list[_Issued] = []  # since the last barrier, and older ones still in flight
        self._signalled: list[tuple[Ruling, _Issued]] = []
        self._exposed: list[tuple[Ruling, _Issued]] = []  # what the barrier last passed did not order

    def through(self, block: AsmBlock) -> bool:
        """False if the walk can go no further."""
        steps = list(reversed(block.steps))
        for place in block.places:
            while steps and steps[-1][0] == place:
                match effect := steps.pop()[1]:
                    case effects.QueuedOp():
                        self._issue(place, effect)
                    case effects.WaitCount():
                        self._complete(effect)
                    case BarrierEffect():
                        self._synchronise(place, effect)
                    case effects.Unknown():
                        return False
            self.group.run(self._unit.instructions[place])
            if self.group.is_lost:
                return False
        return True

    def _issue(self, place: int, operation: effects.QueuedOp) -> None:
        for issued in self._issued if operation.queue else ():
            issued.behind += issued.access.queue == operation.queue
        for access in {one.space: one for one in operation.accesses if one.space in self._spaces}.values():
            waves = _bytes(self._unit.instructions[place], access, self.group)
            for ruling, earlier in self._exposed if waves else ():
                if ruling not in self.found and _collides(ruling, earlier, access, waves):
                    cause = causes.NotWaitedFor if ruling.counter else causes.NoInvalidate
                    self.found[ruling] = ruling._replace(outcome=cause, earlier=earlier.place, later=place)
            if waves and (access.copy or access.space == GLOBAL):
                self._issued.append(_Issued(access, place, waves))

    def _complete(self, wait: effects.WaitCount) -> None:
        for issued in self._issued:
            issued.is_complete |= issued.behind >= wait.limits.get(issued.access.counter, issued.behind + 1)

    def _synchronise(self, place: int, sync: BarrierEffect) -> None:
        if sync is BarrierEffect.SIGNAL:
            self._signalled = [
                (ruling, issued)
                for ruling in self._rulings.get(place, ())
                for issued in self._issued
                if _is_about(ruling, issued)
            ]
            self._issued = [issued for issued in self._issued if not issued.is_complete]
        elif sync is BarrierEffect.PASS:
            self._exposed, self._signalled = self._signalled, []
        else:
            self._exposed = [pair for pair in self._exposed if pair[0].counter]


def _is_about(ruling: Ruling, issued: _Issued) -> bool:
    is_in_flight = issued.access.counter == ruling.counter and not issued.is_complete
    return ruling.space == issued.access.space and (is_in_flight if ruling.counter else issued.access.writes)


def _collides(ruling: Ruling, earlier: _Issued, access: WaveAccess, waves: dict[int, int]) -> bool:
    both_atomic = all(one.reads and one.writes for one in (access, earlier.access))
    if both_atomic or not (earlier.access.conflicts(access) and (ruling.counter or access.cached)):
        return False
    return any(waves[byte] != earlier.waves[byte] for byte in waves.keys() & earlier.waves.keys())


def _bytes(instruction: AsmInstruction, access: WaveAccess, group: Workgroup) -> dict[int, int]:
    """Those that are known, of a copy's target, a read of LDS or a `global_` instruction."""
    opcode, width = instruction.opcode, _WIDTH.search(instruction.opcode)
    operands = [operand.partition(" ")[0] for operand in split(instruction.operands)]
    fields = {name: int(value, 0) for name, value in _OFFSET.findall(instruction.operands)}
    if not width or "addtid" in opcode or len(operands) < 2:
        return {}
    size = int(width[1]) // 8 if width[1] else _BYTES[width[2] or width[4]] * int(width[3] or 1)
    offsets = [fields.get("offset", 0)]
    if access.copy:
        base = group.read("m0")
        start = LaneValues(base.numbers + group.lanes * (4 if size <= 4 else 16), base.known)
    elif opcode.startswith(("ds_read", "ds_load")):
        start = group.read(operands[1])
        if re.match(r"ds_(read2|load_2addr)", opcode):
            stride = size * (64 if re.search("st(ride)?64", opcode) else 1)
            offsets = [stride * fields.get(name, 0) for name in ("offset0", "offset1")]
    elif opcode.startswith("global_") and access.space == GLOBAL:
        index, base = group.read(operands[effects.writes_register(instruction)]), group.read(operands[-1])
        start = LaneValues(index.numbers + base.numbers, index.known & base.known)
    else:
        return {}
    sure = start.known & group.active & (access.space != LDS or start.numbers < _MOST_LDS)
    within = np.add.outer(offsets, np.arange(size)).ravel()
    touched = np.add.outer(start.numbers[sure], within).ravel()
    return dict(zip(touched.tolist(), group.waves[sure].repeat(len(within)).tolist(), strict=True))
