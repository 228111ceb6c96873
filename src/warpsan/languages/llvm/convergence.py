"""Finds the barriers that an optimiser may copy, because nothing marks them or their wrappers convergent."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from warpsan.digraphs import closure
from warpsan.languages.llvm.builtins.library import is_barrier
from warpsan.languages.llvm.legacy import predates_convergent
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.parties import Party
from warpsan.source.edits import Edit
from warpsan.source.frames import Frame
from warpsan.source.ir import NAME, IrCall, IrFunction, outline
from warpsan.source.ir_types import ptx_name

# Only aligned barriers: threads may meet at different copies of `barrier.sync` or `bar.warp.sync`.
_INTRINSIC = re.compile(
    r"llvm\.(nvvm\.(barrier0(\.\w+)?|barrier(\.n)?|bar\.sync|barrier\.[\w.]*\baligned\b.*)"
    r"|cuda\.syncthreads|ptx\.bar\.sync|amdgcn\.s\.barrier(\.(signal|wait).*)?|spv\.group\.memory\.barrier.*)"
)
_ASSEMBLY = re.compile(r"(?<![\w.])(bar(\.cta)?\.(sync|arrive|red)|barrier\.[\w.]*aligned|s_barrier)")
_PROTECTED = re.compile(r'(?<![\w"-])(convergent|noduplicate)\b')


class Lapse(NamedTuple):
    """Calls that may be copied. They share a callee, or are one piece of assembly or one indirect call."""

    form: str  # barrier, wrapper, assembly or pointer
    callee: IrFunction | None
    calls: tuple[tuple[str, IrCall], ...]  # each with its caller


class Barriers:
    def __init__(self, text: str) -> None:
        self.ir = ir = outline(text)
        self.attribute = "noduplicate" if predates_convergent(text) else "convergent"
        self._calls = {name: list(ir.calls(one)) for name, one in ir.definitions.items()}
        callers: dict[str | None, list[str]] = defaultdict(list)
        seeds = [name for name in ir.functions if name not in self._calls and _is_barrier(name)]
        for name, calls in self._calls.items():
            for call in calls:
                if call.assembly is None:
                    callers[call.callee].append(name)
                elif _holds_barrier(call.assembly):
                    seeds.append(name)
        self._called = set(callers)
        mentioned = re.finditer(rf"@({NAME})(?![-\w.$(])", ir.code) if None in callers else ()
        self._pointed_to = {ir.name(*found.span(1)) for found in mentioned} & self._calls.keys() - ir.kernels
        self._reaching = closure(
            seeds, lambda name: callers[name] + (callers[None] if name in self._pointed_to else [])
        )

    def reached_from(self, names: Iterable[str]) -> list[str]:
        """The functions with a body, in the order of the text."""

        def callees(name: str) -> Iterator[str]:
            for call in self._calls.get(name, ()):
                if call.assembly is None:
                    yield from [call.callee] if call.callee else self._pointed_to

        reached = closure(names, callees)
        return [name for name in self._calls if name in reached]

    def sites(self, function: str) -> Iterator[IrCall]:
        """Its calls that are barriers, or lead to one."""
        for call in self._calls[function]:
            if call.assembly is not None:
                if _holds_barrier(call.assembly):
                    yield call
            elif not self._reaching.isdisjoint([call.callee] if call.callee else self._pointed_to):
                yield call

    def lapses(self, functions: Iterable[str]) -> Iterator[Lapse]:
        ir = self.ir
        by_callee: dict[str, list[tuple[str, IrCall]]] = {}
        for name in functions:
            # Code in another module may call it.
            is_exported = not re.search(r"\b(internal|private)\b", ir.prefix(ir.functions[name]))
            if name in self._reaching and is_exported and name not in ir.kernels and name not in self._called:
                by_callee.setdefault(name, [])
            for call in self.sites(name):
                if _PROTECTED.search(ir.attributes(call.attributes_at, call.instruction.end)):
                    continue
                if call.callee:
                    by_callee.setdefault(call.callee, []).append((name, call))
                else:
                    yield Lapse("pointer" if call.assembly is None else "assembly", None, ((name, call),))
        for name, calls in by_callee.items():
            callee = ir.functions[name]
            if not self._is_protected(callee):
                yield Lapse("wrapper" if callee.is_defined else "barrier", callee, tuple(calls))

    def _is_protected(self, function: IrFunction) -> bool:
        attributes = self.ir.attributes(*function.attributes)
        # LLVM gives an intrinsic its own attributes. Those that are written show which its maker knew of.
        if function.name.startswith("llvm.") and not attributes.strip() and self.attribute == "convergent":
            return True
        return _PROTECTED.search(attributes) is not None


def _is_barrier(name: str) -> bool:
    return bool(_INTRINSIC.fullmatch(name)) or is_barrier(name)


def _holds_barrier(assembly: str) -> bool:
    lines = re.sub(r"\\0[AaDd]", "\n", assembly)
    return _ASSEMBLY.search(re.sub(r"\\\w\w|//.*|/\*.*?\*/", " ", lines)) is not None


def findings(text: str, path: str, kernels: Iterable[str] | None = None) -> list[Finding]:
    """Of the whole module, or of what these kernels reach. They go by their names in PTX."""
    barriers = Barriers(text)
    ir = barriers.ir
    roots = [name for name in ir.functions if kernels is None or ptx_name(name, False) in kernels]
    reached = {name: barriers.reached_from([name]) for name in roots if name in ir.kernels}
    found = []
    for form, callee, calls in barriers.lapses(barriers.reached_from(roots)):
        parties = [Party("call", (Frame(path, ir.line(call.instruction.start)),)) for _, call in calls]
        if callee:
            parties.append(Party("declaration", (Frame(path, ir.line(callee.start)),)))
        kernel = next((name for name in reached if any(caller in reached[name] for caller, _ in calls)), "")
        cause = causes.NotConvergent(
            form=form, callee=callee.name if callee else "", attribute=barriers.attribute
        )
        found.append(Finding(cause, kernel, tuple(parties)))
    return found


def with_convergent(text: str) -> str:
    """Adds the attribute wherever it is missing, and keeps every other character."""
    barriers = Barriers(text)
    lapses = barriers.lapses(barriers.reached_from(barriers.ir.functions))
    places = (callee.attributes[0] if callee else calls[0][1].attributes_at for _, callee, calls in lapses)
    return barriers.ir.edited(Edit(at, at, f" {barriers.attribute}") for at in places)
