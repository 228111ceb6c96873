"""A kernel encoded as ops, as the cache keeps it. A warm run imports nothing else of this package."""

import struct
from typing import NamedTuple

from warpsan.native.alu.form import Form
from warpsan.source.frames import Frame, Stack

# Special registers that are the same for a whole launch. Their values precede the parameters.
LAUNCH_SPECIALS = (
    *(f"%{name}.{axis}" for name in ("ntid", "nctaid", "nclusterid", "cluster_nctaid") for axis in "xyz"),
    *(
        "%cluster_nctarank",
        "%is_explicit_cluster",
        "%dynamic_smem_size",
        "%nsmid",
        "%gridid",
        "%envreg1",
        "%envreg2",
    ),
)
SPECIAL_VALUES = struct.Struct(f"<{len(LAUNCH_SPECIALS)}Q")


class Site(NamedTuple):
    """An instruction that a finding may name, with all its unrolled copies."""

    stack: Stack
    opcode: str
    action: str
    handler: str
    ops: list[int]  # offsets in the program


class CallOperand(NamedTuple):
    register: int  # its offset
    wide: bool


class ServiceCall(NamedTuple):
    name: str  # of a function with no body; or empty, for what is not supported
    arguments: tuple[CallOperand, ...] = ()
    results: tuple[CallOperand, ...] = ()
    reason: str = ""


class Traits(NamedTuple):
    """Named as the fields of `engine.state.Run` that they fill."""

    length: int
    register_bytes: int
    preset_count: int
    local_bytes: int
    granule_shift: int
    scopes: int
    group_depth: int
    may_split: int
    reserved_shared: int
    release_accesses: int
    acquire_accesses: int
    volatile: int
    flag_stores: int
    asynchronous: int
    proxies: int
    flagged: int
    sub_groups: int


class Program(NamedTuple):
    words: bytes
    handlers: dict[str | Form, list[int]]  # these and the next three name words by index
    relative: list[int]
    symbols: list[tuple[int, str]]
    launch_values: list[tuple[int, int, int, bool]]  # then the value's offset, size and signedness
    presets: int  # their offset
    traits: Traits
    sites: dict[int, Site]  # by step
    calls: list[ServiceCall]
    shared: tuple[tuple[str, int, int], ...]  # name, address and size
    dynamic_shared: int
    dynamic_shared_name: str | None
    filterable: bool
    may_signal: bool  # work that is not ordered after it might learn from it that it has got so far
    specials: frozenset[str]
    indexed_stores: bool
    frame: Frame | None
