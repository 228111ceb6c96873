"""A report as data. The text and JSON forms are both made from it."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from warpsan.options import Dim3
from warpsan.source.frames import Frame, Stack
from warpsan.source.text import user_frames

if TYPE_CHECKING:
    from warpsan.model.replays import TimelineEvent

Verdict = Literal["clean", "proved", "hazard", "inconclusive"]


class Label(NamedTuple):
    """A place in the source, and what happened there."""

    text: str
    stack: Stack  # innermost first, with every inlined frame
    action: str  # read, write, barrier and so on; `near-miss` for an instruction that almost orders a pair
    opcode: str = ""
    thread: Dim3 | None = None
    block: Dim3 | None = None

    @property
    def user_frames(self) -> Stack:
        return user_frames(self.stack)


class Suggestion(NamedTuple):
    """A line to insert, which would become line `at.line`."""

    at: Frame
    code: str


class ChangedValue(NamedTuple):
    buffer: str | None
    element: str  # such as `out[3]`, with its backquotes
    offset: int  # in bytes
    before: str
    after: str


class Confirmed(NamedTuple):
    """What came of running a race's two accesses in the other order."""

    outcome: Literal["changed", "unchanged", "not-forced"]
    summary: str
    changed: int = 0  # how many values
    values: tuple[ChangedValue, ...] = ()  # the first few
    details: tuple[str, ...] = ()


class ElementMap(NamedTuple):
    """A variable as rows of cells, each of one element or of several."""

    caption: str
    columns: int
    cells: tuple[tuple[str, int, int], ...]  # its elements' name, how many of them race, how many there are
    example: int  # the cell of the element that the finding names
    row_names: tuple[str, ...]
    column_names: tuple[str, ...]


class Diagnostic(NamedTuple):
    kind: str
    cause: str
    message: str
    kernel: str
    labels: tuple[Label, ...]  # the first is the main one
    why: str
    cures: tuple[str, ...]
    details: tuple[str, ...] = ()
    suggestion: Suggestion | None = None
    variable: str | None = None
    occurrences: int = 1
    seed: int = 0
    allowed: bool = False
    allowed_by: str | None = None  # which suppression, with its reason
    compiler: str | None = None  # of a kernel launched from Python
    configurations: tuple[str, ...] = ()  # each one of a Triton kernel that showed this
    programs: tuple[str, ...] = ()  # the command line of each child process that showed this
    confirmation: Confirmed | None = None
    timeline: "tuple[TimelineEvent, ...]" = ()  # side 0 is the second label, and side 1 the first
    element_map: ElementMap | None = None
    terms: tuple[str, str] = ("thread", "block")  # in the kernel's language

    @property
    def locations(self) -> tuple[Frame, ...]:
        return tuple(frame for label in self.labels for frame in label.stack)

    @property
    def stacks(self) -> tuple[Stack, ...]:
        """The user's frames of each party. Near misses are left out."""
        stacks = (label.user_frames for label in self.labels if label.action != "near-miss")
        return tuple(filter(None, stacks))


class ReportData(NamedTuple):
    findings: tuple[Diagnostic, ...]
    notes: tuple[Diagnostic, ...]
    gaps: tuple[str, ...]  # what was not checked
    failures: tuple[str, ...]  # how the program itself failed
    remarks: tuple[str, ...]
    launches: dict[str, int]  # by kernel name
    unreached: tuple[Frame, ...]  # the user's synchronisation and memory lines that no thread reached
    unchecked: dict[str, int]  # launches that the user chose to leave out, by kernel name
    analysed: tuple[str, ...]  # kernels that were checked without a launch
    proved: dict[str, tuple[str, ...]]  # what each kernel's proof assumes
    files: tuple[str, ...] = ()  # the user's, whose code was checked; with no links in them
    unused: tuple[str, ...] = ()  # suppressions that did nothing
    patch: str | None = None  # from `fix`, as a unified diff
    program_status: int = 0  # the command's own exit status
    nothing_ran: bool = False  # its only gap is that no launch was checked

    @property
    def exit_status(self) -> int:
        return 1 if self.findings else 3 if self.gaps else 4 if self.failures else 0

    @property
    def verdict(self) -> Verdict:
        # A program that failed may have stopped short of its hazard, so it is not called clean.
        if self.exit_status:
            return "hazard" if self.findings else "inconclusive"
        return "proved" if self.proved else "clean"
