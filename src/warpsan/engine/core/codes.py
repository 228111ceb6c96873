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


REPEATED = frozenset(status for status in Status if status.name.startswith("NEEDS_"))


class Pause(IntEnum):
    """Why a worker came back to Python."""

    DONE = 0
    TIME = 1
    CALL = 2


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
