"""A kernel encoded as ops: what the cache keeps, and what it becomes once its addresses are filled in."""

import ctypes
import struct
from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any, NamedTuple

from warpsan.device.launch import Launch
from warpsan.device.memory import Storage
from warpsan.engine.core.ops import CheckedOp
from warpsan.engine.library import engine
from warpsan.native.alu.form import Form
from warpsan.native.form_library import library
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


class Operand(NamedTuple):
    register: int  # its offset
    wide: bool


class ServiceCall(NamedTuple):
    name: str  # of a function with no body; or empty, for what is not supported
    arguments: tuple[Operand, ...] = ()
    results: tuple[Operand, ...] = ()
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
    specials: frozenset[str]
    indexed_stores: bool
    frame: Frame | None


_load = cache(ctypes.CDLL)


def address_of_function(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Linked:
    def __init__(self, program: Program, tracked: bool, address_of: Callable[[str], int]) -> None:
        self.program = program
        self._storage = Storage(len(program.words))
        self.address = self._storage.address
        ctypes.memmove(self.address, program.words, len(program.words))
        self._words = words = (ctypes.c_uint64 * (len(program.words) // 8)).from_address(self.address)
        forms = [form for form in program.handlers if isinstance(form, Form)]
        computing = _load(library(forms, tracked)) if forms else engine()
        for handler, places in program.handlers.items():
            function = computing[handler.symbol] if isinstance(handler, Form) else engine()[handler]
            address = address_of_function(function)
            for place in places:
                words[place] = address
        for place in program.relative:
            words[place] += self.address
        for place, name in program.symbols:
            words[place] += address_of(name)
        self.unreached = {step: site for step, site in program.sites.items() if site.action}
        self._ran_unchecked = False

    def set_launch(self, launch: Launch, multiprocessors: int, number: int, workspace: int) -> None:
        if launch.checked and self._ran_unchecked:
            self._forget_visits()
        self._ran_unchecked = not launch.checked
        blocks = prod(launch.cluster)
        shapes = (*launch.block, *launch.grid, *launch.clusters, *launch.cluster)
        sizes = (*shapes, blocks, blocks > 1, launch.shared_bytes, multiprocessors)
        values = SPECIAL_VALUES.pack(*sizes, number, *divmod(workspace, 1 << 32)) + launch.parameters
        for place, offset, size, signed in self.program.launch_values:
            self._words[place] = int.from_bytes(values[offset : offset + size], "little", signed=signed)

    def _forget_visits(self) -> None:
        for site in self.unreached.values():
            for offset in site.ops:
                CheckedOp(self.address + offset).reached = 0

    def is_reached(self, site: Site) -> bool:
        return any(CheckedOp(self.address + offset).reached for offset in site.ops)
