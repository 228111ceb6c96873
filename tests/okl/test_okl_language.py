"""Reading OKL, with no compiler but the preprocessor."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from okl_sources import REVERSE, counts, inner, kernel

from warpsan.errors import BadInput
from warpsan.languages.okl.compilation import load, occa_placement
from warpsan.languages.okl.launches import Host
from warpsan.languages.okl.writers.cuda import Cuda
from warpsan.languages.okl.writers.opencl import OpenCl
from warpsan.languages.okl.writers.writer import WrittenBarrier, plain_text
from warpsan.options import Options

WRITE, READ = map(inner, REVERSE)


def as_occa(path, writer=Cuda, **settings):
    options = Options(**settings)
    program = load(str(path), options)
    placement = occa_placement(program, options)
    barriers = {site: WrittenBarrier(strength) for site, strength in placement.items()}
    return plain_text(writer(program, barriers).write())


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ((WRITE, READ), (1, 0)),
        ((WRITE, "@barrier();", READ), (2, 0)),
        ((WRITE, '@barrier("local");', '@barrier("global");', "@barrier;", READ), (4, 0)),
        ((WRITE, '@barrier("warp");', READ), (1, 1)),
        ((inner(REVERSE[0], marks=" @nobarrier"), READ), (0, 0)),
        (("@nobarrier", WRITE, READ), (0, 0)),
        ((inner("spare[t] = 1;"), READ), (0, 0)),
        ((READ, inner("spare[t] = 1;")), (1, 0)),
        (("if (b) {", WRITE, "}", READ), (0, 0)),
        (("if (b) {", WRITE, READ, "}"), (1, 0)),
        ((WRITE, "if (b) {", READ, "}"), (1, 0)),
        (("for (int r = 0; r < 2; ++r) {", WRITE, READ, "}"), (2, 0)),
        (("int r = 2;", "while (r--) if (b)", WRITE), (1, 0)),
    ],
)
def test_occas_rule(saved, lines, expected):
    assert counts(as_occa(saved(kernel(*lines)))) == expected


def test_none_keeps_only_written_barriers(saved):
    assert counts(as_occa(saved(kernel(WRITE, "@barrier();", READ, WRITE)), barriers="none")) == (1, 0)


@pytest.mark.parametrize(
    ("lines", "line", "message"),
    [
        ((WRITE, inner("", 32)), 5, "32 iterations and the one on line 4 has 64"),
        ((inner("", "n"), inner("", "n + 1")), 5, "n \\+ 1 iterations"),
        ((inner("", "b + 1"),), 4, "depends on `b`"),
        ((inner("", "sizes[0]"),), 4, "depends on `sizes`"),
        ((inner("", "p_Np"),), 4, "-Dp_Np="),
        ((inner("", 0),), 4, "empty"),
        ((WRITE, inner(inner("", 1).replace("t", "j").replace("inj", "int"))), 5, "differs in depth"),
        ((inner("break;"),), 4, "`break` cannot leave"),
        ((inner("switch (t) { case 1: if (b) continue; }"),), 4, "`continue` cannot leave"),
        ((inner("t += 1;"),), 4, "cannot change its iterator"),
        ((inner("@shared int x[2];"),), 4, "must be declared between"),
        (("@shared int x;", WRITE), 4, "must be an array"),
        (("@shared int x[n];", WRITE), 4, "constant, positive size"),
        (("s[0] = 1;", WRITE), 4, "only inside an `@inner`"),
        ((WRITE, '@barrier("grid");'), 5, 'got "grid"'),
        ((WRITE, "@barrier()", READ), 5, "cannot be applied"),
        ((WRITE, "@barier();"), 5, "`@barier` is not an attribute"),
        ((inner("@atomic out[0] *= 2;"),), 4, "takes one update"),
        ((inner("@atomic { out[0] += 2; out[1] += 2; }"),), 4, "takes one update"),
        ((inner("out[0] = 1"),), 4, "expected `;`"),
        (("for (int t = 0; t != 4; ++t; @inner) {}",), 4, "must compare `t`"),
        (("for (int t = 1; t < 4; t *= 2; @inner) {}",), 4, "must step `t`"),
        (("for (int t = 0; t < 4; --t; @inner) {}",), 4, "never takes `t`"),
        (("for (float t = 0; t < 4; ++t; @inner) {}",), 4, "must be an integer"),
        (("for (int t = 0; t < 4; ++t; @inner(3)) {}",), 4, "takes 0, 1 or 2"),
        (("float *m @dim(2, 2) = out;", inner("m(1) = 0;")), 5, "has 2 dimensions"),
        (("float *m @dim(2, 2) @dimOrder(1, 1);", WRITE), 4, "each dimension"),
        ((), 2, "no `@inner` loop"),
    ],
)
def test_errors_name_the_line(saved, lines, line, message):
    path = saved(kernel(*lines, parameters="int n, const int *sizes, const float *in, float *out"))
    with pytest.raises(BadInput, match=rf"k\.okl:{line}: .*{message}"):
        load(str(path), Options())


def test_errors_in_included_files_name_them(saved):
    saved("\n@tiles void f() {}\n", "helpers.h")
    with pytest.raises(BadInput, match=r"helpers\.h:2: `@tiles`"):
        load(str(saved('#include "helpers.h"\n' + kernel(WRITE))), Options())


def test_macros_may_hold_loops_and_appear_in_pragmas(saved):
    macros = "#define EACH for (int t = 0; t < SIZE; ++t; @inner)\n#define TWO (1 + 1)\n"
    text = macros + kernel(
        "EACH {", "#pragma unroll TWO", "for (int i = 0; i < 2; ++i) s[t] = 0; }", "EACH {}"
    )
    code = as_occa(saved(text), defines=("SIZE=64",))
    assert "#pragma unroll (1 + 1)" in code
    assert "__launch_bounds__(64) void _occa_k_0" in code


def test_a_file_as_people_save_it(saved):
    text = kernel(WRITE + " // déjà vu @inner", READ)
    awkward = saved(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode("latin-1"), "my kernel é.okl")
    assert as_occa(awkward) == as_occa(saved(text))


@pytest.mark.parametrize("writer", [Cuda, OpenCl])
def test_a_kernels_scalars_are_passed_by_value(saved, writer):
    assert "_occa_k_0(const int n)" in as_occa(saved(kernel(inner(""), parameters="const int &n")), writer)


def test_opencl_pointers_get_their_address_spaces(saved):
    helper = "float pick(const float *a, const float *c) { return *a + *c; }\n"
    text = helper + kernel("@exclusive float *p;", inner("p = &s[t]; float *q = out + t; *q = pick(p, in);"))
    code = as_occa(saved(text), OpenCl)
    assert "pick(__local const float *a, __global const float *c)" in code
    assert "__local float *p;" in code
    assert "__global float *q = out + t;" in code


@given(st.integers(-9, 9), st.integers(1, 70), st.integers(1, 7), st.sampled_from(["<", "<=", ">", ">="]))
def test_a_loops_length_is_its_number_of_iterations(tmp_path_factory, start, distance, step, test):
    sign = 1 if test[0] == "<" else -1
    bound = start + sign * distance
    expected = len(range(start, bound + sign * (len(test) - 1), sign * step))
    assume(expected)
    first, last = f"n + ({start})", f"(n) + ({bound})"
    loop = f"for (int t = {first}; t {test} {last}; t {'+-'[sign < 0]}= {step}; @inner) {{}}"
    path = tmp_path_factory.getbasetemp() / "length.okl"
    path.write_text(kernel(loop, parameters="int n"))
    assert load(str(path), Options()).kernels[0].fixed_block == (expected, 1, 1)


def launches(path, **stated):
    program = load(str(path), Options())
    found = Host(program, program.kernels[0].function, stated).launches()
    return [(one.kernel.name, one.grid, one.block) for one in found]


def test_host_code_makes_the_launches(saved):
    path = saved("""
        int blocks(int n) { return (n + 15) / 16; }
        @kernel void k(int n, float *x) {
          for (int len = n; len > 16; len /= 2)
            for (int b = 0; b < blocks(len); ++b; @outer)
              for (int t = 0; t < 16; ++t; @inner) x[16 * b + t] = len;
          for (int j = 0; j < n; ++j; @tile(4, @outer, @inner))
            for (int i = 0; i < 20; i += 2; @tile(5, @outer, @inner)) x[20 * j + i] = 0;
        }""")
    assert launches(path, n="66") == [
        ("_occa_k_0", (5, 1, 1), (16, 1, 1)),
        ("_occa_k_0", (3, 1, 1), (16, 1, 1)),
        ("_occa_k_1", (2, 17, 1), (5, 4, 1)),
    ]


def test_chosen_arguments_give_several_blocks_and_reach_every_launch(saved):
    path = saved("""
        @kernel void k(int first, int last, int mode, float *x) {
          if (mode == 1) { for (int i = first; i < last; ++i; @tile(100, @outer, @inner)) x[i] = 1; }
          else { for (int i = first; i < last; ++i; @tile(100, @outer, @inner)) x[i] = 2; }
        }""")
    found = launches(path)
    assert {name for name, _, _ in found} == {"_occa_k_0", "_occa_k_1"}
    assert all(2 <= grid[0] <= 8 for _, grid, _ in found)
