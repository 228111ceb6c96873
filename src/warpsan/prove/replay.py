"""Runs a witness in the executor, which alone can call something a hazard."""

import shlex
from typing import NamedTuple

from warpsan.bare.check import check_subjects
from warpsan.bare.subjects import Subject
from warpsan.errors import BadInput
from warpsan.model.findings import Finding
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.printing import muted

_KINDS = ("data-race", "barrier-divergence", "warp-mask", "deadlock", "residency")
_MOST_STEPS = 50_000_000
_RAN_WITH = "ran with "


class Replay(NamedTuple):
    hazards: list[Finding]
    command: str
    is_tidy: bool  # the launch shows nothing else, such as an access out of bounds


def replay(subject: Subject, options: Options) -> Replay | None:
    results = Results()
    try:
        with muted():
            check_subjects(
                [subject], options._replace(max_steps=min(options.max_steps, _MOST_STEPS)), results, None
            )
    except BadInput:
        return None  # no device takes this launch
    counted = results.hazards(options._replace(allow=()))
    # A witness states every input, so what needs others is no part of it.
    stated = (one for one in counted if not one.repeated_indices)
    hazards = [one for one in stated if one.cause.kind in _KINDS]
    flags = [remark.removeprefix(_RAN_WITH) for remark in results.remarks if remark.startswith(_RAN_WITH)]
    if not (hazards and flags):
        return None
    launch = flags[0] if len(flags) == 1 else shlex.join(_launch_flags(subject, options))
    command = f"{shlex.join(['warpsan', 'check', subject.path, *_build_flags(options)])} {launch}"
    return Replay(hazards, command, len(hazards) == len(counted) and not results.failures)


def _launch_flags(subject: Subject, options: Options) -> list[str]:
    flags = ["--kernel", subject.name]
    for name, shape in (("--grid", options.grid), ("--block", options.block), ("--cluster", options.cluster)):
        flags += [name, ",".join(map(str, shape))] if shape else []
    flags += ["--shared-bytes", str(options.shared_bytes)] if options.shared_bytes else []
    flags += ["--cooperative"] if options.cooperative else []
    return flags + [word for name, value in options.arguments for word in ("--arg", f"{name}={value}")]


def _build_flags(options: Options) -> list[str]:
    flags = [*(f"-D{text}" for text in options.defines), *(f"-I{path}" for path in options.includes)]
    flags += ["-G"] * options.device_debug + ["--strict"] * options.strict
    for name in ("arch", "nvcc", "clang", "compile_commands", "barriers", "seed"):
        if (value := getattr(options, name)) != Options._field_defaults[name]:
            flags += [f"--{name.replace('_', '-')}", str(value)]
    return flags
