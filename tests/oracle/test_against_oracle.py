from collections import Counter
from dataclasses import replace

import pytest
from oracle_compare import compare, compare_seeds, observe
from oracle_generator import generate
from oracle_interpreter import judge
from oracle_language import (
    Access,
    Address,
    Barrier,
    Buffer,
    ClusterArrive,
    ClusterWait,
    ExpectBytes,
    Fence,
    If,
    Index,
    Init,
    Program,
    Wait,
)
from oracle_parts import among

from warpsan.device.device import Device
from warpsan.model.results import Results
from warpsan.model.rules import Hazard
from warpsan.options import Options

DATA, FLAGS = Buffer("a", "global", 1, 4), Buffer("flags", "global", 1, 4)
SEEDS_PER_TEST = 200


@pytest.mark.parametrize("first", range(0, 800, SEEDS_PER_TEST))
def test_the_engine_agrees_with_the_rules(first):
    results = list(compare_seeds(range(first, first + SEEDS_PER_TEST)))
    assert {each.seed: each.disagreement for each in results if each.disagreement} == {}
    verdicts = Counter((each.is_asynchronous, each.verdict) for each in results)
    for is_asynchronous in (False, True):
        assert min(verdicts[is_asynchronous, each] for each in ("clean", "race")) >= SEEDS_PER_TEST // 15


def test_a_third_of_the_programs_are_asynchronous():
    assert sum(generate(seed).is_asynchronous for seed in range(1500)) >= 500


def races_by_rules(program, schedule):
    return {lines for hazard, lines, _ in judge(program, schedule).violations if hazard is Hazard.DATA_RACE}


def races_by_engine(program):
    return {lines for _, lines in observe(program, Device(Options(schedules=1), Results())).claims}


def test_a_seed_always_gives_the_same_program():
    assert repr(generate(7)) == repr(generate(7))


def flag(op, semantics, scope="gpu"):
    access = Access(op, FLAGS, Index(), semantics=semantics, scope=scope)
    return Wait(access, 1) if op == "ld" else access


@pytest.mark.parametrize(
    ("giving", "taking", "is_ordered"),
    [
        ([flag("st", "release")], [flag("ld", "acquire")], True),
        (
            [Fence("sc", "gpu"), flag("st", "volatile")],
            [flag("ld", "volatile"), Fence("acq_rel", "sys")],
            True,
        ),
        ([flag("red.add", "release")], [flag("ld", "relaxed"), Fence("acquire", "gpu")], True),
        ([flag("st", "release")], [flag("ld", "relaxed")], False),
        ([flag("st", "relaxed")], [flag("ld", "acquire")], False),
        ([flag("st", "release", "cta")], [flag("ld", "acquire")], False),
        ([Fence("sc", "cta"), flag("st", "relaxed")], [flag("ld", "acquire")], False),
        ([flag("st", "relaxed"), Fence("sc", "gpu")], [flag("ld", "acquire")], False),
        ([Fence("sc", "gpu"), flag("st", "weak")], [flag("ld", "weak"), Fence("sc", "gpu")], False),
        ([Barrier()], [Barrier()], False),
    ],
)
def test_the_rules_follow_the_manual_on_message_passing_between_blocks(giving, taking, is_ordered):
    first, second = (Access("st", DATA, Index(), value=value) for value in (1, 2))
    program = Program(2, 1, [If(among(0), [first, *giving], [*taking, second])])
    program.number_lines()
    for schedule in range(4):
        assert (frozenset((first.line, second.line)) in races_by_rules(program, schedule)) != is_ordered


@pytest.mark.parametrize(
    ("taking", "is_ordered"),
    [
        ([flag("atom.add", "relaxed"), Fence("acq_rel", "gpu")], True),
        ([flag("atom.add", "acquire")], True),
        ([flag("red.add", "relaxed"), Fence("acq_rel", "gpu")], False),
    ],
)
def test_an_atom_acquires_even_if_its_result_is_unused(taking, is_ordered):
    first, second = (Access("st", DATA, Index(), value=value) for value in (1, 2))
    gate = Access("st", Buffer("gate_flags", "global", 1, 4), Index(), semantics="relaxed")
    waiting = Wait(replace(gate, op="ld"), 1)
    gate = replace(gate, value=1)
    giving = [first, flag("atom.add", "release"), gate]
    program = Program(2, 1, [If(among(0), giving, [waiting, *taking, second])])
    program.number_lines()
    races = set() if is_ordered else {frozenset((first.line, second.line))}
    assert races_by_rules(program, 0) == races
    assert races_by_engine(program) == races


def test_an_unused_atom_does_not_order_the_writes_that_happened_to_precede_it():
    adding, storing = flag("atom.add", "relaxed"), Access("st", FLAGS, Index(), value=7)
    program = Program(2, 1, [If(among(0), [adding], [flag("atom.add", "relaxed"), storing])])
    program.number_lines()
    races = {frozenset((adding.line, storing.line))}
    assert all(races_by_rules(program, schedule) == races for schedule in range(4))
    assert races_by_engine(program) == races


def test_a_remote_expect_tx_must_precede_the_exit_of_the_mbarriers_block():
    own = Address(Buffer("mbarriers", "shared", 1, 8), Index())
    expecting = ExpectBytes(own._replace(peer=Index(offset=1)), 16)
    body = [Init(own, 1), ClusterArrive(), ClusterWait(), If(among(0), [expecting])]
    program = Program(2, 1, body, cluster=2)
    program.number_lines()
    result = compare(program, Device(Options(), Results()))
    assert (result.hazards, result.disagreement) == ({Hazard.REMOTE_BLOCK_EXITED}, None)
