"""Lays out a program's words and registers."""

from array import array
from collections import defaultdict
from collections.abc import Iterable

from warpsan.engine.core.ops import Op, Preset, PresetSource, RegisterOp, Use, Width
from warpsan.errors import BadInput, unsupported_instruction
from warpsan.lowering.encode.abilities import Abilities
from warpsan.lowering.kernel import Kernel, Step
from warpsan.lowering.program import Site
from warpsan.model.effects.decoder import split_opcode
from warpsan.model.effects.effect import Effect
from warpsan.model.qualifiers import Scope
from warpsan.native.abi import TRACKED_REGISTER_BYTES
from warpsan.native.alu.form import Form
from warpsan.native.alu.forms import lower
from warpsan.native.dialect import Struct, offset_of, size_of
from warpsan.ptx.instruction import Instruction, Integer, Operand, Real, Register, Sink, Symbol
from warpsan.sizes import round_up

Field = int | list[int]

REGISTER_BYTES = {Width.NARROW: 128, Width.WIDE: 256, Width.PREDICATE: 4}
FIRST_USE = 1 << 24  # uses are numbered apart, so that other steps are alike whether tracked or not
ALWAYS = 0  # the offset of a predicate that is true


def width_of(bits: int) -> Width:
    return Width.PREDICATE if bits == 1 else Width.WIDE if bits > 32 else Width.NARROW


