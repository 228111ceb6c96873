"""Streams, events and host functions."""

import time

from warpsan.driver.calls.table import Int32, alias, destructor, served, succeed
from warpsan.driver.host.link import Link
from warpsan.driver.ordering.happens_before import Clock, Timeline
from warpsan.driver.state.streams import Queries, Stream, StreamEvent
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import CudaError, ErrorCode, require

_NON_BLOCKING = 1
_NOT_READY = 600
_DISABLE_TIMING, _EVENT_FLAGS = 2, 7
_LEAST_PRIORITY, _GREATEST_PRIORITY = 0, -5

alias(succeed, "cudaStreamCopyAttributes", "cudaStreamSetAttribute")


@served("cuStreamCreateWithPriority")
def cudaStreamCreateWithPriority(thread: Thread, result: int, flags: Int32, priority: Int32) -> None:
    require(not flags & ~_NON_BLOCKING)
    streams = thread.process.streams
    streams.any_non_blocking |= bool(flags)
    number = next(streams.numbers)
    priority = max(_GREATEST_PRIORITY, min(priority, _LEAST_PRIORITY))
    stream = Stream(Timeline(f"stream {number}", blocking=not flags), number, priority)
    thread.give(result, stream)


@served("cuStreamCreate")
def cudaStreamCreateWithFlags(thread: Thread, result: int, flags: Int32) -> None:
    cudaStreamCreateWithPriority(thread, result, flags, 0)


@served()
def cudaStreamCreate(thread: Thread, result: int) -> None:
    cudaStreamCreateWithPriority(thread, result, 0, 0)


destructor(Stream, "cudaStreamDestroy", "cuStreamDestroy")


@served("cuCtxGetStreamPriorityRange")
def cudaDeviceGetStreamPriorityRange(thread: Thread, least: int, greatest: int) -> None:
    thread.link.put_optional(least, "<i", _LEAST_PRIORITY)
    thread.link.put_optional(greatest, "<i", _GREATEST_PRIORITY)


@served("cuStreamGetPriority")
def cudaStreamGetPriority(thread: Thread, stream: Stream, result: int) -> None:
    thread.link.put(result, "<i", stream.priority)


@served("cuStreamGetFlags")
def cudaStreamGetFlags(thread: Thread, stream: Stream, result: int) -> None:
    thread.link.put(result, "<i", not (stream.timeline.blocking or stream is thread.process.streams.legacy))


@served()
def cudaStreamGetId(thread: Thread, stream: Stream, result: int) -> None:
    thread.link.put(result, "<Q", stream.number + 1)


@served()
def cudaStreamGetDevice(thread: Thread, _: Stream, result: int) -> None:
    thread.link.put(result, "<i", 0)


@served("cuStreamSynchronize")
def cudaStreamSynchronize(thread: Thread, stream: Stream) -> None:
    thread.synchronise(stream)


def _query(thread: Thread, queries: Queries, clock: Clock) -> int | None:
    """A query that says "done" orders as much as a wait. "Not ready" is not kept as the last error."""
    if not (thread.process.fault or queries.is_ready(clock)):
        return _NOT_READY
    thread.wait_for(clock)
    return None


@served("cuStreamQuery")
def cudaStreamQuery(thread: Thread, stream: Stream) -> int | None:
    streams = thread.process.streams
    streams.require_live(stream)
    return _query(thread, stream.queries, streams.ordering.clock(stream.timeline))


@served("cuEventCreate")
def cudaEventCreateWithFlags(thread: Thread, result: int, flags: Int32) -> None:
    require(not flags & ~_EVENT_FLAGS)
    thread.give(result, StreamEvent(timed=not flags & _DISABLE_TIMING))


@served()
def cudaEventCreate(thread: Thread, result: int) -> None:
    cudaEventCreateWithFlags(thread, result, 0)


destructor(StreamEvent, "cudaEventDestroy", "cuEventDestroy")


@served()
def cudaEventRecordWithFlags(thread: Thread, event: StreamEvent, stream: Stream, is_external: Int32) -> None:
    def record(link: Link, timeline: Timeline) -> None:
        event.clock = thread.process.streams.ordering.clock(timeline)
        event.seconds, event.mark = time.perf_counter(), None

    if stream.capture and not is_external:
        event.mark = stream.capture.mark(stream)
    elif stream.capture:
        thread.submit(stream, record)
    else:
        thread.process.streams.require_live(stream)
        record(thread.link, stream.timeline)


@served("cuEventRecord")
def cudaEventRecord(thread: Thread, event: StreamEvent, stream: Stream) -> None:
    cudaEventRecordWithFlags(thread, event, stream, 0)


@served("cuStreamWaitEvent")
def cudaStreamWaitEvent(thread: Thread, stream: Stream, event: StreamEvent, is_external: Int32) -> None:
    def wait(link: Link, timeline: Timeline) -> None:
        thread.process.streams.ordering.wait(timeline, event.clock)

    streams, mark = thread.process.streams, event.mark
    if mark and mark.capture in streams.captures:
        if stream is streams.legacy:
            raise mark.capture.refuse(ErrorCode.CAPTURE_IMPLICIT)
        if stream.capture not in (None, mark.capture):
            raise mark.capture.refuse(ErrorCode.CAPTURE_MERGE)
        mark.capture.join(stream, mark)
    elif not stream.capture:
        streams.require_live(stream)
        wait(thread.link, stream.timeline)
    elif is_external:
        thread.submit(stream, wait)
    elif event.seconds is not None:
        raise stream.capture.refuse(ErrorCode.CAPTURE_ISOLATION)


def _recorded(thread: Thread, event: StreamEvent) -> Clock:
    if event.mark and event.mark.capture in thread.process.streams.captures:
        raise event.mark.capture.refuse(ErrorCode.CAPTURED_EVENT)
    return event.clock


@served("cuEventSynchronize")
def cudaEventSynchronize(thread: Thread, event: StreamEvent) -> None:
    thread.wait_for(_recorded(thread, event))


@served("cuEventQuery")
def cudaEventQuery(thread: Thread, event: StreamEvent) -> int | None:
    return _query(thread, event.queries, _recorded(thread, event))


@served("cuEventElapsedTime", "cudaEventElapsedTime_v2")
def cudaEventElapsedTime(thread: Thread, result: int, start: StreamEvent, end: StreamEvent) -> None:
    if start.seconds is None or end.seconds is None or not (start.timed and end.timed):
        raise CudaError(ErrorCode.INVALID_RESOURCE_HANDLE)
    thread.link.put(result, "<f", 1000 * (end.seconds - start.seconds))


def _call_back(thread: Thread, stream: Stream, function: int, *arguments: int) -> None:
    def work(link: Link, timeline: Timeline) -> None:
        # The function may tell the rest of the host that the stream has got this far.
        thread.process.streams.ordering.finish_up_to(timeline)
        thread.process.print_pending(link)
        thread.process.start_host_function(link, function, *arguments)

    require(function)
    thread.submit(stream, work)


@served("cuLaunchHostFunc", "cudaLaunchHostFunc_v2")
def cudaLaunchHostFunc(thread: Thread, stream: Stream, function: int, data: int) -> None:
    _call_back(thread, stream, function, data)


@served("cuStreamAddCallback")
def cudaStreamAddCallback(thread: Thread, handle: int, function: int, data: int) -> None:
    stream, process = thread.stream(handle), thread.process
    process.streams.require_live(stream)
    if process.fault:  # unlike a host function, a callback is told of the failure
        process.start_host_function(thread.link, function, handle, process.fault, data)
    else:
        _call_back(thread, stream, function, handle, ErrorCode.SUCCESS, data)
