import pytest
from runtime_support import PROGRAMS, assert_clean, executable, run, scenarios

from warpsan.model import causes
from warpsan.model.parties import Memory

SOURCE = PROGRAMS / "overlap.cu"
MARKS = {
    number: line.rpartition("  // ")[2] for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
}
RACES = {
    **dict.fromkeys(scenarios("overlap.cu", "races_"), ("produce", "consume")),
    "late_memset": ("memset", "consume"),
    "early_use": ("allocate", "produce"),
    "early_free": ("produce", "free"),
    "early_download": ("upload", "download"),
    **dict.fromkeys(scenarios("overlap.cu", "early_read"), ("produce", "dependent")),
}


@pytest.fixture(scope="module")
def program():
    return executable("overlap.cu")


def marks_of(finding):
    frames = [next(frame for frame in party.stack if frame.file == str(SOURCE)) for party in finding.parties]
    return tuple(MARKS[frame.line] for frame in frames)


@pytest.mark.parametrize("scenario", RACES)
def test_the_race_is_found_at_its_lines(program, scenario):
    results = run(program, scenario)
    cause = causes.BeforeDependencyWait if "dependent" in RACES[scenario] else causes.BetweenStreams
    assert [(type(item.cause), marks_of(item)) for item in results.findings.values()] == [
        (cause, RACES[scenario])
    ]
    assert (results.gaps, results.failures) == ([], [])


@pytest.mark.parametrize("scenario", RACES)
def test_the_repaired_program_has_no_race(program, scenario):
    results = run(program, scenario, "fixed")
    assert (results.findings, results.gaps, results.failures) == ({}, [], [])


@pytest.mark.parametrize("scenario", scenarios("overlap.cu", "ordered_"))
def test_harmless_overlap_is_clean(program, scenario):
    assert_clean(run(program, scenario))


def test_the_finding_says_where_and_on_which_streams(program):
    [finding] = run(program, "late_memset").findings.values()
    assert finding.memory == Memory("global", offset=12, access_size=4, size=256, parameter=0)
    assert finding.cause == causes.BetweenStreams(earlier="the default stream", later="stream 1")
    assert finding.parties[0].action == "cudaMemset"


def test_managed_pages_that_nobody_wrote_are_uninitialised(program):
    [finding] = run(program, "managed").findings.values()
    assert (finding.cause.kind, marks_of(finding)[0]) == ("uninitialised-read", "scale")
    assert_clean(run(program, "managed", "fixed"))


@pytest.mark.parametrize(("words", "cause"), [((), causes.BetweenStreams), (("same",), causes.SameValue)])
def test_stores_of_one_value_are_only_a_note(program, words, cause):
    assert [type(finding.cause) for finding in run(program, "two_stores", *words).findings.values()] == [
        cause
    ]


def test_a_flag_between_kernels_is_inconclusive(program):
    results = run(program, "signalled")
    assert not results.findings
    assert "flag or lock" in results.gaps[0]


def test_per_thread_default_streams_do_not_wait_for_each_other(tmp_path):
    source = tmp_path / "threads.cu"
    source.write_text("""
        #include <thread>
        __global__ void store(int* out, int value) { *out = value; }
        int main() {
          int* out;
          cudaMalloc(&out, 4);
          std::thread([=] { store<<<1, 1>>>(out, 1); }).join();
          cudaMemsetAsync(out, 0, 4);
        }""")
    assert_clean(run(executable(source)))
    results = run(executable(source, defines=("CUDA_API_PER_THREAD_DEFAULT_STREAM",)))
    assert [type(finding.cause) for finding in results.findings.values()] == [causes.BetweenStreams]
