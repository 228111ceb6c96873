"""Work that a stream can do, and graphs of it."""

from collections.abc import Callable

from warpsan.driver.host.link import Link
from warpsan.driver.ordering.happens_before import Timeline

Work = Callable[[Link, Timeline], None]  # the link is that of the thread whose call runs it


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
