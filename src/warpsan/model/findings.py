"""What a check learned, as data. `report` alone puts it into words."""

from collections.abc import Callable
from enum import Enum, Flag, auto
from typing import TYPE_CHECKING, NamedTuple

from warpsan.model.parties import Memory, NearMiss, Party
from warpsan.source.frames import Frame

if TYPE_CHECKING:  # a clean check has no need of these
    from warpsan.model.origins import Origin
    from warpsan.model.replays import Confirmation, Event, Raced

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
    origin: "Origin | None" = None
    timeline: "tuple[Event, ...]" = ()
    raced: "Raced | None" = None
    confirmation: "Confirmation | None" = None
    programs: tuple[str, ...] = ()  # the command line of each child process that showed it
    circumstances: Circumstance = Circumstance.NONE
    unmodelled: str = ""  # what warpsan made up or left out, if that alone may have brought it about

    def given(self, circumstance: Circumstance, holds: bool = True) -> "Finding":
        return self._replace(circumstances=self.circumstances | circumstance) if holds else self


Describe = Callable[[Finding], Finding]
