"""Graphs built node by node. A node's work is captured from the call that would do the same on a stream."""

from collections.abc import Callable

from warpsan.errors import Unsupported
from warpsan.machine.launch import Launch
from warpsan.runtime.calls import copies, launches, queues
from warpsan.runtime.calls.configuration import Configuration
from warpsan.runtime.calls.table import HANDLERS, Int32, served
from warpsan.runtime.graphs import Executable, Graph, Node, Work
from warpsan.runtime.mappings import imported_functions
from warpsan.runtime.process import Thread
from warpsan.runtime.status import CudaError, Status
from warpsan.runtime.streams import Capture, Stream
from warpsan.runtime.transfer import Extent, Fill, Place

Issuer = Callable[[Thread, int, Stream], object]  # given the address of the node's parameters


def _launch(thread: Thread, parameters: int, stream: Stream) -> None:
    function, x, y, z, across, down, deep, shared, arguments, extra = thread.link.get(parameters, "<Q7I4x2Q")
    if extra and not arguments:
        raise Unsupported("a kernel node has its arguments in `extra`, which warpsan does not support")
    streams = thread.process.streams
    handle = streams.new_handle(stream)
    launch = Launch((x, y, z), (across, down, deep), b"", shared)
    launches.launch_kernel(thread, function, Configuration(launch, handle), arguments)
    streams.destroy(handle, Stream)


def _fill(thread: Thread, parameters: int, stream: Stream) -> None:
    address, pitch, value, size, width, height = thread.link.get(parameters, "<2Q2I2Q")
    if size not in (1, 2, 4) or not width or not height or (height > 1 and pitch < size * width):
        raise CudaError(Status.INVALID_VALUE, "the element size, width, height or pitch is wrong")
    to, extent = Place(address, pitch), Extent(size * width, height)
    to.region(thread, extent, on_device=True)
    thread.submit(stream, Fill(to, value.to_bytes(4, "little")[:size], extent, thread.site(writes=True)).run)


def _call_host(thread: Thread, parameters: int, stream: Stream) -> None:
    queues.cudaLaunchHostFunc(thread, stream, *thread.link.get(parameters, "<2Q"))


def _captured(thread: Thread, issue: Issuer, parameters: int) -> Work | None:
    stream = Stream(thread.process.streams.legacy.timeline, 0)
    stream.capture = capture = Capture(stream, 0)
    issue(thread, parameters, stream)
    return next((node.work for node in capture.graph.nodes), None)


def _members(thread: Thread, graph: Graph, handles: int, count: int) -> list[Node]:
    find = thread.process.streams.find
    nodes = [find(handle, Node) for handle in thread.link.get(handles, f"<{count}Q")] if count else []
    if not all(node in graph.nodes for node in nodes):
        raise CudaError(Status.INVALID_VALUE, "a node belongs to another graph")
    return nodes


def _handle_of(thread: Thread, node: Node) -> int:
    node.handle = node.handle or thread.process.streams.new_handle(node)
    return node.handle


def _add(thread: Thread, result: int, graph: Graph, after: int, count: int, work: Work | None) -> None:
    node = Node(work, _members(thread, graph, after, count))
    thread.link.put(result, "<Q", _handle_of(thread, node))
    graph.nodes[node] = None


def _serve(kind: str, issue: Issuer) -> None:
    def add(thread: Thread, result: int, graph: Graph, after: int, count: int, parameters: int) -> None:
        _add(thread, result, graph, after, count, _captured(thread, issue, parameters))

    def change(thread: Thread, node: Node, parameters: int) -> None:
        node.work = _captured(thread, issue, parameters)

    def change_instance(thread: Thread, executable: Executable, node: Node, parameters: int) -> None:
        if node not in executable.copies:
            raise CudaError(Status.INVALID_VALUE, "the node is not of the graph that was instantiated")
        change(thread, executable.copies[node], parameters)

    HANDLERS[f"cudaGraphAdd{kind}Node"] = add
    HANDLERS[f"cudaGraph{kind}NodeSetParams"] = change
    HANDLERS[f"cudaGraphExec{kind}NodeSetParams"] = change_instance


_serve("Kernel", _launch)
_serve("Memcpy", copies.cudaMemcpy3DAsync)
_serve("Memset", _fill)
_serve("Host", _call_host)


@served
def cudaGraphCreate(thread: Thread, result: int) -> None:
    thread.link.put(result, "<Q", thread.process.streams.new_handle(Graph()))


@served
def cudaGraphAddEmptyNode(thread: Thread, result: int, graph: Graph, after: int, count: int) -> None:
    _add(thread, result, graph, after, count, None)


@served
def cudaGraphAddChildGraphNode(
    thread: Thread, result: int, graph: Graph, after: int, count: int, child: Graph
) -> None:
    _add(thread, result, graph, after, count, Executable(child).run)


@served
def cudaGraphAddMemcpyNode1D(
    thread: Thread, result: int, graph: Graph, after: int, count: int, to: int, source: int, size: int,
    kind: Int32,
) -> None:  # fmt: skip
    def issue(thread: Thread, _: int, stream: Stream) -> None:
        copies.cudaMemcpyAsync(thread, to, source, size, kind, stream)

    _add(thread, result, graph, after, count, _captured(thread, issue, 0))


@served
def cudaGraphAddDependencies(
    thread: Thread, graph: Graph, firsts: int, seconds: int, edges: int, count: int
) -> None:
    if thread.function in imported_functions(thread.process.pid, "libcudart.so.12"):
        edges, count = 0, edges
    if edges and any(thread.link.read(edges, 8 * count)):
        raise Unsupported("a graph has programmatic edges, which warpsan does not support")
    for first, second in zip(
        *(_members(thread, graph, side, count) for side in (firsts, seconds)), strict=True
    ):
        if first is second:
            raise CudaError(Status.INVALID_VALUE, "a node cannot depend on itself")
        second.after.append(first)


@served
def cudaGraphGetNodes(thread: Thread, graph: Graph, result: int, count: int) -> None:
    nodes = list(graph.nodes)
    if result:
        (room,) = thread.link.get(count, "<Q")
        nodes = nodes[:room]
        handles = [_handle_of(thread, node) for node in nodes]
        thread.link.put(result, f"<{len(nodes)}Q{8 * (room - len(nodes))}x", *handles)
    thread.link.put(count, "<Q", len(nodes))
