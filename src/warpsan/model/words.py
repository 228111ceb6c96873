"""What a kernel language calls things, and how it spells a cure. `check` and `fix` read the same table.

Each language's table is in its folder, as `languages/NAME/words.py`. A cause's sentences name its fields.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from warpsan.markers import Strength
from warpsan.model.parties import Lack, Party
from warpsan.source.text import Grammar

# By what the instruction lacks; or by that and what it is: a barrier, a fence or an atomic.
ByNearMiss = Mapping[Lack | tuple[Lack, str], str]


class Words(NamedTuple):
    # Code. `place` is an element, and `address` is what atomic functions take for it.
    block_barrier: str  # `flags` are the fence flags, if it takes any
    warp_barrier: str | None  # None where programs may not count on a size of warp
    fence: str
    load: str  # a strong one
    store: str
    atomic: str  # `operation` is such as add, and `Operation` such as Add
    ballot: str | None
    active_mask: str
    full_mask: str
    mask_type: str
    allocate: str
    cooperative_launch: str
    occupancy: str
    record_event: str
    wait_event: str

    # Parts of sentences, with their backquotes.
    a_barrier: str
    an_atomic_add: str
    fills: str  # the host's ways to write a buffer
    plain_load: str  # how to keep a load out of the read-only cache
    grid_barrier: str  # the one that warpsan ships, if the language can use it
    resident_launch: str  # the cure for a launch of that barrier whose blocks need not run together
    near_miss_cures: ByNearMiss

    # Terms. Those that are counted take an `s`.
    thread: str = "thread"
    block: str = "block"
    warp: str = "warp"
    lane: str = "lane"
    grid: str = "grid"
    shared: str = "shared"
    local: str = "local"
    numbered_block: str = "block"  # before an index
    thread_index: str = "({},{},{})"
    standard: str = "PTX"
    ordinary_launch: str = "an ordinary launch"
    an_atomic: str = "an atomic operation"
    absent_lane: str = "has exited, or is outside the mask,"
    why_apart: str = "the threads are in different blocks, where a block barrier cannot help"
    why_unfenced: str = "this barrier orders each state space separately"
    cure_apart: str = (
        "write to a separate buffer, split the kernel in two, or pass the data by release and acquire"
    )

    # Where the language's advice is not the cause's own.
    cures: Mapping[str, str] = {}  # by the cause's slug
    mask_cure: str = ""  # of a mask that does not match its callers
    near_miss_labels: Mapping[Lack | tuple[Lack, str], str] = {}
    race_cure: Callable[[Party, Party], str] | None = None  # of a plain race with no near miss
    shared_memory_cure: str = ""  # of anything in shared memory, where the compiler manages it
    suggests_lines: bool = True  # whether a report may show the barrier to insert

    # For `fix`.
    grammar: Grammar = Grammar.CXX
    fence_flags: Mapping[str, str] = {}  # by state space, where a barrier orders only those that it names
    places_warp_barriers: bool = True
    module: str = ""  # through which a Python kernel reaches its functions

    def statement(self, expression: str) -> str:
        return expression if self.grammar is Grammar.PYTHON else f"{expression};"

    def barrier(self, strength: Strength, spaces: Collection[str] = ()) -> str:
        """The call that orders these state spaces, or else all."""
        call = self.block_barrier if strength is Strength.BLOCK else self.warp_barrier
        assert call
        flags = [flag for space, flag in self.fence_flags.items() if space in spaces]
        return call.format(flags=" | ".join(flags or self.fence_flags.values()))

    def space(self, name: str) -> str:
        """What the language calls one of PTX's state spaces."""
        own = {"shared": self.shared, "local": self.local, "const": "constant", "param": "parameter"}
        return own.get(name, name)
