import re
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from one_thread import Flat
from random_ptx import HEADER

from warpsan.errors import BadInput, Unsupported
from warpsan.lowering.flatten import flatten
from warpsan.ptx.declarations import PARAMETERS
from warpsan.ptx.instruction import Address, Register, Special, Symbol, leaves
from warpsan.ptx.module import parse

EVERYTHING = Path(__file__).with_name("everything.ptx").read_text()
WORDS = re.findall(r"\s+|[\w%]+|.", EVERYTHING)
SPARE_WORDS = [
    *sorted(set(WORDS)),
    "",
    "\0",
    "é",
    '"',
    "/*",
    "_",
    "!",
    "|",
    "-1",
    "99999999999",
    "0f3F800000",
]


def flat(text):
    return flatten(parse(text, "t.ptx"), "k")


def kernel_with(body):
    registers = ".reg .pred %p<4>; .reg .b32 %r<4>; .reg .b64 %rd<4>; ld.param.u32 %r0, [n];"
    return flat(f"{HEADER}.entry k(.param .u32 n) {{ {registers}\n{body} }}")


def named(kernel, opcode):
    return [step.instruction for step in kernel.steps if step.instruction.opcode == opcode]


@pytest.fixture(scope="module")
def everything():
    return flat(EVERYTHING)


def test_only_what_the_engine_knows_is_left(everything):
    for step in everything.steps:
        instruction = step.instruction
        operands = [leaf for operand in instruction.operands for leaf in leaves(operand)]
        assert instruction.name != "ret" and instruction.stack
        assert instruction.name == "mov" or not any(isinstance(each, Special) for each in operands)
        assert all(each.bits <= 64 for each in operands if isinstance(each, Register))
        assert {each.name for each in operands if isinstance(each, Symbol)} <= {PARAMETERS, "text", "vprintf"}
    assert len(named(everything, "call")) == 1
    assert named(everything, "ld.param.u64")[0].operands[1] == Address(None, 16)


def test_shared_variables_have_gaps_and_extern_ones_alias(everything):
    big, small = everything.shared
    assert (big.name, big.offset, big.size, small.name) == ("big", 1024, 4000, "small")
    assert small.offset >= big.offset + big.size + 1024
    dynamic = everything.dynamic_shared
    assert dynamic % 1024 == 0 and dynamic >= small.offset + small.size + 128
    addresses = [store.operands[0] for store in named(everything, "st.shared.u32")]
    assert addresses == [Address(None, offset) for offset in (1028, dynamic, dynamic + 4)]
    assert everything.dynamic_shared_name == "first"


def test_inlined_code_keeps_its_call_site(everything):
    (load,) = named(everything, "ld.volatile.local.u32")
    lines = EVERYTHING.splitlines()
    assert [lines[frame.line - 1].split()[0] for frame in load.stack] == [load.opcode, "call"]


def test_a_recursive_function_keeps_its_only_call_site(everything):
    (step,) = named(everything, "sub.s32")
    assert "countdown, (%r0" in EVERYTHING.splitlines()[step.stack[-1].line - 1]


def test_register_parameters_survive_recursion():
    start = EVERYTHING.index(".func (.reg")
    kernel = flat(
        f"""{HEADER}{EVERYTHING[start : EVERYTHING.index(".entry")]}
        .entry k(.param .u32 n) {{ .reg .b32 %r<2>; .reg .pred %p; ld.param.u32 %r0, [n];
        setp.lt.u32 %p, %r0, 200; call (%r1), countdown, (%r0, %p); st.global.u32 [64], %r1; }}"""
    )
    assert Flat(100).run(kernel) == [5050, "exit"]
    assert Flat(200).run(kernel) == [0, "exit"]


def test_a_join_follows_both_arms_and_a_loop_precedes_what_it_breaks_to():
    kernel = kernel_with(
        """setp.eq.s32 %p0, %r0, 0; @%p0 bra ELSE; st.global.u32 [64], 1;
        JOIN: st.global.u32 [64], 3;
        LOOP: @!%p0 bra REST; st.global.u32 [64], 5; bra END;
        REST: st.global.u32 [64], 4; bra LOOP;
        ELSE: st.global.u32 [64], 2; bra JOIN;
        END: st.global.u32 [64], 6;"""
    )
    assert [store.operands[1].value for store in named(kernel, "st.global.u32")] == [1, 2, 3, 4, 5, 6]


def test_short_lived_values_share_numbers():
    chain = "".join(f"add.s32 %t{new}, %t{old}, 1;" for old, new in pairwise(range(500)))
    kernel = kernel_with(f".reg .b32 %t<500>; mov.b32 %t0, %r0; {chain} st.global.u32 [64], %t499;")
    assert len(kernel.registers) == 1
    assert Flat(1).run(kernel) == [500, "exit"]


def test_several_results_do_not_overwrite_their_sources():
    kernel = kernel_with("ld.shared.v2.u32 {%r1, %r2}, [%r0]; st.global.v2.u32 [64], {%r1, %r2};")
    results, address = named(kernel, "ld.shared.v2.u32")[0].operands
    assert len({each.number for each in (*results.items, address.base)}) == 3


