"""The search, against trying every placement. The PTX is written here, so no compiler runs."""

from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warpsan.lowering.flatten import flatten
from warpsan.markers import FIRST_MASK, Strength, marked_lines, switched
from warpsan.options import Options
from warpsan.ptx.module import parse
from warpsan.repair.placement.cover import Need, Spot, cheapest
from warpsan.repair.placement.paths import Paths
from warpsan.repair.placement.search import fewest_barriers
from warpsan.repair.placement.uniformity import Uniformity
from warpsan.repair.placement.views import Question

NONE, WARP, BLOCK = Strength
LAUNCH = Options(block=(128, 1, 1), grid=(1, 1, 1))


def kernel(body):
    return f"""
.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 out, .param .u32 n) {{
.reg .b32 %t, %n, %a, %v, %sum, %i, %base;
.reg .b64 %out, %at;
.reg .pred %p;
.shared .align 4 .b8 s[1024];
mov.u32 %t, %tid.x;
mov.u32 %base, s;
mov.u32 %sum, %t;
mov.u32 %i, 0;
ld.param.u32 %n, [n];
ld.param.u64 %out, [out];
{body}
mad.wide.u32 %at, %t, 4, %out;
st.global.u32 [%at], %sum;
END: ret;
}}"""


def marker(number):
    return f"pmevent.mask {50_000 + number};"


def access(writes, array, flip):
    address = f"xor.b32 %a, %t, {flip};\nmad.lo.u32 %a, %a, 4, %base;\n"
    if writes:
        return f"{address}st.shared.u32 [%a+{512 * array}], %sum;"
    return f"{address}ld.shared.u32 %v, [%a+{512 * array}];\nadd.u32 %sum, %sum, %v;"


def counts(placement):
    return placement.count(BLOCK), placement.count(WARP)


def is_ordered(accesses, placement, loops):
    """Spot i lies before access i."""
    trips = [*accesses, *accesses] if loops else accesses
    for (i, one), (j, other) in combinations(enumerate(trips), 2):
        if (one[0] or other[0]) and one[1] == other[1] and one[2] != other[2]:
            needed = BLOCK if one[2] ^ other[2] >= 32 else WARP
            if max(placement[at % len(accesses)] for at in range(i + 1, j + 1)) < needed:
                return False
    return True


ACCESSES = st.tuples(st.booleans(), st.integers(0, 1), st.sampled_from([0, 1, 16, 32]))


@settings(max_examples=25)
@given(st.lists(ACCESSES, min_size=2, max_size=6), st.booleans())
def test_the_placement_is_the_fewest_that_orders_every_pair(accesses, loops):
    body = "\n".join(f"{marker(at)}\n{access(*one)}" for at, one in enumerate(accesses))
    if loops:
        body = f"TOP:\n{body}\nadd.u32 %i, %i, 1;\nsetp.lt.u32 %p, %i, %n;\n@%p bra TOP;"
    found = fewest_barriers("k.ptx", [Question(kernel(body), "k", LAUNCH)], [Spot(BLOCK)] * len(accesses))
    every = product(Strength, repeat=len(accesses))
    assert is_ordered(accesses, found.strengths, loops)
    assert counts(found.strengths) == min(counts(one) for one in every if is_ordered(accesses, one, loops))
    assert found.proved


def test_a_barrier_fences_only_the_space_that_needs_it():
    body = "\n".join([access(True, 0, 0), marker(0), access(False, 0, 32), marker(1)])
    found = fewest_barriers("k.ptx", [Question(kernel(body), "k", LAUNCH)], [Spot(BLOCK)] * 2)
    assert (found.strengths, found.spaces) == ((BLOCK, NONE), ({"shared"}, set()))


def test_a_fixed_barrier_stays_and_serves():
    body = "\n".join([access(True, 0, 0), marker(0), marker(1), access(False, 0, 1)])
    spots = [Spot(BLOCK), Spot(BLOCK, least=BLOCK)]
    assert fewest_barriers("k.ptx", [Question(kernel(body), "k", LAUNCH)], spots).strengths == (NONE, BLOCK)


def test_with_no_time_every_barrier_stays():
    found = fewest_barriers("k.ptx", [Question(kernel(marker(0)), "k", LAUNCH)], [Spot(BLOCK)], seconds=0)
    assert found.strengths == (BLOCK,)
    assert found.gave_up


NEEDS = st.builds(Need, st.sampled_from([WARP, BLOCK]), st.frozensets(st.integers(0, 4), min_size=1))


@settings(max_examples=40)
@given(st.lists(NEEDS, max_size=6), st.lists(st.integers(0, 9), min_size=5, max_size=5))
def test_the_cover_is_the_cheapest(needs, costs):
    def meets(placement):
        return all(any(placement[at] >= need.strength for at in need.spots) for need in needs)

    def price(placement):
        return *counts(placement), sum(cost for cost, one in zip(costs, placement, strict=True) if one)

    found = cheapest([Spot(cost=cost) for cost in costs], needs)
    assert meets(found)
    assert price(found) == min(map(price, filter(meets, product(Strength, repeat=5))))


@pytest.mark.parametrize(
    ("test", "block", "reach"),
    [
        ("setp.lt.u32 %p, %n, 7;", (128, 1, 1), BLOCK),
        ("ld.global.u32 %v, [%out];\nsetp.lt.u32 %p, %v, 7;", (128, 1, 1), BLOCK),
        ("ld.volatile.global.u32 %v, [%out];\nsetp.lt.u32 %p, %v, 7;", (128, 1, 1), NONE),
        ("setp.ge.u32 %p, %t, 64;", (128, 1, 1), WARP),
        ("setp.gt.u32 %p, %t, 31;", (128, 1, 1), WARP),
        ("setp.gt.u32 %p, %t, 32;", (128, 1, 1), NONE),
        ("setp.ge.u32 %p, %t, 32;", (48, 2, 1), NONE),
        ("shr.u32 %v, %t, 5;\nsetp.eq.u32 %p, %v, %n;", (128, 1, 1), WARP),
        ("shr.u32 %v, %t, 4;\nsetp.eq.u32 %p, %v, %n;", (128, 1, 1), NONE),
        ("add.u32 %v, %t, %n;\nsetp.ge.u32 %p, %v, 64;", (128, 1, 1), NONE),
        ("setp.eq.u32 %p, %t, 0;\n@%p bra ON;\nmov.u32 %i, %n;\nON: setp.eq.u32 %p, %i, 0;", None, NONE),
    ],
)
def test_who_reaches_a_guarded_marker(test, block, reach):
    ptx = switched(kernel(f"{test}\n@%p bra END;\n{marker(0)}"), ["pmevent.mask 0;"])
    paths = Paths(flatten(parse(ptx, "k.ptx"), "k"), marked_lines(ptx))
    [step] = paths.spots
    assert Uniformity(paths.kernel, block).reach(step) is reach


def test_markers_can_be_switched_again_and_others_are_left():
    ptx = f"{marker(1)}\nbar.warp.sync \t{FIRST_MASK};\nbar.warp.sync -1;\npmevent.mask 3;"
    twice = switched(switched(ptx, ["a;", "b;"]), ["c;", "d;"])
    assert [line.partition("/*")[0].strip() for line in twice.split("\n")] == [
        "d;",
        "c;",
        *ptx.split("\n")[2:],
    ]
    assert marked_lines(twice) == {1: 1, 2: 0}
