"""What is known of a finding to a tool that stands between the user and the kernel."""

from typing import NamedTuple

from warpsan.source.frames import Frame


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


class Advice(NamedTuple):
    """From a language that knows better than the cause does."""

    why: str
    cure: str


class Blame(NamedTuple):
    """The optimiser's pass after which a hazard first showed."""

    name: str
    unit: str  # that it ran on
    before: tuple[Frame, ...]  # the kernel's barriers
    after: tuple[Frame, ...]
    lapses: tuple[Frame, ...]  # where the input lacks `convergent`
