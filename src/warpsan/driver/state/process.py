"""What the checker keeps for each process of the program, and for each of its threads."""

import os
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from warpsan.device.selection import Selection
from warpsan.driver.host.closed_libraries import Diversions
from warpsan.driver.host.link import Link
from warpsan.driver.host.mappings import imported_functions
from warpsan.driver.ordering.happens_before import Clock, Overlap, Timeline, Touch
from warpsan.driver.ordering.history import Accessor
from warpsan.driver.ordering.same_values import Stored
from warpsan.driver.remote.callback_thread import CallbackThread
from warpsan.driver.remote.scheduler import Rank, Turns
from warpsan.driver.state.allocations import Allocations, Kind
from warpsan.driver.state.graphs import Work
from warpsan.driver.state.registry import Loader, Registry
from warpsan.driver.state.streams import LEGACY_HANDLE, PER_THREAD_HANDLE, Stream, Streams
from warpsan.driver.status import CudaError, ErrorCode
from warpsan.model.parties import Party
from warpsan.model.results import Results
from warpsan.options import Options

if TYPE_CHECKING:
    from warpsan.device.device import Device
    from warpsan.driver.ordering.races import Reporter
    from warpsan.driver.remote.server import Server


PRIMARY_CONTEXT = 0xC0DA  # any handle but null

_MAX_REMARKS = 20
_NON_BLOCKING_MAKERS = {
    "cudaStreamCreateWithFlags",
    "cudaStreamCreateWithPriority",
    "cuStreamCreate",
    "cuStreamCreateWithPriority",
}
_PROGRAMMATIC_LAUNCHERS = {
    "cudaLaunchKernelExC",
    "cudaLaunchKernelExC_ptsz",
    "cuLaunchKernelEx",
    "cuLaunchKernelEx_ptsz",
}
_UNRECORDED = (
    "work may overlap earlier work whose accesses were not recorded, because the code that "
    "makes this possible was loaded later"
)


class Process:
    def __init__(self, server: "Server", pid: int, registry: Registry) -> None:
        self.options: Options = server.options
        self.results: Results = server.results
        self.pid = pid
        self.registry = registry
        self.worker = CallbackThread(server)
        self.turns = Turns(pid)
        self.strings: dict[bytes, int] = {}  # copies in the program's memory
        self.unprinted: list[tuple[str, bytes]] = []
        self.is_stopped = False
        self.diversions = Diversions()
        self._progress = server.progress
        self._selection = Selection()
        self.reset(None)

    def reset(self, thread: "Thread | None") -> None:
        """Starts again with a new device. `thread` is None if the program's memory is to be left alone."""
        if "allocations" in vars(self):
            for address, (_, kind, _) in list(self.allocations.live.items()):
                self.allocations.free(None if kind is Kind.MANAGED_VARIABLE else thread, address)
            del self.allocations
        vars(self).pop("device", None)
        self.loader = Loader(self.registry)
        self.streams: Streams = Streams()
        self.settings: dict[object, int] = {}  # values that are kept only to be read back
        self.fault = ErrorCode.SUCCESS  # of a kernel; nothing more runs after one
        self.fault_is_known = False  # to the host, so that every later call fails with it

    @cached_property
    def device(self) -> "Device":
        from warpsan.device.device import Device

        device = Device(self.options, self.results, self._progress)
        device.selection = self._selection  # the count of launches outlasts a reset
        return device

    @cached_property
    def allocations(self) -> Allocations:
        return Allocations(self.device.memory)

    @cached_property
    def name(self) -> str:
        return os.path.basename(os.path.realpath(f"/proc/{self.pid}/exe"))

    @cached_property
    def command(self) -> str:
        with suppress(OSError), open(f"/proc/{self.pid}/cmdline", encoding="utf-8", errors="replace") as file:
            program, *arguments = file.read().removesuffix("\0").split("\0")
            return " ".join([os.path.basename(program), *arguments])
        return ""

    @property
    def architecture(self) -> int:
        return int("".join(filter(str.isdigit, self.options.nvidia_arch)) or 0)

    @cached_property
    def _reporter(self) -> "Reporter":
        from warpsan.driver.ordering.races import Reporter

        return Reporter(self.results, self.pid)

    @cached_property
    def _imports(self) -> set[str]:
        return imported_functions(self.pid, "libcuda") or _NON_BLOCKING_MAKERS | _PROGRAMMATIC_LAUNCHERS

    @cached_property
    def cuda_12_imports(self) -> set[str]:
        """Some functions gained an argument in CUDA 13 and kept their names."""
        return imported_functions(self.pid, "libcudart.so.12")

    def may_overlap(self, timeline: Timeline, *, kernel: bool) -> bool:
        """Whether other work, even if it is issued later, could run beside an operation on this stream."""
        return (
            timeline is not self.streams.legacy.timeline
            or self.streams.any_non_blocking
            or not self._imports.isdisjoint(_NON_BLOCKING_MAKERS)
            or (kernel and not self._imports.isdisjoint(_PROGRAMMATIC_LAUNCHERS))
        )

    def perform(
        self,
        timeline: Timeline,
        accesses: list[Touch] | None,
        arguments: dict[int, int] | None = None,
        *,
        beside: Overlap = Overlap.NONE,
        stored: Stored | None = None,
    ) -> None:
        """Orders an operation and reports its races. Only a kernel has `arguments`."""
        ordering = self.streams.ordering
        is_kernel = arguments is not None
        for conflict in ordering.perform(timeline, accesses, kernel=is_kernel, beside=beside):
            same_value = stored is not None and stored.is_unchanged_by(conflict)
            self._reporter.report(conflict, timeline, self.device.memory, arguments or {}, same_value)
        if ordering.incomplete:
            self.results.gap(_UNRECORDED)

    def remark(self, text: str) -> None:
        if text not in self.results.remarks and len(self.results.remarks) < _MAX_REMARKS:
            self.results.remarks.append(text)


