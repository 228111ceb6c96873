"""What `--explain` says of each barrier."""

import os
from collections.abc import Callable, Iterator
from itertools import groupby

from warpsan.languages.amdgpu.analysis.rules import Exemption, Ruling
from warpsan.languages.amdgpu.assembly.effects import LDS, is_copy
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
        words = _Words(kernel, frame, frame(place))
        lines = dict.fromkeys(f"  {words.subject(ruling)}: {words.verdict(ruling)}" for ruling in rulings)
        position = f"{os.path.basename(frame(place).file)}:{frame(place).line}"
        yield "\n".join((f"the barrier at {position}{name}, on {kernel.target}", *lines))


class _Words:
    def __init__(self, kernel: AsmKernel, frame: Callable[[int], Frame], barrier: Frame) -> None:
        self._kernel, self._frame, self._barrier = kernel, frame, barrier

    def subject(self, ruling: Ruling) -> str:
        if ruling.outcome is causes.BeforeBarrierWait:
            return "s_barrier_wait"
        if not ruling.counter:
            return "cache invalidation after it"
        return f"{ruling.counter} wait for {'LDS' if ruling.space == LDS else 'global memory'}"

    def verdict(self, ruling: Ruling) -> str:
        earlier, later = self._named(ruling.earlier), self._named(ruling.later)
        pair = f"{earlier} must be ordered before another wave's {later}"
        match ruling.outcome:
            case Exemption.PRESENT:
                return f"needed, as {pair}; {self._named(ruling.present)} does it"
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
                return self._one_cache(ruling)
            case causes.InFlightInCuMode:
                return f"absent; within the workgroup it is not needed, as {_ONE_CACHE[Mode.CU]}"
            case causes.LdsOnlyBarrier:
                return f"absent; needed only if another wave's {later} touches the same bytes as {earlier}"
            case causes.PipelinedCopy:
                return f"absent; not needed if {earlier} fills another part of LDS than {later} reads"
            case _:
                copies = ruling.earlier is not None and is_copy(
                    self._kernel.unit.instructions[ruling.earlier]
                )
                return f"needed and MISSING, as {pair}" + (
                    f" (it counts on {ruling.counter})" if copies else ""
                )

    def _one_cache(self, ruling: Ruling) -> str:
        target = self._kernel.target
        words = f"not needed, as {_ONE_CACHE[target.mode]}"
        if ruling.counter and ruling.earlier is not None:
            words = f"not needed for {self._named(ruling.earlier)}, as {_ONE_CACHE[target.mode]}"
        wider = next((mode for mode in target.family.modes if mode is not target.mode), None)
        return f"{words} (unlike {wider.value})" if wider else words

    def _named(self, place: int | None) -> str:
        if place is None:
            return "a later invalidation"
        frame = self._frame(place)
        where = "line " if frame.file == self._barrier.file else f"{os.path.basename(frame.file)}:"
        opcode = self._kernel.unit.instructions[place].opcode
        return f"{'access after ' if opcode.startswith('s_setpc') else ''}`{opcode}` ({where}{frame.line})"
