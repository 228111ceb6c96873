"""Kernel launches."""

from struct import iter_unpack
from typing import NamedTuple

from warpsan.device.launch import DEPENDENCY_WAIT, UNSTATED, Ending, Launch, Outcome, packed_parameters
from warpsan.driver.calls.errors import error_text
from warpsan.driver.calls.table import Int32, served
from warpsan.driver.host.link import Link
from warpsan.driver.ordering.happens_before import Overlap, Timeline, Touch
from warpsan.driver.ordering.history import Accessor, lowest_address
from warpsan.driver.ordering.same_values import StoredValues
from warpsan.driver.state.allocations import HOST_KINDS
from warpsan.driver.state.process import Process
from warpsan.driver.state.registry import RegisteredKernel
from warpsan.driver.state.streams import Stream
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import CudaError, ErrorCode, Stop, require
from warpsan.errors import Unsupported
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.options import Dim3

_BUFFER, _BUFFER_SIZE = 1, 2  # keys in a launch's `extra`
# `cudaLaunchAttributeID`
_COOPERATIVE, _CLUSTER_SIZE, _PROGRAMMATIC = 2, 4, 6
_UNSUPPORTED_ATTRIBUTES = {
    7: "cudaLaunchAttributeProgrammaticEvent",
    12: "cudaLaunchAttributeLaunchCompletionEvent",
}
_ATTRIBUTE_LAYOUT, _ATTRIBUTE_BYTES = "<i4x3I52x", 72
_FAULTS = {
    Ending.TRAPPED: ErrorCode.LAUNCH_FAILURE,
    Ending.ASSERTED: ErrorCode.ASSERT,
    Ending.FAULTED: ErrorCode.MISALIGNED_ADDRESS,
}


class _KernelWork(NamedTuple):
    process: Process
    function: RegisteredKernel
    launch: Launch
    programmatic: bool

    def run(self, link: Link, timeline: Timeline) -> None:
        process = self.process
        is_watched = self.programmatic or process.may_overlap(timeline, kernel=True)
        stored = StoredValues(process.device.memory, process.streams.ordering, timeline)
        process.announce(self.function.entry.name)
        launch = self.launch._replace(footprint=is_watched)
        outcome = process.device.launch(self.function.kernel, launch, self._described)
        process.output += outcome.output
        process.errors += outcome.errors
        if is_watched:
            accesses = self._accesses(outcome)
            compared = accesses if outcome.checked else []
            pointers = launch.pointers(self.function.entry)
            process.perform(timeline, compared, pointers, beside=self._overlap(outcome), stored=stored)
            if any(_signals_the_host(process, access) for access in accesses):
                process.streams.ordering.finish_up_to(timeline)
        else:
            process.perform(timeline, None, {})
        if outcome.ending in (Ending.HUNG, Ending.ABANDONED):
            raise Stop
        process.fault = _FAULTS.get(outcome.ending, ErrorCode.SUCCESS)

    def _described(self, finding: Finding) -> Finding:
        """The host stands still during a launch, though beside a GPU it could set a pinned flag."""
        memory, allocations = finding.memory, self.process.allocations
        is_wait = isinstance(finding.cause, causes.EndlessWait)
        if not (is_wait and memory and memory.space == "global") or memory.variable:
            return finding
        if memory.parameter is None:
            kinds = [one.kind for one in allocations.live.values() if one.region.size == memory.size]
            is_pinned = any(kind in HOST_KINDS for kind in kinds)
        else:
            pointer = self.launch.pointers(self.function.entry).get(memory.parameter, 0)
            is_pinned = allocations.kind_at(pointer) in HOST_KINDS
        reason = "a kernel waits for pinned memory, which the host cannot write while it runs here"
        return finding._replace(unmodelled=reason) if is_pinned else finding

    def _overlap(self, outcome: Outcome) -> Overlap:
        if not self.programmatic:
            return Overlap.NONE
        waits_first = any(touch.party.opcode == DEPENDENCY_WAIT for touch in outcome.footprint)
        return Overlap.UNTIL_TRIGGER if waits_first else Overlap.PAST_TRIGGER

    def _accesses(self, outcome: Outcome) -> list[Touch]:
        entry, waits = self.function.entry, self.function.kernel.waits_for_dependency
        accesses = []
        for party, size, scope, before_wait, pages in outcome.footprint:
            if party.opcode == DEPENDENCY_WAIT:
                continue
            site = Accessor(party, party.action != "read", size, scope, 0, entry.frame)
            accesses.append(Touch(site, pages, before_wait or not waits))
        return accesses


def _signals_the_host(process: Process, access: Touch) -> bool:
    """A host that polls a pinned flag has synchronised, and no call shows it."""
    is_flag = access.site.spans_device and access.site.writes and bool(access.pages)
    return is_flag and process.allocations.kind_at(lowest_address(access.pages)) in HOST_KINDS


