"""What the checker keeps for each process of the program."""

import os
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from warpsan.device.profile import DeviceProfile, profile_of
from warpsan.device.selection import Selection
from warpsan.driver.host.closed_libraries import Diversions
from warpsan.driver.host.link import Link
from warpsan.driver.host.mappings import imported_functions, source_of
from warpsan.driver.ordering.happens_before import Overlap, Timeline, Touch
from warpsan.driver.ordering.same_values import StoredValues
from warpsan.driver.state.allocations import Allocations, MemoryKind
from warpsan.driver.state.graphs import Work
from warpsan.driver.state.handles import Handles
from warpsan.driver.state.registry import Loader, Registry, linked, with_driver_functions
from warpsan.driver.state.streams import Streams
from warpsan.driver.status import ErrorCode
from warpsan.model.findings import Circumstance, Progress
from warpsan.model.results import Results
from warpsan.options import Options

if TYPE_CHECKING:  # these load once a process has a kernel, while it prepares its input
    from warpsan.device.device import Device
    from warpsan.device.module import LoadedModule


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
    def __init__(
        self, options: Options, results: Results, progress: Progress | None, pid: int, registry: Registry
    ) -> None:
        self.options, self.results, self._progress = options, results, progress
        self.pid = pid
        self.registry = registry
        self.strings: dict[bytes, int] = {}  # copies in the program's memory
        self.output, self.errors = bytearray(), bytearray()  # what kernels have printed, and the host not yet
        self.diversions = Diversions(pid)
        self._selection = Selection()
        self._source_of = cache(partial(source_of, pid))
        self.reset(None)

    def reset(self, link: Link | None) -> None:
        """Starts again with a new device. `link` is None if the program's memory is to be left alone."""
        if "allocations" in vars(self):
            for address, (_, kind, _) in list(self.allocations.live.items()):
                self.allocations.free(None if kind is MemoryKind.MANAGED_VARIABLE else link, address)
        for name in ("loader", "allocations", "device"):
            vars(self).pop(name, None)
        self.streams = Streams()
        self.handles = Handles()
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
    def loader(self) -> Loader:
        return Loader(self.registry, self.name, self.device, self.allocations, self.load)

    @property
    def profile(self) -> DeviceProfile:
        return profile_of(self.options)

    @cached_property
    def name(self) -> str:
        return os.path.basename(os.path.realpath(f"/proc/{self.pid}/exe"))

    @cached_property
    def command(self) -> str:
        with suppress(OSError), open(f"/proc/{self.pid}/cmdline", encoding="utf-8", errors="replace") as file:
            program, *arguments = file.read().removesuffix("\0").split("\0")
            return " ".join([os.path.basename(program), *arguments])
        return ""

    @cached_property
    def _imports(self) -> set[str]:
        return imported_functions(self.pid, "libcuda") or _NON_BLOCKING_MAKERS | _PROGRAMMATIC_LAUNCHERS

    @cached_property
    def cuda_12_imports(self) -> set[str]:
        """Some functions gained an argument in CUDA 13 and kept their names."""
        return imported_functions(self.pid, "libcudart.so.12")

    def load(self, texts: list[str]) -> "LoadedModule":
        if not any(".loc" in text.replace(".local", "") for text in texts if ".entry" in text):
            self.remark(f"{self.name} has no line information; rebuild it with -lineinfo")
        return self.device.load(linked(with_driver_functions(texts)), f"{self.name}.ptx")

    def unload(self, binary: int) -> None:
        if "loader" in vars(self):
            self.loader.unload(binary)

    def announce(self, kernel: str) -> None:
        """Called before each launch."""

    def start_host_function(self, link: Link, function: int, *arguments: int) -> None:
        """Here it runs at once, on the thread that queued it."""
        link.call(function, *arguments)

    def finish_host_functions(self, link: Link) -> None:
        """Called before any work is done or waited for."""

    def run(self, work: Work, link: Link, timeline: Timeline) -> None:
        self.finish_host_functions(link)
        if not self.fault:
            self.allocations.untouched.define_touched_pages()
            fetched = self.allocations.fetch_partial_pages(link)
            work(link, timeline)
            self.allocations.return_partial_pages(link, fetched)

    def print_pending(self, link: Link) -> None:
        if self.output or self.errors:
            output, errors, self.output, self.errors = self.output, self.errors, bytearray(), bytearray()
            link.print(bytes(output), bytes(errors))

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
        stored: StoredValues | None = None,
    ) -> None:
        """Orders an operation and reports its races. Only a kernel has `arguments`."""
        ordering = self.streams.ordering
        is_kernel = arguments is not None
        for conflict in ordering.perform(timeline, accesses, kernel=is_kernel, beside=beside):
            from warpsan.driver.ordering.races import finding_of

            finding = finding_of(conflict, timeline, self.device.memory, arguments or {}, self._source_of)
            same_value = stored is not None and stored.is_unchanged_by(conflict)
            self.results.add(finding.given(Circumstance.EQUAL_VALUES, same_value))
        if ordering.incomplete:
            self.results.gap(_UNRECORDED)

    def remark(self, text: str) -> None:
        if text not in self.results.remarks and len(self.results.remarks) < _MAX_REMARKS:
            self.results.remarks.append(text)
