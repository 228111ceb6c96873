"""Finds a kernel's `Usage` in one pass over its instructions. Where paths join, the later one wins."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from warpsan.bare.control import Branches
from warpsan.bare.linear import LinearValue, atom, constant, opaque
from warpsan.bare.starts import Starts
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

Path = tuple[int, ...]
_AXES = "xyz"
_SIZES = {"%tid": "%ntid", "%ctaid": "%nctaid"}
_DEEPEST_POINTER = 3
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
        self.shared, self.control, self.tickets = kernel.shared, Branches(kernel), TicketUse()
        self.starts = Starts(kernel)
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
            path in self.cursors or (held in self.starts.found and held not in self.ordered),
            self._target(held),
        )

    def axis(self, name: str) -> Axis:
        strides = set(self.strides[name])
        for (along, factor, _), offsets in self.offsets.items():
            if along == name:
                strides.update((after - before) / factor for before, after in pairwise(sorted(offsets)))
        whole = sorted(
            int(stride) for stride in strides if stride % 1 == 0 and 1 < stride <= MAX_THREADS_PER_BLOCK
        )
        spans = tuple(sorted(self.spans[name]))
        rows = tuple(sorted(self.rows)) if name == "x" else ()
        return Axis(
            spans, len(spans) == 1 and name not in self.inexact, tuple(whole), rows, self.scales[name]
        )

    def visit(self, step: Step, alone: bool) -> None:
        instruction, effect = step.instruction, step.instruction.effect
        if not instruction.operands:
            return
        first, *rest = instruction.operands
        scalar = ptx_scalar(instruction.modifiers[-1]) if instruction.modifiers else None
        address = next((operand for operand in instruction.operands if isinstance(operand, Address)), None)
        if instruction.name in ("bar", "barrier", "nanosleep", "brx"):
            if effect.meets is Meeting.LANES and not effect.opencl:
                self._give(self._value(first), ArgumentRole.MEMBER_MASK)
        elif address and effect.space is Space.PARAMETER:
            for index, register in enumerate(items(first)):
                known = address.base is None and scalar
                self._set(
                    register,
                    self._loaded((address.offset + index * known.size,), known) if known else opaque([]),
                )
        elif address:
            result = self._access(step, address, scalar, alone)
            if instruction.name == "atom" or effect.space is Space.SHARED:
                result = result._replace(sources=result.sources | {HANDED_OUT})
            for register in items(first):
                self._set(register, result)
        else:
            operands = [self._value(operand) for operand in rest]
            self._note_roles(instruction, operands, scalar)
            self.control.define(instruction, operands)
            # A conversion names two types, and its result is no copy of its operand.
            is_real = any(one.is_real for one in filter(None, map(ptx_scalar, instruction.modifiers)))
            result = _evaluate(instruction, operands) if scalar and not is_real else opaque(operands)
            if instruction.name == "add" and rest[:1] == [first] and operands[-1].is_constant:
                self._note_loop_stride(result, operands[-1].offset)
            for register in items(first):
                self._set(register, result)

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
        for axis in _AXES:
            thread = value.terms.get(f"%tid.{axis}", 0)
            if thread > 0 and (span := _ratio(value.terms.get(f"%ctaid.{axis}", 0), thread)):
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
        for axis in _AXES:
            if (factor := value.terms.get(f"%tid.{axis}", 0)) > 0:
                site = (instruction.name, frozenset(value.terms.items()), value.sources)
                self.offsets[axis, factor, site].add(value.offset + address.offset)
        self._note_axes(value)
        spaces = (effect.space, effect.source)
        base = None if _ON_CHIP.intersection(spaces) else self._base(value)
        self.indexing.update(path for path in value.paths if path != base)
        self.added.update(value.terms)
        if base or Space.GLOBAL in spaces:
            place = atom(address.base.name) if isinstance(address.base, Symbol) else value
            operands = [self._value(operand) for operand in instruction.operands[2:]]
            self.tickets.access(step, place.plus(constant(address.offset)), operands, alone)
        if base is None and (factor := value.terms.get("%tid.x", 0)) >= 1:
            at = value.offset + address.offset
            tiles = (tile for tile in self.shared if 0 <= at - tile.offset < tile.size)
            self.tile_lengths.update(int(tile.size / factor) for tile in tiles)
        place = value.plus(constant(address.offset))
        if effect.space is Space.SHARED:
            self.in_tiles.append(value)
            if instruction.name == "st":
                self.starts.stage(place, self._copied(self._value(instruction.operands[1])))
            elif instruction.name == "ld":
                return self.starts.looked_up(place)
        elif base and scalar and instruction.name == "st":
            self.starts.store(place, base, scalar.size)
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
        paths = value.paths
        return (
            paths[0]
            if paths and value._replace(sources=value.sources - {HANDED_OUT}) == atom(paths[0])
            else None
        )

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
                    self.scales[axis] = max(
                        self.scales[axis], min(int(other.terms.get(f"%tid.{axis}", 1)), 64)
                    )
        elif role := {
            "mul": ArgumentRole.PITCH,
            "mad": ArgumentRole.PITCH,
            "xor": ArgumentRole.DISTANCE,
            "and": ArgumentRole.BIT_MASK,
        }.get(name, ArgumentRole.NONE):
            self._give(one, role)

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

    def _note_loop_stride(self, counter: LinearValue, stride: float) -> None:
        for axis in _AXES:
            if (factor := counter.terms.get(f"%tid.{axis}", 0)) > 0:
                self.strides[axis].add(stride / factor)


def _ratio(outer: float, inner: float) -> int | None:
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
