"""The numbers by which the engine tells Python what happened."""

from enum import IntEnum


class Status(IntEnum):
    RUNNING = 0
    # The run is rolled back and repeated with a stronger setting.
    NEEDS_SERIAL = 1
    NEEDS_HISTORY = 2
    NEEDS_EXACT_SHARED = 3
    NEEDS_TRACKING = 4
    NEEDS_OBSERVATION = 5
    NEEDS_DEFINED_MAP = 6
    # The run is over.
    TRAPPED = 7
    ASSERTED = 8
    FAULTED = 9
    HUNG = 10
    STEP_LIMIT = 11
    MEMORY_LIMIT = 12
    BUDGET_SPENT = 13
    INTERRUPTED = 14
    UNSUPPORTED = 15
    UNUSABLE_TENSOR_MAP = 16


class Pause(IntEnum):
    """Why a worker came back to Python."""

    DONE = 0
    TIME = 1
    CALL = 2


class Fault(IntEnum):
    """Named as in `findings.Cause`."""

    UNORDERED = 1
    STALE_READ_ONLY_LOAD = 2
    READ_ONLY_DATA_WRITTEN = 3
    SAME_VALUE = 4
    DIFFERENT_BARRIERS = 5
    DIFFERENT_ITERATIONS = 6
    DIFFERENT_COUNTS = 7
    MIXED_REDUCTION = 8
    ARRIVED_TWICE = 9
    INVALID_BARRIER = 10
    EXIT_BEFORE_BARRIER = 11
    CALLER_NOT_IN_MASK = 12
    LANE_NEVER_ARRIVES = 13
    MASKS_DISAGREE = 14
    SHUFFLE_FROM_ABSENT_LANE = 15
    STUCK_AT_BARRIER = 16
    ENDLESS_WAIT = 17
    WAITS_FOR_LATER_BLOCK = 18
    OUT_OF_BOUNDS = 19
    MISALIGNED = 20
    UNINITIALISED = 21
    STILL_IN_FLIGHT = 22
    NO_PROXY_FENCE = 23
    NO_PROXY_FENCE_AFTER_READ = 24
    NO_TENSOR_MAP_FENCE = 25
    ONE_WARP_WAITED = 26
    ACCUMULATOR_IN_FLIGHT = 27
    NO_WGMMA_FENCE = 28
    EXIT_DURING_COPY = 29
    REMOTE_BLOCK_NOT_STARTED = 30
    REMOTE_BLOCK_EXITED = 31
    REMOTE_DEFAULT_SCOPE = 32
    MBARRIER_UNINITIALISED = 33
    MBARRIER_BAD_COUNT = 34
    DIFFERENT_WGMMA = 35
    SHUFFLE_WIDTH = 36
    READ_ONLY_DATA_OVERWRITTEN = 37
    PHASE_NOT_SEEN = 38
    ENDED_BEFORE_BARRIER = 39
    DIFFERENT_FLAGS = 40
    DIFFERENT_ARGUMENTS = 41
    SOURCE_SIZE = 42
    REMOTE_WAIT = 43
    MBARRIER_IN_USE = 44


class Settled(IntEnum):
    """What a tracked sample of the launch showed of a race. Tracking can add nothing to either."""

    SAME_LINES = 1  # its load was not seen to be used, but it folds into a race that is confirmed
    CONFIRMED = 2


class WaitReason(IntEnum):
    BARRIER = 0
    COLLECTIVE = 1
    STALLED = 2
    WARPGROUP = 3


class Polled(IntEnum):
    """The key of a stalled group."""

    NOTHING = 0
    MEMORY = 1
    MBARRIER = 2
