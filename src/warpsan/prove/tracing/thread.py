"""What the symbolic thread reads of its launch, and does to memory."""

from collections import Counter
from collections.abc import Hashable
from itertools import count
from typing import Any

from warpsan.errors import Unsupported, unsupported_instruction
from warpsan.isa.fragments import tile_in_memory
from warpsan.isa.types import TYPES, Type, integer
from warpsan.lowering.kernel import RESERVED_SHARED
from warpsan.model.effects.effect import Kind
from warpsan.model.qualifiers import SPACE_NAMES, Space
from warpsan.prove.symbolic.arithmetic import power
from warpsan.prove.symbolic.launch import AXES, SymbolicLaunch
from warpsan.prove.symbolic.logic import below, both, choice
from warpsan.prove.symbolic.terms import FALSE, SETTLED, ZERO, Leaf, Sort, Term, apply, leaf, number
from warpsan.prove.symbolic.words import interpreted
from warpsan.prove.tracing import backend
from warpsan.prove.tracing.memory import Contents, Located, SymbolicMemory, may_alias
from warpsan.prove.tracing.outline import Outline
from warpsan.prove.tracing.registers import Visit, widened
from warpsan.prove.tracing.trace import Object, SymbolicAccess, Trace
from warpsan.ptx.declarations import PARAMETERS
from warpsan.ptx.instruction import Address, Operand, Register, leaves, registers_in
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

    @property
    def occasion(self) -> list[Term]:
        """The same, for one thread."""
        return [*self.launch.thread_index, *self.moment]

    def private(self, bits: int) -> Term:
        return backend.unknown(self.fresh(), bits, self.occasion)

    def happens(self, visit: Visit) -> Term:
        return both(self.trace.inside, visit.state.guard, visit.runs)

    def forget(self, visit: Visit) -> None:
        if visit.instruction.writes_first_operand:
            for register in registers_in(visit.instruction.operands[0]):
                visit.write(register, self.private(register.bits))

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

    def _places(self, visit: Visit, address: Address) -> list[Located]:
        start = ZERO if address.base is None else visit.source(address.base, TYPES["u64"])
        space = SPACE_NAMES.get(visit.instruction.effect.space)
        if visit.instruction.effect.remote:
            raise Unsupported("it uses clusters")
        return list(self.memory.locate(start + address.offset, "const" if space == "param" else space))

    def _record(self, visit: Visit, place: Located, size: int, action: str, **more: Any) -> None:
        effect, trace, target = visit.instruction.effect, self.trace, place.target
        guard = both(self.happens(visit), place.condition)
        self._stores[target] += action != "read"
        if guard is FALSE or target.space in ("local", "const") or target.name == f"&{RESERVED_SHARED}":
            return
        scope = effect.scope if effect.is_synchronising and not effect.has("sub_group") else None
        when = (visit.step, len(trace.syncs), trace.loops, guard)
        trace.accesses.append(SymbolicAccess(*when, target, place.offset, size, action, scope, **more))

    def access(self, visit: Visit) -> None:
        instruction, effect = visit.instruction, visit.instruction.effect
        type = integer(8 * element_size(effect, instruction), effect.type.startswith("s"))
        type = TYPES[effect.type] if effect.type in ("f32", "f64") else type
        address, elements = access_elements(instruction)
        trace = {Kind.LOAD: self._load, Kind.STORE: self._store, Kind.ATOMIC: self._atomic}[effect.kind]
        trace(visit, [element[-1] for element in elements], address, type)

    def _load(self, visit: Visit, targets: list[Operand], address: Address, type: Type) -> None:
        effect, size, needed = visit.instruction.effect, type.bits // 8, self.outline.needed[visit.step + 1]
        wanted = [
            (at * size, one)
            for at, one in enumerate(targets)
            if isinstance(one, Register) and needed >> one.number & 1
        ]
        is_parameter = address.base is None and effect.space is Space.PARAMETER
        places = self._places(visit, address) if wanted and not is_parameter else []
        for offset, target in wanted:
            value = self.launch.parameter(address.offset + offset, size) if is_parameter else None
            for place in (whole.at(offset) for whole in places):
                if not self.outline.kernel.steps[visit.step].seeds_swap:
                    self._record(visit, place, size, "read", unordered=effect.has("nc"))
                found = self._contents(visit, place, size)
                value = found if value is None else choice(place.condition, found, value)
            visit.write(target, widened(value or ZERO, type, target))

    def _contents(self, visit: Visit, place: Located, size: int) -> Term:
        effect, target, offset, bits = visit.instruction.effect, place.target, place.offset, 8 * size
        if target.name == f"&{PARAMETERS}" and offset.is_number:
            return self.launch.parameter(offset.low, size)
        if self.memory.is_constant(target) and not effect.semantics.strong:
            self.trace.read_as_constant.add(target)
            steers = self.outline.results_steer(visit.step) and "f" not in effect.type
            if steers and (element := self.memory.table(target, offset, size)) is not None:
                return element
            return backend.unknown(Contents(target, size, None), bits, (offset,))
        is_untracked = target.space in ("local", "any") or target.name == f"&{RESERVED_SHARED}"
        if effect.is_synchronising or is_untracked:
            return backend.unknown(Contents(target, size, self.fresh()), bits, (offset, *self.occasion))
        # Loads of one address between the same barriers and stores get one value, or else there is a race.
        stores = sum(number for each, number in self._stores.items() if may_alias(each, target))
        key = (target, size, stores, self.barriers, self.trace.loops)
        if key not in self._versions:
            self._versions[key] = Contents(target, size, self.fresh())
        return backend.unknown(self._versions[key], bits, (offset, *self.moment, leaf(SETTLED)))

    def _store(self, visit: Visit, values: list[Operand], address: Address, type: Type) -> None:
        if visit.instruction.effect.space is Space.LOCAL:
            return
        size = type.bits // 8
        for place in self._places(visit, address):
            for at, operand in enumerate(values):
                value = visit.source(operand, type)
                self._record(visit, place.at(at * size), size, "write", value=value)

    def _atomic(self, visit: Visit, values: list[Operand], address: Address, type: Type) -> None:
        instruction, size = visit.instruction, type.bits // 8
        operation, amount, result = instruction.effect.operation, None, None
        if len(values) == 1 and size >= 4 and not type.is_real:
            if operation == "add":
                amount = interpreted(visit.source(values[0], type), type.bits, True)
            elif operation == "inc" and visit.source(values[0], type) is number(-1):
                amount = number(1)
        if amount and instruction.effect.result:
            limit = 1 << type.bits - 1
            result = apply(self.fresh(), -limit, limit - 1, self.occasion, sized=True)
        for place in self._places(visit, address):
            for at in range(len(values)):
                self._record(visit, place.at(at * size), size, "atomic", value=amount, result=result)
        if result:
            visit.write(leaves(instruction.operands[0])[0], result)
        else:
            self.forget(visit)

    def matrix_rows(self, visit: Visit) -> None:
        """ldmatrix and stmatrix, for which eight lanes give the rows of each matrix."""
        matrices = leaves(visit.instruction.operands[not visit.instruction.effect.reads])
        self._by_warp(visit, 8 * len(matrices), ZERO, _MATRIX_ROW)

    def matrix_tile(self, visit: Visit) -> None:
        """wmma.load and wmma.store, as an access by the first lane to any one byte of the tile."""
        tile = tile_in_memory(visit.instruction.opcode)
        if tile.type.bits < 8:
            raise unsupported_instruction(visit.instruction.opcode)
        lines, length, size = tile.lines, tile.line_length, tile.type.bits // 8
        given = [visit.source(one, TYPES["u32"]) for one in visit.instruction.operands[2:]]
        stride = interpreted(given[0], 32, True, index=True) if given else number(length)
        line, byte = (apply(self.fresh(), 0, most - 1, self.occasion) for most in (lines, length * size))
        self._by_warp(visit, 1, line * stride * size + byte, 1)

    def _by_warp(self, visit: Visit, lanes: int, offset: Term, size: int) -> None:
        """The warp's access, to the addresses that its first `lanes` give."""
        loads = visit.instruction.effect.reads
        if not isinstance(address := visit.instruction.operands[loads], Address):
            raise unsupported_instruction(visit.instruction.opcode)
        for condition, target, start in self._places(visit, address):
            place = Located(both(condition, below(self.launch.lane, lanes)), target, start + offset)
            self._record(visit, place, size, "read" if loads else "write", by_warp=True)
        self.forget(visit)

    def texture(self, visit: Visit) -> None:
        if visit.instruction.name in ("suld", "sust"):
            raise unsupported_instruction(visit.instruction.opcode)
        self.trace.assumed.add("textures")
        targets, *rest = visit.instruction.operands
        sources = [visit.state.read(one) for operand in rest for one in registers_in(operand)]
        for register in registers_in(targets):
            visit.write(register, backend.unknown(self.fresh(), register.bits, sources))

    def call(self, visit: Visit) -> None:
        if (callee := getattr(visit.instruction.operands[1], "name", "")) != "vprintf":
            raise Unsupported(f"it calls `{callee}`, whose code is not there to read")
        self.forget(visit)
