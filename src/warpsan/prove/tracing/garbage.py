"""Follows what a shuffle reads from a lane that is absent. That is harmless until it is used."""

from warpsan.model.effects.effect import Kind
from warpsan.prove.symbolic.logic import both, choice, either, negation, some
from warpsan.prove.symbolic.terms import FALSE, Term
from warpsan.prove.tracing.registers import State, Visit
from warpsan.ptx.instruction import Operand, registers_in


def garbage_in(state: State, *operands: Operand | None) -> Term:
    return some(state.garbage.get(one.number, FALSE) for operand in operands for one in registers_in(operand))


def spoil(visit: Visit, target: Operand, condition: Term) -> None:
    """Says when the instruction's result is garbage."""
    garbage = visit.state.garbage
    for register in registers_in(target):
        garbage[register.number] = choice(visit.runs, condition, garbage.get(register.number, FALSE))
        if garbage[register.number] is FALSE:
            del garbage[register.number]


def follow(visit: Visit) -> Term:
    """Passes garbage on to the results of any instruction but a shuffle. Returns when it is used instead."""
    state, instruction = visit.state, visit.instruction
    has_result = instruction.writes_first_operand
    sources = instruction.operands[2 if instruction.name == "shfl" else has_result :]
    spoilt = garbage_in(state, *sources)
    if instruction.name == "selp" and len(sources) == 3 and (test := next(registers_in(sources[2]), None)):
        picked, (first, second) = state.read(test), (garbage_in(state, one) for one in sources[:2])
        spoilt = either(both(picked, first), both(negation(picked), second), garbage_in(state, test))
    passes_on = instruction.effect.kind is Kind.COMPUTE and not instruction.effect.writes_carry
    used = either(garbage_in(state, instruction.guard), FALSE if passes_on else both(visit.runs, spoilt))
    if has_result and instruction.name != "shfl":
        spoil(visit, instruction.operands[0], spoilt if passes_on else FALSE)
    return used
