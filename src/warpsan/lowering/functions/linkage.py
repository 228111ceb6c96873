"""Calls that could not be inlined, as branches. Recursion keeps live registers on a stack in local memory."""

from collections import Counter
from collections.abc import Iterator, Sequence

from warpsan.lowering.ir.ops import Routine
from warpsan.lowering.ir.steps import Steps
from warpsan.ptx.instruction import Address, Group, Integer, Register
from warpsan.sizes import round_up

_STACK_BYTES = 16 * 1024
_FEWEST_FRAMES = 8


class Linkage:
    def __init__(self, steps: Steps, routines: dict[str, Routine], alignment: int) -> None:
        self.stack_bytes = 0
        self._steps = steps
        self._routines = routines
        self._alignment = alignment
        self._sites = Counter(callee for routine in routines.values() for callee in routine.callees())
        self._written: Counter[str] = Counter()
        self._carriers: dict[tuple[int, int], Register] = {}
        is_recursive = any(routine.cycle is not None for routine in routines.values())
        self.stack_pointer = steps.new_register(64) if is_recursive else None

    def enter(self, routine: Routine, inputs: list[Register]) -> None:
        site, frame, *parameters = inputs
        self._receive([site, *parameters])
        if routine.cycle is not None and self.stack_pointer:
            self._steps.move(frame, self.stack_pointer)
            self._reserve(routine.frame_bytes)

    def leave(self, routine: Routine, outputs: list[Register]) -> None:
        site, *results = outputs
        self._send(results)
        name = routine.name
        labels = tuple(self._steps.target(f"{name}#return{number}") for number in range(self._sites[name]))
        self._steps.write("brx.idx", site, Group(labels))

    def invoke(
        self, caller: Routine, name: str, results: list[Register], sent: list[Register], live: list[Register]
    ) -> None:
        steps, pointer = self._steps, self.stack_pointer
        site = self._written[name]
        self._written[name] += 1
        self._send([Integer(site), *sent])
        saved: list[tuple[Register, Address]] = []
        size = round_up(caller.frame_bytes, 8)
        if caller.cycle is not None and caller.cycle == self._routines[name].cycle:
            for register in sorted(live, key=lambda register: -register.bits):
                saved.append((register, Address(pointer, size)))
                size += max(register.bits // 8, 4)
        size = round_up(size, self._alignment)
        self._save(saved)
        self._advance(size)
        steps.write("bra", steps.target(name))
        steps.place(f"{name}#return{site}")
        self._advance(-size)
        self._restore(saved)
        self._receive(results)

    def _reserve(self, frame_bytes: int) -> None:
        self.stack_bytes = max(self.stack_bytes, _STACK_BYTES, _FEWEST_FRAMES * frame_bytes)

    def _advance(self, size: int) -> None:
        if size and self.stack_pointer:
            self._reserve(size)
            self._steps.write("add.s64", self.stack_pointer, self.stack_pointer, Integer(size))

    def _save(self, saved: list[tuple[Register, Address]]) -> None:
        for register, address in saved:
            if register.bits == 1:
                self._steps.write("selp.b32", self._carrier(32, -1), Integer(1), Integer(0), register)
                register = self._carrier(32, -1)
            self._steps.write(f"st.local.b{register.bits}", address, register)

    def _restore(self, saved: list[tuple[Register, Address]]) -> None:
        for register, address in saved:
            loaded = self._carrier(32, -1) if register.bits == 1 else register
            self._steps.write(f"ld.local.b{loaded.bits}", loaded, address)
            if register.bits == 1:
                self._steps.write("setp.ne.b32", register, loaded, Integer(0))

    def _send(self, values: Sequence[Register | Integer]) -> None:
        for value, carrier in zip(values, self._carriers_for(values), strict=True):
            self._steps.move(carrier, value)

    def _receive(self, registers: list[Register]) -> None:
        for register, carrier in zip(registers, self._carriers_for(registers), strict=True):
            self._steps.move(register, carrier)

    def _carriers_for(self, values: Sequence[Register | Integer]) -> Iterator[Register]:
        """Values cross in registers of their own, so a function may pass its parameters to itself."""
        taken: Counter[int] = Counter()
        for value in values:
            width = value.bits if isinstance(value, Register) else 32
            yield self._carrier(width, taken[width])
            taken[width] += 1

    def _carrier(self, width: int, index: int) -> Register:
        if (width, index) not in self._carriers:
            self._carriers[width, index] = self._steps.new_register(width)
        return self._carriers[width, index]
