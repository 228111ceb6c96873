"""Streams, events and graphs as the program sees them. What they order is in `ordering`."""

from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from warpsan.runtime.ordering import Clock, Ordering, Timeline
from warpsan.runtime.status import CudaError, Status

if TYPE_CHECKING:
    from warpsan.runtime.process import Thread

T = TypeVar("T")
Work = Callable[["Thread", Timeline], None]

LEGACY_HANDLE, PER_THREAD_HANDLE = 1, 2


class Stream:
    def __init__(self, timeline: Timeline, number: int, priority: int = 0) -> None:
        self.timeline = timeline
        self.number = number
        self.priority = priority
        self.capture: Capture | None = None


class Mark(NamedTuple):
    """A point in a captured stream, at which an event was recorded."""

    capture: "Capture"
    number: int
    reached: dict[Stream, int]  # how much of each stream's captured work precedes it


class Event:
    def __init__(self, *, timed: bool) -> None:
        self.timed = timed
        self.clock: Clock = {}
        self.seconds: float | None = None
        self.mark: Mark | None = None


class Step(NamedTuple):
    """Captured work, or else the recording of a mark or a wait for one."""

    stream: Stream
    work: Work | None = None
    records: int | None = None
    awaits: int | None = None


class Graph(NamedTuple):
    steps: tuple[Step, ...]


class Capture:
    def __init__(self, origin: Stream, number: int) -> None:
        self.origin = origin
        self.number = number
        self.steps: list[Step] = []
        self.reached: dict[Stream, dict[Stream, int]] = {origin: {}}  # a vector clock for each member
        self.invalidated = False

    def refuse(self, status: Status) -> CudaError:
        self.invalidated = True
        return CudaError(status, "it is not allowed while a stream is being captured")

    def add(self, step: Step) -> None:
        if self.invalidated:
            raise CudaError(Status.CAPTURE_INVALIDATED)
        self.steps.append(step)
        if step.work:
            self.reached[step.stream][step.stream] = len(self.steps)

    def mark(self, stream: Stream) -> Mark:
        self.add(Step(stream, records=len(self.steps)))
        return Mark(self, len(self.steps) - 1, dict(self.reached[stream]))

    def join(self, stream: Stream, mark: Mark) -> None:
        stream.capture = self
        reached = self.reached.setdefault(stream, {})
        reached |= {other: max(done, reached.get(other, 0)) for other, done in mark.reached.items()}
        self.add(Step(stream, awaits=mark.number))

    def is_joined(self) -> bool:
        seen = self.reached[self.origin]
        return all(seen.get(stream, 0) >= own.get(stream, 0) for stream, own in self.reached.items())


class Executable:
    """An instantiated graph. Each captured stream becomes a branch of its own."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._branches: dict[Stream, Timeline] = {}
        self._last_launch: Clock = {}

    def run(self, thread: "Thread", timeline: Timeline) -> None:
        ordering = thread.process.streams.ordering
        ordering.wait(timeline, self._last_launch)
        start = ordering.clock(timeline)
        used = {stream: self._branch(stream) for stream, *_ in self.graph.steps}
        for branch in used.values():
            ordering.wait(branch, start)
        marks: dict[int | None, Clock] = {}
        for stream, work, records, awaits in self.graph.steps:
            if work:
                thread.run(work, used[stream])
            elif records is not None:
                marks[records] = ordering.clock(used[stream])
            else:
                ordering.wait(used[stream], marks[awaits])
        for branch in used.values():
            ordering.wait(timeline, ordering.clock(branch))
        timeline.last_kernel = None
        self._last_launch = ordering.clock(timeline)

    def _branch(self, stream: Stream) -> Timeline:
        if stream not in self._branches:
            name = f"the graph branch captured from {stream.timeline.name}"
            self._branches[stream] = Timeline(name, blocking=False)
        return self._branches[stream]


class Streams:
    """One process's streams, and the handles by which it knows them and its other objects."""

    def __init__(self) -> None:
        self.ordering = Ordering()
        self.legacy = Stream(self.ordering.legacy, 0)
        self.captures: list[Capture] = []
        self.numbers = count(1)
        self.capture_numbers = count(1)
        self.any_non_blocking = False
        self._defaults: dict[Thread, Stream] = {}
        self._objects: dict[int, object] = {}
        self._handles = count(0x5700_0000, 0x10)

    def default_of(self, thread: "Thread") -> Stream:
        if thread not in self._defaults:
            number = next(self.numbers)
            timeline = Timeline(f"stream {number} (a thread's default stream)", blocking=True)
            self._defaults[thread] = Stream(timeline, number)
        return self._defaults[thread]

    def new_handle(self, item: object) -> int:
        handle = next(self._handles)
        self._objects[handle] = item
        return handle

    def find(self, handle: int, kind: type[T]) -> T:
        item = self._objects.get(handle)
        if not isinstance(item, kind):
            raise CudaError(Status.INVALID_RESOURCE_HANDLE, f"it was given no valid {kind.__name__.lower()}")
        return item

    def destroy(self, handle: int, kind: type[object]) -> None:
        self.find(handle, kind)
        del self._objects[handle]

    def require_live(self, stream: Stream) -> None:
        """For calls that act on a stream now, and so cannot be captured."""
        if stream.capture:
            raise stream.capture.refuse(Status.CAPTURE_UNSUPPORTED)
        if stream is self.legacy:
            for capture in self.captures:
                if any(member.timeline.blocking for member in capture.reached):
                    raise capture.refuse(Status.CAPTURE_IMPLICIT)
