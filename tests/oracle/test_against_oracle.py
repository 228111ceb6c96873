from collections import Counter

import pytest
from oracle_compare import compare_seeds
from oracle_generator import generate
from oracle_interpreter import judge
from oracle_language import Access, Barrier, Buffer, Fence, If, Index, Program, Wait
from oracle_model import Verdict
from oracle_parts import among

DATA, FLAGS = Buffer("a", "global", 1, 4), Buffer("flags", "global", 1, 4)
SEEDS_PER_TEST = 100


@pytest.mark.parametrize("first", range(0, 400, SEEDS_PER_TEST))
def test_warpsan_agrees_with_the_oracle(first):
    results = list(compare_seeds(range(first, first + SEEDS_PER_TEST)))
    assert {each.seed: each.disagreement for each in results if each.disagreement} == {}
    verdicts = Counter(each.verdict for each in results)
    assert min(verdicts["clean"], verdicts["race"]) >= SEEDS_PER_TEST // 4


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
def test_the_oracle_follows_the_manual_on_message_passing_between_blocks(giving, taking, is_ordered):
    first, second = (Access("st", DATA, Index(), value=value) for value in (1, 2))
    program = Program(2, 1, [If(among(0), [first, *giving], [*taking, second])])
    program.number_lines()
    for schedule in range(4):
        verdict = judge(program, schedule).races.get(frozenset((first.line, second.line)))
        assert verdict == (None if is_ordered else Verdict.RACE)
