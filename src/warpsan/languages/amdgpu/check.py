"""Checks AMDGPU assembly, from a file or from a compiler."""

import os
from collections.abc import Iterator
from functools import partial

from warpsan.errors import BadInput
from warpsan.languages.amdgpu.analysis.rules import Exemption, Ruling
from warpsan.languages.amdgpu.kernels import AsmKernel, kernels
from warpsan.model.findings import Finding
from warpsan.model.parties import Party
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source.frames import Frame


def check_file(path: str, options: Options, results: Results) -> None:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read()
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}") from None
    if "\0" in text:
        raise BadInput(f"{path} is not UTF-8 text; for a code object, check the output of `llvm-objdump -D`")
    check_text(text, path, options, results)


def check_text(text: str, path: str, options: Options, results: Results) -> None:
    """Findings lie on the assembly's own lines."""
    _check(text, path, options, results, compiled=False)
    results.remarks.append("in assembly, only the waits and cache invalidations around barriers were checked")


def check_compiled(assembly: str, path: str, options: Options, results: Results) -> None:
    """Findings lie on the source lines that the `.loc` directives name; `path` is the source."""
    _check(assembly, path, options, results, compiled=True)
    results.remarks.append(
        f"in the code compiled for {options.arch}, only the waits around barriers were checked"
    )


def _check(text: str, path: str, options: Options, results: Results, *, compiled: bool) -> None:
    for kernel in kernels(text, path, options):
        results.analysed.append(kernel.name or os.path.basename(path))
        locate = partial(_frame, kernel, path, compiled)
        for reason, place in kernel.unknown.items():
            frame = locate(place)
            results.gap(f"{frame.file}:{frame.line}: {reason}" if frame.line else f"{path}: {reason}")
        for ruling in kernel.rulings:
            if ruling.cause:
                results.add(_finding(kernel, ruling, path, compiled))
        if not compiled:
            results.remarks += _assumptions(kernel, path, options)
        if options.explain:
            from warpsan.languages.amdgpu.explanation import explanations

            results.remarks += explanations(kernel, locate)


def _assumptions(kernel: AsmKernel, path: str, options: Options) -> Iterator[str]:
    unit, target = kernel.unit, kernel.target
    if options.is_amd and options.arch.partition(":")[0] != target.processor:
        yield f"{path} says that it is for {target.processor}, so --arch was not used"
    stated = any(feature in options.arch for feature in ("tgsplit", "cumode"))
    if target.family.modes[1:] and not (unit.descriptors or stated):
        feature = "tgsplit" if target.family.generation == 9 else "cumode"
        yield (
            f"{path} has no kernel descriptor, so it was taken to run {target.mode.value}; "
            f"--arch {target.processor}:{feature} says otherwise"
        )
    outcomes = {ruling.outcome for ruling in kernel.rulings}
    if Exemption.OTHER_BUFFERS in outcomes:
        yield "distinct pointer arguments were taken not to overlap"
    if Exemption.ONE_WAVE in outcomes:
        yield "with this --block a workgroup is one wave; leave it out to check for larger ones"


def _frame(kernel: AsmKernel, path: str, compiled: bool, place: int) -> Frame:
    instruction = kernel.unit.instructions[place]
    if compiled:
        return instruction.source or Frame(path, 0)
    return Frame(path, instruction.line, instruction.column + 1)


def _finding(kernel: AsmKernel, ruling: Ruling, path: str, compiled: bool) -> Finding:
    assert ruling.cause
    places = {"barrier": ruling.place, "before": ruling.earlier, "after": ruling.later}
    parties = tuple(
        Party(action, (_frame(kernel, path, compiled, place),), opcode=kernel.unit.instructions[place].opcode)
        for action, place in places.items()
        if place is not None
    )
    cause = ruling.cause(
        target=str(kernel.target),
        space=ruling.space,
        counter=ruling.counter,
        missing=kernel.cure(ruling),
        is_compiled=compiled,
        source=kernel.unit.instructions[ruling.place].source,
    )
    return Finding(cause, kernel.name, parties)
