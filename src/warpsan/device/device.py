"""The simulated device: it loads modules, admits launches, and keeps count of them."""

from math import prod

from warpsan.device.admission import admit
from warpsan.device.launch import Ending, Launch, Outcome
from warpsan.device.launch_check import LaunchCheck
from warpsan.device.memory import Allocated, GlobalMemory
from warpsan.device.module import LoadedKernel, LoadedModule
from warpsan.device.profile import DeviceProfile, profile_of
from warpsan.device.selection import Selection
from warpsan.device.system_calls import Heap
from warpsan.device.transaction import LaunchContext, Transaction
from warpsan.device.worker_pool import worker_pool
from warpsan.engine.library import engine
from warpsan.model.findings import Describe, Progress
from warpsan.model.parties import NearMiss
from warpsan.model.results import Launched, Results
from warpsan.options import Options

MOST_BLOCKS = 2**32 - 1
WORKSPACE_BYTES = 256


class Device:
    def __init__(self, options: Options, results: Results, progress: Progress | None = None) -> None:
        self.options, self.results, self._progress = options, results, progress
        self.memory = GlobalMemory(self.profile.global_bytes)
        self.selection = Selection()
        self._heap = Heap(self.memory)
        self._jobs = options.cores
        self._launches = 0
        worker_pool()  # now, while a program is still preparing its input
        self._explained: dict[object, tuple[NearMiss, ...]] = {}
        self._workspace: Allocated | None = None
        self._replayed: tuple[Options, set[object]] = (options, set())

    @property
    def profile(self) -> DeviceProfile:
        return profile_of(self.options)

    def load(self, ptx: str, name: str) -> LoadedModule:
        if self.options.markers:
            from warpsan.markers import switched

            ptx = switched(ptx, self.options.markers)
        return LoadedModule(ptx, name, self.memory)

    def launch(self, kernel: LoadedKernel, launch: Launch, describe: Describe = lambda one: one) -> Outcome:
        """`describe` adds to each finding what only the caller knows. It may raise `LaunchRefused`."""
        name, profile = kernel.entry.name, self.profile
        launch = admit(profile, kernel.entry, launch, kernel.static_shared_bytes)
        if prod(launch.grid) > MOST_BLOCKS:
            self.results.gap(f"a grid of {prod(launch.grid)} blocks is past the limit of {MOST_BLOCKS}")
            return Outcome(Ending.ABANDONED)
        self._launches += 1
        if self.options.markers is not None:
            self.results.launched.add(Launched(name, kernel.module.text, launch.grid, launch.block))
        launch = launch._replace(checked=self.selection.takes(name, self.options))
        counts = self.results.launches if launch.checked else self.results.unchecked
        counts[name] += 1
        if not launch.checked:
            launch = launch._replace(footprint=launch.footprint and kernel.program.may_signal)

        def tick() -> None:
            if self._progress:
                self._progress(name, transaction.pool.finished_blocks, prod(launch.grid))

        workspace = self._fresh_workspace() if launch.cooperative else 0
        context = LaunchContext(
            self.options, profile, self._jobs, self._heap, self._launches, workspace, tick
        )
        transaction = Transaction(kernel, launch, context)
        if self._replayed[0] is not self.options:  # new options mean a new report
            self._replayed = (self.options, set())
        check = LaunchCheck(transaction, self.results, self._explained, self._replayed[1])
        try:
            with engine():
                return check.run()
        finally:
            for finding in check.findings:
                self.results.add(describe(finding))

    def _fresh_workspace(self) -> int:
        """Cooperative groups keep their grid barrier here."""
        self._workspace = self._workspace or self.memory.allocate(WORKSPACE_BYTES)
        self.memory.fill(self._workspace.address, 0, WORKSPACE_BYTES)
        return self._workspace.address
