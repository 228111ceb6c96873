"""Asking what would happen with other barriers, and soundness on generated kernels."""

import pytest
from generated_kernels import outcomes

from warpsan.compilers.toolchain import compile_ptx
from warpsan.markers import Strength
from warpsan.options import Options
from warpsan.prove.interface import Prover

SOURCE = """
extern "C" __global__ void k(const int* places, int* out, int n) {
  __shared__ int a[64], b[64];
  int t = threadIdx.x;
  a[t] = places[t];
  __syncthreads();
  b[t] = a[t ^ 1];
  __syncthreads();
  int v = b[63 - t];
  __syncthreads();
  if (t < n) asm volatile("pmevent.mask 1;" ::: "memory");
  if (t / 32 < n) asm volatile("pmevent.mask 2;" ::: "memory");
  out[places[t]] = v;
}
"""
CONSTANT_TEST = """
extern "C" __global__ void k(volatile int* out, int n, int m) {
  int i = 0;
#pragma unroll 1
  do out[threadIdx.x] = i; while ((++i < n) & (m != 5));
}
"""


@pytest.fixture(scope="module")
def prover(tmp_path_factory):
    path = tmp_path_factory.mktemp("questions") / "k.cu"
    path.write_text(SOURCE)
    return Prover(
        compile_ptx(str(path), Options()), str(path), "k", Options(block=(64, 1, 1), query_seconds=30)
    )


def test_an_unrelated_scatter_does_not_block_trimming(prover):
    neighbours, mirror, spare = prover.places[:3]
    assert {pair.space for pair in prover.unresolved()} == {"global"}
    assert not any(prover.exposed({spare: Strength.NONE}))
    assert not any(prover.exposed({neighbours: Strength.WARP}))
    assert {pair.space for pair in prover.exposed({neighbours: Strength.NONE})} == {"shared"}
    assert any(prover.exposed({mirror: Strength.WARP}))


def test_a_loop_may_go_on_while_something_constant_holds(tmp_path):
    path = tmp_path / "k.cu"
    path.write_text(CONSTANT_TEST)
    assert not Prover(compile_ptx(str(path), Options()), str(path), "k", Options(grid=(1, 1, 1))).unresolved()


def test_who_reaches_a_marker(prover):
    by_thread, by_warp = sorted(prover.places[3:], key=lambda place: place.stack)
    assert prover.all_reach(prover.places[0])
    assert not prover.all_reach(by_thread, Strength.WARP)
    assert prover.all_reach(by_warp, Strength.WARP)
    assert not prover.all_reach(by_warp)
    assert not any(prover.divergences())
    assert any(prover.divergences({by_thread: Strength.BLOCK, by_warp: Strength.BLOCK}))


@pytest.mark.parametrize(("seeds", "device_debug"), [(range(60), False), (range(60, 75), True)])
def test_nothing_with_a_hazard_is_proved(tmp_path, seeds, device_debug):
    found = list(outcomes(seeds, str(tmp_path / "kernels.cu"), run_all=True, device_debug=device_debug))
    assert not [one for one in found if one.proved and one.hazard]
    assert any(one.proved for one in found)
    assert any(one.hazard for one in found)
