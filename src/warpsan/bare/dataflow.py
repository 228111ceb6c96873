"""Finds a kernel's `Usage` in one pass over its instructions. Where paths join, the later one wins."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from warpsan.bare.control import BranchFacts
from warpsan.bare.linear import Atom, LinearValue, Path, atom, constant, opaque
from warpsan.bare.tickets import HANDED_OUT, TicketUse
from warpsan.bare.usage import BOUNDS, ArgumentRole, Axis, Field, Pointee, Usage
from warpsan.device.profile import MAX_THREADS_PER_BLOCK
from warpsan.lowering.kernel import Kernel, Step
from warpsan.model.effects.effect import Meeting
from warpsan.model.qualifiers import Space
from warpsan.ptx.instruction import (
    Address,
    Group,
    Instruction,
    Integer,
    Operand,
    Register,
    Special,
    Symbol,
    items,
)
from warpsan.source.types import Scalar, ptx_scalar

_AXES = "xyz"
_SIZES = {"%tid": "%ntid", "%ctaid": "%nctaid"}
_DEEPEST_POINTER = 3
# Of what meets an index in one of these.
_ROLES = {
    "mul": ArgumentRole.PITCH,
    "mad": ArgumentRole.PITCH,
    "xor": ArgumentRole.DISTANCE,
    "and": ArgumentRole.BIT_MASK,
}
_ON_CHIP = {Space.SHARED, Space.LOCAL, Space.CONSTANT}


def analyse(kernel: Kernel) -> Usage:
    walk = _Walk(kernel)
    for at, step in enumerate(kernel.steps):
        walk.visit(step, walk.control.enter(at, step.instruction))
    instructions = [step.instruction for step in kernel.steps]
    specials = {op.name for one in instructions for op in one.operands if isinstance(op, Special)}
    meetings = {one.effect.meets for one in instructions}
    has_barrier = not meetings.isdisjoint((Meeting.BLOCK, Meeting.CLUSTER))
    together = has_barrier or Meeting.LANES in meetings
    tests = walk.control.loop_tests
    # A loop over the elements needs its bound whatever sizes it supports.
    swept = _parameters(one for test in tests if opaque(test).depends_on("%tid") for one in test)
    return Usage(
        fields={path[0]: walk.field(path) for path in sorted(walk.scalars) if len(path) == 1},
        axes=tuple(map(walk.axis, _AXES)),
        tile_lengths=tuple(sorted(walk.tile_lengths)),
        flattened=frozenset(f"{index}.{axis}" for index in walk.ranked for axis in "yz") - walk.used_alone,
        has_loop=bool(kernel.graph.latches),
        has_barrier=has_barrier,
        takes_tickets=walk.tickets.span_blocks(specials, walk.control.elected),
        guards=_parameters(walk.guards if together else ()) - swept,
        loop_bounds=_parameters(one for test in tests for one in test),
        place_stores=_parameters(walk.tickets.stored),
        place_in_tiles=_parameters(walk.in_tiles),
    )


def _parameters(values: Iterable[LinearValue]) -> frozenset[int]:
    return frozenset(path[0] for value in values for path in value.paths if len(path) == 1)


class _Walk:
    def __init__(self, kernel: Kernel) -> None:
        self.shared, self.control, self.tickets = kernel.shared, BranchFacts(kernel), TicketUse()
        self.staged: dict[Atom, Path] = {}  # what was copied to each shared array
        self.starts: set[Path] = set()
        self.in_tiles: list[LinearValue] = []
        self.guards: list[LinearValue] = []
        self.selecting: set[Path] = set()
        self.limiting: set[Path] = set()
        self.added: set[object] = set()
        self.cursors: set[Path] = set()
        self.tile_lengths: set[int] = set()
        self.registers: dict[int, LinearValue] = {}
        self.scalars: dict[Path, Scalar] = {}
        self.roles: dict[Path, ArgumentRole] = defaultdict(lambda: ArgumentRole.NONE)
        self.cases: dict[Path, set[int]] = defaultdict(set)
        self.pointers: set[Path] = set()
        self.synchronising: set[Path] = set()
        self.indexing: set[Path] = set()
        self.ordered: set[Path] = set()
        self.spans: dict[str, set[int]] = defaultdict(set)
        self.inexact: set[str] = set()
        self.rows: set[int] = set()
        self.ranked: set[str] = set()
        self.used_alone: set[str] = set()
        self.scales: dict[str, int] = defaultdict(lambda: 1)
        self.strides: dict[str, set[float]] = defaultdict(set)
        self.offsets: dict[tuple[str, float, object], set[float]] = defaultdict(set)

    def field(self, path: Path) -> Field:
        roles = self.roles[path] or (ArgumentRole.OFFSET if path in self.added else ArgumentRole.NONE)
        if path in self.selecting - self.limiting and ArgumentRole.PITCH not in roles:
            roles = ArgumentRole.SELECTS
        return Field(self.scalars[path], roles, tuple(sorted(self.cases[path])), self._target(path))

    def _target(self, path: Path) -> Pointee | None:
        if path not in self.pointers:
            return None
        held = (*path, 0)
        return Pointee(
            self.scalars.get(held),
            path in self.synchronising,
            held in self.indexing,
            held in self.ordered,
            path in self.cursors or (held in self.starts and held not in self.ordered),
            self._target(held),
        )

    def axis(self, name: str) -> Axis:
        strides = set(self.strides[name])
        for (along, factor, _), offsets in self.offsets.items():
            if along == name:
                strides.update((after - before) / factor for before, after in pairwise(sorted(offsets)))
        whole = tuple(sorted(filter(None, (_ratio(stride, 1) for stride in strides))))
        spans = tuple(sorted(self.spans[name]))
        rows = tuple(sorted(self.rows)) if name == "x" else ()
        return Axis(spans, len(spans) == 1 and name not in self.inexact, whole, rows, self.scales[name])

    def visit(self, step: Step, alone: bool) -> None:
        instruction, effect = step.instruction, step.instruction.effect
        if not instruction.operands:
            return
        first = instruction.operands[0]
        scalar = ptx_scalar(instruction.modifiers[-1]) if instruction.modifiers else None
        address = next((operand for operand in instruction.operands if isinstance(operand, Address)), None)
        if instruction.name in ("bar", "barrier", "nanosleep", "brx"):
            if effect.meets is Meeting.LANES and not effect.opencl:
                self._give(self._value(first), ArgumentRole.MEMBER_MASK)
            return
        result = opaque([])
        if address is None:
            result = self._computed(instruction, scalar)
        elif effect.space is not Space.PARAMETER:
            result = self._access(step, address, scalar, alone)
            if instruction.name == "atom" or effect.space is Space.SHARED:
                result = result._replace(sources=result.sources | {HANDED_OUT})
        for index, register in enumerate(items(first)):
            if address and address.base is None and effect.space is Space.PARAMETER and scalar:
                result = self._loaded((address.offset + index * scalar.size,), scalar)
            self._set(register, result)

    def _computed(self, instruction: Instruction, scalar: Scalar | None) -> LinearValue:
        first, *rest = instruction.operands
        operands = [self._value(operand) for operand in rest]
        self._note_roles(instruction, operands, scalar)
        self.control.define(instruction, operands)
        # A conversion names two types, and its result is no copy of its operand.
        is_real = any(one.is_real for one in filter(None, map(ptx_scalar, instruction.modifiers)))
        result = _evaluate(instruction, operands) if scalar and not is_real else opaque(operands)
        if instruction.name == "add" and rest[:1] == [first] and operands[-1].is_constant:
            for axis, factor in _thread_factors(result):
                self.strides[axis].add(operands[-1].offset / factor)  # of a loop
        return result

    def _value(self, operand: Operand | None) -> LinearValue:
        match operand:
            case Register(number) if number in self.registers:
                return self.registers[number]
            case Integer(number):
                return constant(number)
            case Special(name):
                return atom(name)
            case Group(members):
                return opaque(map(self._value, members))
        return opaque([])

    def _set(self, operand: Operand, value: LinearValue) -> None:
        if not isinstance(operand, Register):
            return
        self.registers[operand.number] = value
        for axis, thread in _thread_factors(value):
            if span := _ratio(value.terms.get(f"%ctaid.{axis}", 0), thread):
                self.spans[axis].add(span)
                if thread < 1:
                    self.inexact.add(axis)
        if row := _ratio(value.terms.get("%tid.y", 0), value.terms.get("%tid.x", 0)):
            self.rows.add(row)

    def _loaded(self, path: Path, scalar: Scalar) -> LinearValue:
        # Where integers and floats share a buffer, small integers are harmless as either.
        if path not in self.scalars or (len(path) > 1 and self.scalars[path].is_real and not scalar.is_real):
            self.scalars[path] = scalar
        return atom(path)

    def _access(self, step: Step, address: Address, scalar: Scalar | None, alone: bool) -> LinearValue:
        instruction, effect, value = step.instruction, step.instruction.effect, self._value(address.base)
        place = value.plus(constant(address.offset))
        for axis, factor in _thread_factors(value):
            site = (instruction.name, frozenset(value.terms.items()), value.sources)
            self.offsets[axis, factor, site].add(place.offset)
        self._note_axes(value)
        spaces = (effect.space, effect.source)
        base = None if _ON_CHIP.intersection(spaces) else self._base(value)
        self.indexing.update(path for path in value.paths if path != base)
        self.added.update(value.terms)
        if base or Space.GLOBAL in spaces:
            target = atom(address.base.name) if isinstance(address.base, Symbol) else value
            operands = [self._value(operand) for operand in instruction.operands[2:]]
            self.tickets.access(step, target.plus(constant(address.offset)), operands, alone)
        tile = next((one for one in self.shared if 0 <= place.offset - one.offset < one.size), None)
        if tile and base is None and (factor := value.terms.get("%tid.x", 0)) >= 1:
            self.tile_lengths.add(int(tile.size / factor))
        if effect.space is Space.SHARED:
            self.in_tiles.append(value)
            return self._staged(instruction, value, f"tile {tile.offset}") if tile else opaque([value])
        if base and scalar and instruction.name == "st":
            self._note_starts(value, base, scalar.size)
        if base is None or scalar is None or len(base) > _DEEPEST_POINTER:
            return opaque([value])
        self.pointers.add(base)
        if step.polls or instruction.name in ("atom", "red"):
            self.synchronising.add(base)
        counts = instruction.name == "atom" and effect.operation in ("add", "inc")
        if counts and step.result_used and not step.polls and value.sources != {base}:
            self.cursors.add(base)
        if instruction.name == "st":
            self.scalars.setdefault((*base, 0), scalar)
            return opaque([])
        return self._loaded((*base, 0), scalar)

    def _staged(self, instruction: Instruction, address: LinearValue, tile: str) -> LinearValue:
        """What a shared access gives. A table, unlike a tile of indices, hands one start to many threads."""
        copied = self._copied(self._value(instruction.operands[1])) if instruction.name == "st" else None
        if copied and len(copied) > 1:
            self.staged[tile] = copied
        is_table = instruction.name == "ld" and tile in self.staged and "%tid.x" not in address.terms
        return opaque([address]).plus(atom(tile)) if is_table else opaque([address])

    def _note_starts(self, address: LinearValue, base: Path, size: int) -> None:
        """Finds the buffers that say where runs of output start, as the prefix sums of a sort do.

        Values one apart make such runs overlap. An index that is scaled, or used alone, is no start.
        """
        for term, factor in address.terms.items():
            if term == base or not 0 < factor <= size:
                continue
            if term in self.staged:
                self.starts.add(self.staged[term])
            elif isinstance(term, tuple) and len(term) > 1 and address.depends_on("%tid"):
                self.starts.add(term)

    def _base(self, address: LinearValue) -> Path | None:
        """The pointer in an address. A byte offset looks just like one, so known pointers come first."""
        wide = [
            path for path in address.paths if address.terms.get(path) == 1 and self.scalars[path].size == 8
        ]
        return min(wide, key=lambda path: (path not in self.pointers, len(path)), default=None)

    def _give(self, value: LinearValue, role: ArgumentRole) -> None:
        for path in value.paths:
            self.roles[path] |= role

    def _copied(self, value: LinearValue) -> Path | None:
        """The parameter or loaded value that this is an unchanged copy of."""
        plain = value._replace(sources=value.sources - {HANDED_OUT})
        return next((path for path in value.paths if plain == atom(path)), None)

    def _note_roles(
        self, instruction: Instruction, operands: list[LinearValue], scalar: Scalar | None
    ) -> None:
        name = instruction.name
        if instruction.effect.meets is Meeting.LANES and operands:
            self._give(operands[-1], ArgumentRole.MEMBER_MASK)
        if name == "cvta" and instruction.effect.space is Space.GLOBAL and (base := self._base(operands[0])):
            self.pointers.add(base)
        if scalar and scalar.is_real:
            for path in filter(None, map(self._copied, operands)):
                if len(path) == 1 and (self.scalars[path].size, scalar.size) == (4, 2):
                    self.scalars[(path[0] + 2,)] = scalar  # a pair of halves
                self.scalars[path] = scalar
        elif len(operands) >= 2 and scalar:
            left, right = operands[:2]
            if name in ("shl", "shr", "shfl") and not right.depends_on("%"):
                self._give(right, ArgumentRole.DISTANCE)
            for one, other in ((left, right), (right, left)):
                self._note_pair(instruction, one, other)

    def _note_pair(self, instruction: Instruction, one: LinearValue, other: LinearValue) -> None:
        name, indexed = instruction.name, other.depends_on("%tid", "%ctaid")
        for index, size in _SIZES.items():
            if name in ("mul", "mad") and one.sources == {f"{index}.z"} and other.depends_on(f"{size}.y"):
                self.ranked.add(index)
        if name == "setp":
            self._note_axes(one)
            self.ordered.update(set(one.paths) & set(other.paths))
            path = self._copied(one)
            if path and other.is_constant and instruction.modifiers[0] in ("eq", "ne"):
                self.cases[path].add(int(other.offset))
            elif not other.is_constant:
                self._give(one, ArgumentRole.COMPARED)
            self._note_test(instruction.modifiers[0], one, other)
        if one.depends_on("%tid", "%ctaid") or not indexed:
            return
        if name == "setp":
            for axis, role in zip(_AXES, BOUNDS, strict=True):
                if other.depends_on(f"%ctaid.{axis}"):
                    self._give(one, role)
                if one.paths:
                    scale = min(int(other.terms.get(f"%tid.{axis}", 1)), 64)
                    self.scales[axis] = max(self.scales[axis], scale)
        elif name in _ROLES:
            self._give(one, _ROLES[name])

    def _note_test(self, relation: str, one: LinearValue, other: LinearValue) -> None:
        path = self._copied(one)
        # With an offset, as in `index + 1 < n`, it is a test for the edge of the data.
        plain = path and other.depends_on("%tid", "%ctaid") and not other.offset
        if relation not in ("eq", "ne"):
            self.limiting.update(() if one.depends_on("%tid", "%ctaid") else one.paths)
            if plain and other.depends_on("%tid") and other.depends_on("%ctaid") and not other.paths:
                self.guards.append(one)
        elif path and plain:
            self.selecting.add(path)

    def _note_axes(self, value: LinearValue) -> None:
        for index in _SIZES:
            used = [name for name in (f"{index}.y", f"{index}.z") if name in value.sources]
            self.used_alone.update(used if len(used) == 1 else ())


def _thread_factors(value: LinearValue) -> list[tuple[str, float]]:
    """Each axis along which it grows with threadIdx, and how fast."""
    return [(axis, factor) for axis in _AXES if (factor := value.terms.get(f"%tid.{axis}", 0)) > 0]


def _ratio(outer: float, inner: float) -> int | None:
    """If it could be the size of a block."""
    ratio = outer / inner if inner > 0 else 0
    return int(ratio) if ratio % 1 == 0 and 1 < ratio <= MAX_THREADS_PER_BLOCK else None


def _evaluate(instruction: Instruction, operands: list[LinearValue]) -> LinearValue:
    high = "hi" in instruction.modifiers
    match instruction.name, operands:
        case "mov" | "cvt" | "cvta", [value]:
            return value
        case "add", [left, right]:
            return left.plus(right)
        case "or", [left, right] if not (left.is_constant and right.is_constant):
            return left.plus(right)  # the compiler's way to add numbers that share no bits
        case "sub", [left, right]:
            return left.plus(right.scaled(-1))
        case "mul", [left, right] if not high:
            return left.times(right)
        case "mad", [left, right, addend] if not high:
            return left.times(right).plus(addend)
        case "shl" | "shr" as name, [value, count] if count.is_constant and 0 <= count.offset < 64:
            return value.scaled(2.0 ** (count.offset if name == "shl" else -count.offset))
        case "selp", [left, right, _]:
            return LinearValue(left.terms | right.terms, opaque(operands).sources)
    return opaque(operands)
