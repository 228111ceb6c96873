"""What memory an op touches, as far as the code shows.

Equal expressions get equal terms, even at different times, and values are followed through the local
variables of debug builds. That is a good guess rather than a proof, so no instruction is changed by it.
"""

from typing import NamedTuple

from warpsan.lowering.ir.layout import GENERIC_LOCAL, Layout
from warpsan.lowering.ir.ops import Operation, Routine
from warpsan.model.qualifiers import SPACE_NAMES, Space
from warpsan.ptx.declarations import PARAMETERS
from warpsan.ptx.instruction import Address, Integer, Register, Special, Symbol

_CLOCKS = ("%clock", "%globaltimer", "%pm")


class Pointer(NamedTuple):
    """The value `term + offset`, which points into `root` if that is known."""

    root: str | None
    term: object  # the root itself if the offset within it is known
    offset: int


class StaticAccess(NamedTuple):
    space: str | None  # None for a generic address that might be anywhere
    place: Pointer
    size: int

    @property
    def slot(self) -> Pointer | None:
        """Its place, if that is a known part of a local variable."""
        return self.place if self.space == "local" and self.place.term == self.place.root else None

    def may_overlap(self, other: "StaticAccess") -> bool:
        mine, theirs = self.place, other.place
        if self.space and other.space and self.space != other.space:
            return False
        if mine.term == theirs.term:
            return mine.offset < theirs.offset + other.size and theirs.offset < mine.offset + self.size
        return not mine.root or not theirs.root or mine.root == theirs.root

    def covers(self, other: "StaticAccess") -> bool:
        skipped = other.place.offset - self.place.offset
        return self.place.term == other.place.term and 0 <= skipped <= self.size - other.size

    @property
    def start(self) -> tuple[object, int]:
        return self.place.term, self.place.offset


def touches_memory(op: Operation) -> bool:
    """At an address, in memory that a kernel can write."""
    effect = op.effect
    if not (effect.reads or effect.writes) or effect.space in (Space.PARAMETER, Space.CONSTANT):
        return False
    return Address in map(type, op.shape)


def is_load(op: Operation) -> bool:
    return bool(op.defs) and touches_memory(op)


def is_strong(op: Operation) -> bool:
    return op.effect.semantics.strong


def expects_change(load: Operation) -> bool:
    return is_strong(load) or load.effect.has("cg") or load.effect.has("cv")


def special_of(op: Operation) -> str:
    return op.shape[1].name if op.name == "mov" and isinstance(op.shape[1], Special) else ""


def reads_clock(op: Operation) -> bool:
    return special_of(op).startswith(_CLOCKS)


def trace_accesses(routine: Routine, layout: Layout) -> dict[Operation, StaticAccess]:
    tracer = _Tracer(routine, layout)
    tracer.trace()  # finds the variables that change, and what they point into
    return tracer.trace()


class _Tracer:
    def __init__(self, routine: Routine, layout: Layout) -> None:
        self._routine = routine
        self._layout = layout
        self._writes = routine.write_counts()
        self._terms: dict[object, int] = {}
        self._places: dict[int, Pointer] = {}
        self._slots: dict[Pointer, Pointer] = {}
        self._changing: dict[object, str | None] = {}  # the root of each register or slot with several values

    def trace(self) -> dict[Operation, StaticAccess]:
        accesses = {}
        self._slots.clear()
        for op in self._routine.ops():
            results: list[Pointer] = []
            if touches_memory(op):
                accesses[op] = self._access(op)
                results = self._through_slots(op, accesses[op])
            elif op.defs:
                results = self._results(op)
            for index, value in enumerate(op.defs):
                result = results[index] if index < len(results) else Pointer(None, value, 0)
                self._places[value] = result if self._writes[value] == 1 else self._change(value, result)
        return accesses

    def _change(self, variable: object, new: Pointer) -> Pointer:
        if self._changing.setdefault(variable, new.root) != new.root:
            self._changing[variable] = None
        return Pointer(self._changing[variable], ("changing", variable), 0)

    def _place(self, value: int) -> Pointer:
        if value >= 0:
            return self._places.get(value) or Pointer(None, value, 0)
        constant = self._routine.constants[value]
        if isinstance(constant, Symbol):
            root = self._layout.storage(constant.name)
            return Pointer(root, root, constant.offset)
        return Pointer(None, (), constant.value) if isinstance(constant, Integer) else Pointer(None, value, 0)

    def _access(self, op: Operation) -> StaticAccess:
        address = next(operand for operand in op.shape if isinstance(operand, Address))
        root, term, offset = self._place(op.uses[0])
        home = root and self._layout.spaces.get(root, None if root == PARAMETERS else "global")
        effect = op.effect
        space = SPACE_NAMES.get(effect.space) or ("local" if home == GENERIC_LOCAL else home)
        size = max(effect.bits // 8, 1) * effect.vector
        return StaticAccess(space, Pointer(root, term, offset + address.offset), size)

    def _through_slots(self, op: Operation, access: StaticAccess) -> list[Pointer]:
        values = op.defs if op.name == "ld" else op.sources[1:]
        first = access.slot
        if not first or op.name not in ("ld", "st") or not values:
            # Loads of one address are taken to agree, as those of a pointer in a debug build do.
            agrees = op.name == "ld" and not is_strong(op)
            return [Pointer(None, self._term(("ld", access.place)), 0)] if agrees else []
        slots = [
            first._replace(offset=first.offset + at * access.size // len(values)) for at in range(len(values))
        ]
        if op.name == "ld":
            return [self._slots.get(slot) or Pointer(None, ("changing", slot), 0) for slot in slots]
        for slot, value in zip(slots, values, strict=True):
            new = self._place(value)
            old = self._slots.setdefault(slot, new)
            if old != new or slot in self._changing:
                self._change(slot, old)
                self._slots[slot] = self._change(slot, new)
        return []

    def _term(self, expression: object) -> object:
        return ("term", self._terms.setdefault(expression, len(self._terms)))

    def _results(self, op: Operation) -> list[Pointer]:
        sources = [self._place(value) for value in op.sources]
        if not sources or reads_clock(op):
            return []
        first, name = sources[0], op.name
        if name == "ld" and first.term == PARAMETERS:
            offset = self._access(op).place.offset
            names = [f"{PARAMETERS}+{offset}+{index}" for index in range(len(op.defs))]
            return [
                Pointer(each if self._routine.widths[op.defs[0]] == 64 else None, each, 0) for each in names
            ]
        if len(op.defs) > 1 or not isinstance(op.shape[0], Register):
            return []
        if len(sources) == 1 and (name in ("mov", "cvta") or (name == "cvt" and first.root)):
            return [first]
        if name == "add" and len(sources) == 2:
            return [self._sum(*sources)]
        root = None
        if name in ("sub", "and", "or") or (
            name == "selp" and len(sources) > 1 and first.root == sources[1].root
        ):
            root = first.root
        elif name == "mad":
            root = sources[-1].root
        offset = self._access(op).place.offset if name == "ld" else 0
        return [Pointer(root, self._term((op.opcode, offset, *sources)), 0)]

    def _sum(self, left: Pointer, right: Pointer) -> Pointer:
        root = None if left.root and right.root else left.root or right.root
        terms = [place.term for place in (left, right) if place.term != ()] or [()]
        term = terms[0] if len(terms) == 1 else self._term(frozenset(terms))
        return Pointer(root, term, left.offset + right.offset)
