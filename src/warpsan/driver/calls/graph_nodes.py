"""Graphs built node by node. A node's work is captured from the call that would do the same on a stream."""

from collections.abc import Callable
from struct import pack

from warpsan.device.launch import Launch
from warpsan.driver.calls import array_copies, copies, memory, streams
from warpsan.driver.calls.graphs import lacks_edges, members
from warpsan.driver.calls.launches import launch_kernel
from warpsan.driver.calls.table import HANDLERS, Int32, served
from warpsan.driver.state.allocations import MemoryKind
from warpsan.driver.state.executable import Conditional, ConditionalType, Executable
from warpsan.driver.state.graphs import Graph, Node, Work
from warpsan.driver.state.streams import Capture, Stream, StreamEvent
from warpsan.driver.state.thread import Thread
from warpsan.driver.state.transfer import Extent, PitchedPointer
from warpsan.driver.status import CudaError, ErrorCode, require
from warpsan.errors import Unsupported

Issuer = Callable[[Thread, int, Stream], object]  # given the node's parameter, or the address of several

_ALLOCATION_SIZE_OFFSET = 104  # in `cudaMemAllocNodeParams`; the pointer follows
_MOST_BODIES: dict[int, int] = {
    ConditionalType.IF: 2,
    ConditionalType.WHILE: 1,
    ConditionalType.SWITCH: 2**16,
}
_ASSIGN_DEFAULT = 1
_CONDITION = "conditional handle"


def _launch(thread: Thread, parameters: int, stream: Stream) -> None:
    function, x, y, z, across, down, deep, shared, arguments, extra = thread.link.get(parameters, "<Q7I4x2Q")
    launch = Launch((x, y, z), (across, down, deep), b"", shared)
    launch_kernel(thread, function, launch, stream, arguments, extra)


def _fill(thread: Thread, parameters: int, stream: Stream) -> None:
    address, pitch, value, size, width, height = thread.link.get(parameters, "<2Q2I2Q")
    if size not in (1, 2, 4) or not width or not height or (height > 1 and pitch < size * width):
        raise CudaError(ErrorCode.INVALID_VALUE, "the element size, width, height or pitch is wrong")
    element = value.to_bytes(4, "little")[:size]
    copies.fill_box(thread, PitchedPointer(address, pitch), element, Extent(size * width, height), stream)


def _call_host(thread: Thread, parameters: int, stream: Stream) -> None:
    streams.cudaLaunchHostFunc(thread, stream, *thread.link.get(parameters, "<2Q"))


def _allocate(thread: Thread, parameters: int, stream: Stream) -> None:
    (size,) = thread.link.get(parameters + _ALLOCATION_SIZE_OFFSET, "<Q")
    memory.cudaMallocAsync(thread, parameters + _ALLOCATION_SIZE_OFFSET + 8, size, stream)


def _record(thread: Thread, event: int, stream: Stream) -> None:
    streams.cudaEventRecordWithFlags(thread, thread.process.handles.find(event, StreamEvent), stream, True)


def _wait(thread: Thread, event: int, stream: Stream) -> None:
    streams.cudaStreamWaitEvent(thread, stream, thread.process.handles.find(event, StreamEvent), True)


def _child(thread: Thread, graph: int, stream: Stream) -> None:
    thread.submit(stream, Executable(thread.process, thread.process.handles.find(graph, Graph)).run)


def _choose(thread: Thread, parameters: int, stream: Stream) -> None:
    handle, form, count = thread.link.get(parameters, "<QII")
    word = thread.process.allocations.live.get(handle)
    if not (word and word.region.name == _CONDITION) or not 0 < count <= _MOST_BODIES.get(form, 0):
        raise CudaError(ErrorCode.INVALID_VALUE, "the handle, type or size of a conditional node is wrong")
    bodies = [Graph() for _ in range(count)]
    handles = pack(f"<{count}Q", *map(thread.process.handles.of, bodies))
    thread.link.put(parameters + 16, "<Q", thread.link.place(handles))
    thread.submit(stream, Conditional(thread.process, handle, ConditionalType(form), bodies))


def _indirect(issue: Issuer) -> Issuer:
    return lambda thread, at, stream: issue(thread, thread.link.get(at, "<Q")[0], stream)


# By `cudaGraphNodeType`.
_ISSUERS: dict[int, Issuer] = {
    0: _launch,
    1: lambda thread, at, stream: array_copies.cudaMemcpy3D(thread, at + 16, stream),
    2: _fill,
    3: _call_host,
    4: _indirect(_child),
    5: lambda *_: None,
    6: _indirect(_wait),
    7: _indirect(_record),
    10: _allocate,
    11: _indirect(memory.cudaFreeAsync),
    13: _choose,
}


