import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpsan.source import text
from warpsan.source.arrays import ArrayShape, shape
from warpsan.source.frames import Frame
from warpsan.source.mangling import FunctionName, function_name, variable_name
from warpsan.source.signature import parameters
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
