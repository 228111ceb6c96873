"""An encoded program in memory, with its addresses and the values of a launch filled in."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from math import prod

from warpsan.device.launch import Launch
from warpsan.device.memory import Storage
from warpsan.engine.core.ops import AccessOp, CheckedOp, Op
from warpsan.engine.library import engine
from warpsan.lowering.program import SPECIAL_VALUES, Program, Site
from warpsan.native.alu.form import Form
from warpsan.native.form_library import library
from warpsan.native.guard import address_of_function

ACCESSES = ("read", "write", "atomic")  # the actions of sites whose ops are an `AccessOp`

_load = cache(ctypes.CDLL)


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

    def access(self, site: Site) -> AccessOp:
        """The first of the site's copies, which are alike."""
        return AccessOp(self.address + site.ops[0])

    def is_reached(self, site: Site) -> bool:
        return any(CheckedOp(self.address + offset).reached for offset in site.ops)


@contextmanager
def patched(changes: Iterable[tuple[Op, str, int]]) -> Iterator[None]:
    """Sets fields of ops for a while, in order."""
    before = []
    try:
        for op, field, value in changes:
            before.append((op, field, getattr(op, field)))
            setattr(op, field, value)
        yield
    finally:
        for op, field, value in reversed(before):
            setattr(op, field, value)
