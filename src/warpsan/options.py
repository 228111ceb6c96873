"""What the user asked for. The command line and the Python API both fill in this one record."""

from typing import NamedTuple

Dim3 = tuple[int, int, int]


class Options(NamedTuple):
    kernel: str | None = None
    grid: Dim3 | None = None
    block: Dim3 | None = None
    cluster: Dim3 | None = None
    shared_bytes: int | None = None
    cooperative: bool = False
    arguments: tuple[tuple[str, str], ...] = ()
    arch: str = "sm_90"
    defines: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    device_debug: bool = False
    nvcc: str | None = None
    jobs: int | None = None  # None: every core this process may use
    seed: int | None = None  # None: the usual schedules; a number: that schedule alone
    schedules: int | None = None  # None: up to four, within the budget
    max_steps: int = 1_000_000_000
    multiprocessors: int = 132
    strict: bool = False
    allow: tuple[str, ...] = ()
