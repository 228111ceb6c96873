"""An instantiated graph: how its branches are ordered, and how conditions steer it."""

from enum import IntEnum

from warpsan.digraphs import components
from warpsan.driver.host.link import Link
from warpsan.driver.ordering.happens_before import Clock, Timeline
from warpsan.driver.state.graphs import Graph, Node
from warpsan.driver.state.process import Process
from warpsan.driver.status import require


class ConditionalType(IntEnum):
    """`cudaGraphConditionalNodeType`"""

    IF = 0
    WHILE = 1
    SWITCH = 2


class Conditional:
    """The work of a node that chooses among graphs, or repeats one."""

    def __init__(self, process: Process, handle: int, form: ConditionalType, bodies: list[Graph]) -> None:
        self.process, self.form = process, form
        self.handle = handle  # the address of the word of device memory that holds the condition
        self.bodies = bodies  # the program fills these after it has added the node
        self.instances: list[Executable] = []

    def instantiated(self) -> "Conditional":
        copy = Conditional(self.process, self.handle, self.form, self.bodies)
        copy.instances = [Executable(self.process, body) for body in self.bodies]
        return copy

    def __call__(self, link: Link, timeline: Timeline) -> None:
        while not self.process.fault:
            value = int.from_bytes(self.process.device.memory.read(self.handle, 4), "little")
            chosen = value if self.form is ConditionalType.SWITCH else int(not value)
            if chosen >= len(self.instances):
                return
            self.instances[chosen].run_nodes(link, timeline)
            if self.form is not ConditionalType.WHILE:
                return


class Executable:
    """Each captured stream, or chain of added nodes, becomes a branch with a timeline of its own."""

    def __init__(self, process: Process, graph: Graph) -> None:
        self.process = process
        self._named = list(graph.nodes)  # the program goes on using these after an update
        self._timelines: dict[Timeline | int, Timeline] = {}
        self._last_launch: Clock = {}
        self.update(graph)

    def update(self, graph: Graph) -> None:
        nodes = list(graph.clone().nodes)
        groups = components(nodes, lambda node: node.after)
        require(len(groups) == len(nodes), "the graph's dependencies form a cycle")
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

    def run(self, link: Link, timeline: Timeline) -> None:
        for handle, value in self._defaults.items():
            self.process.device.memory.write(handle, value.to_bytes(4, "little"))
        self.run_nodes(link, timeline)

    def run_nodes(self, link: Link, timeline: Timeline) -> None:
        ordering = self.process.streams.ordering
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
                self.process.run(node.work, link, branch)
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
