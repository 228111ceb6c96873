from functools import cache
from pathlib import Path

import pytest

from warpsan.compilers.toolchain import compile_ptx
from warpsan.lowering.flatten import flatten
from warpsan.options import Options
from warpsan.ptx.module import parse


@cache
def patterns(debug):
    source = Path(__file__).with_name("patterns.cu")
    return parse(compile_ptx(str(source), Options(device_debug=debug)), "patterns.ptx")


@pytest.fixture(params=[False, True], ids=["optimised", "debug"])
def steps_of(request):
    return lambda name: flatten(patterns(request.param), name).steps


def waits(steps):
    return [step.wait for step in steps if step.wait]


def volatile(steps, name):
    return [
        step for step in steps if step.instruction.name == name and "volatile" in step.instruction.modifiers
    ]


def state_besides_polls(steps, wait):
    polled = {steps[index].instruction.operands[0].number for index in wait.polls}
    return [register for register in wait.state if register.number not in polled]


@pytest.mark.parametrize(
    "name",
    [
        "spin",
        "back_off",
        "counts_spins",
        "waits_for_each",
        "one_polls_for_all",
        "polls_through_barrier",
        "spins_then_meets",
    ],
)
def test_a_pure_wait_has_only_its_polls_as_state(steps_of, name):
    steps = steps_of(name)
    (wait,) = waits(steps)
    assert wait.polls and not wait.state_in_local_memory and not state_besides_polls(steps, wait)
    assert all(step.polls for step in volatile(steps, "ld"))


@pytest.mark.parametrize("name", ["bounded", "time_out", "ends_itself", "advances_when_ready"])
def test_what_may_end_a_wait_is_in_its_state(steps_of, name):
    steps = steps_of(name)
    (wait,) = waits(steps)
    assert state_besides_polls(steps, wait)
    assert not any(step.quiet for step in steps)


@pytest.mark.parametrize("name", ["four_tries", "waits_for_all", "stops_early", "stops_early_if_allowed"])
def test_unrolled_polls(steps_of, name):
    loads = volatile(steps_of(name), "ld")
    assert loads and all(step.polls for step in loads)


@pytest.mark.parametrize("name", ["walks", "reloads_bound", "searches", "keeps_the_least"])
def test_work_is_not_waiting(steps_of, name):
    assert not any(step.wait or step.polls for step in steps_of(name))


def test_a_hoisted_poll_still_leaves_a_wait(steps_of):
    assert len(waits(steps_of("plain_spin"))) == 1


def test_a_poll_is_found_through_the_library(steps_of):
    steps = steps_of("acquires")
    (wait,) = waits(steps)
    assert any("acquire" in steps[index].instruction.modifiers for index in wait.polls)


def test_a_timer_that_only_paces_a_wait_is_not_its_state():
    steps = flatten(patterns(False), "timed_back_off").steps
    assert [bool(state_besides_polls(steps, wait)) for wait in waits(steps)] == [True, False, False]


def test_a_server_also_watches_its_requests(steps_of):
    steps = steps_of("serves")
    assert [steps[index] for index in waits(steps)[-1].polls] == volatile(steps, "ld")[-2:]


def test_a_spin_counter_is_quiet(steps_of):
    (step,) = (step for step in steps_of("counts_spins") if step.quiet)
    assert step.instruction.name == "atom" and not step.result_used


@pytest.mark.parametrize(("name", "seeds"), [("add_double", 1), ("max_float", 1), ("leaks_seed", 0)])
def test_seeds(steps_of, name, seeds):
    assert sum(step.seeds_swap for step in steps_of(name)) == seeds


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("release_pattern", ["st"]),
        ("acquire_pattern", ["ld"]),
        ("store_buffering", ["st", "ld"]),
        ("reduces_then_publishes", []),
    ],
)
def test_flags(steps_of, name, flags):
    assert [step.instruction.name for step in steps_of(name) if step.flag] == flags


@pytest.mark.parametrize(
    ("name", "counted"), [("skips_barrier", True), ("uniform_barriers", False), ("spins_then_meets", False)]
)
def test_iterations_are_counted_only_where_threads_may_disagree(steps_of, name, counted):
    barriers = [step for step in steps_of(name) if step.instruction.name == "bar"]
    assert barriers and all((step.iteration is not None) == counted for step in barriers)
