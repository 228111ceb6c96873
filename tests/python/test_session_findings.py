"""The policy learns whose memory a finding lies in before findings are folded."""

import numpy as np

from warpsan.device.launch import Launch
from warpsan.frameworks.host_arrays import HostArray
from warpsan.frameworks.session import session
from warpsan.model.findings import Circumstance
from warpsan.model.results import Results
from warpsan.options import Options

# One line of a Triton kernel can store to the compiler's shared memory, and then to a tensor.
PTX = """.version 8.0
.target sm_80
.address_size 64
.visible .entry both(.param .u64 out) {
  .shared .b32 copy;
  .reg .b32 %r;
  .reg .b64 %d;
  ld.param.u64 %d, [out];
  mov.u32 %r, %tid.x;
  st.shared.u32 [copy], %r; st.global.u32 [%d], %r;
  ret;
}
"""


def test_a_note_in_the_compilers_memory_hides_no_race_on_its_line():
    results, word = Results(), np.zeros(1, np.uint32)
    out = HostArray(word.ctypes.data, word.ctypes.data, word.nbytes, word)
    launch = Launch((1, 1, 1), (64, 1, 1), b"")
    with session.diverted(Options(), results):
        module = session.load(PTX, "both.ptx")
        session.launch(module, "both", launch, lambda one: one, [out], Circumstance.COMPILERS_MEMORY)
    assert [hazard.space for hazard in results.hazards(Options())] == ["global"]
