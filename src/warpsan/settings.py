"""Settings as users write them, on the command line or in Python, checked and made into `Options`."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from warpsan.errors import BadInput
from warpsan.findings import Cause
from warpsan.options import Dim3, Options

_RANGES = {
    "shared_bytes": (0, 2**31 - 1),
    "jobs": (1, 1024),
    "seed": (0, 2**31 - 1),
    "schedules": (1, 1_000_000),
    "max_steps": (1, 2**62),
    "multiprocessors": (1, 1024),
}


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
    jobs: int
    seed: int
    schedules: int
    max_steps: int
    multiprocessors: int
    strict: bool
    allow: Sequence[str]


def validated(settings: Settings) -> Options:
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    for name, (low, high) in _RANGES.items():
        if name in given and not (isinstance(given[name], int) and low <= given[name] <= high):
            raise BadInput(f"--{name.replace('_', '-')} is {given[name]}, and must be from {low} to {high:,}")
    for name in given.keys() & {"grid", "block", "cluster"}:
        given[name] = _dimensions(name, given[name])
    for name in given.keys() & {"defines", "includes", "allow"}:
        given[name] = (given[name],) if isinstance(given[name], str) else tuple(map(os.fspath, given[name]))
    given["arguments"] = tuple((name, str(value)) for name, value in given.get("arguments", {}).items())
    options = Options(**given)
    if not re.fullmatch(r"sm_\d{2,3}[af]?", options.arch):
        raise BadInput(f"--arch is {options.arch}, and must be of the form sm_90 or sm_90a")
    if options.seed is not None and options.schedules is not None:
        raise BadInput("--seed runs one schedule alone, so it cannot go with --schedules")
    kinds = dict.fromkeys(cause.kind for cause in Cause)
    for name in options.allow:
        if name not in kinds and name not in (cause.value[2] for cause in Cause):
            raise BadInput(f"--allow {name}: no such kind or cause; the kinds are {', '.join(kinds)}")
    return options


def _dimensions(name: str, value: int | str | Sequence[int]) -> Dim3:
    text = str(value) if isinstance(value, int | str) else ",".join(map(str, value))
    if not re.fullmatch(r"[1-9][0-9]{0,9}(, ?[1-9][0-9]{0,9}){0,2}", text):
        raise BadInput(f"--{name} is {text}, and must be one to three positive integers, such as 16,16")
    x, y, z, *_ = *map(int, text.split(",")), 1, 1
    return x, y, z
