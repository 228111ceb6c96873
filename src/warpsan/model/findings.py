"""What a check learned, as data. `report` alone puts it into words."""

from collections.abc import Callable
from enum import Enum, Flag, auto
from typing import NamedTuple

from warpsan.options import Dim3


class Frame(NamedTuple):
    file: str
    line: int
    column: int = 0


Stack = tuple[Frame, ...]  # innermost first; the last frame lies in the kernel itself
Facts = tuple[tuple[str, int | tuple[int | str, ...]], ...]
Progress = Callable[[str, int, int], None]  # the kernel's mangled name, blocks done, blocks


class Cause(Enum):
    """Each value is the finding's kind, whether it is only a note by default, and a name of its own."""

    # Parties: the earlier access, then the later one.
    UNORDERED = ("data-race", False, "unordered")
    BETWEEN_STREAMS = ("data-race", False, "between-streams")  # facts: streams (two names)
    BEFORE_DEPENDENCY_WAIT = ("data-race", False, "before-dependency-wait")
    STALE_READ_ONLY_LOAD = ("data-race", False, "stale-read-only-load")  # a write, then ld.global.nc
    # ld.global.nc, then a write by another thread; or by the same one.
    READ_ONLY_DATA_OVERWRITTEN = ("data-race", False, "read-only-data-overwritten")
    READ_ONLY_DATA_WRITTEN = ("data-race", True, "read-only-data-written")
    # A kernel of NVIDIA's own loads, then another block stores, with only relaxed flags between them.
    RELAXED_IN_LIBRARY = ("data-race", True, "relaxed-in-library")
    SAME_VALUE = ("data-race", True, "same-value")
    WARP_READ_THEN_WRITE = ("data-race", True, "warp-read-then-write")  # in a Triton kernel
    DUPLICATE_INDICES = ("data-race", True, "duplicate-indices")  # facts: buffers (names)
    # Parties: the first thread at the barrier, then the one that disagrees with it.
    DIFFERENT_BARRIERS = ("barrier-divergence", False, "different-barriers")
    DIFFERENT_ITERATIONS = ("barrier-divergence", False, "different-iterations")
    DIFFERENT_COUNTS = ("barrier-divergence", False, "different-counts")  # facts: barrier, counts (two)
    MIXED_REDUCTION = ("barrier-divergence", False, "mixed-reduction")  # facts: barrier
    ARRIVED_TWICE = ("barrier-divergence", False, "arrived-twice")  # facts: barrier
    # One party.
    INVALID_BARRIER = ("barrier-divergence", False, "invalid-barrier")  # facts: barrier, count
    EXIT_BEFORE_BARRIER = ("barrier-divergence", True, "exit-before-barrier")  # no thread is named
    # Parties: the caller, then where the other lane is, if that matters. Facts: mask, lane.
    CALLER_NOT_IN_MASK = ("warp-mask", False, "caller-not-in-mask")
    SHUFFLE_WIDTH = ("warp-mask", False, "shuffle-width")  # and facts: width
    LANE_NEVER_ARRIVES = ("warp-mask", False, "lane-never-arrives")
    MASKS_DISAGREE = ("warp-mask", False, "masks-disagree")  # and facts: other_mask
    SHUFFLE_FROM_ABSENT_LANE = ("warp-mask", False, "shuffle-from-absent-lane")  # second party: the use
    # Parties: one for each place where threads wait, with `threads` set.
    STUCK_AT_BARRIER = ("deadlock", False, "stuck-at-barrier")  # facts: barrier, expected, arrived
    ENDLESS_WAIT = ("deadlock", False, "endless-wait")  # facts: value (the one that the poll keeps seeing)
    WAITS_FOR_LATER_BLOCK = ("residency", False, "waits-for-later-block")  # facts: blocks, capacity
    GRID_DOES_NOT_FIT = ("residency", False, "grid-does-not-fit")  # facts: blocks, capacity
    # One party. Facts: address. `memory` is the nearest object, if there is one.
    OUT_OF_BOUNDS = ("out-of-bounds", False, "outside")
    USE_AFTER_FREE = ("out-of-bounds", False, "use-after-free")
    MISALIGNED = ("out-of-bounds", False, "misaligned")
    SOURCE_SIZE = ("out-of-bounds", False, "source-size")  # of a cp.async. Facts: given, size; no address
    INVALID_FREE = ("out-of-bounds", False, "invalid-free")
    # Parties: the load, then the use.
    UNINITIALISED = ("uninitialised-read", False, "uninitialised")
    # Asynchronous operations. A party's opcode says which kind it is.
    # The earlier party is one whose end the later has not seen. Facts: phase (counted from 0), if it ends on
    # an mbarrier; else waited (1 if its issuer had waited for it, so that only a barrier is missing).
    STILL_IN_FLIGHT = ("data-race", False, "still-in-flight")
    NO_PROXY_FENCE = ("data-race", False, "no-proxy-fence")  # an ordinary write, then an asynchronous access
    NO_PROXY_FENCE_AFTER_READ = ("data-race", True, "no-proxy-fence-after-read")  # or after a cp.async
    NO_TENSOR_MAP_FENCE = ("data-race", False, "no-tensor-map-fence")  # a write to the map, then its use
    ONE_WARP_WAITED = ("data-race", True, "one-warp-waited")  # a wgmma, then the refill of its operand
    ACCUMULATOR_IN_FLIGHT = ("data-race", False, "accumulator-in-flight")  # a wgmma, then a use of its result
    # One party.
    NO_WGMMA_FENCE = ("data-race", False, "no-wgmma-fence")
    EXIT_DURING_COPY = ("data-race", False, "exit-during-copy")  # a bulk copy that its block never waited for
    REMOTE_BLOCK_NOT_STARTED = ("data-race", False, "remote-block-not-started")  # facts: rank
    REMOTE_BLOCK_EXITED = ("data-race", False, "remote-block-exited")  # facts: rank
    REMOTE_DEFAULT_SCOPE = ("data-race", True, "remote-default-scope")  # a remote mbarrier arrival
    PHASE_NOT_SEEN = ("data-race", False, "phase-not-seen")  # an arrival in a later one. Facts: phase
    REMOTE_WAIT = ("data-race", False, "remote-wait")  # on another block's mbarrier. Facts: rank
    MBARRIER_IN_USE = ("data-race", False, "mbarrier-in-use")  # a second init. Facts: phase
    MBARRIER_UNINITIALISED = ("uninitialised-read", False, "mbarrier-uninitialised")
    # Facts: phase, pending, expected, count (that the instruction brought).
    MBARRIER_BAD_COUNT = ("deadlock", False, "mbarrier-bad-count")
    # Parties as for ENDLESS_WAIT. Facts: phase, parity (waited for), pending, expected, bytes (still
    # expected; negative if more came than were expected).
    STUCK_AT_MBARRIER = ("deadlock", False, "stuck-at-mbarrier")
    # The first warp of a warpgroup at a wgmma, then one that is at another or with other descriptors.
    DIFFERENT_WGMMA = ("barrier-divergence", False, "different-wgmma")
    # OpenCL. One party, at the barrier. Facts: ended (a thread's x, y, z), arrived, expected.
    ENDED_BEFORE_BARRIER = ("barrier-divergence", False, "ended-before-barrier")
    # Parties as for DIFFERENT_BARRIERS.
    DIFFERENT_FLAGS = ("barrier-divergence", False, "different-flags")  # facts: flags (two)
    DIFFERENT_ARGUMENTS = ("barrier-divergence", False, "different-arguments")  # of a work-group function
    # LLVM IR.
    NOT_CONVERGENT = ("missing-convergent", False, "not-convergent")
    # AMDGPU assembly. Parties: the barrier, the access before it, the access after it. Facts: target, space,
    # counter, cure (the instruction to insert), compiled (1 if the lines are the source's).
    NOT_WAITED_FOR = ("missing-wait", False, "not-waited-for")
    NO_INVALIDATE = ("missing-wait", False, "no-invalidate")
    BEFORE_BARRIER_WAIT = ("missing-wait", False, "before-barrier-wait")
    IN_FLIGHT_IN_CU_MODE = ("missing-wait", True, "in-flight-in-cu-mode")
    LDS_ONLY_BARRIER = ("missing-wait", True, "lds-only-barrier")
    PIPELINED_COPY = ("missing-wait", True, "pipelined-copy")

    @property
    def kind(self) -> str:
        return self.value[0]

    @property
    def is_note(self) -> bool:
        return self.value[1]

    @property
    def slug(self) -> str:
        """What users call it, in JSON and after --allow."""
        return self.value[2]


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


