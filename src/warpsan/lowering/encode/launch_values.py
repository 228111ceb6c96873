"""What a thread reads of its launch: parameters, special registers and the ranks of its cluster."""

from warpsan.engine.core.ops import RANK_SHIFT, PresetSource, RegisterOp, Width
from warpsan.errors import Unsupported, wrong_operands
from warpsan.lowering.encode.accesses import encode_access
from warpsan.lowering.encode.assembly import Assembly, width_of
from warpsan.lowering.program import LAUNCH_SPECIALS, SPECIAL_VALUES
from warpsan.model.qualifiers import Space
from warpsan.ptx.instruction import Address, Instruction, Integer, Operand, Register, Special, leaves
from warpsan.ptx.shapes import element_size

PRESET_SPECIALS = {
    **{
        f"%{name}.{axis}": (PresetSource[f"{name}_{axis}".upper()], 0)
        for name in ("tid", "ctaid", "clusterid", "cluster_ctaid")
        for axis in "xyz"
    },
    **{
        f"%{name}": (PresetSource[name.upper()], 0)
        for name in ("laneid", "warpid", "smid", "cluster_ctarank")
    },
    **{
        f"%lanemask_{name}": (PresetSource.LANEMASK, bits)
        for name, bits in {"lt": 1, "eq": 2, "le": 3, "gt": 4, "ge": 6}.items()
    },
    "%nwarpid": (PresetSource.CONSTANT, 64),
}
CLOCKS = {
    "%clock": 0,
    "%clock64": 0,
    "%clock_hi": 32,
    "%globaltimer": 0,
    "%globaltimer_lo": 0,
    "%globaltimer_hi": 32,
}


class LaunchValues:
    def __init__(self) -> None:
        self.specials: set[str] = set()
        self.words: list[tuple[int, int, int, bool]] = []  # as `Program.launch_values`

    def compute(self, assembly: Assembly, instruction: Instruction) -> None:
        match instruction.name, instruction.operands:
            case "mov", [Register() as to, Special(name)]:
                self._special(assembly, instruction, to, name)
            case _:
                assembly.compute(instruction)

    def load(self, assembly: Assembly, instruction: Instruction) -> None:
        effect = instruction.effect
        match instruction.operands:
            case [to, Address(None, offset)] if effect.space is Space.PARAMETER:
                size, signed = element_size(effect, instruction), effect.type.startswith("s")
                for place, register in enumerate(leaves(to)):
                    start = SPECIAL_VALUES.size + offset + place * size
                    self._fill(assembly, instruction, register, (start, size, signed))
            case _:
                encode_access(assembly, instruction)

    def _fill(
        self, assembly: Assembly, instruction: Instruction, to: Operand, value: tuple[int, int, bool]
    ) -> None:
        if isinstance(to, Register):
            assembly.move(to, Integer(0), instruction.guard)
            self.words.append((len(assembly.words) - 1, *value))

    def _special(self, assembly: Assembly, instruction: Instruction, to: Register, name: str) -> None:
        self.specials.add(name)
        if name in LAUNCH_SPECIALS:
            self._fill(assembly, instruction, to, (8 * LAUNCH_SPECIALS.index(name), 8, False))
        elif name in CLOCKS:
            fields = {"register": assembly.offset(to), "width": width_of(to.bits), "bits": CLOCKS[name]}
            assembly.add("read_clock", RegisterOp, guard=assembly.offset(instruction.guard), **fields)
        elif name in PRESET_SPECIALS and 1 < to.bits <= 32:
            source, value = PRESET_SPECIALS[name]
            assembly.move(to, assembly.named(assembly.preset(source, Width.NARROW, value)), instruction.guard)
        else:
            raise Unsupported(f"the special register `{name}` is not supported")


def encode_cluster_address(assembly: Assembly, instruction: Instruction) -> None:
    bits = instruction.effect.bits or 32
    first, second, guard = assembly.scratch(bits), assembly.scratch(bits, 1), instruction.guard
    match instruction.name, instruction.operands:
        case "mapa", [Register() as to, address, rank]:
            unit = Integer(1 << RANK_SHIFT)
            assembly.emit("mad.wide.u32" if bits == 64 else "mad.lo.u32", first, rank, unit, unit)
            assembly.emit(f"and.b{bits}", second, address, Integer(~(0xFF << RANK_SHIFT)))
            assembly.emit(f"or.b{bits}", to, first, second, guard=guard)
        case "getctarank", [Register() as to, address]:
            mapped = assembly.scratch(32, 2)
            own = assembly.named(assembly.preset(PresetSource.CLUSTER_CTARANK, Width.NARROW))
            assembly.emit(f"bfe.u{bits}", first, address, Integer(RANK_SHIFT), Integer(8))
            assembly.emit(f"cvt.u32.u{bits}", mapped, first)
            assembly.emit("sub.s32", mapped, mapped, Integer(1))
            assembly.emit("slct.b32.s32", to, mapped, own, mapped, guard=guard)
        case _:
            raise wrong_operands(instruction.opcode)
