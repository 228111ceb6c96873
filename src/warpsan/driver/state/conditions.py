"""The values that steer a graph's conditional nodes. A handle is the address of a word of device memory."""

from enum import IntEnum
from typing import TYPE_CHECKING

from warpsan.driver.state.allocations import Kind

if TYPE_CHECKING:
    from warpsan.driver.state.process import Thread

SETTER = "cudaGraphSetConditional"
# The driver supplies this function. Its store is plain, since CUDA leaves racing calls undefined.
SETTER_PTX = f""".version 8.0
.target sm_75
.address_size 64
.visible .func {SETTER}(.param .b64 handle, .param .b32 value)
{{
  .reg .b64 %address;
  .reg .b32 %word;
  ld.param.u64 %address, [handle];
  ld.param.u32 %word, [value];
  st.global.u32 [%address], %word;
  ret;
}}
"""
_NAME = "conditional handle"


class ConditionalType(IntEnum):
    """`cudaGraphConditionalNodeType`"""

    IF = 0
    WHILE = 1
    SWITCH = 2


def create(thread: "Thread") -> int:
    region = thread.process.allocations.allocate(4, Kind.DEVICE)
    region.name = _NAME
    write(thread, region.address, 0)
    return region.address


def is_handle(thread: "Thread", handle: int) -> bool:
    allocation = thread.process.allocations.live.get(handle)
    return allocation is not None and allocation.region.name == _NAME


def read(thread: "Thread", handle: int) -> int:
    return int.from_bytes(thread.process.device.memory.read(handle, 4), "little")


def write(thread: "Thread", handle: int, value: int) -> None:
    thread.process.device.memory.write(handle, value.to_bytes(4, "little"))
