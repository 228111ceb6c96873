import os
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warpsan.bare.templates import Template, kernel_templates
from warpsan.source import text
from warpsan.source.arrays import ArrayShape, shape
from warpsan.source.frames import Frame
from warpsan.source.mangling import FunctionName, function_name, variable_name
from warpsan.source.signature import parameters
from warpsan.source.syntax import declarations
from warpsan.source.syntax.declarations import is_const
from warpsan.source.types import Scalar, SourceType, cxx_type

FLOAT, INT = Scalar("float", 4), Scalar("signed", 4)


@pytest.mark.parametrize(
    ("mangled", "expected"),
    [
        ("plain", FunctionName("plain", None)),
        ("_Z4nonev", FunctionName("none", ())),
        ("_ZN2ns4scanIiLi256EEEvPT_", FunctionName("ns::scan<int, 256>", ("int*",))),
        ("_ZN12_GLOBAL__N_14hideEPKfi", FunctionName("hide", ("float const*", "int"))),
        ("_Z4callPFviiEi", FunctionName("call", ("void (*)(int, int)", "int"))),
        ("_Zbroken", FunctionName("_Zbroken", None)),
    ],
)
def test_function_name(mangled, expected):
    assert function_name(mangled) == expected


def test_name_too_long_for_the_library_keeps_its_outer_identifiers():
    kernel = "N7cutlass13device_kernelI" + "N4cute5tupleIJiEEE" * 80 + "EEvT_"
    assert function_name(f"_Z{kernel}").short == "cutlass::device_kernel<...>"
    assert variable_name(f"_ZZ{kernel}E6stages") == "stages"


def test_variable_name_drops_its_function():
    assert variable_name("_ZZ6smoothPKfPfiE4line") == "line"


@pytest.mark.parametrize(
    ("spelt", "expected"),
    [
        ("const float* __restrict__", SourceType(FLOAT, 1, 1)),
        ("unsigned long long", SourceType(Scalar("unsigned", 8))),
        ("std::uint16_t const**", SourceType(Scalar("unsigned", 2), 1, 2)),
        ("float4*", SourceType(FLOAT, 4, 1)),
        ("__half2", SourceType(Scalar("float", 2), 2)),
        ("int []", SourceType(INT, 1, 1)),
        ("Pair<int, float>*", SourceType(None, 1, 1)),
        ("constants*", SourceType(None, 1, 1)),
    ],
)
def test_cxx_type(spelt, expected):
    assert cxx_type(spelt) == expected


def test_parameters_survive_comments_defaults_and_windows_line_ends(tmp_path):
    path = tmp_path / "k.cu"
    source = (
        '// fill(a)\nextern "C" __global__ void\nfill(float *out /* é, x */, int, int n = max(1, 2)) {}\n'
    )
    path.write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    expected = (("out", SourceType(FLOAT, 1, 1)), (None, SourceType(INT)), ("n", SourceType(INT)))
    assert parameters("fill", Frame(str(path), 2)) == expected


@pytest.mark.parametrize(
    ("name", "size", "expected"),
    [
        ("tile", 16 * 17 * 4, ArrayShape(4, 2, (17,))),
        ("tile", 8 * 9 * 4, ArrayShape(4, 2, None)),  # as if -D had changed SIDE
        ("second", 64, ArrayShape(4, 1, ())),
        ("cells", 12 * 16, ArrayShape(12, 1, ())),
        ("total", 8, ArrayShape(8, 0, ())),
        ("absent", 4, None),
    ],
)
def test_shape(tmp_path, name, size, expected):
    path = tmp_path / "k.cu"
    path.write_text(
        "#define SIDE 16\nconstexpr int PAD = 1;\n__shared__ float tile[SIDE][SIDE + PAD], second[SIDE];\n"
        "__shared__ Cell cells[SIDE];\n__shared__ volatile double total;\n"
    )
    assert shape(name, size, Frame(str(path), 5)) == expected


@given(st.text(alphabet="ab/*\"'\\\n "))
def test_blanking_keeps_every_character_in_its_place(tmp_path_factory, source):
    path = tmp_path_factory.mktemp("blank") / "k.cu"
    path.write_text(source)
    code = text.code(str(path))
    assert all(new == old or (new == " " and old != "\n") for new, old in zip(code, source, strict=True))


def saved(folder, source, name="k.cu", encoding="utf-8"):
    (folder / name).write_bytes(source.encode(encoding))
    return str(folder / name)


