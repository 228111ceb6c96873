"""What the symbolic thread reads of its launch, and does to memory."""

from collections import Counter
from collections.abc import Hashable
from itertools import count

from warpsan.errors import Unsupported, unsupported_instruction
from warpsan.isa.fragments import tile_in_memory
from warpsan.isa.types import TYPES, Type, integer
from warpsan.lowering.kernel import RESERVED_SHARED
from warpsan.model.effects.effect import Kind
from warpsan.model.qualifiers import SPACE_NAMES, Space
from warpsan.prove.symbolic.arithmetic import power
from warpsan.prove.symbolic.launch import AXES, SymbolicLaunch
from warpsan.prove.symbolic.logic import below, both, choice
from warpsan.prove.symbolic.terms import (
    FALSE,
    SETTLED,
    TRUE,
    ZERO,
    Leaf,
    Sort,
    Term,
    Uninterpreted,
    apply,
    leaf,
    number,
)
from warpsan.prove.symbolic.words import interpreted
from warpsan.prove.tracing import backend
from warpsan.prove.tracing.memory import Contents, Located, SymbolicMemory, may_alias
from warpsan.prove.tracing.outline import Outline
from warpsan.prove.tracing.registers import State, source, widened
from warpsan.prove.tracing.trace import Object, SymbolicAccess, Trace
from warpsan.ptx.declarations import PARAMETERS
from warpsan.ptx.instruction import Address, Instruction, Operand, Register, leaves, registers_in
from warpsan.ptx.shapes import access_elements, element_size

_MOST_DYNAMIC_SHARED = 227 << 10
_MATRIX_ROW = 16  # bytes


