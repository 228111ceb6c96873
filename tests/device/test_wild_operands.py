"""Whatever an address holds, the engine stays inside its own memory. The checked build shows it best."""

import pytest
from ptx_bench import run

ADDRESSES = [0x8000_0000_0000_0000, 0x7FFF_FFFF_FFFF_FFF0, 0xFFFF_FFFF_FFFF_FFF0, 0x00FF_FFF0, 0x2000]
ACCESSES = [
    "ld.global.u32 %r1, [%d1]; st.global.u32 [%own], %r1;",
    "st.u32 [%d1], %t;",
    "st.shared.v4.u32 [%d1], {%t, %t, %t, %t};",
    "st.local.u32 [%d1], %t;",
    "atom.global.add.u32 %r1, [%d1], 1;",
    "cp.async.cg.shared.global [%mine], [%d1], 16;",
    "@%first cp.async.bulk.global.shared::cta.bulk_group [%d1], [%tile], 64;",
    "@%first mbarrier.init.shared.b64 [%d1], 1; @%first mbarrier.arrive.shared.b64 _, [%d1];",
]


@pytest.mark.parametrize("address", ADDRESSES, ids=hex)
@pytest.mark.parametrize("access", ACCESSES)
def test_a_wild_address_is_a_finding(access, address):
    found = run(f"mov.u64 %d1, {address:#x};\n{access}").results.findings.values()
    assert "out-of-bounds" in {finding.cause.kind for finding in found}
