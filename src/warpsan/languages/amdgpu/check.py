"""Checks AMDGPU assembly, from a file or from a compiler."""

import os

from warpsan.errors import BadInput
from warpsan.languages.amdgpu.analysis.rules import Exemption, Ruling
from warpsan.languages.amdgpu.assembly.effects import LDS
from warpsan.languages.amdgpu.kernels import AsmKernel, kernels
from warpsan.model import causes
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
    _remark(results, "in assembly, only the waits and cache invalidations around barriers were checked")


def check_compiled(assembly: str, path: str, options: Options, results: Results) -> None:
    """Findings lie on the source lines that the `.loc` directives name; `path` is the source."""
    _check(assembly, path, options, results, compiled=True)
    _remark(results, f"in the code compiled for {options.arch}, only the waits around barriers were checked")


def cure(kernel: AsmKernel, ruling: Ruling) -> str:
    """The instruction that is missing."""
    return kernel.target.wait_for(ruling.counter) if ruling.counter else kernel.target.family.invalidate


def _check(text: str, path: str, options: Options, results: Results, *, compiled: bool) -> None:
    remarks: dict[str, None] = {}
    for kernel in kernels(text, path, options):
        results.analysed.append(kernel.name or os.path.basename(path))
        located = _Locator(kernel, path, compiled)
        for reason, place in kernel.unknown.items():
            frame = located.frame(place)
            results.gap(f"{frame.file}:{frame.line}: {reason}" if frame.line else f"{path}: {reason}")
        for ruling in kernel.rulings:
            if not isinstance(ruling.outcome, Exemption):
                results.add(located.finding(ruling, ruling.outcome))
        if not compiled:
            remarks |= dict.fromkeys(_assumptions(kernel, path, options))
        if options.explain:
            from warpsan.languages.amdgpu.explanation import explanations

            remarks |= dict.fromkeys(explanations(kernel, located.frame))
    results.remarks += remarks


def _remark(results: Results, remark: str) -> None:
    if remark not in results.remarks:
        results.remarks.append(remark)


def _assumptions(kernel: AsmKernel, path: str, options: Options) -> list[str]:
    unit, target, said = kernel.unit, kernel.target, []
    if options.is_amd and options.arch.partition(":")[0] != target.processor:
        said.append(f"{path} says that it is for {target.processor}, so --arch was not used")
    stated = any(feature in options.arch for feature in ("tgsplit", "cumode"))
    if target.family.modes[1:] and not (unit.descriptors or stated):
        feature = "tgsplit" if target.family.generation == 9 else "cumode"
        said.append(
            f"{path} has no kernel descriptor, so it was taken to run {target.mode.value}; "
            f"--arch {target.processor}:{feature} says otherwise"
        )
    outcomes = {ruling.outcome for ruling in kernel.rulings}
    if Exemption.OTHER_BUFFERS in outcomes:
        said.append("distinct pointer arguments were taken not to overlap")
    if Exemption.ONE_WAVE in outcomes:
        said.append("with this --block a workgroup is one wave; leave it out to check for larger ones")
    return said


class _Locator:
    def __init__(self, kernel: AsmKernel, path: str, compiled: bool) -> None:
        self._kernel, self._path, self._compiled = kernel, path, compiled

    def frame(self, place: int) -> Frame:
        instruction = self._kernel.unit.instructions[place]
        if self._compiled:
            return instruction.source or Frame(self._path, 0)
        return Frame(self._path, instruction.line, instruction.column + 1)

    def finding(self, ruling: Ruling, cause: "type[causes.MissingWait]") -> Finding:
        kernel = self._kernel
        places = [place for place in (ruling.place, ruling.earlier, ruling.later) if place is not None]
        instructions = [kernel.unit.instructions[place] for place in places]
        parties = tuple(
            Party(action, (self.frame(place),), opcode=instruction.opcode)
            for action, place, instruction in zip(
                ("barrier", "before", "after"), places, instructions, strict=True
            )
        )
        found = cause(
            target=str(kernel.target),
            space="LDS" if ruling.space == LDS else "global memory",
            counter=ruling.counter,
            missing=cure(kernel, ruling),
            is_compiled=self._compiled,
            source=instructions[0].source,
        )
        return Finding(found, kernel.name, parties)