class Memory(NamedTuple):
    space: str  # global, shared, local, const or param
    offset: int  # in bytes, from the start of the variable, or from where the parameter points
    access_size: int
    size: int | None = None  # of the whole object, in bytes
    variable: str | None = None  # mangled
    parameter: int | None = None  # which kernel parameter points into the object
    holder: int | None = None  # if none does: a structure among the parameters whose first word does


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


class NearMiss(NamedTuple):
    lack: Lack
    stack: Stack
    opcode: str


class Array(NamedTuple):
    """An argument of a launch from Python, which a finding's `memory.offset` counts from."""

    name: str
    element_size: int
    shape: tuple[int, ...] = ()  # empty if it is not known
    strides: tuple[int, ...] = ()  # in bytes
    element_type: str = ""  # as NumPy names it, or bfloat16


class Origin(NamedTuple):
    """What a Python framework knows of the launch that showed a finding."""

    compiler: str  # such as `Triton 3.9.0`
    call: Frame | None = None  # the line that made the launch
    array: Array | None = None
    configurations: tuple[str, ...] = ()  # each one that showed the finding

    @property
    def framework(self) -> str:
        """It picks the language of the cures."""
        return self.compiler.partition(" ")[0]


class Event(NamedTuple):
    """Something that one of a race's two threads did, or that they did together."""

    sides: tuple[int, ...]  # indices of the finding's parties
    action: str  # as a party's; or fence, exit, or `omitted` for events that are left out
    stack: Stack = ()
    opcode: str = ""
    times: int = 1  # in a row
    is_racing: bool = False
    flag: int = 0  # the same number for accesses to the same flag or mbarrier
    value: int | None = None  # that a flag was set to, or was last seen to hold
    misses: tuple[int, ...] = ()  # indices of the finding's near misses that are about it


