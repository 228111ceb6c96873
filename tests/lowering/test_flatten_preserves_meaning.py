from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st
from one_thread import Flat, Structured
from random_ptx import Generator

from warpsan.lowering.flatten import flatten
from warpsan.lowering.functions import inlining
from warpsan.ptx.module import parse

SEEDS = st.integers(0, 2**32)


def check_random_module(seed, budget):
    module = parse(Generator(seed).module(), "random.ptx")
    with patch.object(inlining, "BUDGET", budget):
        kernel = flatten(module, "k")
    for argument in (0, 77, 0xFFFFFF85):
        assert Flat(argument).run(kernel) == Structured(argument).run(module, "k")


@settings(max_examples=200)
@given(SEEDS, st.sampled_from([inlining.BUDGET, 100]))
def test_a_thread_stores_the_same_values(seed, budget):
    check_random_module(seed, budget)


@settings(max_examples=100)
@given(SEEDS)
def test_loops_nest_and_each_has_one_backward_branch(seed):
    generator = Generator(seed)
    generator.recursive = False
    kernel = flatten(parse(generator.module(), "random.ptx"), "k")
    loops = []
    for index, step in enumerate(kernel.steps):
        if step.instruction.name == "brx":
            assert all(kernel.labels[label.name] > index for label in step.instruction.operands[1].items)
        if (
            step.instruction.name == "bra"
            and (start := kernel.labels[step.instruction.operands[0].name]) <= index
        ):
            loops.append((start, index))
    assert not any(
        start < other_start <= end < other_end for start, end in loops for other_start, other_end in loops
    )