@pytest.mark.parametrize(
    ("name", "listed", "expected"),
    [
        ("k.cu", "GRID_CONSTANT const typename Op::Params p, float* RESTRICT A", ["p", "A"]),
        ("k.cu", "const __grid_constant__ Map map, int n [[maybe_unused]], T* x UNUSED", ["map", "n", "x"]),
        ("k.cu", "float (*rows)[32], int (&pair)[2], void (*call)(int m)", ["rows", "pair", "call"]),
        ("k.cu", "const T, unsigned, Pair<int, T>*, Rest... rest", [None, None, None, "rest"]),
        ("k.cu", "int a,\n#ifdef WIDE\n  long b,\n#endif\n  int größe", ["a", "b", "größe"]),
        (
            "k.cl",
            "__global const float4* restrict in, local uint* t, read_only image2d_t i",
            ["in", "t", "i"],
        ),
        ("k.py", "x_ptr, n: Tensor, BLOCK: tl.constexpr", [None, None, None]),
    ],
)
def test_parameter_names(tmp_path, name, listed, expected):
    path = saved(tmp_path, f"}} broken ( BEGIN\nKERNEL __launch_bounds__(f(1)) k({listed}) {{}}", name)
    assert [one.name for one in parameters("k", Frame(path, 2))] == expected


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("k.cu", "static ALIGNED(16) __shared__ float a[1 + 1][0x8u] __attribute__((unused));"),
        ("k.cu", "enum {E}; const int R = 2, C = R * 4;\n__shared__ __align__(16) float *p, a[R][(C)];"),
        ("k.cu", "#define DECLARE \\\n  __shared__ float a[2][8]\nvoid k() { DECLARE; a[0][0] = 1; }"),
        ("k.cu", "// d\xe9j\xe0\r\n__constant__ float a[2][8] = {{1}};\r\nint f() { float a[3]; }"),
        ("k.cl", "kernel void k(global int* p) { local float a[2][8]; }\nvoid f(local int* a) {}"),
        ("k.okl", "for (;; @outer) { @shared float a[2][8] @dim(2, 8); }"),
        ("k.py", "def f(a):\n    return Module(code='__shared__ float a[2][8];')"),
    ],
)
def test_shape_among_macros_and_attributes(tmp_path, name, source):
    path = saved(tmp_path, source, name, "latin-1")
    assert shape("a", 64, Frame(path, 9)) == ArrayShape(4, 2, (8,))


def test_a_formatted_dimension_is_unknown(tmp_path):
    path = saved(tmp_path, "CODE = f'k() {{\\n  __shared__ int a[{SIZE}];'", "k.py")
    assert shape("a", 64, Frame(path, 1)) == ArrayShape(4, 1, ())


def test_kernel_templates(tmp_path):
    source = """LIBRARY_BEGIN
#if OLD
void f(int) {
#else
void f(long) {
#endif
}
namespace a { inline namespace b {
template <typename T, enable_if_t<is_small<T>{}, int> = 0>
#ifdef TUNED
__launch_bounds__(128)
#endif
static __global__ void BOUNDS(g(T::N), 2) __cluster_dims__(2, 1, 1) one(GLOBAL T* p) { p[threadIdx.y] = 0; }
template <int N> __device__ void helper() {}
template <int N> __global__ void two(int*);
} }
template <> __global__ void a::two<1>(int*) {}
template <int N> __global__ auto three() -> void {}
template <int N> void __global__ BOUNDS(N) four() {}
template <int N> __global__ std::enable_if_t<N == 1> five() {}
"""
    assert kernel_templates(saved(tmp_path, source)) == [
        Template("a::b::one", ("typename T", "enable_if_t<is_small<T>{}, int> = 0"), True),
        Template("a::b::two", ("int N",), False),
        *(Template(name, ("int N",), False) for name in ("three", "four", "five")),
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("__device__ const int t[] = {1, 2}; void f(int* o) { if (o) o[t[0]] = 1; }", True),
        ("__device__ int t[] = {1, 2};", False),
        ("__constant__ int t[] = {1, 2};", False),  # the host may change it
        ("__device__ const int* t = 0;", False),
        ("__device__ Table<const int> t = {};", False),
        ("const int t = 1; namespace n { __device__ int t = 2; }", False),
        ("extern const int t[];", False),
    ],
)
def test_is_const(source, expected):
    assert is_const(text.SourceText(source, text.Grammar.CXX), "t") is expected


def test_only_the_first_to_ask_about_a_text_loads_the_parser(tmp_path):
    script = """
import sys
from warpsan.source.frames import Frame
from warpsan.source.signature import parameters
print(parameters("k", Frame(sys.argv[1], 1))[0].name, "tree_sitter" in sys.modules)
"""
    answers, unseen = [], os.urandom(8).hex()
    for name in ("a", "a", "b"):
        path = saved(tmp_path, f"void k(int {name});  // {unseen}")
        answers += subprocess.check_output([sys.executable, "-c", script, path], text=True).splitlines()
    assert answers == ["a True", "a False", "b True"]


_PIECES = (
    "{|}|(|)|[|]|<|>|;|,|=|*|'|\"|/|\\|@|k|a|N|1|é|\n|\n#if X\n|\n#else\n|\n#endif\n|\n#define N |namespace"
    "|template <int N>|__global__|void k(|__shared__ int a[|local|const int N ="
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(_PIECES.split("|")), max_size=30), st.sampled_from(list(text.Grammar)))
def test_broken_code_gives_only_answers_that_it_holds(pieces, grammar):
    source = text.SourceText(" ".join(pieces), grammar)
    names = [name for name, _ in declarations.parameters(source, "k", 1) if name]
    names += [name for name, _, _ in declarations.kernel_templates(source)]
    names += ["a"] * bool(declarations.array(source, "a", 99) or is_const(source, "a"))
    assert all(word in source.text for name in names for word in re.findall(r"\w+", name))