class Assembly:
    def __init__(self, kernel: Kernel, tracked: bool) -> None:
        self.kernel, self.tracked = kernel, tracked
        self.effects = {step.instruction.effect for step in kernel.steps}
        self.abilities = Abilities(self.effects)
        self.has_sub_groups = any(effect.has("sub_group") for effect in self.effects)
        self.index = 0  # of the step that is being encoded
        self.in_wait = False  # whether it may run inside a waiting loop
        self.words = array("Q")
        self.handlers: dict[str | Form, list[int]] = defaultdict(list)
        self.relative: list[int] = []
        self.symbols: list[tuple[int, str]] = []
        self.sites: dict[int, Site] = {}
        self._scratch: dict[tuple[int, int], Register] = {}
        self._site_numbers: dict[int, dict[object, int]] = defaultdict(dict)  # by the first of their numbers
        self._presets: dict[tuple[PresetSource, Width, int, str | None], int] = {}
        self.register_bytes = TRACKED_REGISTER_BYTES if tracked else 8
        by_width = sorted(kernel.registers.items(), key=lambda item: item[1])
        self._offsets = {number: self.new_register(width_of(bits)) for number, bits in by_width}
        self.sink = self.new_register(Width.WIDE)

    @property
    def step(self) -> Step:
        return self.kernel.steps[self.index]

    @property
    def here(self) -> int:
        return 8 * len(self.words)

    def reserve(self, size: int) -> int:
        size = TRACKED_REGISTER_BYTES if self.tracked else size
        offset = round_up(self.register_bytes, min(size, 64))
        self.register_bytes = offset + size
        return offset

    def new_register(self, width: Width) -> int:
        return self.reserve(REGISTER_BYTES[width])

    def offset(self, register: Register | None) -> int:
        return ALWAYS if register is None else self._offsets[register.number] + register.negated

    def preset(self, source: PresetSource, width: Width, value: int = 0, symbol: str | None = None) -> int:
        key = (source, width, value, symbol)
        if key not in self._presets:
            self._presets[key] = self.new_register(width)
        return self._presets[key]

    def named(self, offset: int, bits: int = 32) -> Register:
        """A register that the kernel does not know of, as an operand."""
        self._offsets[-offset] = offset
        return Register(-offset, bits)

    def scratch(self, bits: int = 32, number: int = 0) -> Register:
        """It holds a value only within the ops of one instruction."""
        if (bits, number) not in self._scratch:
            self._scratch[bits, number] = self.named(self.new_register(width_of(bits)), bits)
        return self._scratch[bits, number]

    def staging(self) -> list[Register]:
        """Scratch registers for 16 bytes on their way from or to memory."""
        return [self.scratch(32, number) for number in range(4)]

    def scope(self, effect: Effect) -> Scope:
        """As the engine takes it. With sub-groups there are no clusters, so the narrowest can be theirs."""
        if self.has_sub_groups and effect.scope is Scope.BLOCK and not effect.has("sub_group"):
            return Scope.CLUSTER
        return min(effect.scope, Scope.DEVICE)

    def compute(self, instruction: Instruction) -> None:
        lowered = lower(instruction)
        if lowered is None:
            raise unsupported_instruction(instruction.opcode)
        self.handlers[lowered.form].append(len(self.words))
        self.words.extend((0, self.offset(instruction.guard) << 32))
        self.add_operands(lowered.operands)

    def emit(self, opcode: str, *operands: Operand, guard: Register | None = None) -> None:
        self.compute(Instruction(*split_opcode(opcode), operands, guard))

    def move(self, to: Register, value: Operand, guard: Register | None) -> None:
        bits = max(32, to.bits)
        self.emit(f"mov.b{bits}", Register(to.number, bits), value, guard=guard)

    def add_operands(self, operands: Iterable[Register | int | Symbol]) -> None:
        for operand in operands:
            if isinstance(operand, Symbol):
                self.symbols.append((len(self.words), operand.name))
                operand = operand.offset
            self.words.append(self.offset(operand) if isinstance(operand, Register) else operand % 2**64)

    def add_offsets(self, offsets: list[int]) -> int:
        start = self.here
        self.words.frombytes(array("I", offsets + [0] * (len(offsets) % 2)).tobytes())
        return start

    def only(self, lanes: int, guard: Register | None) -> Register:
        """A predicate that narrows a guard to these lanes."""
        return self.both(self.named(self.preset(PresetSource.CONSTANT, Width.PREDICATE, lanes), 1), guard)

    def both(self, chosen: Register, guard: Register | None) -> Register:
        if guard is None:
            return chosen
        self.emit("and.pred", self.scratch(1), chosen, guard)
        return self.scratch(1)

    def source(self, operand: Operand, width: Width = Width.NARROW, real_bits: int = 0) -> int:
        """The offset of a register that holds this operand."""
        match operand:
            case Register(_, bits) if width_of(bits) == width:
                return self.offset(operand)
            case Integer(value) if width == Width.PREDICATE:
                return ALWAYS + (not value)
            case Integer(value) if real_bits:
                return self.source(Real.of(value), width, real_bits)
            case Real(_, bits) if real_bits and real_bits != bits:
                return self.source(Real.of(operand.value, real_bits), width)
            case Integer(value) | Real(value, _):
                return self.preset(PresetSource.CONSTANT, width, value % 2**64)
            case Symbol(name, offset):
                return self.preset(PresetSource.CONSTANT, width, offset % 2**64, name)
        raise BadInput(f"an operand must be a {width.name.lower()} register or a constant")

    def used(self, instruction: Instruction, operand: Operand, use: Use, width: Width = Width.NARROW) -> int:
        """The `source` of an operand that must not be tainted."""
        self.use(instruction, operand, use)
        return self.source(operand, width)

    def destination(self, operand: Operand, width: Width = Width.NARROW) -> int:
        if isinstance(operand, Register):
            return self.source(operand, width)
        if isinstance(operand, Sink):
            return self.sink
        raise BadInput("a destination must be a register")

    def site(self, instruction: Instruction, action: str, handler: str, *distinctions: object) -> int:
        """The step that stands for the op about to be added. Those with an action count for coverage."""
        first = FIRST_USE if handler == "use_register" else 1
        steps = self._site_numbers[first]
        step = steps.setdefault((instruction.stack, instruction.opcode, *distinctions), first + len(steps))
        self.sites.setdefault(step, Site(instruction.stack, instruction.opcode, action, handler, []))
        self.sites[step].ops.append(self.here)
        return step

    def add_struct(self, kind: type[Struct], /, **fields: Field) -> int:
        start = self.here
        self.words.frombytes(bytes(size_of(kind)))
        placed = kind(self.words.buffer_info()[0] + start)
        for name, value in fields.items():
            if isinstance(value, list):
                for index, item in enumerate(value):
                    getattr(placed, name)[index] = item
            elif value:
                setattr(placed, name, value)
        return start

    def add(self, handler: str, kind: type[Op], /, **fields: Field) -> int:
        self.handlers[handler].append(len(self.words))
        return self.add_struct(kind, **fields)

    def add_for(
        self, instruction: Instruction, action: str, handler: str, kind: type[Op], /, **fields: Field
    ) -> int:
        """An op that findings may name, under the instruction's guard."""
        step = self.site(instruction, action, handler, action, handler)
        return self.add(handler, kind, step=step, guard=self.offset(instruction.guard), **fields)

    def use(self, instruction: Instruction, operand: Operand | None, use: Use) -> None:
        """While values are tracked, a tainted one is a finding once it gets here."""
        if self.tracked and isinstance(operand, Register):
            step = self.site(instruction, "", "use_register", use)
            register, width = self.offset(operand) & -2, width_of(operand.bits)
            fields = {"step": step, "register": register, "width": width, "bits": operand.bits, "use": use}
            self.add("use_register", RegisterOp, guard=self.offset(instruction.guard), **fields)

    def call_form(self, form: Form, start: int, kind: type[Struct], field: str) -> None:
        """Has this field of an op point to the form's compiled code."""
        self.handlers[form].append(self.word_of(start, kind, field))

    def word_of(self, start: int, kind: type[Struct], field: str) -> int:
        return (start + offset_of(kind, field)) // 8

    def point(self, word: int, offset: int) -> None:
        self.words[word] = offset
        self.relative.append(word)

    def link(self, start: int, kind: type[Struct], **offsets: int) -> None:
        for field, offset in offsets.items():
            self.point(self.word_of(start, kind, field), offset)

    def add_presets(self) -> int:
        for (source, width, value, symbol), register in self._presets.items():
            start = self.add_struct(Preset, register=register, width=width, source=source, value=value)
            if symbol:
                self.symbols.append((self.word_of(start, Preset, "value"), symbol))
        return len(self._presets)