class SymbolicThread:
    def __init__(
        self, outline: Outline, launch: SymbolicLaunch, memory: SymbolicMemory, trace: Trace
    ) -> None:
        self.outline, self.launch, self.memory, self.trace = outline, launch, memory, trace
        self.barriers = 0  # that have been passed
        self._stores: Counter[Object] = Counter()
        self._versions: dict[Hashable, Hashable] = {}
        self._occasions = count()

    def fresh(self) -> Hashable:
        return ("occasion", next(self._occasions))

    @property
    def moment(self) -> list[Term]:
        """What tells apart the times that a thread of some block comes to one place."""
        return [*self.launch.block_index, *(leaf(loop.counter) for loop in self.trace.loops)]

    def private(self, bits: int) -> Term:
        return backend.unknown(self.fresh(), bits, [*self.launch.thread_index, *self.moment])

    def private_between(self, low: int, high: int, *, sized: bool = False) -> Term:
        return apply(Uninterpreted(self.fresh(), low, high, sized), [*self.launch.thread_index, *self.moment])

    def happens(self, state: State, instruction: Instruction) -> Term:
        return both(self.trace.inside, state.guard, state.runs(instruction))

    def source(self, state: State, instruction: Instruction, operand: Operand, type: Type) -> Term:
        return source(state, self.memory, operand, type, instruction.opcode)

    def forget(self, state: State, instruction: Instruction) -> None:
        for register in registers_in(instruction.operands[0]) if instruction.writes_first_operand else ():
            state.write(register, self.private(register.bits), state.runs(instruction))

    def special(self, name: str, bits: int) -> Term:
        launch = self.launch
        family, _, axis = name.partition(".")
        vectors = {
            "%tid": launch.thread_index,
            "%ntid": launch.block,
            "%ctaid": launch.block_index,
            "%nctaid": launch.grid,
        }
        if family in vectors and axis in AXES:
            return vectors[family][AXES.index(axis)]
        if name.startswith("%lanemask_"):
            own = power(launch.lane)
            masks = {"eq": own, "lt": own - 1, "le": own * 2 - 1, "ge": -own, "gt": -own * 2}
            return masks[name[-2:]]
        if name in ("%laneid", "%warpid"):
            return launch.lane if name == "%laneid" else launch.warp
        if name == "%dynamic_smem_size":
            return leaf(Leaf(Sort.SIZE, name, 0, _MOST_DYNAMIC_SHARED))
        if "cluster" in name:
            raise Unsupported("it uses clusters")
        if name.startswith(("%nsmid", "%nwarpid", "%gridid", "%envreg", "%total_smem")):
            return backend.unknown(name, bits, ())
        return self.private(bits)

    def _places(self, state: State, instruction: Instruction, address: Address) -> list[Located]:
        base = address.base
        start = ZERO if base is None else self.source(state, instruction, base, TYPES["u64"])
        space = SPACE_NAMES.get(instruction.effect.space)
        if instruction.effect.remote:
            raise Unsupported("it uses clusters")
        return list(self.memory.locate(start + address.offset, "const" if space == "param" else space))

    def _record(
        self, state: State, index: int, place: Located, size: int, action: str, **more: object
    ) -> None:
        instruction, trace = self.outline.instructions[index], self.trace
        guard = both(self.happens(state, instruction), place.condition)
        self._stores[place.target] += action != "read"
        if (
            guard is FALSE
            or place.target.space in ("local", "const")
            or place.target.name == f"&{RESERVED_SHARED}"
        ):
            return
        effect = instruction.effect
        scope = effect.scope if effect.is_synchronising and not effect.has("sub_group") else None
        access = SymbolicAccess(
            index, len(trace.syncs), trace.loops, guard, place.target, place.offset, size, action, scope
        )
        trace.accesses.append(access._replace(**more))  # type: ignore[arg-type]

    def access(self, state: State, index: int) -> None:
        instruction = self.outline.instructions[index]
        effect = instruction.effect
        type = integer(8 * element_size(effect, instruction), effect.type.startswith("s"))
        type = TYPES[effect.type] if effect.type in ("f32", "f64") else type
        address, elements = access_elements(instruction)
        trace = {Kind.LOAD: self._load, Kind.STORE: self._store, Kind.ATOMIC: self._atomic}[effect.kind]
        trace(state, index, [element[-1] for element in elements], address, type)

    def _load(self, state: State, index: int, targets: list[Operand], address: Address, type: Type) -> None:
        instruction, size = self.outline.instructions[index], type.bits // 8
        needed, condition = self.outline.needed[index + 1], state.runs(instruction)
        wanted = [
            (at * size, one)
            for at, one in enumerate(targets)
            if isinstance(one, Register) and needed >> one.number & 1
        ]
        if not wanted:
            return
        if address.base is None and instruction.effect.space is Space.PARAMETER:
            for offset, target in wanted:
                parameter = self.launch.parameter(address.offset + offset, size)
                state.write(target, widened(parameter, type, target), condition)
            return
        places = self._places(state, instruction, address)
        for offset, target in wanted:
            value = None
            for whole in places:
                place = whole._replace(offset=whole.offset + offset)
                if not self.outline.kernel.steps[index].seeds_swap:
                    self._record(state, index, place, size, "read", unordered=instruction.effect.has("nc"))
                found = self._contents(instruction, place, size, index)
                value = found if value is None else choice(place.condition, found, value)
            state.write(target, widened(value or ZERO, type, target), condition)

    def _contents(self, instruction: Instruction, place: Located, size: int, index: int) -> Term:
        target, offset, bits = place.target, place.offset, 8 * size
        if target.name == f"&{PARAMETERS}" and offset.is_number:
            return self.launch.parameter(offset.low, size)
        effect = instruction.effect
        if self.memory.is_constant(target) and not effect.semantics.strong:
            self.trace.read_as_constant.add(target)
            steers = self.outline.results_steer(index) and "f" not in effect.type
            if steers and (element := self.memory.table(target, offset, size)) is not None:
                return element
            return backend.unknown(Contents(target, size, None), bits, (offset,))
        if (
            effect.is_synchronising
            or target.space in ("local", "any")
            or target.name == f"&{RESERVED_SHARED}"
        ):
            name = Contents(target, size, self.fresh())
            return backend.unknown(name, bits, (offset, *self.launch.thread_index, *self.moment))
        # Loads of one address between the same barriers and stores get one value, or else there is a race.
        stores = sum(number for each, number in self._stores.items() if may_alias(each, target))
        key = (target, size, stores, self.barriers, self.trace.loops)
        if key not in self._versions:
            self._versions[key] = Contents(target, size, self.fresh())
        return backend.unknown(self._versions[key], bits, (offset, *self.moment, leaf(SETTLED)))

    def _store(self, state: State, index: int, values: list[Operand], address: Address, type: Type) -> None:
        instruction, size = self.outline.instructions[index], type.bits // 8
        if instruction.effect.space is Space.LOCAL:
            return
        for place in self._places(state, instruction, address):
            for at, operand in enumerate(values):
                value = self.source(state, instruction, operand, type)
                self._record(
                    state, index, place._replace(offset=place.offset + at * size), size, "write", value=value
                )

    def _atomic(self, state: State, index: int, values: list[Operand], address: Address, type: Type) -> None:
        instruction, size = self.outline.instructions[index], type.bits // 8
        operation = instruction.effect.operation
        amount = result = None
        if len(values) == 1 and size >= 4 and not type.is_real:
            if operation == "add":
                amount = interpreted(self.source(state, instruction, values[0], type), type.bits, True)
            elif operation == "inc" and self.source(state, instruction, values[0], type) is number(-1):
                amount = number(1)
        if amount and instruction.effect.result:
            limit = 1 << type.bits - 1
            result = self.private_between(-limit, limit - 1, sized=True)
        for place in self._places(state, instruction, address):
            for at in range(len(values)):
                shifted = place._replace(offset=place.offset + at * size)
                self._record(state, index, shifted, size, "atomic", value=amount, result=result)
        if result:
            target = leaves(instruction.operands[0])[0]
            state.write(target, result, state.runs(instruction))
        else:
            self.forget(state, instruction)

    def matrix_rows(self, state: State, index: int) -> None:
        """ldmatrix and stmatrix, for which eight lanes give the rows of each matrix."""
        instruction = self.outline.instructions[index]
        loads = instruction.effect.reads
        address = instruction.operands[loads]
        if not isinstance(address, Address):
            raise unsupported_instruction(instruction.opcode)
        supplies = below(self.launch.lane, 8 * len(leaves(instruction.operands[not loads])))
        for place in self._places(state, instruction, address):
            row = place._replace(condition=both(place.condition, supplies))
            self._record(state, index, row, _MATRIX_ROW, "read" if loads else "write", by_warp=True)
        self.forget(state, instruction)

    def matrix_tile(self, state: State, index: int) -> None:
        """wmma.load and wmma.store, as an access by the first lane to any one byte of the tile."""
        instruction = self.outline.instructions[index]
        tile, loads = tile_in_memory(instruction.opcode), instruction.effect.reads
        address = instruction.operands[loads]
        if not isinstance(address, Address) or tile.type.bits < 8:
            raise unsupported_instruction(instruction.opcode)
        lines, length, size = tile.lines, tile.line_length, tile.type.bits // 8
        given = [self.source(state, instruction, one, TYPES["u32"]) for one in instruction.operands[2:]]
        stride = interpreted(given[0], 32, True, index=True) if given else number(length)
        line, byte = (self.private_between(0, most - 1) for most in (lines, length * size))
        for place in self._places(state, instruction, address):
            first = both(place.condition, below(self.launch.lane, 1))
            anywhere = Located(first, place.target, place.offset + line * stride * size + byte)
            self._record(state, index, anywhere, 1, "read" if loads else "write", by_warp=True)
        self.forget(state, instruction)

    def texture(self, state: State, index: int) -> None:
        instruction = self.outline.instructions[index]
        if instruction.name in ("suld", "sust"):
            raise unsupported_instruction(instruction.opcode)
        self.trace.assumed.add("textures")
        sources = [state.read(one) for operand in instruction.operands[1:] for one in registers_in(operand)]
        for register in registers_in(instruction.operands[0]):
            state.write(register, backend.unknown(self.fresh(), register.bits, sources), TRUE)

    def call(self, state: State, index: int) -> None:
        instruction = self.outline.instructions[index]
        if (callee := getattr(instruction.operands[1], "name", "")) != "vprintf":
            raise Unsupported(f"it calls `{callee}`, whose code is not there to read")
        self.forget(state, instruction)
