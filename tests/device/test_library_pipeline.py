from warpsan import api

PIPELINE = """#include <cooperative_groups.h>
#include <cuda/pipeline>
__global__ void staged(const int* in, int* out) {
  __shared__ int stage[64];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
  auto block = cooperative_groups::this_thread_block();
  auto pipe = cuda::make_pipeline(block, &state);
  pipe.producer_acquire();
  cuda::memcpy_async(block, stage, in, sizeof stage, pipe);
  pipe.producer_commit();
  pipe.consumer_wait();
  out[threadIdx.x] = stage[63 - threadIdx.x];
  pipe.consumer_release();
}
"""


def test_a_pipeline_that_destroys_its_mbarriers_is_clean(tmp_path):
    (tmp_path / "staged.cu").write_text(PIPELINE)
    report = api.check(tmp_path / "staged.cu", grid=1, block=64)
    assert report.verdict == "clean", str(report)
