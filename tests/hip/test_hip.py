import json
from pathlib import Path

import pytest

from warpsan.compilers import clang
from warpsan.languages.table import source_file
from warpsan.options import Options

HERE = Path(__file__).parent
INCLUDE = "#include <hip/hip_runtime.h>\n"
needs_clang = pytest.mark.skipif(not clang.installed(), reason="needs clang")
CDNA = ("--arch", "gfx90a")
SWAP = """__global__ void swap(int* data) {
  __shared__ int held[128];
  held[hipThreadIdx_x] = data[hipThreadIdx_x];
  BETWEEN;
  data[hipThreadIdx_x] = held[hipThreadIdx_x ^ 32];
}
"""


@pytest.fixture
def check(warpsan, tmp_path):
    def run(source, *flags, name="kernel.hip"):
        (tmp_path / name).write_text(INCLUDE + source)
        return warpsan("check", name, "--grid", "1", "--block", "128", *flags)

    return run


def said(done):
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("flags", "lanes"),
    [
        ((), 32),
        pytest.param(CDNA, 64, marks=needs_clang),
        pytest.param((*CDNA, "-G"), 64, marks=needs_clang),
        pytest.param(("--arch", "gfx1100"), 32, marks=needs_clang),
    ],
)
def test_warp_functions_act_on_the_active_lanes_of_a_wavefront(warpsan, flags, lanes):
    for threads in (160, 256):
        done = warpsan("check", HERE / "wavefronts.hip", "--max-steps", 3_000_000, *flags, "--", threads)
        assert done.returncode == 0, said(done)
        assert f"has {lanes} lanes" in done.stdout


@pytest.mark.parametrize("flags", [(), pytest.param(CDNA, marks=needs_clang)])
def test_a_program_gets_the_right_results_from_what_hip_adds(warpsan, flags):
    done = warpsan("check", HERE / "additions.hip", *flags)
    assert done.returncode == 0, said(done)


@needs_clang
@pytest.mark.parametrize(
    ("between", "arch", "status"),
    [
        ("__syncwarp()", "gfx90a", 0),
        ("__builtin_amdgcn_wave_barrier()", "gfx90a", 0),
        ("__syncwarp()", "gfx1100", 1),
        ("data[hipThreadIdx_x] = __shfl_xor(1, 32)", "gfx90a", 1),
    ],
)
def test_only_a_wave_barrier_orders_the_halves_of_a_wavefront(check, between, arch, status):
    done = check(SWAP.replace("BETWEEN", between), "--arch", arch)
    assert done.returncode == status, said(done)
    assert ("data-race" in said(done)) == bool(status)


@needs_clang
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("if (t < 32) x = __shfl_sync(~0ull, x, 0); __syncthreads();", "names lane 32"),
        ("if (t % 64 != 40) x = __any_sync(~0ull, x); __syncthreads();", "names lane 40"),
        ("x = __shfl_sync(0xffffffffull, x, 0);", "lane 32 calls"),
        ("if (t < 32) x = __shfl(x, 33);", "reads lane 33"),
    ],
)
def test_a_wrong_mask_names_a_lane_of_the_whole_wavefront(check, body, words):
    done = check(f"__global__ void k(int* out) {{ int t = threadIdx.x, x = t; {body} out[t] = x; }}", *CDNA)
    assert done.returncode == 1
    assert words in said(done)


@needs_clang
def test_a_bare_barrier_lacks_its_wait_where_the_target_does_not_add_one(check):
    source = SWAP.replace("BETWEEN", "__builtin_amdgcn_s_barrier()").replace("^ 32", "^ 64")
    done = check(
        "template <class T>\n" + source.replace("int", "T"), *CDNA, "--format", "json", "--output", "-"
    )
    [finding] = json.loads(done.stdout)["findings"]
    assert finding["kind"] == "missing-wait"
    waited = 'asm volatile("s_waitcnt lgkmcnt(0)\\n s_barrier" ::: "memory")'
    assert check(SWAP.replace("BETWEEN", waited), *CDNA).returncode == 0


@needs_clang
def test_waits_are_explained_on_the_line_of_the_barrier(check):
    done = check(SWAP.replace("BETWEEN", "__syncthreads()"), *CDNA, "--explain")
    assert done.returncode == 0
    assert "kernel.hip:5" in said(done)
    assert "lgkmcnt" in said(done)


def test_cures_are_in_hips_words(check):
    source = """__global__ void k(int* flag, int* data) {
      if (threadIdx.x == 0) {
        *data = 1;
        __hip_atomic_store(flag, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
      } else if (threadIdx.x == 64) {
        while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) {}
        data[1] = *data;
      }
    }"""
    done = check(source, name="kernel.cpp")
    assert done.returncode == 1
    assert "__ATOMIC_RELEASE" in said(done)
    assert "cuda" not in said(done)
    assert check(source.replace("RELAXED", "RELEASE"), name="kernel.cpp").returncode == 0


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("#include <hipblas/hipblas.h>", "hipblas/hipblas.h"),
        ("typedef float four __attribute__((ext_vector_type(4)));", "ext_vector_type"),
        ("__global__ void k(float4* p) { *p = float4(1, 2, 3, 4); }", "float4"),
        ("__global__ void k(int* p) { *p = __builtin_amdgcn_ds_swizzle(*p, 1); }", "amdgcn_ds_swizzle"),
        ('__global__ void k() { asm volatile("s_sendmsg 1"); }', "s_sendmsg"),
        ('__global__ void k(int* p) { asm("v_mov_b32 %0, 1" : "=v"(*p)); }', "assembly"),
        ("__global__ void k(int* p) { p[threadIdx.x] = __shfl(1, 0, 64); }", "wider_than_warpSize"),
    ],
)
def test_what_is_not_modelled_is_inconclusive_by_name(check, source, name):
    done = check(source)
    assert done.returncode == 3, said(done)
    assert name in said(done)


def test_a_fault_in_the_file_is_bad_input(check):
    done = check("__global__ void k() { nonsense; }")
    assert done.returncode == 2
    assert "nonsense" in done.stderr


def test_hip_is_found_through_a_projects_own_headers(tmp_path):
    (tmp_path / "common.h").write_bytes(b'\xef\xbb\xbf # include "hip/hip_runtime.h"\r\n#include "common.h"')
    (tmp_path / "hip.cpp").write_text('#include "common.h"')
    (tmp_path / "either.cu").write_text('#include "common.h"\n#include <cuda_runtime.h>')
    (tmp_path / "host.cpp").write_text("#include <vector>")

    def found(**settings):
        return [
            source_file(str(tmp_path / name), Options(**settings)).language.name == "HIP"
            for name in ("hip.cpp", "either.cu", "host.cpp")
        ]

    assert found() == [True, False, False]
    assert found(arch="gfx90a") == found(defines=("USE_HIP",)) == [True, True, False]


@needs_clang
def test_a_wavefront_that_votes_on_a_flag_hangs_only_if_nobody_sets_it(check):
    source = """__global__ void k(int* flag) {
      if (threadIdx.x == 64) atomicExch(flag, VALUE);
      if (threadIdx.x < 64) while (__any(atomicAdd(flag, 0) != 7)) {}
    }"""
    assert check(source.replace("VALUE", "7"), *CDNA).returncode == 0
    assert "deadlock" in said(check(source.replace("VALUE", "8"), *CDNA))
