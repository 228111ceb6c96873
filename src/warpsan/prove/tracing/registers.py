"""A thread's registers at one place in the kernel, and the instructions that only compute."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from warpsan.errors import wrong_operands
from warpsan.isa.types import PRED, U32, Type
from warpsan.isa.values import Value
from warpsan.native.alu.form import Form
from warpsan.native.alu.forms import definition, lower, place
from warpsan.prove.symbolic.logic import both, choice, common_and_rest, either, negation
from warpsan.prove.symbolic.substitution import signs_known
from warpsan.prove.symbolic.terms import FALSE, ZERO, Term
from warpsan.prove.symbolic.words import interpreted
from warpsan.prove.tracing import backend
from warpsan.prove.tracing.memory import SymbolicMemory
from warpsan.ptx.instruction import Instruction, Operand, Register, Symbol, items

_DEEPEST = 120  # a value that is nested more deeply is forgotten
_WIDEST = 64  # monomials
_MOVES = ("mov", "selp", "cvta")


class State:
    """`guard` says that the thread is here, given that it is in this trip of each summarised loop."""

    __slots__ = ("garbage", "guard", "values")

    def __init__(self, guard: Term, values: dict[int, Term], garbage: dict[int, Term]) -> None:
        self.guard, self.values = guard, values
        self.garbage = garbage  # for some registers, when they hold what was read from an absent lane

    def where(self, condition: Term) -> "State":
        return State(both(self.guard, condition), self.values.copy(), self.garbage.copy())

    def read(self, register: Register) -> Term:
        """A register is unset only where its value does not matter."""
        value = self.values.get(register.number, FALSE if register.bits == 1 else ZERO)
        return negation(value) if register.negated else value


def merged(states: Sequence[State], wanted: int) -> State:
    """`wanted` is a mask of registers. The latest ways in are joined first, which undoes nested branches."""
    result = states[-1]
    for state in reversed(states[:-1]):
        common, mine, theirs = common_and_rest(state.guard, result.guard)
        values = {}
        for key, value in state.values.items():
            if wanted >> key & 1:
                values[key] = choice(mine, value, result.values.get(key, value))
        garbage = {
            key: choice(mine, state.garbage.get(key, FALSE), result.garbage.get(key, FALSE))
            for key in state.garbage | result.garbage
        }
        result = State(both(common, either(mine, theirs)), result.values | values, garbage)
    kept = (
        {key: term for key, term in each.items() if wanted >> key & 1}
        for each in (result.values, result.garbage)
    )
    return State(result.guard, *kept)


class Visit(NamedTuple):
    """The thread as it executes one instruction."""

    state: State
    memory: SymbolicMemory
    step: int
    instruction: Instruction
    runs: Term  # that the instruction's own guard holds

    def source(self, operand: Operand, type: Type) -> Term:
        if isinstance(operand, Register):
            return self.state.read(operand)
        if isinstance(operand, Symbol):
            return self.memory.address_of(operand)
        placed = place(operand, type, self.instruction.opcode)
        if placed is None or not isinstance(placed[1], int):
            raise wrong_operands(self.instruction.opcode)
        return backend.constant(placed[1], type)

    def unsigned(self, operand: Operand) -> Term:
        return backend.read(self.source(operand, U32), U32)

    def write(self, register: Operand, value: Term) -> None:
        if isinstance(register, Register):
            if value.depth > _DEEPEST or (value.kind == "sum" and len(value.operands) > _WIDEST):
                value = backend.vague(value, register.bits, (value,))
            self.state.values[register.number] = choice(self.runs, value, self.state.read(register))


def widened(value: Term, type: Type, register: Operand) -> Term:
    """A register that is wider than the instruction's type is filled by extending."""
    if type == PRED or not isinstance(register, Register) or type.bits >= max(register.bits, 32):
        return value
    return interpreted(value, type.bits, type.signed, index=True)


class _Meaning(NamedTuple):
    destinations: list[tuple[Type, bool]]  # and whether it is the carry flag
    sources: list[tuple[Type, bool]]
    results: list[Value] | None  # None if they are floating-point, and so left unknown


@cache
def _meaning(form: Form) -> _Meaning:
    row, modifiers = definition(form)
    destinations, sources = row.slots(modifiers)
    reals = [
        slot.type for slot in (*destinations, *sources) if slot.type.exponent or slot.type.name == "tf32"
    ]
    compares = row.name == "setp" and all(type.is_real for type in reals) and not modifiers.has("ftz")
    inputs = [Value("input", slot.type, detail=index) for index, slot in enumerate(sources)]
    is_exact = not reals or compares or row.name in _MOVES
    return _Meaning(list(destinations), list(sources), row.evaluate(modifiers, inputs) if is_exact else None)


def compute(visit: Visit, carry: Register, known: Term | None) -> None:
    """`known` holds here. It is None if the results need only be told apart, and not worked out."""
    instruction = visit.instruction
    lowered = lower(instruction)
    assert lowered is not None
    meaning, opcode = _meaning(lowered.form), lowered.form.opcode
    unread = iter([one for each in instruction.operands for one in items(each)])
    targets = [carry if is_carry else next(unread) for _, is_carry in meaning.destinations]
    sources = [visit.source(carry if is_carry else next(unread), type) for type, is_carry in meaning.sources]
    if meaning.results and instruction.name in _MOVES:
        results = backend.evaluate(meaning.results, sources)
    elif meaning.results and known:
        there, back = signs_known(known)
        results = [back(one) for one in backend.evaluate(meaning.results, [there(one) for one in sources])]
    else:
        kinds = enumerate(meaning.destinations)
        results = [backend.unknown((opcode, index), type.bits, sources) for index, (type, _) in kinds]
    for target, (type, _), result in zip(targets, meaning.destinations, results, strict=True):
        visit.write(target, widened(result, type, target))
