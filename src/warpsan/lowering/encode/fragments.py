"""wmma.load and wmma.store, as the loads and stores that each lane makes."""

from warpsan.engine.core.ops import PresetSource, Width
from warpsan.errors import BadInput, unsupported_instruction
from warpsan.isa.fragments import tile_in_memory
from warpsan.isa.types import Type
from warpsan.lowering.encode.accesses import encode_move
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.encode.collectives import gather_warp
from warpsan.model.qualifiers import Space
from warpsan.ptx.instruction import Address, Instruction, Integer, Operand, Register, items


def encode_tile(assembly: Assembly, instruction: Instruction) -> None:
    gather_warp(assembly, instruction)
    _TileMove(assembly, instruction).encode()


class _TileMove:
    def __init__(self, assembly: Assembly, instruction: Instruction) -> None:
        self.assembly, self.instruction, self.loads = assembly, instruction, instruction.effect.reads

    def encode(self) -> None:
        instruction, tile = self.instruction, tile_in_memory(self.instruction.opcode)
        type = tile.type
        cores, run, lines_are_rows = tile.fragment
        contiguous = lines_are_rows == tile.row_major
        if type.bits < 8 and not contiguous:
            raise unsupported_instruction(instruction.opcode)
        each = max(1, run * type.bits // max(32, type.bits))  # registers for a core
        address, registers, stride = self._operands(len(cores) * each)
        pitch = self._pitch(stride or Integer(tile.line_length), type)
        start = self._start(address, pitch, run, type, contiguous)
        place = self.assembly.scratch(start.bits, 3)
        for number, (across, along) in enumerate(cores):
            held = registers[number * each :][:each]
            if contiguous:
                self._advance(place, start, pitch, 8 * across)
                offset = address.offset + along * run * type.bits // 2
                self._access(max(32, type.bits), held, Address(place, offset))
                continue
            for element in range(run):
                self._advance(place, start, pitch, 4 * along * run + element)
                index, shift = divmod(element, run // each)
                self._element(type, held[index], shift, Address(place, address.offset + across * type.bits))

    def _operands(self, count: int) -> tuple[Address, tuple[Operand, ...], Operand | None]:
        operands = self.instruction.operands
        match operands[:2] if self.loads else operands[1::-1]:
            case [given, Address() as address] if len(items(given)) == count and len(operands) <= 3:
                return address, items(given), next(iter(operands[2:]), None)
        raise BadInput(
            f"`{self.instruction.opcode}` takes {count} registers, an address and perhaps a stride"
        )

    def _pitch(self, stride: Operand, type: Type) -> Register:
        """In bytes."""
        pitch, log = self.assembly.scratch(32, 0), type.bits.bit_length() - 4
        self.assembly.emit("shl.b32" if log > 0 else "shr.s32", pitch, stride, Integer(abs(log)))
        return pitch

    def _start(self, address: Address, pitch: Register, run: int, type: Type, contiguous: bool) -> Register:
        """The address of each lane's first element."""
        assembly, base = self.assembly, address.base or Integer(0)
        is_shared = self.instruction.effect.space is Space.SHARED
        bits = base.bits if isinstance(base, Register) else 32 if is_shared else 64
        line, word, start = assembly.scratch(32, 1), assembly.scratch(32, 4), assembly.scratch(bits, 2)
        lane = assembly.named(assembly.preset(PresetSource.LANEID, Width.NARROW))
        assembly.emit("shr.u32", line, lane, Integer(2))
        assembly.emit("and.b32", word, lane, Integer(3))
        if contiguous:
            self._advance(start, base, word, run * type.bits // 8)
            self._advance(start, start, pitch, line)
        else:
            assembly.emit("mul.lo.u32", word, word, Integer(run))
            self._advance(start, base, line, type.bits // 8)
            self._advance(start, start, pitch, word)
        return start

    def _advance(self, to: Register, base: Operand, step: Register, times: Register | int) -> None:
        factor = Integer(times) if isinstance(times, int) else times
        self.assembly.emit("mad.wide.s32" if to.bits > 32 else "mad.lo.s32", to, step, factor, base)

    def _element(self, type: Type, register: Operand, position: int, address: Address) -> None:
        assembly, guard = self.assembly, self.instruction.guard
        part, shift = assembly.scratch(32, 1), Integer(position * type.bits)
        if not position:
            self._access(type.bits, (register,), address)
        elif self.loads:
            self._access(type.bits, (part,), address)
            assembly.emit("bfi.b32", register, part, register, shift, Integer(type.bits), guard=guard)
        else:
            assembly.emit("shr.u32", part, register, shift)
            self._access(type.bits, (part,), address)

    def _access(self, bits: int, registers: tuple[Operand, ...], address: Address) -> None:
        opcode = f"ld.b{bits}" if self.loads else f"st.b{bits}"
        encode_move(self.assembly, self.instruction, opcode, address, registers)
