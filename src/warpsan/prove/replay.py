"""Runs a witness in the executor, which alone can call something a hazard."""

import shlex
from typing import NamedTuple

from warpsan.bare.check import check_subjects
from warpsan.bare.plans import launch_flags
from warpsan.bare.subjects import Subject
from warpsan.errors import BadInput
from warpsan.model.findings import Finding
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.printing import muted

_KINDS = ("data-race", "barrier-divergence", "warp-mask", "deadlock", "residency")
_MOST_STEPS = 50_000_000


class Replay(NamedTuple):
    hazards: list[Finding]
    command: str
    is_tidy: bool  # the launch shows nothing else, such as an access out of bounds


def replay(subject: Subject, options: Options) -> Replay | None:
    results, bounded = Results(), options._replace(max_steps=min(options.max_steps, _MOST_STEPS))
    try:
        with muted():
            launches = check_subjects([subject], bounded, results, None)
    except BadInput:
        return None  # no device takes this launch
    counted = results.hazards(options._replace(allow=()))
    # A witness states every input, so what needs others is no part of it.
    stated = (one for one in counted if not one.repeated_indices)
    hazards = [one for one in stated if one.cause.kind in _KINDS]
    if not (hazards and launches):
        return None
    words = shlex.join(["warpsan", "check", subject.path, *_build_flags(options), "--kernel", subject.name])
    command = f"{words} {launch_flags(options if launches[1:] else launches[0])}".rstrip()
    return Replay(hazards, command, len(hazards) == len(counted) and not results.failures)


def _build_flags(options: Options) -> list[str]:
    flags = [*(f"-D{text}" for text in options.defines), *(f"-I{path}" for path in options.includes)]
    flags += ["-G"] * options.device_debug + ["--strict"] * options.strict
    for name in ("arch", "nvcc", "clang", "compile_commands", "barriers", "seed"):
        if (value := getattr(options, name)) != Options._field_defaults[name]:
            flags += [f"--{name.replace('_', '-')}", str(value)]
    return flags
