"""Questions about one kernel's PTX. Answers are kept, so asking again with other barriers is cheap."""

import re
import sys
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from warpsan.bare.arguments import Argument, arguments, usage
from warpsan.errors import BadInput, Unsupported
from warpsan.lowering.flatten import flatten
from warpsan.markers import Strength
from warpsan.model import causes, policy
from warpsan.options import Options
from warpsan.prove import wording
from warpsan.prove.hazards.conflicts import Conflict, Conflicts
from warpsan.prove.hazards.convergence import Convergence
from warpsan.prove.hazards.threads import Threads
from warpsan.prove.questions import Changes, Pair, PairedAccess, SyncPoint
from warpsan.prove.symbolic.launch import SymbolicLaunch
from warpsan.prove.symbolic.logic import both
from warpsan.prove.symbolic.solver import Solver, Verdict
from warpsan.prove.symbolic.terms import Term
from warpsan.prove.tracing.collectives import strength_of
from warpsan.prove.tracing.memory import may_alias
from warpsan.prove.tracing.outline import Outline
from warpsan.prove.tracing.trace import Object, SymbolicAccess, Trace
from warpsan.prove.tracing.walker import trace_of
from warpsan.ptx.declarations import Entry, Variable
from warpsan.ptx.module import parse

_DEEPEST_RECURSION = 5000  # terms are walked recursively
_MOST_REFINEMENTS = 3
_WHOLE_WAVE = "bar.warp.sync.wave64 -1;"  # where it is the only warp barrier, a wavefront counts as a warp


class Divergence(NamedTuple):
    place: SyncPoint
    condition: Term
    timed_out: bool


def arguments_of(ptx: str, path: str, kernel: str, options: Options) -> list[Argument]:
    entry = parse(ptx, path).declarations.entries[kernel]
    return arguments(entry, usage(ptx, path, kernel).fields, dict(options.arguments))