class Thread:
    """One thread of the program, and the call that it is in."""

    def __init__(self, process: Process, link: Link, addresses: dict[str, int]) -> None:
        self.process = process
        self.link = link
        self.addresses = addresses  # as the library that opened this link sees them
        self.last_error = ErrorCode.SUCCESS
        self.capture_mode = 0
        self.contexts = [PRIMARY_CONTEXT]  # a stack
        self.function = ""
        self.caller = 0
        self.default_handle = LEGACY_HANDLE  # what stream 0 means in this call
        self.answered = False  # the handler has replied itself, or will later
        self.task = 0  # its number in /proc
        self._awaited: list[Clock] = []

    def stream(self, handle: int) -> Stream:
        handle, streams = handle or self.default_handle, self.process.streams
        if handle == LEGACY_HANDLE:
            return streams.legacy
        return streams.default_of(self) if handle == PER_THREAD_HANDLE else streams.find(handle, Stream)

    def site(self, *, writes: bool) -> Accessor:
        """This call as one side of a race."""
        return Accessor(Party(self.function, ()), writes, caller=self.caller)

    def announce(self, kernel: str) -> None:
        """Called before each launch through the driver."""

    def submit(self, stream: Stream, work: Work) -> None:
        if stream.capture:
            stream.capture.add(stream, work)
        else:
            self.process.streams.require_live(stream)
            self.run(work, stream.timeline)

    def run(self, work: Work, timeline: Timeline) -> None:
        process = self.process
        process.worker.settle(self)
        if not process.fault:
            process.allocations.untouched.define_touched_pages()
            fetched = process.allocations.fetch_ragged_ends(self.link)
            work(self, timeline)
            process.allocations.return_ragged_ends(self.link, fetched)

    def synchronise(self, stream: Stream | None = None) -> None:
        """Waits for a stream, or for the whole device."""
        streams = self.process.streams
        if stream:
            streams.require_live(stream)
            self.wait_for(streams.ordering.clock(stream.timeline))
        elif streams.captures:
            raise streams.captures[0].refuse(ErrorCode.CAPTURE_UNSUPPORTED)
        else:
            self.wait_for(streams.ordering.everything())

    def wait_for(self, clock: Clock) -> None:
        """The call may not fail after this."""
        self._catch_up()
        if self.process.turns.in_force:
            self._awaited.append(clock)
            self.answered = True
            self.process.turns.add(self, Rank.RETURN, partial(self._return, self.process.streams))
        else:
            self.process.streams.ordering.finish(clock)

    def _return(self, streams: Streams) -> None:
        while self._awaited:
            streams.ordering.finish(self._awaited.pop())
        self.link.finish(ErrorCode.SUCCESS)

    def _catch_up(self) -> None:
        """Lets the host see what a GPU shows it only on synchronising: printed text and faults."""
        process = self.process
        process.worker.settle(self)
        self.print_pending()
        if process.fault:
            process.fault_is_known = True
            raise CudaError(process.fault)

    def print_pending(self) -> None:
        """Goes through the program's own FILE objects, to keep its order with what they have buffered."""
        addresses = self.addresses
        unprinted, self.process.unprinted = self.process.unprinted, []
        for file, text in unprinted:
            buffer = self.place(text)
            self.link.call_quietly(addresses["fwrite"], buffer, 1, len(text), addresses[file])
            self.link.call_quietly(addresses["fflush"], addresses[file])
            self.link.call_quietly(addresses["free"], buffer)

    def place(self, data: bytes) -> int:
        """Copies `data` on to the program's heap."""
        address = self.link.call(self.addresses["malloc"], len(data))
        self.link.write(address, data)
        return address

    def lasting_string(self, text: bytes) -> int:
        strings = self.process.strings
        if text not in strings:
            strings[text] = self.place(text + b"\0")
        return strings[text]

    def read_string(self, address: int) -> str:
        return self.link.read(address, self.link.call(self.addresses["strlen"], address)).decode()