def _any_kind(thread: Thread, parameters: int, stream: Stream) -> None:
    (kind,) = thread.link.get(parameters, "<i")
    if kind not in _ISSUERS:
        raise Unsupported(f"a graph has a node of cudaGraphNodeType {kind}, which warpsan does not support")
    _ISSUERS[kind](thread, parameters + 16, stream)


def _captured(thread: Thread, issue: Issuer, parameters: int) -> Work | None:
    stream = Stream(thread.process.streams.legacy.timeline, 0)
    stream.capture = capture = Capture(stream, 0)
    issue(thread, parameters, stream)
    return next((node.work for node in capture.graph.nodes), None)


def _add(
    thread: Thread, result: int, graph: Graph, after: int, count: int, work: Work | None, edges: int = 0
) -> None:
    node = Node(work, members(thread, graph, after, count, edges))
    thread.link.put(result, "<Q", thread.process.handles.of(node))
    graph.nodes[node] = None


def _serve(kind: str, issue: Issuer, setter: str = "Params") -> None:
    def add(thread: Thread, result: int, graph: Graph, after: int, count: int, parameters: int) -> None:
        _add(thread, result, graph, after, count, _captured(thread, issue, parameters))

    def change(thread: Thread, node: Node, parameters: int) -> None:
        node.work = _captured(thread, issue, parameters)

    def change_instance(thread: Thread, executable: Executable, node: Node, parameters: int) -> None:
        require(node in executable.copies, "the node is not of the graph that was instantiated")
        change(thread, executable.copies[node], parameters)

    HANDLERS[f"cudaGraphAdd{kind}Node"] = add
    HANDLERS[f"cudaGraph{kind}NodeSet{setter}"] = change
    HANDLERS[f"cudaGraphExec{kind}NodeSet{setter}"] = change_instance


_serve("Kernel", _launch)
_serve("Memcpy", array_copies.cudaMemcpy3D)
_serve("Memset", _fill)
_serve("Host", _call_host)
_serve("ChildGraph", _child)
_serve("MemAlloc", _allocate)
_serve("MemFree", memory.cudaFreeAsync)
_serve("EventRecord", _record, "Event")
_serve("EventWait", _wait, "Event")
_serve("", _any_kind)


@served("cudaGraphAddNode_v2")
def cudaGraphAddNode(
    thread: Thread, result: int, graph: Graph, after: int, edges: int, count: int, parameters: int
) -> None:
    if lacks_edges(thread):
        edges, count, parameters = 0, edges, count
    _add(thread, result, graph, after, count, _captured(thread, _any_kind, parameters), edges)


@served()
def cudaGraphConditionalHandleCreate(
    thread: Thread, result: int, graph: Graph, default: Int32, flags: Int32
) -> None:
    word = thread.process.allocations.allocate(4, MemoryKind.DEVICE)
    word.name, handle = _CONDITION, word.address
    thread.process.allocations.memory.fill(handle, 0, word.size)
    if flags & _ASSIGN_DEFAULT:
        graph.defaults[handle] = default % 2**32
    thread.link.put(result, "<Q", handle)


@served()
def cudaGraphCreate(thread: Thread, result: int) -> None:
    thread.link.put(result, "<Q", thread.process.handles.of(Graph()))


@served()
def cudaGraphAddEmptyNode(thread: Thread, result: int, graph: Graph, after: int, count: int) -> None:
    _add(thread, result, graph, after, count, None)


@served()
def cudaGraphAddMemcpyNode1D(
    thread: Thread, result: int, graph: Graph, after: int, count: int, to: int, source: int, size: int,
    kind: Int32,
) -> None:  # fmt: skip
    def issue(thread: Thread, _: int, stream: Stream) -> None:
        copies.cudaMemcpy(thread, to, source, size, kind, stream)

    _add(thread, result, graph, after, count, _captured(thread, issue, 0))


@served()
def cudaGraphAddDependencies(
    thread: Thread, graph: Graph, firsts: int, seconds: int, edges: int, count: int
) -> None:
    if lacks_edges(thread):
        edges, count = 0, edges
    ends = (members(thread, graph, side, count, edges) for side in (firsts, seconds))
    for first, second in zip(*ends, strict=True):
        require(first is not second, "a node cannot depend on itself")
        second.after.append(first)


@served()
def cudaGraphGetNodes(thread: Thread, graph: Graph, result: int, count: int) -> None:
    nodes = list(graph.nodes)
    if result:
        (room,) = thread.link.get(count, "<Q")
        nodes = nodes[:room]
        handles = [thread.process.handles.of(node) for node in nodes]
        thread.link.put(result, f"<{len(nodes)}Q{8 * (room - len(nodes))}x", *handles)
    thread.link.put(count, "<Q", len(nodes))
