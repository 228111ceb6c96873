"""What a check learned, as data."""

from collections.abc import Callable
from enum import Flag, auto
from typing import TYPE_CHECKING, NamedTuple

from warpsan.model.parties import Memory, NearMiss, Party
from warpsan.source.frames import Frame

if TYPE_CHECKING:  # a clean check has no need of these
    from warpsan.model.causes.record import Cause
    from warpsan.model.origins import Advice, Blame, Origin
    from warpsan.model.replays import Confirmation, Raced, TimelineEvent

Progress = Callable[[str, int, int], None]  # the kernel's mangled name, blocks done, blocks


class Circumstance(Flag):
    """What only the code around a launch can know of a finding. `policy` decides what follows from it."""

    NONE = 0
    EQUAL_VALUES = auto()  # two launches stored the same bytes
    REPLICATED_LANES = auto()  # the compiler gives a warp's spare lanes copies of the others' elements
    COMPILERS_MEMORY = auto()  # the user's code never names this memory
    IN_TOOLKIT = auto()  # every party lies in a kernel of the toolkit's libraries
    IN_FRAMEWORK = auto()  # the kernel is a Python framework's own
    IN_GRID_BARRIER = auto()  # it is a wait in the one that warpsan ships


class Finding(NamedTuple):
    cause: "Cause"
    kernel: str  # mangled
    parties: tuple[Party, ...]
    memory: Memory | None = None
    occurrences: int = 1  # thread accesses folded into this finding
    near_misses: tuple[NearMiss, ...] = ()  # mending all of them orders the pair
    seed: int = 0  # the schedule that showed it
    kernel_frame: Frame | None = None  # where the kernel is defined
    origin: "Origin | None" = None
    timeline: "tuple[TimelineEvent, ...]" = ()
    raced: "Raced | None" = None
    confirmation: "Confirmation | None" = None
    programs: tuple[str, ...] = ()  # the command line of each child process that showed it
    circumstances: Circumstance = Circumstance.NONE
    unmodelled: str = ""  # what warpsan made up or left out, if that alone may have brought it about
    repeated_indices: tuple[str, ...] = ()  # made-up buffers, if it shows only where one repeats a value
    grid_wait: Frame | None = None  # where a home-made grid barrier polls, if it may concern that
    language: str = ""  # its folder in `languages`, if the kernel's file may not tell
    advice: "Advice | None" = None
    blame: "Blame | None" = None

    @property
    def space(self) -> str | None:
        return self.memory.space if self.memory else None

    def given(self, circumstance: Circumstance, holds: bool = True) -> "Finding":
        return self._replace(circumstances=self.circumstances | circumstance) if holds else self


Describe = Callable[[Finding], Finding]
