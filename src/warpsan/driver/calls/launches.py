"""Kernel launches."""

from functools import partial
from math import prod
from typing import NamedTuple

from warpsan.device import profile
from warpsan.device.launch import DEPENDENCY_WAIT, Ending, Launch, Outcome
from warpsan.driver.calls.configuration import Configuration, read_configuration
from warpsan.driver.calls.table import alias, served
from warpsan.driver.ordering.happens_before import Overlap, Timeline, Touch
from warpsan.driver.ordering.history import Accessor, lowest_address
from warpsan.driver.ordering.same_values import Stored
from warpsan.driver.state.allocations import HOST_KINDS
from warpsan.driver.state.process import Process, Thread
from warpsan.driver.state.registry import RegisteredKernel
from warpsan.driver.status import CudaError, ErrorCode, Stop, describe
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.options import Dim3

_BUFFER, _BUFFER_SIZE = 1, 2  # keys in a launch's `extra`
_FAULTS = {
    Ending.TRAPPED: ErrorCode.LAUNCH_FAILURE,
    Ending.ASSERTED: ErrorCode.ASSERT,
    Ending.FAULTED: ErrorCode.MISALIGNED_ADDRESS,
}


class _Job(NamedTuple):
    function: RegisteredKernel
    launch: Launch
    programmatic: bool

    def run(self, thread: Thread, timeline: Timeline) -> None:
        process = thread.process
        is_watched = self.programmatic or process.may_overlap(timeline, kernel=True)
        stored = Stored(process.device.memory, process.streams.ordering, timeline)
        outcome = process.device.launch(
            self.function.kernel,
            self.launch._replace(footprint=is_watched),
            partial(self._described, process),
        )
        process.unprinted += [
            item for item in (("stdout", outcome.output), ("stderr", outcome.errors)) if item[1]
        ]
        if is_watched:
            accesses = self._accesses(outcome)
            compared = accesses if outcome.checked else []
            process.perform(timeline, compared, self._words(), beside=self._overlap(outcome), stored=stored)
            if any(_signals_the_host(process, access) for access in accesses):
                process.streams.ordering.finish_up_to(timeline)
        else:
            process.perform(timeline, None, {})
        if outcome.ending in (Ending.HUNG, Ending.ABANDONED):
            raise Stop
        process.fault = _FAULTS.get(outcome.ending, ErrorCode.SUCCESS)

    def _described(self, process: Process, finding: Finding) -> Finding:
        """The host stands still during a launch, though beside a GPU it could set a pinned flag."""
        memory, allocations = finding.memory, process.allocations
        if (
            not isinstance(finding.cause, causes.EndlessWait)
            or not memory
            or memory.space != "global"
            or memory.variable
        ):
            return finding
        pinned = [region for region, kind, _ in allocations.live.values() if kind in HOST_KINDS]
        if memory.parameter is None:
            is_pinned = any(region.size == memory.size for region in pinned)
        else:
            is_pinned = allocations.memory.find(self._words().get(memory.parameter, 0)) in pinned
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
        for party, size, strong, before_wait, pages in outcome.footprint:
            if party.opcode == DEPENDENCY_WAIT:
                continue
            site = Accessor(
                party._replace(kernel=entry.name), party.action != "read", size, strong, 0, entry.frame
            )
            accesses.append(Touch(site, pages, before_wait or not waits))
        return accesses

    def _words(self) -> dict[int, int]:
        return {
            position: int.from_bytes(
                self.launch.parameters[parameter.offset : parameter.offset + 8], "little"
            )
            for position, parameter in enumerate(self.function.entry.parameters)
            if parameter.size == 8
        }


def _signals_the_host(process: Process, access: Touch) -> bool:
    """A host that polls a pinned flag has synchronised, and no call shows it."""
    if not (access.site.strong and access.site.writes and access.pages):
        return False
    region = process.allocations.memory.find(lowest_address(access.pages))
    return region is not None and process.allocations.kind_of(region) in HOST_KINDS


