"""The graph of a flattened kernel."""

import pytest

from warpsan.lowering.control_flow import ControlFlow
from warpsan.ptx.instruction import CodeLabel, Instruction, Register


def graph(listing):
    """A word is a step: `?` guards it, and a number is a branch to that step."""
    instructions = []
    for word in listing.split():
        name, guard = word.lstrip("?"), Register(0, 1) if word[0] == "?" else None
        name, operands = ("bra", (CodeLabel(name),)) if name.isdigit() else (name, ())
        instructions.append(Instruction(name, (), operands, guard))
    return ControlFlow(instructions, {str(step): step for step in range(len(instructions))})


def test_successors_put_the_taken_way_first():
    assert graph("?3 ?exit trap add exit").successors == [[3, 1], [5, 2], [], [4], [5], []]


def test_loops_that_share_a_header_are_listed_from_the_outside_in():
    loops = graph("mov add ?1 add ?1 exit")
    assert loops.latches == {1: [4, 2]}
    assert loops.leaves_a_loop(2, 3)
    assert not loops.leaves_a_loop(3, 4)


@pytest.mark.parametrize(
    ("listing", "expected"),
    [("mov add ?1 ?0 exit", True), ("?2 add add ?1 exit", False), ("mov add ?0 ?1 exit", False)],
)
def test_a_side_door_or_an_overlap_is_unstructured(listing, expected):
    assert graph(listing).is_structured is expected


def test_an_assertion_decides_nothing():
    asserting = graph("?3 call trap ?5 st exit")
    assert [step for step, doomed in enumerate(asserting.doomed) if doomed] == [1, 2]
    assert {step: found for step, found in asserting.deciders.items() if found} == {4: [3]}


def test_the_ways_between_two_steps_end_at_a_stop():
    branching = graph("st ?4 bar 5 add ld exit")
    assert branching.between([0], [5], lambda step: False) == {0, 1, 2, 3, 4, 5}
    assert branching.between([0], [5], lambda step: step == 2) == {0, 1, 4, 5}
