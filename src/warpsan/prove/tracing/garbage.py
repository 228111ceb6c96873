"""Follows what a shuffle reads from a lane that is absent. That is harmless until it is used."""

from warpsan.model.effects.effect import Kind
from warpsan.prove.symbolic.logic import both, choice, either, negation, some
from warpsan.prove.symbolic.terms import FALSE, Term
from warpsan.prove.tracing.registers import State
from warpsan.ptx.instruction import Instruction, Operand, registers_in


def garbage_in(state: State, *operands: Operand | None) -> Term:
    return some(state.garbage.get(one.number, FALSE) for operand in operands for one in registers_in(operand))


def spoil(state: State, instruction: Instruction, target: Operand, condition: Term) -> None:
    """Says when the instruction's result is garbage."""
    runs = state.runs(instruction)
    for register in registers_in(target):
        state.garbage[register.number] = choice(runs, condition, state.garbage.get(register.number, FALSE))
        if state.garbage[register.number] is FALSE:
            del state.garbage[register.number]


def follow(state: State, instruction: Instruction) -> Term:
    """Passes garbage on to the results of any instruction but a shuffle. Returns when it is used instead."""
    has_result = instruction.writes_first_operand
    sources = instruction.operands[2 if instruction.name == "shfl" else has_result :]
    spoilt = garbage_in(state, *sources)
    if instruction.name == "selp" and len(sources) == 3 and (test := next(registers_in(sources[2]), None)):
        picked = state.read(test)
        chosen = (
            both(picked, garbage_in(state, sources[0])),
            both(negation(picked), garbage_in(state, sources[1])),
        )
        spoilt = either(*chosen, garbage_in(state, test))
    runs = state.runs(instruction)
    passes_on = instruction.effect.kind is Kind.COMPUTE and not instruction.effect.writes_carry
    used = either(garbage_in(state, instruction.guard), FALSE if passes_on else both(runs, spoilt))
    if has_result and instruction.name != "shfl":
        spoil(state, instruction, instruction.operands[0], spoilt if passes_on else FALSE)
    return used
