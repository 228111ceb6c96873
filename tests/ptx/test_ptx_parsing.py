import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpsan.errors import BadInput, Unsupported
from warpsan.ptx.declarations import Parameter, Relocation
from warpsan.ptx.instruction import (
    Address,
    CodeLabel,
    Group,
    Instruction,
    Integer,
    Real,
    Sink,
    Special,
    Symbol,
)
from warpsan.ptx.module import parse
from warpsan.source.frames import Frame

HEADER = ".version 8.0\n.target sm_90a, debug\n.address_size 64\n"
REGISTERS = ".reg .pred %p<2>; .reg .b32 %r<4>; .reg .b64 %rd<4>;"


def module_of(text):
    return parse(HEADER + text, "t.ptx")


def statements(body, rest=""):
    """The body starts on line 5."""
    return module_of(f".entry k() {{ {REGISTERS}\n{body}\n}}\n{rest}").body("k").statements


def instructions(body, rest=""):
    return [each for each in statements(body, rest) if isinstance(each, Instruction)]


@pytest.mark.parametrize(
    ("text", "operand"),
    [
        ("0x1F", Integer(31)),
        ("017", Integer(15)),
        ("0b101U", Integer(5)),
        ("-7 / 2", Integer(-3)),
        ("1 + 2 * 3 << 1", Integer(14)),
        ("WARP_SZ - 1", Integer(31)),
        ("(3 > 2) ? (1 | (4)) : 9", Integer(5)),
        ("-8 >> 1", Integer(-4)),
        ("(.u64)-8 >> 60", Integer(15)),
        ("-1 < 1U", Integer(0)),
        ("!0", Integer(1)),
        ("0f3F800000", Real(0x3F800000, 32)),
        ("-0d3FF0000000000000", Real(0xBFF0000000000000, 64)),
        ("1.5e0 * 2.", Real(0x4008000000000000, 64)),
        ("%tid.x", Special("%tid.x")),
        ("table + 8", Symbol("table", 8)),
    ],
)
def test_constant_operands(text, operand):
    (move,) = instructions(f"mov.b64 %rd0, {text};", ".global .b8 table[16];")
    assert move.operands[1] == operand


@given(st.integers(-(2**62), 2**62), st.integers(-1000, 1000))
def test_sums_and_negative_offsets(left, right):
    move, load = instructions(f"mov.b64 %rd0, {left}+{right}; ld.u32 %r0, [%rd0+{right}];")
    assert move.operands[1] == Integer(left + right)
    assert load.operands[1] == Address(move.operands[0], right)


def test_operand_structure():
    shuffle, load, copy = instructions(
        """@!%p1 shfl.sync.up.b32 %r0|%p0, %r1, 1, 0, -1; // a comment; with {
        ld.shared::cta.L2::64B.v2.u32 { %r2, /* , */ _ }, [ %r3 ];
        made.up [%rd0, {%r0, %r1}], !%p0;"""
    )
    assert shuffle.guard.negated
    assert [item.bits for item in shuffle.operands[0].items] == [32, 1]
    assert load.modifiers == ("shared::cta", "L2::64B", "v2", "u32")
    assert load.operands[0].items[1] == Sink()
    assert copy.operands[0].extra == (Group((shuffle.operands[0].items[0], shuffle.operands[1])),)
    assert [each.stack for each in (shuffle, load)] == [(Frame("t.ptx", 5),), (Frame("t.ptx", 6),)]


def test_scopes_shadow_registers_and_labels():
    block = "{ .reg .b16 %r0; bra L; L: mov.b16 %r0, 1; bra OUT; }"
    body = statements(f"mov.b32 %r0, 0; {block} {block} OUT: mov.b32 %r0, 2;")
    written = [each.operands[0] for each in body if isinstance(each, Instruction) and each.name == "mov"]
    assert written[0] == written[3] and len({each.number for each in written}) == 3
    targets = [each.operands[0] for each in body if isinstance(each, Instruction) and each.name == "bra"]
    first, second, out = (each for each in body if isinstance(each, CodeLabel))
    assert targets == [first, out, second, out] and first != second


def test_vector_registers():
    load, move = instructions(".reg .v4 .f32 v; ld.v4.f32 v, [%rd0]; mov.f32 v.x, v.a;")
    assert move.operands == (load.operands[0].items[0], load.operands[0].items[3])


def test_stacks_follow_the_whole_inlining_chain():
    inner, merged, outer = instructions(
        """.loc 1 10 3
        .loc 2 20 5, function_name $L__info_string0, inlined_at 1 10 3
        .loc 2 30 7, function_name $L__info_string1+4, inlined_at 2 20 5
        trap;
        .loc 1 0 3
        trap;
        .loc 1 11 1
        ret;""",
        '.file 1 "a b/caf\\303\\251.cu", 0, 0\n.file 2 "include" "é.h"\n.section .debug_str { $L: .b8 1,2 }',
    )
    assert inner.stack == (
        Frame("include/é.h", 30, 7),
        Frame("include/é.h", 20, 5),
        Frame("a b/café.cu", 10, 3),
    )
    assert merged.stack == inner.stack
    assert outer.stack == (Frame("a b/café.cu", 11, 1),)


