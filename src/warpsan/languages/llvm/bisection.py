"""Finds the first optimiser pass after which a clean kernel has a hazard."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import closing
from functools import partial
from pathlib import Path

from warpsan import cache
from warpsan.bare.check import check_subjects
from warpsan.bare.subjects import subjects
from warpsan.errors import BadInput, Unsupported
from warpsan.languages.llvm import convergence, pipelines
from warpsan.languages.llvm.language import LANGUAGE, listing
from warpsan.languages.llvm.legacy import modernised
from warpsan.languages.llvm.newer import readable
from warpsan.languages.llvm.pipelines import Optimiser, PassResult
from warpsan.model.findings import Finding, Progress
from warpsan.model.origins import Blame
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.printing import muted
from warpsan.source.frames import Frame
from warpsan.source.ir_types import ptx_name
from warpsan.source.mangling import function_name
from warpsan.source_file import SourceFile

# The optimiser prints the whole module for each pass. Past this, the search halves the pipeline instead.
_MOST_BYTES_IN_TURN = 20_000_000
# What a pass may change without changing what the code does.
_INERT = re.compile(
    r";.*|#dbg_.*|,? ![\w.]+ !\d+| #\d+|\b(?:tail|nuw|nsw|nusw|inbounds|nneg|disjoint|exact|samesign|noundef"
    r"|nonnull|nocapture|readonly|writeonly|readnone|local_unnamed_addr|captures\([^)]*\)) "
)


def bisect_file(
    file: SourceFile,
    passes: str,
    opt: str | None,
    options: Options,
    results: Results,
    progress: Progress | None,
) -> None:
    if file.language is not LANGUAGE:
        raise BadInput(f"{file.path}: `warpsan bisect` reads LLVM IR, in a file that ends in .ll or .bc")
    optimiser = pipelines.find_optimiser(opt)
    shown, text = listing(file.path)
    chosen = subjects([file], options, results)
    launches = check_subjects(chosen, options, results, progress)
    if results.hazards(options):
        results.remarks.append(
            "the input has this hazard before any pass runs, so there is nothing to bisect"
        )
    elif results.gaps or results.failures:
        results.remarks.append(
            "no pass was run, as the input is not clean; --kernel leaves other kernels out"
        )
    else:
        search = _Search(shown, text, launches, options, results)
        results.remarks.append(search.run(optimiser, readable(modernised(text)), passes))
        if search.lapses and not results.hazards(options):
            results.remarks.append("another pipeline may: `warpsan check` reports missing-convergent")


class _Search:
    def __init__(
        self, path: str, text: str, launches: list[Options], options: Options, results: Results
    ) -> None:
        """Only launches that the input has passed are used, so that a hazard is a pass's doing."""
        self.path, self.launches, self.options, self.results = path, launches, options, results
        self.kernels = [launch.kernel for launch in launches if launch.kernel]
        self.lapses = convergence.findings(text, path, self.kernels)
        self.clean = set(self._fingerprints(text).values())

    def run(self, optimiser: Optimiser, text: str, passes: str) -> str:
        """Records the hazard, if there is one, and says how the search went."""
        last, steps = pipelines.limited(optimiser, text, passes, -1)
        in_turn = len(steps) * len(text) <= _MOST_BYTES_IN_TURN
        if in_turn:
            with closing(pipelines.changes(optimiser, text, passes)) as changes:
                culprit = next((one for one in changes if self._hazards(one.after, one.name)), None)
        else:
            culprit = self._halved(partial(pipelines.limited, optimiser, text, passes), last, steps)
        if culprit:
            self._record(culprit)
            summary = f"{culprit.name} is {'the first' if in_turn else 'a'} pass that breaks a kernel"
        elif in_turn:
            summary = f"no pass {'was found to break' if self.results.gaps else 'breaks'} a kernel"
        else:
            summary = "no hazard was found after the last pass; the module is too large to check after each"
        return f"{summary} ({passes}, run by {optimiser.name})"

    def _halved(
        self, limited: Callable[[int], tuple[str, object]], after: str, steps: list[tuple[str, str]]
    ) -> PassResult | None:
        """A pass with a clean kernel before it and a hazard after it."""
        hazards = self._hazards(after, steps[-1][0])
        if not hazards:
            return None
        self.kernels = [hazards[0].kernel]
        low, high, before = 0, len(steps), limited(0)[0]
        if self._hazards(before, "required"):
            raise Unsupported("the hazard comes from a pass that opt cannot skip; bisect a smaller module")
        while high - low > 1:
            middle = (low + high) // 2
            module = limited(middle)[0]
            if self._hazards(module, steps[middle - 1][0]):
                high, after = middle, module
            else:
                low, before = middle, module
        return PassResult(*steps[high - 1], before, after)

    def _hazards(self, text: str, name: str) -> list[Finding]:
        return self._outcome(text, name).hazards(self.options)

    def _outcome(self, text: str, name: str) -> Results:
        """Of the kernels whose code is new after that pass."""
        fresh = {kernel: code for kernel, code in self._fingerprints(text).items() if code not in self.clean}
        if not fresh:
            return Results()
        outcome = self._checked(self._saved(text, "after", name), fresh)
        if not outcome.hazards(self.options):
            self.clean.update(fresh.values())
            for reason in () if self.results.gaps else outcome.gaps + outcome.failures:
                self.results.gap(f"after {name}: {reason}")
        return outcome

    def _record(self, culprit: PassResult) -> None:
        outcome = self._outcome(culprit.after, culprit.name)
        self.results.remarks[:] = outcome.remarks
        # One fault shows at each barrier that it touches, so each kernel's first speaks for the rest.
        for hazard in {one.kernel: one for one in reversed(outcome.hazards(self.options))}.values():
            self.results.add(self._blamed(hazard, culprit))

    def _checked(self, path: str, fresh: Collection[str]) -> Results:
        outcome, files = Results(), [SourceFile(path, LANGUAGE)]
        with muted():
            try:
                for launch in self.launches:
                    if launch.kernel in fresh:
                        check_subjects(subjects(files, launch, outcome), launch, outcome, None)
            except (Unsupported, BadInput) as reason:
                outcome.gap(str(reason))
        return outcome

    def _fingerprints(self, text: str) -> dict[str, str]:
        barriers = convergence.Barriers(text)
        ir, found = barriers.ir, {}
        variables = "".join(re.findall(r"^@.*", text, re.MULTILINE))
        for name in ir.functions:
            if (kernel := ptx_name(name, False)) in self.kernels:
                reached = (ir.functions[callee] for callee in barriers.reached_from([name]))
                code = variables + "".join(text[function.start : function.end] for function in reached)
                found[kernel] = cache.digest(kernel, *_INERT.sub("", code).split())
        return found

    def _saved(self, text: str, moment: str, name: str) -> str:
        stem, name = os.path.splitext(os.path.basename(self.path))[0][:100], re.sub(r"[^\w-].*", "", name)
        entry = f"bisect/{cache.digest(text)[:12]}/{stem}.{moment}-{name}.ll"
        return cache.file(entry, lambda draft: Path(draft).write_text(text, encoding="utf-8"))

    def _blamed(self, hazard: Finding, change: PassResult) -> Finding:
        before, after = (
            _barriers(text, self._saved(text, moment, change.name), hazard.kernel)
            for moment, text in (("before", change.before), ("after", change.after))
        )
        lines = sorted({lapse.parties[-1].stack[0].line for lapse in self.lapses})
        lapses = tuple(Frame(self.path, line) for line in lines)
        return hazard._replace(blame=Blame(change.name, _unit(change.unit), before, after, lapses))


def _unit(spelt: str) -> str:
    if spelt == "[module]":
        return "the whole module"
    return re.sub(r"\b_Z\w+", lambda name: function_name(name[0]).short, spelt.strip("()"))


def _barriers(text: str, path: str, kernel: str) -> tuple[Frame, ...]:
    barriers = convergence.Barriers(text)
    reached = barriers.reached_from(name for name in barriers.ir.kernels if ptx_name(name, False) == kernel)
    calls = (call for name in reached for call in barriers.sites(name))
    return tuple(Frame(path, barriers.ir.line(call.instruction.start)) for call in calls)