class Prover:
    """Raises `Unsupported` for a kernel that cannot be modelled, and `BadInput` for a bad assumption.

    `kernel` is the mangled name. `options` gives the launch, arguments, assumptions and query limit.
    A warp is `warp_width` consecutive threads. After `seconds`, whatever is still open counts as not proved.
    If `repeatable`, seconds are reckoned from the work done.
    """

    def __init__(
        self,
        ptx: str,
        path: str,
        kernel: str,
        options: Options,
        warp_width: int = 32,
        seconds: float = float("inf"),
        *,
        repeatable: bool = False,
    ) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_RECURSION))
        if _WHOLE_WAVE in ptx and not re.search(r"\bbar\.warp\.sync\s", ptx):
            ptx, warp_width = ptx.replace(_WHOLE_WAVE, "bar.warp.sync -1;"), 64
        module = parse(ptx, path)
        entry = module.declarations.entries[kernel]
        if entry.cluster or entry.explicit_cluster or options.cluster:
            raise Unsupported("it uses clusters")
        self._options = options
        self.solver = Solver(options.query_seconds, repeatable=repeatable)
        self.solver.deadline = self.solver.clock() + seconds
        self.outline = Outline(flatten(module, kernel, symbolic=True))
        for roughly in (True, False):
            self.launch = self._launch(entry, arguments_of(ptx, path, kernel, options))
            self.trace = self._traced(module.declarations.variables, roughly=roughly)
            self.threads = Threads(self.launch, self.trace, warp_width)
            strict = policy.cause_counts(causes.SameValue, options)
            self._conflicts = Conflicts(self.trace, self.threads, self.solver, strict=strict)
            self._convergence = Convergence(self.trace.syncs, self.threads)
            if not self.trace.is_rough or self._is_soon_proved():
                break
        if "asserts" in self.trace.assumed and self.solver.is_impossible(self.threads.given):
            raise Unsupported("an assert fails, or a trap is reached, in every such launch")
        steps = enumerate(self.outline.instructions)
        self.places = tuple(self._place(at) for at, one in steps if one.name in ("bar", "barrier", "pmevent"))

    def _launch(self, entry: Entry, known: list[Argument]) -> SymbolicLaunch:
        options, kernel = self._options, self.outline.kernel
        if not options.assumptions:
            return SymbolicLaunch(kernel, entry, known, options)
        from warpsan.prove.assumptions import condition_of

        assumed = " && ".join(options.assumptions)
        # A size that the kernel never reads is 1, unless the assumptions say otherwise.
        for named in ((), re.findall(r"\w+Dim\.[xyz]", assumed)):
            launch = SymbolicLaunch(kernel, entry, known, options, named)
            launch.assume([condition_of(text, launch) for text in options.assumptions])
            if not self.solver.is_impossible(launch.assumed):
                return launch
        raise BadInput(f"--assume: no launch satisfies {assumed}")

    def _traced(self, variables: dict[str, Variable], *, roughly: bool) -> Trace:
        """Each trace shows what is written and what is asserted, which the next one can use."""
        written: set[Object] = set()
        refinements, assumed = 0, set[str]()
        while True:
            trace = trace_of(self.outline, self.launch, variables, written, self.solver, roughly=roughly)
            trace.assumed |= assumed
            assumed = trace.assumed & {"asserts"}
            more = {access.target for access in trace.accesses if access.action != "read"} - written
            written |= more
            if any(may_alias(one, other) for one in trace.read_as_constant for other in more):
                continue
            refinements += 1
            if refinements > _MOST_REFINEMENTS or not self.launch.assume(trace.facts):
                return trace

    def _is_soon_proved(self) -> bool:
        solver, deadline = self.solver, self.solver.deadline
        solver.deadline = min(deadline, solver.clock() + solver.seconds / 2)
        is_proved = self.finds_nothing()
        solver.deadline = deadline
        return is_proved

    def _place(self, step: int) -> SyncPoint:
        one = self.outline.instructions[step]
        return SyncPoint(step, one.line, one.stack, one.opcode, strength_of(one))

    def _strengths(self, changes: Changes | None) -> list[Strength]:
        changed = {place.step: new for place, new in (changes or {}).items() if new is not place.strength}
        return [changed.get(sync.step, sync.strength) for sync in self.trace.syncs]

    @property
    def assumptions(self) -> tuple[str, ...]:
        """In words: what a proof rests on."""
        pointers = sum(argument.target is not None for argument in self.launch.arguments)
        kinds = self.trace.assumed | ({"same values"} if self._conflicts.excused_same_values else set())
        return wording.assumptions(self._options, self.launch.unread, pointers, kinds)

    @property
    def obstacles(self) -> list[tuple[SyncPoint, str]]:
        """Where the kernel waits for another thread, which might never come. No proof covers that."""
        return [(self._place(step), why) for step, why in self.trace.obstacles.items()]

    def conflicts(self, changes: Changes | None = None, *, across_blocks: bool = True) -> Iterator[Conflict]:
        yield from self._conflicts.within_blocks(self._strengths(changes))
        if across_blocks:
            yield from self._conflicts.across_blocks()

    def divergences(self, changes: Changes | None = None) -> Iterator[Divergence]:
        strengths = self._strengths(changes)
        strict = policy.cause_counts(causes.ExitBeforeBarrier, self._options)
        faults = (
            (sync.step, condition)
            for position, sync in enumerate(self.trace.syncs)
            for condition in self._convergence.faults(position, strengths, strict=strict)
        )
        misuses = ((one.step, both(one.guard, self.threads.facts(one.loops))) for one in self.trace.misuses)
        for step, condition in chain(faults, misuses):
            if (verdict := self.solver.answer(condition).verdict) is not Verdict.IMPOSSIBLE:
                yield Divergence(self._place(step), condition, verdict is Verdict.UNKNOWN)

    def finds_nothing(self, changes: Changes | None = None) -> bool:
        """That is a proof, unless there are `obstacles`."""
        return not (any(self.divergences(changes)) or any(self.conflicts(changes)))

    def pair_of(self, conflict: Conflict) -> Pair:
        def side(access: SymbolicAccess) -> PairedAccess:
            one = self.outline.instructions[access.step]
            return PairedAccess(one.line, one.stack, access.action)

        first, second = conflict.first, conflict.second
        space = "shared" if "shared" in (first.target.space, second.target.space) else "global"
        return Pair(side(first), side(second), space, conflict.across_blocks, conflict.timed_out)

    def unresolved(self, changes: Changes | None = None, *, across_blocks: bool = True) -> list[Pair]:
        """The pairs that may race, with these changes made. Barriers count as reached by all threads."""
        return list(dict.fromkeys(map(self.pair_of, self.conflicts(changes, across_blocks=across_blocks))))

    def exposed(self, changes: Changes, before: Changes | None = None) -> Iterator[Pair]:
        """The pairs that may race after `changes`, with a barrier between that was stronger `before`.

        Empty if the barriers that are weakened order nothing alone, whatever else is unresolved.
        """
        strengths = self._strengths(changes)
        weakened = {at for at, was in enumerate(self._strengths(before)) if strengths[at] < was}
        return map(self.pair_of, self._conflicts.within_blocks(strengths, weakened))

    def all_reach(self, place: SyncPoint, strength: Strength = Strength.BLOCK) -> bool:
        """Whether a block's threads, or a warp's, provably come here together or not at all."""
        syncs = (sync for sync in self.trace.syncs if sync.step == place.step)
        return all(self.solver.is_impossible(self._convergence.absence(sync, strength)) for sync in syncs)
