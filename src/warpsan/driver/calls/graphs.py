"""Capturing, instantiating and launching graphs."""

from struct import pack

from warpsan.driver.calls.table import Int32, alias, destructor, served, succeed
from warpsan.driver.state.executable import Executable
from warpsan.driver.state.graphs import Graph, Node
from warpsan.driver.state.streams import Capture, Stream
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import CudaError, ErrorCode, require
from warpsan.errors import Unsupported

_NONE, _ACTIVE, _INVALIDATED = range(3)  # `cudaStreamCaptureStatus`
_REPLACE = 1  # `cudaStreamUpdateCaptureDependenciesFlags`

alias(succeed, "cudaGraphUpload")


def members(thread: Thread, graph: Graph, handles: int, count: int, edges: int = 0) -> list[Node]:
    """The nodes in an array. `edges` is the data of an edge from each, or null."""
    if edges and count and any(thread.link.read(edges, 8 * count)):
        raise Unsupported("a graph has programmatic edges, which warpsan does not support")
    find = thread.process.handles.find
    nodes = [find(handle, Node) for handle in thread.link.get(handles, f"<{count}Q")] if count else []
    require(all(node in graph.nodes for node in nodes), "a node belongs to another graph")
    return nodes


def lacks_edges(thread: Thread) -> bool:
    """Whether this call is CUDA 12's first form, which has no argument for the edges' data."""
    forms = {thread.function, f"{thread.function}_ptsz"}
    return not (thread.function.endswith("_v2") or forms.isdisjoint(thread.process.cuda_12_imports))


@served()
def cudaStreamBeginCapture(thread: Thread, stream: Stream) -> None:
    _begin(thread, stream, Graph())


@served()
def cudaStreamBeginCaptureToGraph(
    thread: Thread, stream: Stream, graph: Graph, after: int, edges: int, count: int
) -> None:
    nodes = members(thread, graph, after, count, edges)
    _begin(thread, stream, graph).redirect(stream, nodes)


def _begin(thread: Thread, stream: Stream, graph: Graph) -> Capture:
    streams = thread.process.streams
    if stream is streams.legacy:
        raise CudaError(ErrorCode.CAPTURE_UNSUPPORTED, "the default stream cannot be captured")
    if stream.capture:
        raise CudaError(ErrorCode.ILLEGAL_STATE)
    stream.capture = Capture(stream, next(streams.capture_numbers), graph)
    streams.captures.append(stream.capture)
    return stream.capture


@served()
def cudaStreamEndCapture(thread: Thread, stream: Stream, result: int) -> None:
    streams, capture = thread.process.streams, stream.capture
    if capture is None:
        raise CudaError(ErrorCode.ILLEGAL_STATE)
    if stream is not capture.origin:
        raise capture.refuse(ErrorCode.CAPTURE_UNMATCHED)
    streams.captures.remove(capture)
    for member in capture.latest:
        member.capture = None
    thread.link.put_optional(result, "<Q", 0)
    if capture.invalidated:
        raise CudaError(ErrorCode.CAPTURE_INVALIDATED)
    if not capture.is_joined():
        raise CudaError(
            ErrorCode.CAPTURE_UNJOINED, "the first stream never waits for a stream that it forked"
        )
    thread.link.put_optional(result, "<Q", thread.process.handles.of(capture.graph))


@served("cuStreamIsCapturing")
def cudaStreamIsCapturing(thread: Thread, stream: Stream, result: int) -> None:
    capture = stream.capture
    thread.link.put(result, "<i", _NONE if not capture else _INVALIDATED if capture.invalidated else _ACTIVE)


@served("cudaStreamGetCaptureInfo_v2", "cudaStreamGetCaptureInfo_v3")
def cudaStreamGetCaptureInfo(
    thread: Thread, stream: Stream, status: int, number: int, graph: int, nodes: int, edges: int, count: int
) -> None:
    cudaStreamIsCapturing(thread, stream, status)
    if (capture := stream.capture) is None:
        return
    if thread.function.endswith("_v2"):
        edges, count = 0, edges
    handle_of, latest = thread.process.handles.of, capture.latest[stream]
    handles = pack(f"<{len(latest)}Q", *map(handle_of, latest))
    answers = {number: capture.number, graph: handle_of(capture.graph), count: len(latest)}
    answers |= {
        at: thread.lasting_string(data) for at, data in ((nodes, handles), (edges, bytes(len(handles)))) if at
    }
    for result, value in answers.items():
        thread.link.put_optional(result, "<Q", value)


@served("cudaStreamUpdateCaptureDependencies_v2")
def cudaStreamUpdateCaptureDependencies(
    thread: Thread, stream: Stream, after: int, edges: int, count: int, flags: Int32
) -> None:
    if lacks_edges(thread):
        edges, count, flags = 0, edges, count % 2**32
    if (capture := stream.capture) is None:
        raise CudaError(ErrorCode.ILLEGAL_STATE)
    nodes = members(thread, capture.graph, after, count, edges)
    capture.redirect(stream, nodes if flags == _REPLACE else capture.latest[stream] + nodes)


@served("cuThreadExchangeStreamCaptureMode")
def cudaThreadExchangeStreamCaptureMode(thread: Thread, mode: int) -> None:
    old, (thread.capture_mode,) = thread.capture_mode, thread.link.get(mode, "<i")
    thread.link.put(mode, "<i", old)


@served()
def cudaGraphClone(thread: Thread, result: int, graph: Graph) -> None:
    thread.link.put(result, "<Q", thread.process.handles.of(graph.clone()))


destructor(Graph, "cudaGraphDestroy")


@served("cudaGraphInstantiateWithFlags")
def cudaGraphInstantiate(thread: Thread, result: int, graph: Graph) -> None:
    thread.give(result, Executable(thread.process, graph))


@served()
def cudaGraphExecUpdate(thread: Thread, executable: Executable, graph: Graph, outcome: int) -> None:
    executable.update(graph)
    thread.link.put_optional(outcome, "<i20x", 0)


@served()
def cudaGraphLaunch(thread: Thread, executable: Executable, stream: Stream) -> None:
    thread.submit(stream, executable.run)


destructor(Executable, "cudaGraphExecDestroy")
