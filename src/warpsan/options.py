"""What the user asked for. The command line and the Python API both fill in this one record."""

import os
from typing import NamedTuple

Dim3 = tuple[int, int, int]
BARRIER_RULES = ("auto", "minimal", "occa", "none")


class Suppression(NamedTuple):
    """A rule in the settings file. It matches a finding if each part that is given does."""

    file: str
    number: int
    path: str | None = None  # a pattern, as in .gitignore
    kind: str | None = None
    kernel: str | None = None  # a regular expression
    reason: str = ""


class Options(NamedTuple):
    kernel: str | None = None
    grid: Dim3 | None = None
    block: Dim3 | None = None
    cluster: Dim3 | None = None
    shared_bytes: int | None = None
    cooperative: bool = False
    arguments: tuple[tuple[str, str], ...] = ()
    arch: str = "sm_90"  # or an AMD target, with any features, such as gfx90a:tgsplit
    defines: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    device_debug: bool = False
    nvcc: str | None = None
    clang: str | None = None
    compile_commands: str | None = None  # None: the nearest compile_commands.json that lists the file
    barriers: str | None = None  # for OKL, one of BARRIER_RULES; None: the command's own default
    warp_size: int | None = None  # that translated OKL may count on
    jobs: int | None = None  # None: every core this process may use
    seed: int | None = None  # None: the usual schedules; a number: that schedule alone
    schedules: int | None = None  # None: up to four, within the budget
    schedule_share: tuple[int, int] = (0, 1)  # (k, n): of the further schedules, the kth in every n
    each: bool = False  # every file is a check of its own
    scheduler: str | None = None  # the address of a Dask cluster
    max_steps: int = 1_000_000_000
    multiprocessors: int | None = None  # None: as many as the device has
    only_kernels: tuple[str, ...] = ()  # regular expressions
    skip_kernels: tuple[str, ...] = ()
    launch_skip: int = 0
    launch_count: int | None = None
    assumptions: tuple[str, ...] = ()  # C expressions
    query_seconds: float = 5.0
    explain: bool = False
    confirm: bool = False
    timelines: bool = False  # and maps of the racing elements, for the HTML report
    strict: bool = False
    allow: tuple[str, ...] = ()
    suppressions: tuple[Suppression, ...] = ()
    baseline: str | None = None
    write_baseline: bool = False
    # Set by `fix` alone.
    draft_of: str | None = None  # the user's file that the one in hand is a changed copy of
    markers: tuple[str, ...] | None = None  # the instruction for each marker; launches are then recorded

    @property
    def cores(self) -> int:
        return self.jobs or len(os.sched_getaffinity(0))

    @property
    def seeks_barriers(self) -> bool:
        """Whether OKL's barriers are placed by proof, and not by a rule of OCCA's."""
        return self.barriers in ("auto", "minimal")

    @property
    def is_amd(self) -> bool:
        return self.arch.startswith("gfx")

    @property
    def nvidia_arch(self) -> str:
        """What nvcc compiles for. Code for an AMD target runs as PTX for the usual device."""
        return Options().arch if self.is_amd else self.arch

    def checking_every_launch(self) -> "Options":
        """For launches of warpsan's own making, which a choice among a program's must not thin out."""
        return self._replace(only_kernels=(), skip_kernels=(), launch_skip=0, launch_count=None)
