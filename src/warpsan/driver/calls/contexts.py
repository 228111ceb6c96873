"""The driver's contexts."""

from warpsan.driver.calls.table import alias, always_served, constant, served, succeed
from warpsan.driver.state.thread import PRIMARY_CONTEXT, Thread

alias(succeed, "cuCtxSetCacheConfig", "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxSetFlags", "cuInit")
constant("<Q", PRIMARY_CONTEXT, "cuDevicePrimaryCtxRetain")


@always_served()
def cuCtxCreate(thread: Thread, result: int) -> None:
    """All of a process's contexts share its memory and its default stream."""
    cuCtxPushCurrent(thread, thread.process.handles.new(None))
    cuCtxGetCurrent(thread, result)


@always_served()
def cuCtxDestroy(thread: Thread, context: int) -> None:
    thread.contexts = [each for each in thread.contexts if each != context]
    thread.process.print_pending(thread.link)


@always_served()
def cuCtxGetCurrent(thread: Thread, result: int) -> None:
    thread.link.put(result, "<Q", *thread.contexts[-1:] or [0])


@always_served()
def cuCtxSetCurrent(thread: Thread, context: int) -> None:
    thread.contexts[-1:] = [context] if context else []


@always_served()
def cuCtxPushCurrent(thread: Thread, context: int) -> None:
    thread.contexts.append(context)


@always_served()
def cuCtxPopCurrent(thread: Thread, result: int) -> None:
    if result:
        cuCtxGetCurrent(thread, result)
    cuCtxSetCurrent(thread, 0)


@served()
def cuStreamGetCtx(thread: Thread, _: int, result: int, green: int) -> None:
    cuCtxGetCurrent(thread, result)
    if thread.function.endswith("_v2"):
        thread.link.put_optional(green, "<Q", 0)


@served()
def cuStreamGetGreenCtx(thread: Thread, _: int, result: int) -> None:
    thread.link.put(result, "<Q", 0)
