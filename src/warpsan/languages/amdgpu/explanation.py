"""What `--explain` says of each barrier."""

import os
from collections.abc import Callable, Iterator
from itertools import groupby

from warpsan.languages.amdgpu.analysis.rules import Exemption, Ruling
from warpsan.languages.amdgpu.assembly.effects import is_copy
from warpsan.languages.amdgpu.kernels import AsmKernel
from warpsan.languages.amdgpu.targets import Mode
from warpsan.model import causes
from warpsan.source.frames import Frame
from warpsan.source.mangling import function_name

_ONE_CACHE = {
    Mode.ONE_CU: "a workgroup's waves share one CU, whose L1 cache keeps their accesses in order",
    Mode.CU: "in CU mode a workgroup's waves all run on one CU, and share its L0 cache",
}


def explanations(kernel: AsmKernel, frame: Callable[[int], Frame]) -> Iterator[str]:
    """One paragraph for each barrier, in the order of the file."""
    name = f" in `{function_name(kernel.name).short}`" if kernel.name else ""
    if not kernel.rulings:
        yield f"there is no barrier{name}, so no wait was looked for"
    in_order = sorted(kernel.rulings, key=lambda ruling: ruling.barrier)
    for place, rulings in groupby(in_order, key=lambda ruling: ruling.barrier):
        lines = dict.fromkeys(f"  {_subject(one)}: {_verdict(kernel, frame, one)}" for one in rulings)
        position = f"{os.path.basename(frame(place).file)}:{frame(place).line}"
        yield "\n".join((f"the barrier at {position}{name}, on {kernel.target}", *lines))


def _subject(ruling: Ruling) -> str:
    if ruling.outcome is causes.BeforeBarrierWait:
        return "s_barrier_wait"
    if not ruling.counter:
        return "cache invalidation after it"
    return f"{ruling.counter} wait for {ruling.space}"


def _verdict(kernel: AsmKernel, locate: Callable[[int], Frame], ruling: Ruling) -> str:
    def named(place: int | None) -> str:
        if place is None:
            return "a later invalidation"
        frame, opcode = locate(place), kernel.unit.instructions[place].opcode
        where = "line " if frame.file == locate(ruling.barrier).file else f"{os.path.basename(frame.file)}:"
        return f"{'access after ' if opcode.startswith('s_setpc') else ''}`{opcode}` ({where}{frame.line})"

    earlier, later = named(ruling.earlier), named(ruling.later)
    pair = f"{earlier} must be ordered before another wave's {later}"
    match ruling.outcome:
        case Exemption.PRESENT:
            return f"needed, as {pair}; {named(ruling.present)} does it"
        case Exemption.NOTHING_BEFORE:
            what = "access on this counter" if ruling.counter else "global store"
            return f"not needed, as no {what} comes between the last barrier and this one"
        case Exemption.NOTHING_AFTER:
            return f"not needed, as nothing that conflicts with {earlier} comes before the next barrier"
        case Exemption.OTHER_BUFFERS:
            return f"not needed, as what follows uses other pointer arguments than {earlier}"
        case Exemption.ONE_WAVE:
            return "not needed, as a workgroup of this size is one wave"
        case Exemption.UNSURE:
            return f"needed, as {pair}; absent on a path that may never run"
        case Exemption.ONE_CACHE:
            mode, modes = kernel.target.mode, kernel.target.family.modes
            what = f" for {earlier}" if ruling.counter and ruling.earlier is not None else ""
            unlike = "".join(f" (unlike {one.value})" for one in modes if one is not mode)
            return f"not needed{what}, as {_ONE_CACHE[mode]}{unlike}"
        case causes.InFlightInCuMode:
            return f"absent; within the workgroup it is not needed, as {_ONE_CACHE[Mode.CU]}"
        case causes.LdsOnlyBarrier:
            return f"absent; needed only if another wave's {later} touches the same bytes as {earlier}"
        case causes.PipelinedCopy:
            return f"absent; not needed if {earlier} fills another part of LDS than {later} reads"
        case _:
            copies = ruling.earlier is not None and is_copy(kernel.unit.instructions[ruling.earlier])
            return f"needed and MISSING, as {pair}" + (f" (it counts on {ruling.counter})" if copies else "")
