"""One thread of the program, and the CUDA call that it is in."""

from warpsan.driver.host.link import Link
from warpsan.driver.ordering.happens_before import Clock
from warpsan.driver.ordering.history import Accessor
from warpsan.driver.state.graphs import Work
from warpsan.driver.state.process import Process
from warpsan.driver.state.registry import RegisteredKernel
from warpsan.driver.state.streams import LEGACY_HANDLE, PER_THREAD_HANDLE, Stream
from warpsan.driver.status import CudaError, ErrorCode
from warpsan.model.parties import Party

PRIMARY_CONTEXT = 0xC0DA  # any handle but null


class Thread:
    def __init__(self, process: Process, link: Link) -> None:
        self.process = process
        self.link = link
        self.last_error = ErrorCode.SUCCESS
        self.capture_mode = 0
        self.contexts = [PRIMARY_CONTEXT]  # a stack
        self.function = ""
        self.caller = 0
        self.default_handle = LEGACY_HANDLE  # what stream 0 means in this call
        self.answered = False  # the handler has replied itself, or will later

    def stream(self, handle: int) -> Stream:
        handle, process = handle or self.default_handle, self.process
        if handle == LEGACY_HANDLE:
            return process.streams.legacy
        if handle == PER_THREAD_HANDLE:
            return process.streams.default_of(self.link)
        return process.handles.find(handle, Stream)

    def kernel(
        self, address: int, missing: ErrorCode = ErrorCode.INVALID_DEVICE_FUNCTION
    ) -> RegisteredKernel:
        """The runtime names a kernel by its stub in the host's code, and the driver by a handle."""
        if address in self.process.registry.kernels:
            return self.process.loader.kernel(self.link, address)
        if kernel := self.process.handles.get(address, RegisteredKernel):
            return kernel
        raise CudaError(missing, "it was given no kernel")

    def give(self, result: int, item: object) -> None:
        """Tells the program a new handle for `item`."""
        self.link.put(result, "<Q", self.process.handles.new(item))

    def lasting_string(self, text: bytes) -> int:
        strings = self.process.strings
        if text not in strings:
            strings[text] = self.link.place(text + b"\0")
        return strings[text]

    def site(self) -> Accessor:
        """This call as the writing side of a race."""
        return Accessor(Party(self.function, ()), writes=True, caller=self.caller)

    def submit(self, stream: Stream, work: Work) -> None:
        if stream.capture:
            stream.capture.add(stream, work)
        else:
            self.process.streams.require_live(stream)
            self.process.run(work, self.link, stream.timeline)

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
        """A GPU shows the host printed text and faults only now. The call may not fail after this."""
        process = self.process
        process.finish_host_functions(self.link)
        process.print_pending(self.link)
        if process.fault:
            process.fault_is_known = True
            raise CudaError(process.fault)
        self._finish(clock)

    def _finish(self, clock: Clock) -> None:
        self.process.streams.ordering.finish(clock)
