import json
import lzma
import re
from math import isnan
from struct import iter_unpack

import pytest
from texture_cases import CASES, HERE, RECORDED, answers, encode

from warpsan.checking.build import program_of
from warpsan.checking.program import run_program
from warpsan.languages.table import source_file
from warpsan.model import causes
from warpsan.model.results import Results
from warpsan.options import Options

# For a blend of texels from -1 to 1: a step of the 16-bit result, or rounding. Anything else is exact.
TOLERANCES = {"u": 2**-15, "s": 2**-14, "f16": 2**-11, "f32": 2**-22}


def run(program, *arguments):
    results = Results()
    executable = program_of([source_file(str(HERE / program), Options())], Options())
    run_program([executable, *map(str, arguments)], Options(), results, None)
    return results


def assert_clean(results):
    assert (list(results.findings.values()), results.gaps, results.failures) == ([], [], [])
    assert results.launches


def agrees(case, ours, theirs):
    if ours == theirs or not (case.linear or case.blends_levels):
        return ours == theirs
    tolerance = TOLERANCES.get(case.format) or TOLERANCES[case.format[0]]
    pairs = zip(iter_unpack("<f", ours), iter_unpack("<f", theirs), strict=True)
    return all(abs(one - other) <= tolerance or (isnan(one) and isnan(other)) for (one,), (other,) in pairs)


def test_every_case_gives_what_a_gpu_gave():
    recorded = json.loads(lzma.decompress(RECORDED.read_bytes()))
    found = answers(lambda *paths: assert_clean(run("sampler.cu", *paths)), map(encode, CASES))
    assert list(recorded) == [case.name for case in CASES]
    wrong = [
        case.name
        for case, (status, data), (their_status, theirs) in zip(CASES, found, recorded.values(), strict=True)
        if status != their_status or not agrees(case, data, bytes.fromhex(theirs))
    ]
    assert wrong == []


def test_calls_answer_as_they_did_on_a_gpu(capfd):
    assert_clean(run("array_calls.cu"))
    assert capfd.readouterr().out == (HERE / "array_calls.txt").read_text()


@pytest.mark.parametrize(
    "scenario",
    ["weightless_tap", "unused_channel", "fetch_beyond_texture", "surface_with_barrier", "one_stream"],
)
def test_sound_uses_are_clean(scenario):
    assert_clean(run("misuse.cu", scenario))


@pytest.mark.parametrize(
    ("scenario", "cause", "mark"),
    [
        ("unwritten_texel", causes.Uninitialised, "sample"),
        ("unwritten_channel", causes.Uninitialised, "first_channel"),
        ("texture_beyond_memory", causes.OutOfBounds, "fetch"),
        ("freed_array", causes.UseAfterFree, "sample"),
        ("destroyed_texture", causes.UseAfterFree, "sample"),
        ("past_the_row", causes.OutOfBounds, "store"),
        ("x_not_in_bytes", causes.Misaligned, "store"),
        ("same_texel", causes.Unordered, "store"),
        ("surface_without_barrier", causes.Unordered, "reverse"),
        ("texture_of_own_writes", causes.StaleReadOnlyLoad, "reverse"),
        ("two_streams", causes.BetweenStreams, "sample"),
    ],
)
def test_misuse_is_found_at_the_users_line(scenario, cause, mark):
    results = run("misuse.cu", scenario)
    (finding,) = results.findings.values()
    source = (HERE / "misuse.cu").read_text().splitlines()
    assert type(finding.cause) is cause
    assert any(source[party.stack[-1].line - 1].endswith(f"// {mark}") for party in finding.parties)
    assert results.gaps == []


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ("no_object", r"`tex\.2d\S+` needs a texture object"),
        ("other_shape", r"`tex\.1d\S+` needs a texture object of its own shape"),
        ("gradients", r"`tex\.grad\S+` is not supported"),
        ("srgb", "sRGB"),
    ],
)
def test_the_rest_is_inconclusive_by_name(scenario, reason):
    results = run("misuse.cu", scenario)
    (gap,) = results.gaps
    assert re.search(reason, gap)
    assert not results.findings


def test_a_kernel_without_a_program_has_no_texture_to_read(warpsan, tmp_path):
    kernel = "__global__ void k(cudaTextureObject_t t, float* out) { out[threadIdx.x] = tex1D<float>(t, 0); }"
    (tmp_path / "bare.cu").write_text(kernel)
    done = warpsan("check", "bare.cu")
    assert done.returncode == 3
    assert "needs a texture object" in done.stderr