def test_entries():
    declarations = module_of(
        """.visible .entry k(.param .u8 a, .param .align 8 .b8 b[12], .param .u64 .ptr .global .align 1 c)
        .maxntid 32, 4 .reqntid 16, 2 .minnctapersm 3 .pragma "nounroll";
        .explicitcluster .reqnctapercluster 2 .maxclusterrank 4 { ret; }"""
    ).declarations
    entry = declarations.entries["k"]
    assert declarations.target == "sm_90a"
    assert entry.parameters == (
        Parameter("a", "u8", 0, 1),
        Parameter("b", "b8", 8, 12),
        Parameter("c", "u64", 24, 8, True),
    )
    assert entry[2:] == (128, (16, 2, 1), Frame("t.ptx", 4), (2, 1, 1), True, 4)


def test_initial_values():
    module = module_of(
        """.func f() { ret; } .func g(); .alias g, f;
        .global .s16 rows[2][3] = {{1, -2}, {010}}, open[] = {7, 8, 9};
        .const .f32 reals[3] = {1.5, 0f40000000, 3};
        .common .global .attribute(.managed) .align 16 .u64 links[3] = {generic(rows)+4, 0, g};
        .global .u8 packed[3] = {1, 0xFF(generic(rows)), 0xFF00(rows+2)};
        .extern .global .u32 elsewhere;"""
    )
    variables = module.declarations.variables
    assert variables["rows"].initial == struct.pack("<6h", 1, -2, 0, 8, 0, 0)
    assert (variables["open"].size, variables["open"].initial) == (6, struct.pack("<3h", 7, 8, 9))
    assert (variables["reals"].space, variables["reals"].initial) == ("const", struct.pack("<3f", 1.5, 2, 3))
    links = variables["links"]
    assert links.initial == struct.pack("<3Q", 0, 0, module.function_address("f"))
    assert (links.relocations, links.managed, links.align) == ((Relocation(0, 8, "rows", 4),), True, 16)
    assert variables["packed"].relocations == (Relocation(1, 1, "rows"), Relocation(2, 1, "rows", 2, 8))
    assert variables["elsewhere"].external
    assert module.address_taken == ["f"]


def test_a_file_saved_on_windows_reads_the_same():
    body = ".loc 1 2 3\nL: // ü\nadd.s32 %r0,\n%r1, 1;\nbra L;"
    text = f'// é\n{HEADER}.entry k() {{\n{REGISTERS}\n{body}\n}}\n.file 1 "k.cu"\n'
    plain, saved = parse(text, "t.ptx"), parse("\ufeff" + text.replace("\n", "\r\n"), "t.ptx")
    assert (saved.declarations, saved.body("k")) == (plain.declarations, plain.body("k"))


def test_a_body_is_read_only_when_asked_for():
    module = module_of(".func broken() { ??? }\n.entry k() { ret; }")
    assert module.body("k").statements[0].name == "ret"
    with pytest.raises(BadInput, match=r"t\.ptx:4"):
        module.body("broken")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("\nmov.b32 %r4, 1;", "t.ptx:6: %r4 is not declared"),
        ("mov.u64 %rd0, missing;", "t.ptx:5: missing is not declared"),
        ("bra NOWHERE;\nret;", "t.ptx:5: the label 'NOWHERE' is not defined"),
        ("L: L: ret;", "t.ptx:5: the label L is defined twice"),
        ("mov.b32 %r0, 1\nret;", "t.ptx:5: expected ',' or ';', but found 'ret'"),
        ("ret;\nret", "t.ptx:6: expected a statement that ends in ';', but found 'ret'"),
        ("mov.b32 %r0, 0f12;", "t.ptx:5: expected a number, but found '0f12'"),
        ("mov.b32 %r0, 1/0;", "t.ptx:5: a constant expression divides by zero"),
        ("mov.b32 %r0, 0x10000000000000000;", "t.ptx:5: 0x10000000000000000 does not fit in 64 bits"),
        ("ld.u32 %r0, %rd0;", "t.ptx:5: ld.u32 takes a destination and an address"),
        ("@%r0 ret;", "t.ptx:5: %r0 is not a predicate"),
        (".loc 7 1 1\nret;", "t.ptx:5: no .file has the number 7; is the file cut short?"),
        ("{", "t.ptx:4: this '{' is never closed; is the file cut short?"),
        (f"mov.b32 %r0, {'(' * 5000}1;", "t.ptx:5: brackets are nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_are_located(body, message):
    with pytest.raises(BadInput) as fault:
        statements(body)
    assert str(fault.value) == message


@pytest.mark.parametrize("text", ["", "\x7fELF\x02\x01\x00", "__global__ void k() {}"])
def test_what_is_not_ptx(text):
    with pytest.raises(BadInput, match=r"t\.ptx:1: expected PTX"):
        parse(text, "t.ptx")


def test_short_addresses_are_not_modelled():
    with pytest.raises(Unsupported, match="32-bit addresses"):
        parse(HEADER.replace("64", "32"), "t.ptx")
