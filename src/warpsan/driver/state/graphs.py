"""Graphs of work, and how an instantiated one is ordered."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from warpsan.digraphs import components
from warpsan.driver.ordering.happens_before import Clock, Timeline
from warpsan.driver.state import conditions
from warpsan.driver.status import CudaError, ErrorCode

if TYPE_CHECKING:
    from warpsan.driver.state.process import Thread

Work = Callable[["Thread", Timeline], None]


class Node:
    def __init__(self, work: Work | None, after: "list[Node]", origin: Timeline | None = None) -> None:
        self.work = work
        self.after = after
        self.origin = origin  # the stream that it was captured from
        self.handle = 0  # until the program is told of it


class Graph:
    def __init__(self) -> None:
        self.nodes: dict[Node, None] = {}
        self.defaults: dict[int, int] = {}  # of conditions, by handle
        self.handle = 0

    def clone(self) -> "Graph":
        copies = {node: Node(node.work, [], node.origin) for node in self.nodes}
        for node, copy in copies.items():
            copy.after += [copies[earlier] for earlier in node.after]
        graph = Graph()
        graph.nodes = dict.fromkeys(copies.values())
        graph.defaults = dict(self.defaults)
        return graph


class Conditional:
    """The work of a node that chooses among graphs, or repeats one."""

    def __init__(self, handle: int, form: conditions.ConditionalType, bodies: list[Graph]) -> None:
        self.handle, self.form = handle, form
        self.bodies = bodies  # the program fills these after it has added the node
        self.instances: list[Executable] = []

    def instantiated(self) -> "Conditional":
        copy = Conditional(self.handle, self.form, self.bodies)
        copy.instances = [Executable(body) for body in self.bodies]
        return copy

    def __call__(self, thread: "Thread", timeline: Timeline) -> None:
        while not thread.process.fault:
            value = conditions.read(thread, self.handle)
            chosen = value if self.form is conditions.ConditionalType.SWITCH else int(not value)
            if chosen >= len(self.instances):
                return
            self.instances[chosen].run_nodes(thread, timeline)
            if self.form is not conditions.ConditionalType.WHILE:
                return


class Executable:
    """Each captured stream, or chain of added nodes, becomes a branch with a timeline of its own."""

    def __init__(self, graph: Graph) -> None:
        self._named = list(graph.nodes)  # the program goes on using these after an update
        self._timelines: dict[Timeline | int, Timeline] = {}
        self._last_launch: Clock = {}
        self.update(graph)

    def update(self, graph: Graph) -> None:
        nodes = list(graph.clone().nodes)
        groups = components(nodes, lambda node: node.after)
        if len(groups) < len(nodes):
            raise CudaError(ErrorCode.INVALID_VALUE, "the graph's dependencies form a cycle")
        self._defaults = dict(graph.defaults)
        for node in nodes:
            if isinstance(node.work, Conditional):
                node.work = conditional = node.work.instantiated()
                for instance in conditional.instances:
                    self._defaults |= instance._defaults
        self.copies = dict(zip(self._named, nodes, strict=False))
        numbers = {node: number for number, node in enumerate(nodes)}
        self._branches: dict[Node, Timeline] = {}
        ends: set[Node] = set()
        for (node,) in groups:
            earlier = next(filter(ends.__contains__, node.after), None)
            if earlier and not node.origin:
                ends.remove(earlier)
                self._branches[node] = self._branches[earlier]
            else:
                self._branches[node] = self._timeline(node.origin or numbers[node])
            if not node.origin:
                ends.add(node)
        self._awaited = {
            earlier
            for node, branch in self._branches.items()
            for earlier in node.after
            if self._branches[earlier] is not branch
        }

    def run(self, thread: "Thread", timeline: Timeline) -> None:
        for handle, value in self._defaults.items():
            conditions.write(thread, handle, value)
        self.run_nodes(thread, timeline)

    def run_nodes(self, thread: "Thread", timeline: Timeline) -> None:
        ordering = thread.process.streams.ordering
        ordering.wait(timeline, self._last_launch)
        start, used = ordering.clock(timeline), dict.fromkeys(self._branches.values())
        for branch in used:
            ordering.wait(branch, start)
        marks: dict[Node, Clock] = {}
        for node, branch in self._branches.items():
            for earlier in node.after:
                if self._branches[earlier] is not branch:
                    ordering.wait(branch, marks[earlier])
            if node.work:
                thread.run(node.work, branch)
            if node in self._awaited:
                marks[node] = ordering.clock(branch)
        for branch in used:
            ordering.wait(timeline, ordering.clock(branch))
        timeline.last_kernel = None
        self._last_launch = ordering.clock(timeline)

    def _timeline(self, key: Timeline | int) -> Timeline:
        if key not in self._timelines:
            which = f"captured from {key.name}" if isinstance(key, Timeline) else f"that starts at node {key}"
            self._timelines[key] = Timeline(f"the graph branch {which}", blocking=False)
        return self._timelines[key]
