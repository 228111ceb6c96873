"""This process's device, on which every framework's hook launches. Importing it costs next to nothing."""

import os
import sys
from _thread import RLock
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

from warpsan.errors import BadInput, Unsupported
from warpsan.findings import Finding, Frame, Origin, Results
from warpsan.options import Options

if TYPE_CHECKING:
    from warpsan.device.device import Device
    from warpsan.device.launch import Launch, Outcome
    from warpsan.device.module import LoadedKernel, LoadedModule
    from warpsan.frameworks.arrays import HostArray, HostArrays

Describe = Callable[[Finding], Finding | None]  # None drops it


class LaunchError(RuntimeError):
    """Raised in the program where a kernel did not run to its end. The report says why."""


class _News(Results):
    """Remembers every finding, so that the device explains each once, and hands on only what is new."""

    def __init__(self) -> None:
        super().__init__()
        self._added: list[Finding] = []

    def add(self, finding: Finding) -> None:
        known = self.findings.setdefault(self.key(finding), finding)
        self._added.append(finding._replace(near_misses=finding.near_misses or known.near_misses))

    @property
    def is_pending(self) -> bool:
        return any((self._added, self.launches, self.unchecked, self.gaps, self.remarks, self.failures))

    def take(self, describe: Describe) -> Results:
        news = Results()
        for name in vars(news).keys() - {"findings"}:
            vars(news)[name], vars(self)[name] = vars(self)[name], vars(news)[name]
        added, self._added = self._added, []
        folded = Results()  # the first of a fold is its surest and widest example, so only it is judged
        for finding in added:
            if self.key(finding) in self.findings:  # one may be withdrawn
                folded.add(finding)
        for finding in filter(None, map(describe, folded.findings.values())):
            news.add(_with_arrays(finding, describe))
        return news


def _with_arrays(finding: Finding, describe: Describe) -> Finding:
    """Names the outputs that a replay changed as the framework would, were the finding about them."""
    if finding.confirmation is None:
        return finding
    changes = []
    for change in finding.confirmation.changes:
        described = describe(finding._replace(memory=change.memory, confirmation=None))
        changes.append(
            change._replace(array=described.origin.array if described and described.origin else None)
        )
    return finding._replace(confirmation=finding.confirmation._replace(changes=tuple(changes)))


class Session:
    def __init__(self) -> None:
        self.options = Options()
        self.sink: Callable[[Results], None] = lambda news: None
        self.announce: Callable[[str], None] = lambda kernel: None  # told of each launch before it starts
        self.lock = RLock()  # the device runs one launch at a time
        self.news = _News()
        self.standing_gaps: list[str] = []  # why any launch from now on might be missed

    def configure(self, options: Options, sink: Callable[[Results], None]) -> None:
        self.options, self.sink = options, sink
        if "device" in vars(self):
            self.device.options = options

    @property
    def capability(self) -> int:
        """Such as 90."""
        return int(self.options.arch.removeprefix("sm_").rstrip("af"))

    @cached_property
    def device(self) -> "Device":
        from warpsan.device.device import Device

        return Device(self.options, self.news)

    @cached_property
    def arrays(self) -> "HostArrays":
        from warpsan.frameworks.arrays import HostArrays

        return HostArrays(self.device.memory)

    def gap(self, reason: str) -> None:
        news = Results()
        news.gap(reason)
        self.sink(news)

    def standing_gap(self, reason: str) -> None:
        self.standing_gaps.append(reason)
        self.gap(reason)

    @contextmanager
    def diverted(self, options: Options, results: Results) -> Iterator[None]:
        """For a while, what launches show goes to `results` alone."""
        before, announce = (self.options, self.sink), self.announce
        self.configure(options, results.merge)
        self.announce = lambda kernel: None
        try:
            yield
        finally:
            self.configure(*before)
            self.announce = announce

    def remark(self, text: str) -> None:
        news = Results()
        news.remarks.append(text)
        self.sink(news)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Whatever stops a check is recorded before the program, which may catch it, hears of it."""
        with self.lock:
            try:
                yield
            except LaunchError:
                raise
            except Exception as error:
                expected = isinstance(error, Unsupported | BadInput)
                reason = str(error) if expected else f"a launch failed ({type(error).__name__}: {error})"
                self.gap(reason)
                raise LaunchError(f"warpsan: {reason}") from (None if expected else error)

    def load(self, ptx: str, name: str) -> "LoadedModule":
        """`name` stands for the file in reports, where the PTX has no line information."""
        with self.checking():
            return self.device.load(ptx, name)

    def launch(
        self, module: "LoadedModule", name: str, launch: "Launch", describe: Describe,
        values: "Sequence[bytes | HostArray]" = (),
    ) -> None:  # fmt: skip
        """`values`, one for each parameter, stand in for `launch.parameters`. `describe` adds the origin."""
        from warpsan.device.launch import Ending

        with self.checking():
            kernel = module.kernel(name)
            _validate(kernel, launch, self.options.multiprocessors)
            if values:
                launch = launch._replace(parameters=self.arrays.pack(kernel.entry, values))
            self.announce(name)
            try:
                outcome = self.device.launch(kernel, launch)
            finally:
                self.sink(self.news.take(describe))
        _print(outcome)
        if outcome.ending is not Ending.FINISHED:
            raise LaunchError(f"warpsan: kernel `{name}` did not finish ({outcome.ending.value})")


def _validate(kernel: "LoadedKernel", launch: "Launch", multiprocessors: int) -> None:
    from warpsan.device import profile

    shared_bytes = kernel.static_shared_bytes + launch.shared_bytes
    reason = profile.launch_error(kernel.entry, launch.grid, launch.block, shared_bytes)
    capacity = multiprocessors * profile.blocks_per_multiprocessor(prod(launch.block), shared_bytes)
    if not reason and launch.cooperative and prod(launch.grid) > capacity:
        reason = f"the cooperative grid has {prod(launch.grid)} blocks, and {capacity} fit on the device"
    if reason:
        from warpsan.source.mangling import function_name

        raise BadInput(f"a launch of `{function_name(kernel.entry.name).plain}` did not run: {reason}")


def _print(outcome: "Outcome") -> None:
    for stream, text in ((sys.stdout, outcome.output), (sys.stderr, outcome.errors)):
        if text:
            print(text.decode(errors="replace"), end="", file=stream, flush=True)


def origin(compiler: str, *packages: str) -> Origin:
    """With the line that made this launch: the innermost outside warpsan and these top-level packages."""
    frame, passed = sys._getframe(1), ("", "warpsan", *packages)  # generated code has no name
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in passed:
        frame = frame.f_back
    return Origin(compiler, Frame(os.path.abspath(frame.f_code.co_filename), frame.f_lineno))


session = Session()
