"""The prover's back end against the instructions' plain meanings, and Z3's readings against both."""

import operator
from math import prod

import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st

from warpsan.isa.table import matches
from warpsan.isa.types import PRED
from warpsan.isa.values import Value
from warpsan.prove.symbolic.arithmetic import quotient
from warpsan.prove.symbolic.lemmas import arithmetic_lemmas
from warpsan.prove.symbolic.logic import both, differs, equal, within
from warpsan.prove.symbolic.smt import IntegerScript, VectorScript
from warpsan.prove.symbolic.substitution import Substitution, narrowing
from warpsan.prove.symbolic.terms import Leaf, Sort, leaf, number, subterms
from warpsan.prove.tracing import backend

OPCODES = [
    "add.s32",
    "sub.s32",
    "mul.lo.s32",
    "mul.hi.s32",
    "mul.hi.u32",
    "mad.lo.s32",
    "mul24.lo.u32",
    "mul24.lo.s32",
    "div.s32",
    "div.u32",
    "rem.s32",
    "rem.u32",
    "abs.s32",
    "neg.s32",
    "min.s32",
    "max.u32",
    "min.u32",
    "and.b32",
    "and.b32",
    "or.b32",
    "xor.b32",
    "not.b32",
    "shl.b32",
    "shr.u32",
    "shr.s32",
    "bfe.u32",
    "bfe.s32",
    "bfi.b32",
    "prmt.b32",
    "shf.l.wrap.b32",
    "clz.b32",
    "set.lt.u32.u32",
    "set.le.u32.s32",
    "set.eq.u32.u32",
    "set.ne.u32.s32",
    "slct.b32.s32",
    "cvt.s32.s8",
    "cvt.u32.u16",
    "cvt.sat.u32.s32",
]
NUMBERS = [
    0,
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    12,
    16,
    31,
    32,
    255,
    256,
    1000,
    -1,
    -2,
    -4,
    -32,
    1 << 30,
    -(1 << 31),
    (1 << 31) - 1,
]
RECIPROCALS = [0x55555556, 0xAAAAAAAB - (1 << 32), 0x66666667, 0xCCCCCCCD - (1 << 32), 0x92492493 - (1 << 32)]
RANGES = [(0, 1), (0, 31), (0, 1023), (-8, 8), (1, 64), (-(1 << 31), (1 << 31) - 1), (0, (1 << 32) - 1)]
ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
}
ARITHMETIC |= {name: getattr(operator, name) for name in ("xor", "eq", "ne", "lt", "le")}


def plain(value, inputs):
    """What `isa.values` says that a value is, as a number of its type."""
    operation, type = value.operation, value.type
    operands = [plain(operand, inputs) for operand in value.operands]
    meanings = ARITHMETIC | {
        "input": lambda: inputs[value.detail],
        "constant": lambda: value.detail,
        "view": int,
        "convert": int,
        "select": lambda test, chosen, other: chosen if test else other,
        "div": operator.floordiv,
        "shl": lambda a, count: a << min(count & type.ones, 64),
        "shr": lambda a, count: a >> min(count & type.ones, 64),
        "leading_zeros": lambda a: type.bits - (a & type.ones).bit_length(),
    }
    return (meanings[operation](*operands) - type.lowest) % (1 << type.bits) + type.lowest


def evaluated(root, inputs):
    values = {}
    for term in subterms([root]):
        operands = [values[operand] for operand in term.operands]
        meanings = {
            "leaf": lambda term=term: inputs[term.detail.name],
            "sum": lambda *parts, term=term: term.detail[0] + sum(map(operator.mul, parts, term.detail[1:])),
            "product": lambda *atoms: prod(atoms),
            "choice": lambda test, chosen, other: chosen if test else other,
            "div": lambda a, b: a // max(b, 1),
            "mod": lambda a, b: a % max(b, 1),
            "power": lambda exponent: 1 << min(max(exponent, 0), 64),
            "and_bits": operator.and_,
            "xor_bits": operator.xor,
            "le": lambda a: a <= 0,
            "eq": lambda a: a == 0,
            "ne": lambda a: a != 0,
            "all": lambda *conditions: all(conditions),
            "any": lambda *conditions: any(conditions),
        }
        if term.kind == "apply":
            return None
        values[term] = meanings[term.kind](*operands)
        assert term.low <= values[term] <= term.high, term
    return values[root]


@st.composite
def programs(draw, longest=5):
    """The inputs, and each result as a term and as a number."""
    inputs, pool = {}, []
    for name in "ab":
        low, high = draw(st.sampled_from(RANGES))
        inputs[name] = draw(st.integers(low, high) | st.sampled_from([low, high]))
        pool.append((leaf(Leaf(Sort.THREAD, name, low, high)), inputs[name]))
    constants = st.sampled_from(NUMBERS + RECIPROCALS).map(lambda value: (number(value), value))
    for opcode in draw(st.lists(st.sampled_from(OPCODES), min_size=1, max_size=longest)):
        row, modifiers = next(iter(matches(opcode).values()))
        slots = row.slots(modifiers)[1]
        assert all(slot.type != PRED for slot in slots)
        (result,) = row.evaluate(
            modifiers, [Value("input", slot.type, detail=at) for at, slot in enumerate(slots)]
        )
        sources = [
            draw(st.sampled_from(pool[-2:]) if at == 0 else constants | st.sampled_from(pool))
            for at in range(len(slots))
        ]
        terms, numbers = zip(*sources, strict=True)
        pool.append((backend.evaluate([result], terms)[0], plain(result, numbers)))
    return inputs, pool


@settings(max_examples=600, deadline=None, derandomize=True)
@given(programs(), st.integers(0, 40))
def test_terms_mean_what_instructions_do(program, slack):
    inputs, pool = program
    near = both(*(within(term, value - slack, value + slack) for term, value in pool[:2]))
    narrowed = Substitution(narrowing(near))
    for term, value in pool:
        for each in (term, narrowed(term)):
            found = evaluated(each, inputs)
            assert found is None or (found - value) % (1 << 32) == 0


@settings(max_examples=120, deadline=None, derandomize=True)
@given(programs(longest=3))
def test_z3_reads_terms_as_they_are_meant(program):
    inputs, pool = program
    term = pool[-1][0]
    if (value := evaluated(term, inputs)) is None:
        return
    given_inputs = both(*(equal(*pair) for pair in pool[:2]))
    true, false = both(given_inputs, equal(term, value)), both(given_inputs, differs(term, value))
    explained = IntegerScript(both(true, *arithmetic_lemmas(true)), multiplies=True)
    for script, outcome in (
        (VectorScript(true), z3.sat),
        (VectorScript(false), z3.unsat),
        (explained, z3.sat),
    ):
        solver = z3.Solver()
        solver.set("rlimit", 300_000)
        solver.from_string(script.text)
        assert solver.check() in (outcome, z3.unknown)


@pytest.mark.parametrize(("multiplier", "shift", "divisor"), [(0xAAAAAAAB, 33, 3), (0xCCCCCCCD, 35, 10)])
def test_a_reciprocal_is_read_as_a_division(multiplier, shift, divisor):
    dividend = leaf(Leaf(Sort.THREAD, "a", 0, (1 << 32) - 1))
    assert quotient(dividend * multiplier, 1 << shift) is quotient(dividend, divisor)
