"""A flattened kernel: no functions, no scopes, one instruction list in the order that lanes reconverge in.

The engine always runs the lanes that are earliest in this list, and merges lanes that reach the same place.
So the order is topological, a loop's blocks are contiguous, a loop has a single backward branch, at its
end, and a function that could not be inlined precedes its callers.

What is left in `steps`:
- `bra Label`, `brx.idx index, Group(labels)`, `exit` (perhaps guarded) and `trap`. There is no `ret` and no
  `.param` traffic for calls. Recursive and indirect calls have become branches and spills to local memory.
- `call Group(results), Symbol(name), Group(arguments)`, with registers or integers as arguments, only for
  functions that have no body (vprintf, malloc, free, __assertfail, ...).
- `ld.param d, Address(None, offset)` for a kernel parameter at a known offset. The address of a parameter
  is `Symbol(PARAMETERS, offset)`, and `ld.param d, Address(register, offset)` reads through one.
- Shared and local variables as integer addresses in their own state spaces. A `Symbol` names a global or
  constant variable; a function's address is the integer `Module.function_address(name)`.
- A `Special` only as the source of a `mov`.
- No read of a register that has not been written: any that the PTX might read so is first set to zero.
- The vectors of an instruction that `holds_registers` have numbers that no other value shares. Any other
  instruction's single destination may share its number with a source.
- No 128-bit register: each has become a `Group` of two 64-bit ones (low, high), and `mov.b128` plain moves.
"""

from dataclasses import dataclass
from functools import cached_property

from warpsan.lowering.control_flow import ControlFlow
from warpsan.ptx.instruction import Instruction, Register
from warpsan.source.frames import Frame

# The shared variable that stands for the device's own area, where cooperative groups keep their scratch.
RESERVED_SHARED = "%reserved_smem_offset_1"


@dataclass(frozen=True, slots=True)
class WaitingLoop:
    """A loop whose exit depends on shared or global memory that it may read again and again."""

    # If these are equal on two successive trips, and memory is too, the loop will never end. They are the
    # loop-carried registers that its exit depends on, and the destinations of its polls.
    state: tuple[Register, ...]
    state_in_local_memory: bool  # the exit also depends on a local load
    polls: tuple[int, ...]  # indices into `steps`: the loads that its exit, or anything it writes, depends on


@dataclass(frozen=True, slots=True)
class Step:
    instruction: Instruction
    wait: WaitingLoop | None = None  # on the backward branch of a waiting loop
    polls: bool = False  # a load or atomic that a waiting loop's exit depends on
    flag: bool = False  # a volatile access in a release, acquire or store-buffering pattern
    seeds_swap: bool = False  # a plain load that only seeds a compare-and-swap on the same address
    result_used: bool = True  # false for an `atom` whose destination is dead
    quiet: bool = False  # a store or atomic that only counts the trips of an innermost waiting loop
    iteration: Register | None = None  # at an aligned barrier: 32 bits that its threads must agree on


@dataclass(frozen=True, slots=True)
class Placed:
    name: str
    offset: int
    size: int


@dataclass(frozen=True, slots=True)
class Home:
    """Where a shared or local variable lies."""

    storage: str  # the same for all the symbols that stand for the same bytes
    shared: bool
    address: int


@dataclass(frozen=True)
class Kernel:
    name: str
    steps: tuple[Step, ...]
    labels: dict[str, int]  # indices into `steps`; only labels that are branched to
    registers: dict[int, int]  # bits, by number; short-lived values share numbers
    shared: tuple[Placed, ...]  # by address, with unused gaps between them that catch overruns
    dynamic_shared: int  # the address at which every extern shared array starts, past all of `shared`
    dynamic_shared_name: str | None
    local_bytes: int  # per thread, the stack of recursive calls included
    frame: Frame | None  # where the kernel is defined
    homes: dict[str, Home]  # by symbol

    @cached_property
    def graph(self) -> ControlFlow:
        return ControlFlow([step.instruction for step in self.steps], self.labels)
