"""Graph algorithms. None recurses, since a kernel's graph can be very deep."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def closure(starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    seen = set(starts)
    pending = list(seen)
    while pending:
        for node in neighbours(pending.pop()):
            if node not in seen:
                seen.add(node)
                pending.append(node)
    return seen


def postorder(start: Node, neighbours: Callable[[Node], Iterable[Node]]) -> list[Node]:
    order, seen = [], {start}
    path = [(start, iter(neighbours(start)))]
    while path:
        for node in path[-1][1]:
            if node not in seen:
                seen.add(node)
                path.append((node, iter(neighbours(node))))
                break
        else:
            order.append(path.pop()[0])
    return order


def components(nodes: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> list[list[Node]]:
    """The strongly connected components, each after all those that it leads to (Tarjan's algorithm)."""
    found: list[list[Node]] = []
    lowest: dict[Node, int] = {}
    waiting: list[Node] = []
    finished = 1 << 62
    for root in nodes:
        if root in lowest:
            continue
        lowest[root] = 0
        waiting.append(root)
        path = [(root, 0, iter(neighbours(root)))]
        while path:
            node, position, rest = path[-1]
            for other in rest:
                if other not in lowest:
                    lowest[other] = len(waiting)
                    path.append((other, len(waiting), iter(neighbours(other))))
                    waiting.append(other)
                    break
                lowest[node] = min(lowest[node], lowest[other])
            else:
                path.pop()
                if lowest[node] == position:
                    found.append(waiting[position:])
                    del waiting[position:]
                    lowest.update(dict.fromkeys(found[-1], finished))
                else:
                    lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[node])
    return found


def reverse(nodes: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> dict[Node, list[Node]]:
    """For each of `nodes`, those among them that lead to it."""
    sources: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in sources:
        for other in neighbours(node):
            if other in sources:
                sources[other].append(node)
    return sources


def control_dependence(successors: dict[Node, list[Node]], end: Node) -> dict[Node, list[Node]]:
    """For each node, the branches that decide whether it runs. Every node must be able to reach `end`."""
    order = postorder(end, reverse(successors, successors.__getitem__).__getitem__)
    rank = {node: position for position, node in enumerate(order)}
    join = {end: end}  # immediate post-dominators, after Cooper, Harvey and Kennedy
    changed = True
    while changed:
        changed = False
        for node in reversed(order[:-1]):
            common, *others = (other for other in successors[node] if other in join)
            for other in others:
                while other != common:
                    if rank[other] < rank[common]:
                        other = join[other]
                    else:
                        common = join[common]
            changed |= join.get(node) != common
            join[node] = common
    deciders: dict[Node, list[Node]] = {node: [] for node in successors}
    for node in order[:-1]:
        for other in successors[node]:
            while other != join[node]:
                deciders[other].append(node)
                other = join[other]
    return deciders
