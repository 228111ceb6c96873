"""What Python needs of a paused warp to serve printf, assert and the device heap."""

from warpsan.engine.core.ops import Op, Use
from warpsan.engine.core.state import Warp
from warpsan.engine.core.taint import stored_origins, use_origins
from warpsan.engine.memory.regions import region_at
from warpsan.isa.windows import LOCAL_WINDOW, SHARED_WINDOW
from warpsan.native.dialect import U8, Ptr, export


@export
def byte_for_call(op: Op, warp: Warp, lane: int, address: int) -> int:
    """The byte at a generic address, or -1. Printing a tainted argument uses it."""
    run = warp.run
    if SHARED_WINDOW <= address < SHARED_WINDOW + run.shared_bytes:
        return Ptr[U8](warp.block.shared)[address - SHARED_WINDOW]
    if LOCAL_WINDOW <= address < LOCAL_WINDOW + warp.local_used:
        byte = warp.local + lane * run.local_bytes + address - LOCAL_WINDOW
        undefined = Ptr[U8](byte + 32 * run.local_bytes)[0] ^ 0xFF
        if run.tracking and undefined:
            origins = stored_origins(byte + 64 * run.local_bytes, 1, undefined)
            use_origins(warp, lane, origins, op, Use.STORE)
        return Ptr[U8](byte)[0]
    region = region_at(run, address)
    return Ptr[U8](region.host)[address - region.start] if region else -1