class Raced(NamedTuple):
    """The bytes on which a race was seen."""

    start: int  # counted from the byte that the finding names
    bits: bytes  # one for each byte, the lowest for the first


class Piece(NamedTuple):
    distance: int  # from its change's `memory`
    kept: bytes  # in a replay that keeps the order of the two accesses
    reversed: bytes
    first: bytes  # what the program got, if its run had that order; else the same as `kept`


class Change(NamedTuple):
    """The bytes of one buffer that depend on the order of a race's accesses."""

    memory: Memory  # of the first of `pieces`
    pieces: tuple[Piece, ...]  # the first few
    counts: tuple[int, ...]  # how many elements changed, if they are of 1, 2, 4 and 8 bytes
    opcode: str  # of a store to it, if one is known
    array: Array | None = None


class Reversal(Enum):
    HELD = "held"  # the earlier thread waited until the later had made its access
    LATE_WRITE = "late-write"  # the threads ran as before, and the read was given the old value
    # The order could not be forced.
    WAITS = "waits"  # the later thread does not get to its access while the earlier is held
    ASYNCHRONOUS = "asynchronous"
    NOT_REPEATED = "not-repeated"
    TOO_MANY = "too-many"


class Confirmation(NamedTuple):
    reversal: Reversal
    changes: tuple[Change, ...] = ()
    printed: tuple[str, str] | None = None  # a line from printf in each order
    ending: str = ""  # of the launch in the other order, if that differs: trapped, asserted, faulted or hung
    pairs: int = 1  # of threads, on the same lines, that were reversed
    parties: tuple[Party, ...] = ()  # the pair that showed a change, if not the finding's own


class Circumstance(Flag):
    """What only the code around a launch can know of a finding. `policy` decides what follows from it."""

    NONE = 0
    EQUAL_VALUES = auto()  # two launches stored the same bytes
    REPEATED_INDICES = auto()  # it shows only where a made-up buffer of indices repeats a value
    REPLICATED_LANES = auto()  # the compiler gives a warp's spare lanes copies of the others' elements
    COMPILERS_MEMORY = auto()  # the user's code never names this memory
    IN_TOOLKIT = auto()  # every party lies in a kernel of the toolkit's libraries
    IN_FRAMEWORK = auto()  # the kernel is a Python framework's own


class Finding(NamedTuple):
    cause: Cause
    kernel: str  # mangled
    parties: tuple[Party, ...]
    memory: Memory | None = None
    facts: Facts = ()
    occurrences: int = 1  # thread accesses folded into this finding
    near_misses: tuple[NearMiss, ...] = ()  # mending all of them orders the pair
    seed: int = 0  # the schedule that showed it
    kernel_frame: Frame | None = None  # where the kernel is defined
    origin: Origin | None = None
    timeline: tuple[Event, ...] = ()
    raced: Raced | None = None
    confirmation: Confirmation | None = None
    programs: tuple[str, ...] = ()  # the command line of each child process that showed it
    circumstances: Circumstance = Circumstance.NONE
    unmodelled: str = ""  # what warpsan made up or left out, if that alone may have brought it about

    def given(self, circumstance: Circumstance, holds: bool = True) -> "Finding":
        return self._replace(circumstances=self.circumstances | circumstance) if holds else self


Describe = Callable[[Finding], Finding]
