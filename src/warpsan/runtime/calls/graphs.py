"""Capturing, instantiating and launching graphs."""

from warpsan.errors import Unsupported
from warpsan.runtime.calls.table import alias, served, succeed
from warpsan.runtime.graphs import Executable, Graph
from warpsan.runtime.process import Thread
from warpsan.runtime.status import CudaError, Status
from warpsan.runtime.streams import Capture, Stream

_NONE, _ACTIVE, _INVALIDATED = range(3)  # `cudaStreamCaptureStatus`

alias(succeed, "cudaGraphUpload")


@served
def cudaStreamBeginCapture(thread: Thread, stream: Stream) -> None:
    streams = thread.process.streams
    if stream is streams.legacy:
        raise CudaError(Status.CAPTURE_UNSUPPORTED, "the default stream cannot be captured")
    if stream.capture:
        raise CudaError(Status.ILLEGAL_STATE)
    stream.capture = Capture(stream, next(streams.capture_numbers))
    streams.captures.append(stream.capture)


@served
def cudaStreamEndCapture(thread: Thread, stream: Stream, result: int) -> None:
    streams, capture = thread.process.streams, stream.capture
    if capture is None:
        raise CudaError(Status.ILLEGAL_STATE)
    if stream is not capture.origin:
        raise capture.refuse(Status.CAPTURE_UNMATCHED)
    streams.captures.remove(capture)
    for member in capture.latest:
        member.capture = None
    thread.link.put(result, "<Q", 0)
    if capture.invalidated:
        raise CudaError(Status.CAPTURE_INVALIDATED)
    if not capture.is_joined():
        raise CudaError(Status.CAPTURE_UNJOINED, "the first stream never waits for a stream that it forked")
    thread.link.put(result, "<Q", streams.new_handle(capture.graph))


@served
def cudaStreamIsCapturing(thread: Thread, stream: Stream, result: int) -> None:
    capture = stream.capture
    thread.link.put(result, "<i", _NONE if not capture else _INVALIDATED if capture.invalidated else _ACTIVE)


@served
def cudaStreamGetCaptureInfo(
    thread: Thread, stream: Stream, status: int, number: int, graph: int, nodes: int
) -> None:
    cudaStreamIsCapturing(thread, stream, status)
    if stream.capture and (graph or nodes):
        raise Unsupported(
            f"the program calls {thread.function} to edit a graph, which warpsan does not support"
        )
    if stream.capture and number:
        thread.link.put(number, "<Q", stream.capture.number)


alias(cudaStreamGetCaptureInfo, "cudaStreamGetCaptureInfo_v2", "cudaStreamGetCaptureInfo_v3")


@served
def cudaThreadExchangeStreamCaptureMode(thread: Thread, mode: int) -> None:
    old, (thread.capture_mode,) = thread.capture_mode, thread.link.get(mode, "<i")
    thread.link.put(mode, "<i", old)


@served
def cudaGraphClone(thread: Thread, result: int, graph: Graph) -> None:
    thread.link.put(result, "<Q", thread.process.streams.new_handle(graph.clone()))


@served
def cudaGraphDestroy(thread: Thread, handle: int) -> None:
    thread.process.streams.destroy(handle, Graph)


@served
def cudaGraphInstantiate(thread: Thread, result: int, graph: Graph) -> None:
    thread.link.put(result, "<Q", thread.process.streams.new_handle(Executable(graph)))


alias(cudaGraphInstantiate, "cudaGraphInstantiateWithFlags")


@served
def cudaGraphExecUpdate(thread: Thread, executable: Executable, graph: Graph, outcome: int) -> None:
    executable.update(graph)
    if outcome:
        thread.link.put(outcome, "<i20x", 0)


@served
def cudaGraphLaunch(thread: Thread, executable: Executable, stream: Stream) -> None:
    thread.submit(stream, executable.run)


@served
def cudaGraphExecDestroy(thread: Thread, handle: int) -> None:
    thread.process.streams.destroy(handle, Executable)
