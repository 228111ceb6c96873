"""This process's device, on which every framework's hook launches. Importing it costs next to nothing."""

import os
import sys
from _thread import RLock
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING

from warpsan.errors import BadInput, Unsupported
from warpsan.model.findings import Circumstance, Describe, Finding
from warpsan.model.origins import Origin
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.printing import relay
from warpsan.source.frames import Frame

if TYPE_CHECKING:
    from warpsan.device.device import Device
    from warpsan.device.launch import Launch
    from warpsan.device.module import LoadedModule
    from warpsan.frameworks.host_arrays import HostArray, HostArrays


class LaunchError(RuntimeError):
    """Raised in the program where a kernel did not run to its end. The report says why."""


def _described(describe: Describe, finding: Finding) -> Finding:
    """Also names the outputs that a replay changed as the framework would, were the finding about them."""
    finding = describe(finding)
    if finding.confirmation is None:
        return finding
    changes = []
    for change in finding.confirmation.changes:
        described = describe(finding._replace(memory=change.memory, confirmation=None))
        changes.append(change._replace(array=described.origin.array if described.origin else None))
    return finding._replace(confirmation=finding.confirmation._replace(changes=tuple(changes)))


class Session:
    def __init__(self) -> None:
        self.options = Options()
        self.sink: Callable[[Results], None] = lambda news: None
        self.announce: Callable[[str], None] = lambda kernel: None  # told of each launch before it starts
        self.lock = RLock()  # the device runs one launch at a time
        self.news = Results()  # what launches have shown since `take` was last called
        self.standing_gaps: list[str] = []  # why any launch from now on might be missed

    def configure(self, options: Options, sink: Callable[[Results], None]) -> None:
        self.options, self.sink = options, sink
        if "device" in vars(self):
            self.device.options = options

    @property
    def capability(self) -> tuple[int, int]:
        if self.options.is_amd:
            with self.checking():
                raise Unsupported(f"Triton and PyTorch are not checked for AMD's {self.options.arch}")
        return divmod(int(self.options.arch.removeprefix("sm_").rstrip("af")), 10)

    @cached_property
    def device(self) -> "Device":
        from warpsan.device.device import Device

        return Device(self.options, self.news)

    @cached_property
    def arrays(self) -> "HostArrays":
        from warpsan.frameworks.host_arrays import HostArrays

        return HostArrays(self.device.memory)

    @property
    def has_news(self) -> bool:
        news = self.news
        return any((news.findings, news.launches, news.unchecked, news.gaps, news.remarks, news.failures))

    def take(self, describe: Describe) -> Results:
        news = self.news.take()
        news.revise(partial(_described, describe))
        return news

    def gap(self, reason: str) -> None:
        self.sink(Results(gaps=[reason]))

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
        self.sink(Results(remarks=[text]))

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
        values: "Sequence[bytes | HostArray]" = (), in_shared: Circumstance = Circumstance.NONE,
    ) -> None:  # fmt: skip
        """`values`, one for each parameter, stand in for `launch.parameters`. `describe` adds the origin."""
        from warpsan.device.admission import LaunchRefused
        from warpsan.device.launch import Ending

        with self.checking():
            kernel = module.kernel(name)
            if values:
                launch = launch._replace(parameters=self.arrays.pack(kernel.entry, values))
            self.announce(name)
            try:
                outcome = self.device.launch(
                    kernel, launch, lambda one: one.given(in_shared, one.space == "shared")
                )
            except LaunchRefused as refusal:
                from warpsan.source.mangling import function_name

                raise BadInput(f"a launch of `{function_name(name).plain}` did not run: {refusal}") from None
            finally:
                self.sink(self.take(describe))
        if outcome.output or outcome.errors:
            relay(outcome.output, outcome.errors)
        if outcome.ending is not Ending.FINISHED:
            raise LaunchError(f"warpsan: kernel `{name}` did not finish ({outcome.ending.value})")


def origin(compiler: str, *packages: str) -> Origin:
    """With the line that made this launch: the innermost outside warpsan and these top-level packages."""
    frame, passed = sys._getframe(1), ("", "warpsan", *packages)  # generated code has no name
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in passed:
        frame = frame.f_back
    return Origin(compiler, Frame(os.path.abspath(frame.f_code.co_filename), frame.f_lineno))


session = Session()