def test_a_call_tree_of_a_billion_leaves_stays_small():
    functions = [".func f0() { st.global.u32 [64], 1; }"]
    functions += [f".func f{n + 1}() {{ call f{n}; call f{n}; }}" for n in range(30)]
    assert len(flat(HEADER + "\n".join(functions) + ".entry k() { call f30; }").steps) < 200_000


def test_a_deep_chain_of_calls():
    functions = [".func f0() { st.global.u32 [64], 1; }"]
    functions += [f".func f{n + 1}() {{ call f{n}; }}" for n in range(1500)]
    kernel = flat(HEADER + "\n".join(functions) + ".entry k() { call f1500; }")
    assert Flat(0).run(kernel) == [1, "exit"]


def damage(edits):
    words = list(WORDS)
    for position, word in edits:
        words[position] = word
    return "".join(words)


def check_refusal(text):
    try:
        module = parse(text, "t.ptx")
        for name in module.declarations.entries:
            assert flatten(module, name).steps
    except (BadInput, Unsupported) as fault:
        assert re.match(r"t\.ptx(:\d+: | has 32-bit)", str(fault))


@settings(max_examples=400)
@given(
    st.lists(st.tuples(st.integers(0, len(WORDS) - 1), st.sampled_from(SPARE_WORDS)), min_size=1, max_size=2)
)
def test_damaged_text_is_flattened_or_refused_with_its_line(edits):
    check_refusal(damage(edits))


@given(st.integers(0, len(EVERYTHING)))
def test_truncated_text_is_flattened_or_refused_with_its_line(length):
    check_refusal(EVERYTHING[:length])


def test_a_matrix_operation_keeps_its_registers_to_itself():
    multiply = "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16"
    kernel = kernel_with(
        f""".reg .b32 a<4>, d<2>; add.u32 %r1, %r0, 1; mov.b32 a0, %r1; mov.b32 d0, %r0;
        {multiply} {{d0, d1}}, {{a0, a1, a2, a3}}, %rd0, 1, 1, 1, 0;
        add.u32 %r2, %r1, 2; add.u32 %r3, %r2, %r1; st.shared.u32 [%r2], %r3;
        wgmma.wait_group.sync.aligned 0;"""
    )
    [operation] = named(kernel, multiply)
    held = {register for group in operation.operands[:2] for register in group.items}
    assert len(held) == 6
    assert {move.operands[0] for move in named(kernel, "mov.b32")} >= held
    assert all(held.isdisjoint(other.operands) for other in named(kernel, "add.u32"))


def test_variables_in_asynchronous_instructions():
    copy = "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
    kernel = kernel_with(
        f""".shared .align 8 .b64 bar; .shared .align 1024 .b8 tile[64];
        mbarrier.init.b64 [bar], 1; {copy} [tile+16], [n, {{%r0}}], [bar];"""
    )
    bar, tile = (each.offset for each in kernel.shared)
    [generic], [initialise] = named(kernel, "cvta.shared.u64"), named(kernel, "mbarrier.init.b64")
    assert generic.operands[1].value == bar and initialise.operands[0] == Address(generic.operands[0])
    to, tensor, signal = named(kernel, copy)[0].operands
    assert (to, tensor.base, signal) == (Address(None, tile + 16), Symbol(PARAMETERS), Address(None, bar))
    assert tile % 1024 == kernel.dynamic_shared % 1024 == 0


@pytest.mark.parametrize(
    ("more", "loads_left"),
    [
        ("", 0),
        ("ld.local.u32 %r1, [v+12];", 1),  # never written
        ("ld.local.u16 %r1, [v+8];", 2),
        ("ld.local.u32 %r1, [v+16];", 3),  # past the end
        ("st.global.u64 [64], %rd1;", 2),
        ("cvt.u64.u32 %rd2, %r0; add.s64 %rd2, %rd1, %rd2; st.u8 [%rd2], 0;", 2),
    ],
)
def test_a_local_variable_becomes_a_register_only_if_no_fault_is_hidden(more, loads_left):
    kernel = kernel_with(
        f""".local .align 8 .b8 v[16]; cvta.local.u64 %rd0, v; add.s64 %rd3, %rd0, 8; st.u64 [%rd0], %rd3;
        ld.u64 %rd1, [%rd0]; st.u32 [%rd1], %r0; {more} ld.u32 %r2, [%rd0+8]; st.global.u32 [64], %r2;"""
    )
    assert sum(step.instruction.name == "ld" for step in kernel.steps[1:]) == loads_left


def test_variables_inside_functions_join_the_module():
    module = parse(
        f"""{HEADER}.global .u32 g = 1;
        .entry k() {{ .reg .b32 %r; .reg .b64 %rd;
            ld.global.u32 %r, [g];
            .global .u32 g[2] = {{2, 3}}; .const .u64 where = generic(g) + 4;
            ld.const.u64 %rd, [where]; st.global.u32 [g+4], %r; }}""",
        "t.ptx",
    )
    _, inner, where = module.declarations.variables.values()
    assert (inner.initial, where.space) == (bytes([2, 0, 0, 0, 3, 0, 0, 0]), "const")
    assert where.relocations[0][2:4] == (inner.name, 4)
    kernel = flatten(module, "k")
    assert named(kernel, "ld.global.u32")[0].operands[1] == Address(Symbol("g"))
    assert (
        named(kernel, "st.global.u32")[0].operands[0]
        == Address(Symbol(inner.name), 4)
        != Address(Symbol("g"), 4)
    )