def launch_kernel(
    thread: Thread, address: int, configuration: Configuration, arguments: int, extra: int = 0
) -> None:
    launch, stream, cluster, programmatic = configuration
    process = thread.process
    try:
        function = process.loader.function(thread, address, ErrorCode.INVALID_RESOURCE_HANDLE)
        launch = launch._replace(cluster=function.cluster(launch.grid, cluster))
        _validate(function, launch, process.options.multiprocessors)
        is_packed = extra and not arguments
        parameters = (
            _packed(thread, function, extra) if is_packed else _parameters(thread, function, arguments)
        )
        launch = launch._replace(parameters=parameters)
        thread.submit(thread.stream(stream), _Job(function, launch, programmatic).run)
    except CudaError as error:
        name = describe("cudaGetErrorName", error.status).decode()
        process.results.gap(f"a launch did not run ({name})" + (f": {error.reason}" if error.reason else ""))
        raise CudaError(error.status) from None


def _validate(function: RegisteredKernel, launch: Launch, multiprocessors: int) -> None:
    entry, where = function.entry, function.where
    shared_bytes = function.kernel.static_shared_bytes + launch.shared_bytes
    if reason := profile.launch_error(entry, launch.grid, launch.block, shared_bytes):
        raise CudaError(ErrorCode.INVALID_VALUE, reason + where)
    if launch.shared_bytes > (limit := function.max_dynamic_shared_bytes):
        raise CudaError(
            ErrorCode.INVALID_VALUE,
            f"it asks for {launch.shared_bytes} bytes of dynamic shared memory, and the limit is {limit} "
            f"until cudaFuncSetAttribute raises it{where}",
        )
    if launch.cooperative:
        capacity = multiprocessors * function.blocks_per_multiprocessor(
            prod(launch.block), launch.shared_bytes
        )
        if (blocks := prod(launch.grid)) > capacity:
            reason = f"the cooperative grid has {blocks} blocks, and {capacity} fit on the device{where}"
            raise CudaError(ErrorCode.COOPERATIVE_LAUNCH_TOO_LARGE, reason)


def _parameters(thread: Thread, function: RegisteredKernel, arguments: int) -> bytes:
    parameters = function.entry.parameters
    values = thread.link.read_through(arguments, [parameter.size for parameter in parameters])
    packed, taken = b"", 0
    for parameter in parameters:
        packed = packed.ljust(parameter.offset, b"\0") + values[taken : taken + parameter.size]
        taken += parameter.size
    return packed


def _packed(thread: Thread, function: RegisteredKernel, extra: int) -> bytes:
    """`extra` lists keys and values, which give the parameters as one buffer."""
    values = {}
    while key := thread.link.get(extra, "<Q")[0]:
        (values[key],) = thread.link.get(extra + 8, "<Q")
        extra += 16
    needed = max((parameter.offset + parameter.size for parameter in function.entry.parameters), default=0)
    if needed and thread.link.get(values.get(_BUFFER_SIZE, 0), "<Q")[0] < needed:
        raise CudaError(
            ErrorCode.INVALID_VALUE, f"the kernel's parameters take {needed} bytes{function.where}"
        )
    return thread.link.read(values.get(_BUFFER, 0), needed) if needed else b""


@served
def cudaLaunchKernel(
    thread: Thread, address: int, grid: Dim3, block: Dim3, arguments: int, shared_bytes: int, stream: int
) -> None:
    cooperative = thread.function == "cudaLaunchCooperativeKernel"
    launch = Launch(grid, block, b"", shared_bytes, cooperative)
    launch_kernel(thread, address, Configuration(launch, stream), arguments)


alias(cudaLaunchKernel, "__cudaLaunchKernel", "cudaLaunchCooperativeKernel")


@served
def cudaLaunchKernelExC(thread: Thread, configuration: int, address: int, arguments: int) -> None:
    launch_kernel(thread, address, read_configuration(thread.link, configuration), arguments)


@served
def __warpsanUnconfigured(thread: Thread) -> None:
    reason = "a kernel was called like a function, without <<<...>>>"
    thread.process.results.gap(f"a launch did not run (cudaErrorMissingConfiguration): {reason}")
    raise CudaError(ErrorCode.MISSING_CONFIGURATION)
