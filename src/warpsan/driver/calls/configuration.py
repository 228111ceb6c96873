"""A `cudaLaunchConfig_t` in the program's memory."""

from struct import iter_unpack
from typing import NamedTuple

from warpsan.device.launch import Launch
from warpsan.driver.host.link import Link
from warpsan.errors import Unsupported
from warpsan.options import Dim3

# `cudaLaunchAttributeID`
_COOPERATIVE, _CLUSTER_SIZE, _PROGRAMMATIC = 2, 4, 6
_UNSUPPORTED_ATTRIBUTES = {
    7: "cudaLaunchAttributeProgrammaticEvent",
    12: "cudaLaunchAttributeLaunchCompletionEvent",
}
_ATTRIBUTE_LAYOUT, _ATTRIBUTE_BYTES = "<i4x3I52x", 72


class Configuration(NamedTuple):
    launch: Launch  # with no parameters or cluster yet
    stream: int
    cluster: Dim3 | None = None
    programmatic: bool = False


def read_configuration(link: Link, address: int) -> Configuration:
    *sizes, shared_bytes, stream, listed, count = link.get(address, "<6I3QI")
    packed = link.read(listed, count * _ATTRIBUTE_BYTES) if count else b""
    attributes = {kind: (x, y, z) for kind, x, y, z in iter_unpack(_ATTRIBUTE_LAYOUT, packed)}
    for kind in attributes.keys() & _UNSUPPORTED_ATTRIBUTES.keys():
        raise Unsupported(f"a launch has {_UNSUPPORTED_ATTRIBUTES[kind]}, which warpsan does not support")
    cooperative, programmatic = (bool(attributes.get(kind, [0])[0]) for kind in (_COOPERATIVE, _PROGRAMMATIC))
    grid, block = (sizes[0], sizes[1], sizes[2]), (sizes[3], sizes[4], sizes[5])
    cluster = attributes.get(_CLUSTER_SIZE, (0, 0, 0))
    launch = Launch(grid, block, b"", shared_bytes, cooperative)
    return Configuration(launch, stream, cluster if any(cluster) else None, programmatic)
