"""The words with which the PTX manual qualifies a memory operation. Ops hold them as these numbers."""

from enum import IntEnum


class Space(IntEnum):
    """A state space. The engine knows the first four, and keeps the other two in global memory."""

    GLOBAL = 0
    SHARED = 1  # of the block or of another in its cluster
    LOCAL = 2
    GENERIC = 3  # the address says which
    CONSTANT = 4
    PARAMETER = 5


# As variables are declared.
SPACE_NAMES = {
    Space.GLOBAL: "global",
    Space.SHARED: "shared",
    Space.LOCAL: "local",
    Space.CONSTANT: "const",
    Space.PARAMETER: "param",
}


class Semantics(IntEnum):
    """The manual's `.sem` (§8.4)."""

    WEAK = 0
    VOLATILE = 1
    RELAXED = 2
    ACQUIRE = 3
    RELEASE = 4
    ACQ_REL = 5
    SC = 6

    @property
    def strong(self) -> bool:
        return self != Semantics.WEAK

    @property
    def acquires(self) -> bool:
        return self in (Semantics.ACQUIRE, Semantics.ACQ_REL, Semantics.SC)

    @property
    def releases(self) -> bool:
        return self in (Semantics.RELEASE, Semantics.ACQ_REL, Semantics.SC)


class Scope(IntEnum):
    """§8.5. Each includes those before it. The engine has one device, so its widest is DEVICE."""

    BLOCK = 0
    CLUSTER = 1
    DEVICE = 2
    SYSTEM = 3


class Proxy(IntEnum):
    """The path by which an access reaches memory (§8.6). A proxy fence may name one state space."""

    GENERIC = 0
    ASYNC_SHARED = 1
    ASYNC_GLOBAL = 2
    TENSOR_MAP = 3
    MAP_RELEASED = 6  # half of the way there; the engine's clocks use 4 and 5 for OpenCL


ASYNC_PROXIES = {Space.SHARED: Proxy.ASYNC_SHARED, Space.GLOBAL: Proxy.ASYNC_GLOBAL}


class Actor(IntEnum):
    """Who makes an access: the thread, or an asynchronous operation, named by how its end is seen."""

    THREAD = 0
    ASYNC_GROUP = 1
    BULK_READ = 2
    BULK_WRITE = 3
    MBARRIER = 4
    WGMMA = 5
    EVENT = 6  # OpenCL's async_work_group_copy
