"""Who takes part in a finding, and on what memory."""

from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from warpsan.options import Dim3
from warpsan.source.frames import Stack

if TYPE_CHECKING:
    from warpsan.model.effects.effect import Effect

# A language that sees an index leave a thread's own array sends the access at least this far.
PAST_LOCAL_ARRAY = 1 << 26


class Party(NamedTuple):
    """One side of a finding.

    `action` is read, write, atomic, barrier, syncwarp, shuffle, vote, match, redux, matrix, poll or free; on
    an mbarrier, init, arrive or wait; for the use of a bad value, branch, address, store or use; for a call
    by the host, the name of that call.
    """

    action: str
    stack: Stack
    thread: Dim3 | None = None
    block: Dim3 | None = None
    warp: int | None = None
    opcode: str = ""  # in full, such as ld.volatile.shared.u32
    kernel: str = ""  # mangled; set only where the parties belong to different launches
    threads: int = 1  # how many threads are in the same position

    @property
    def effect(self) -> "Effect":
        from warpsan.model.effects.decoder import effect_of  # a clean, warm check does not need it

        return effect_of(self.opcode)


class Memory(NamedTuple):
    space: str  # global, shared, local, const or param
    offset: int  # in bytes, from the start of the variable, or from where the parameter points
    access_size: int
    size: int | None = None  # of the whole object, in bytes
    variable: str | None = None  # mangled
    parameter: int | None = None  # which kernel parameter points into the object
    holder: int | None = None  # if none does: a structure among the parameters whose first word does

    @property
    def is_past_local_array(self) -> bool:
        return self.space == "local" and self.offset >= PAST_LOCAL_ARRAY


class Lack(Enum):
    """What keeps an instruction from ordering a racing pair."""

    WEAK_POLL = "weak-poll"
    WEAK_FLAG_STORE = "weak-flag-store"
    NARROW_SCOPE = "narrow-scope"  # of a fence, a flag access, or the racing atomics themselves
    NO_RELEASE = "no-release"
    NO_ACQUIRE = "no-acquire"
    WRITER_EXITED = "writer-exited"  # the instruction is the barrier that the earlier thread never reached
    NO_LOCAL_FLAG = "no-local-flag"  # of an OpenCL barrier or fence
    NO_GLOBAL_FLAG = "no-global-flag"


UNFENCED = {Lack.NO_LOCAL_FLAG: "shared", Lack.NO_GLOBAL_FLAG: "global"}  # the space that each leaves out


class NearMiss(NamedTuple):
    lack: Lack
    stack: Stack
    opcode: str