def _packed(thread: Thread, function: RegisteredKernel, extra: int) -> bytes:
    """`extra` lists keys and values, which give the parameters as one buffer."""
    values = {}
    while key := thread.link.get(extra, "<Q")[0]:
        (values[key],) = thread.link.get(extra + 8, "<Q")
        extra += 16
    needed = max((parameter.offset + parameter.size for parameter in function.entry.parameters), default=0)
    if not needed:
        return b""
    (size,) = thread.link.get(values.get(_BUFFER_SIZE, 0), "<Q")
    require(size >= needed, f"the kernel's parameters take {needed} bytes{function.where}")
    return thread.link.read(values.get(_BUFFER, 0), needed)


def launch_kernel(
    thread: Thread, address: int, launch: Launch, stream: Stream | int, arguments: int, extra: int = 0,
    *, programmatic: bool = False,
) -> None:  # fmt: skip
    """It looks up the kernel and the stream itself, so that a bad one is a launch that did not run."""
    try:
        function = thread.kernel(address, ErrorCode.INVALID_RESOURCE_HANDLE)
        launch = function.admit(launch)
        if extra and not arguments:
            parameters = _packed(thread, function, extra)
        else:
            sizes = [parameter.size for parameter in function.entry.parameters]
            parameters = packed_parameters(function.entry, thread.link.read_through(arguments, sizes))
        work = _KernelWork(thread.process, function, launch._replace(parameters=parameters), programmatic)
        thread.submit(thread.stream(stream) if isinstance(stream, int) else stream, work.run)
    except CudaError as error:
        raise _not_run(thread, error.status, error.reason) from None


def _not_run(thread: Thread, status: ErrorCode, reason: str) -> CudaError:
    thread.process.results.gap(
        f"a launch did not run ({error_text(status).decode()})" + (reason and f": {reason}")
    )
    return CudaError(status)


class LaunchConfig(NamedTuple):
    launch: Launch  # with no parameters yet
    stream: int
    programmatic: bool


def read_configuration(link: Link, address: int, layout: str = "<6I3QI") -> LaunchConfig:
    """A `cudaLaunchConfig_t`."""
    x, y, z, across, down, deep, shared_bytes, stream, listed, count = link.get(address, layout)
    packed = link.read(listed, count * _ATTRIBUTE_BYTES) if count else b""
    attributes = {row[0]: row[1:] for row in iter_unpack(_ATTRIBUTE_LAYOUT, packed)}
    for kind in attributes.keys() & _UNSUPPORTED_ATTRIBUTES.keys():
        raise Unsupported(f"a launch has {_UNSUPPORTED_ATTRIBUTES[kind]}, which warpsan does not support")
    cooperative, programmatic = (bool(attributes.get(kind, [0])[0]) for kind in (_COOPERATIVE, _PROGRAMMATIC))
    cluster = attributes.get(_CLUSTER_SIZE, UNSTATED)
    launch = Launch((x, y, z), (across, down, deep), b"", shared_bytes, cooperative, cluster)
    return LaunchConfig(launch, stream, programmatic)


@served("__cudaLaunchKernel", "cudaLaunchCooperativeKernel")
def cudaLaunchKernel(
    thread: Thread, address: int, grid: Dim3, block: Dim3, arguments: int, shared_bytes: int, stream: int
) -> None:
    launch = Launch(grid, block, b"", shared_bytes, "Cooperative" in thread.function)
    launch_kernel(thread, address, launch, stream, arguments)


@served("cuLaunchCooperativeKernel")
def cuLaunchKernel(
    thread: Thread, handle: int, grid_x: Int32, grid_y: Int32, grid_z: Int32, x: Int32, y: Int32, z: Int32,
    shared_bytes: Int32, stream: int, arguments: int, extra: int,
) -> None:  # fmt: skip
    launch = Launch((grid_x, grid_y, grid_z), (x, y, z), b"", shared_bytes, "Cooperative" in thread.function)
    launch_kernel(thread, handle, launch, stream, arguments, 0 if launch.cooperative else extra)


@served()
def cudaLaunchKernelExC(thread: Thread, configuration: int, address: int, arguments: int) -> None:
    launch, stream, programmatic = read_configuration(thread.link, configuration)
    launch_kernel(thread, address, launch, stream, arguments, programmatic=programmatic)


@served()
def cuLaunchKernelEx(thread: Thread, configuration: int, handle: int, arguments: int, extra: int) -> None:
    # It is laid out as the runtime's is, except that the shared size has 32 bits and then padding.
    launch, stream, programmatic = read_configuration(thread.link, configuration, "<7I4x2QI")
    launch_kernel(thread, handle, launch, stream, arguments, extra, programmatic=programmatic)


@served()
def __warpsanUnconfigured(thread: Thread) -> None:
    reason = "a kernel was called like a function, without <<<...>>>"
    raise _not_run(thread, ErrorCode.MISSING_CONFIGURATION, reason)
