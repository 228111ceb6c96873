"""Settings as users write them, on the command line or in Python, checked and made into `Options`."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from warpsan import settings_file
from warpsan.errors import BadInput
from warpsan.model import causes
from warpsan.options import BARRIER_RULES, Dim3, Options

_RANGES = {
    "shared_bytes": (0, 2**31 - 1),
    "jobs": (1, 1024),
    "seed": (0, 2**31 - 1),
    "schedules": (1, 1_000_000),
    "max_steps": (1, 2**62),
    "multiprocessors": (1, 1024),
    "launch_skip": (0, 2**62),
    "launch_count": (1, 2**62),
}
_PATHS = {"nvcc", "clang", "compile_commands", "baseline"}
_DEFAULT_BASELINE = "warpsan-baseline.json"


class Settings(TypedDict, total=False):
    kernel: str
    grid: int | str | Sequence[int]
    block: int | str | Sequence[int]
    cluster: int | str | Sequence[int]
    shared_bytes: int
    cooperative: bool
    arguments: Mapping[str, object]
    arch: str
    defines: Sequence[str]
    includes: Sequence[str | os.PathLike[str]]
    device_debug: bool
    nvcc: str
    clang: str
    compile_commands: str
    barriers: str
    warp_size: int
    each: bool
    scheduler: str
    jobs: int
    seed: int
    schedules: int
    max_steps: int
    multiprocessors: int
    only_kernels: Sequence[str]
    skip_kernels: Sequence[str]
    launch_skip: int
    launch_count: int
    assumptions: Sequence[str]
    query_seconds: float
    explain: bool
    confirm: bool
    timelines: bool
    strict: bool
    allow: Sequence[str]
    baseline: str | os.PathLike[str]
    write_baseline: bool
    settings: str | os.PathLike[str]


def validated(settings: Settings) -> Options:
    """Those that are given replace the settings file's, or add to them if they are lists."""
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    stored = settings_file.load(given.pop("settings", None))
    if path := stored.pop("settings", None):
        try:
            _options(stored)
        except BadInput as error:
            raise BadInput(f"{path}: {str(error).removeprefix('--')}") from None
    if "seed" in given:
        stored.pop("schedules", None)
    for name in given.keys() & settings_file.LISTS:
        added = [given[name]] if isinstance(given[name], str) else given[name]
        given[name] = [*stored.get(name, ()), *added]
    if given.get("write_baseline"):
        stored.setdefault("baseline", _DEFAULT_BASELINE)
    return _options(stored | given)


def _options(settings: Mapping[str, Any]) -> Options:
    given = dict(settings)
    for name, (low, high) in _RANGES.items():
        if name in given and not (isinstance(given[name], int) and low <= given[name] <= high):
            raise BadInput(f"--{name.replace('_', '-')} is {given[name]}, and must be from {low} to {high:,}")
    for name in given.keys() & {"grid", "block", "cluster"}:
        given[name] = _dimensions(name, given[name])
    for name in given.keys() & settings_file.LISTS:
        given[name] = tuple(map(os.fspath, given[name]))
    for name in given.keys() & _PATHS:
        given[name] = os.fspath(given[name])
    if "baseline" in given:
        given["baseline"] = os.path.abspath(given["baseline"])
    given["arguments"] = tuple((name, str(value)) for name, value in given.get("arguments", {}).items())
    options = Options(**given)
    if not re.fullmatch(r"sm_\d{2,3}[af]?|gfx\d[\w-]+(:[\w+-]+)*", options.arch):
        raise BadInput(f"--arch is {options.arch}, and must be of the form sm_90, sm_90a or gfx90a")
    if options.barriers not in (None, *BARRIER_RULES):
        raise BadInput(f"--barriers is {options.barriers}, and must be one of {', '.join(BARRIER_RULES)}")
    if options.warp_size not in (None, 4, 8, 16, 32, 64):
        raise BadInput(f"--warp-size is {options.warp_size}, and must be 4, 8, 16, 32 or 64")
    if not 0 < options.query_seconds <= 86_400:
        raise BadInput(f"--query-seconds is {options.query_seconds}, and must be above 0 and at most a day")
    rules = options.suppressions
    for pattern in (*options.only_kernels, *options.skip_kernels, *(rule.kernel or "" for rule in rules)):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise BadInput(f"{pattern} is not a regular expression: {error}") from None
    if options.seed is not None and options.schedules is not None:
        raise BadInput("--seed runs one schedule alone, so it cannot go with --schedules")
    for name in (*options.allow, *(rule.kind for rule in rules if rule.kind is not None)):
        if not causes.named(name):
            raise BadInput(f"--allow {name}: no such kind or cause; the kinds are {', '.join(causes.KINDS)}")
    return options


def _dimensions(name: str, value: int | str | Sequence[int]) -> Dim3:
    text = str(value) if isinstance(value, int | str) else ",".join(map(str, value))
    if not re.fullmatch(r"[1-9][0-9]{0,9}(, ?[1-9][0-9]{0,9}){0,2}", text):
        raise BadInput(f"--{name} is {text}, and must be one to three positive integers, such as 16,16")
    x, y, z, *_ = *map(int, text.split(",")), 1, 1
    return x, y, z
