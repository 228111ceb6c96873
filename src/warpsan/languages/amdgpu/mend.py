"""Inserts the waits and invalidations that assembly lacks."""

import re

from warpsan.errors import BadInput
from warpsan.languages.amdgpu.assembly.reader import AsmInstruction
from warpsan.languages.amdgpu.kernels import kernels
from warpsan.model import causes, policy
from warpsan.options import Options

Insertion = tuple[AsmInstruction, bool, str]  # where, whether before it, and what


def mended(text: str, path: str, options: Options) -> str:
    """The text with each missing instruction on a line of its own, and every other character kept."""
    options = options._replace(explain=False)
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    lines = text.removeprefix(mark).split("\n")
    # One insertion often serves later barriers too, so each round mends a kernel's earliest ones first.
    while missing := _missing("\n".join(lines), path, options):
        for instruction, before, code in sorted(missing, key=lambda one: (-one[0].line, one[1], one[2])):
            _insert(lines, instruction, before, code)
    return mark + "\n".join(lines)


def _missing(text: str, path: str, options: Options) -> set[Insertion]:
    missing: set[Insertion] = set()
    for kernel in kernels(text, path, options):
        if kernel.unit.is_listing:
            raise BadInput(f"{path} is a listing, which cannot be assembled; repair the assembly instead")
        earliest: dict[tuple[str, int | None], Insertion] = {}
        for ruling in kernel.rulings:
            cause = ruling.cause
            if cause and cause is not causes.BeforeBarrierWait and policy.cause_counts(cause, options):
                beside = kernel.unit.instructions[ruling.place]
                insertion = (beside, bool(ruling.counter), kernel.cure(ruling))
                earliest.setdefault((ruling.counter, ruling.earlier), insertion)
        missing.update(earliest.values())
    return missing


def _insert(lines: list[str], instruction: AsmInstruction, before: bool, code: str) -> None:
    at = instruction.line - 1
    line = lines[at]
    ending = "\r" if lines[0].endswith("\r") else ""
    head, rest = line[: instruction.column], line[instruction.column :]
    indent = re.sub(r"\S", " ", head)
    if before:  # a label on the barrier's line must lead to the wait too
        lines[at : at + 1] = [head + code + ending, indent + rest]
    elif "/*" in rest.rpartition("*/")[2]:  # the next line is inside a comment
        statement, _, comment = line.rpartition("/*")
        lines[at : at + 1] = [statement + ending, f"{indent}{code} /*{comment}"]
    else:
        lines.insert(at + 1, indent + code + ending)
