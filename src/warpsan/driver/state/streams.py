"""Streams, events and captures as the program sees them. What they order is in `ordering`."""

from itertools import count
from typing import NamedTuple

from warpsan.digraphs import closure
from warpsan.driver.host.link import Link
from warpsan.driver.ordering.happens_before import Clock, StreamOrder, Timeline
from warpsan.driver.state.graphs import Graph, Node, Work
from warpsan.driver.status import CudaError, ErrorCode

LEGACY_HANDLE, PER_THREAD_HANDLE = 1, 2
_MOST_REFUSALS = 16  # in a row, since a program may add work until a query succeeds


class Queries:
    """Work is finished here at once, but a program that asks only once must not learn to rely on that."""

    def __init__(self) -> None:
        self._refused: Clock = {}
        self._refusals = 0

    def is_ready(self, clock: Clock) -> bool:
        is_pending = any(epoch > timeline.finished for timeline, epoch in clock.items())
        if is_pending and clock != self._refused and self._refusals < _MOST_REFUSALS:
            self._refused = clock
            self._refusals += 1
            return False
        self._refusals = 0
        return True


class Stream:
    def __init__(self, timeline: Timeline, number: int, priority: int = 0) -> None:
        self.timeline = timeline
        self.number = number
        self.priority = priority
        self.capture: Capture | None = None
        self.queries = Queries()


class CapturePoint(NamedTuple):
    """A point in a captured stream, at which an event was recorded."""

    capture: "Capture"
    nodes: list[Node]  # the last ones before it


class StreamEvent:
    def __init__(self, *, timed: bool) -> None:
        self.timed = timed
        self.clock: Clock = {}
        self.seconds: float | None = None
        self.mark: CapturePoint | None = None
        self.queries = Queries()


class Capture:
    def __init__(self, origin: Stream, number: int, graph: Graph | None = None) -> None:
        self.origin = origin
        self.number = number
        self.graph = graph or Graph()
        self.latest: dict[Stream, list[Node]] = {origin: []}  # what each member's next node follows
        self.invalidated = False
        self._redirected: set[Stream] = set()  # their nodes need not follow one another

    def refuse(self, status: ErrorCode) -> CudaError:
        self.invalidated = True
        return CudaError(status, "it is not allowed while a stream is being captured")

    def add(self, stream: Stream, work: Work) -> None:
        node = Node(work, self.mark(stream).nodes, None if stream in self._redirected else stream.timeline)
        self.graph.nodes[node] = None
        self.latest[stream] = [node]

    def redirect(self, stream: Stream, after: list[Node]) -> None:
        self.latest[stream] = after
        self._redirected.add(stream)

    def mark(self, stream: Stream) -> CapturePoint:
        if self.invalidated:
            raise CudaError(ErrorCode.CAPTURE_INVALIDATED)
        return CapturePoint(self, list(self.latest[stream]))

    def join(self, stream: Stream, mark: CapturePoint) -> None:
        stream.capture = self
        self.latest.setdefault(stream, [])
        self.latest[stream] = list(dict.fromkeys(self.mark(stream).nodes + mark.nodes))

    def is_joined(self) -> bool:
        ends = [node for nodes in self.latest.values() for node in nodes]
        return set(closure(self.latest[self.origin], lambda node: node.after)).issuperset(ends)


class Streams:
    def __init__(self) -> None:
        self.ordering = StreamOrder()
        self.legacy = Stream(self.ordering.legacy, 0)
        self.captures: list[Capture] = []
        self.numbers = count(1)
        self.capture_numbers = count(1)
        self.any_non_blocking = False
        self._defaults: dict[Link, Stream] = {}

    def default_of(self, thread: Link) -> Stream:
        if thread not in self._defaults:
            number = next(self.numbers)
            timeline = Timeline(f"stream {number} (a thread's default stream)", blocking=True)
            self._defaults[thread] = Stream(timeline, number)
        return self._defaults[thread]

    def require_live(self, stream: Stream) -> None:
        """For calls that act on a stream now, and so cannot be captured."""
        if stream.capture:
            raise stream.capture.refuse(ErrorCode.CAPTURE_UNSUPPORTED)
        if stream is self.legacy:
            for capture in self.captures:
                if any(member.timeline.blocking for member in capture.latest):
                    raise capture.refuse(ErrorCode.CAPTURE_IMPLICIT)
