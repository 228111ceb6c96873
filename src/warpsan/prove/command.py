"""`warpsan prove`: a proof, a hazard with its witness, or what stood in the way."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from warpsan.bare.arguments import Argument
from warpsan.bare.check import require_known
from warpsan.bare.subjects import Subject, subjects
from warpsan.device.admission import LaunchRefused, admit
from warpsan.device.launch import Launch
from warpsan.device.profile import profile_of
from warpsan.errors import BadInput, Unsupported
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.prove import wording
from warpsan.prove.interface import Prover, arguments_of
from warpsan.prove.premises import for_kernel
from warpsan.prove.replay import Replay, replay
from warpsan.prove.symbolic.terms import TRUE, Term
from warpsan.prove.witness import WitnessSearch
from warpsan.source import text
from warpsan.source.frames import Stack, lines_of
from warpsan.source_file import SourceFile

_MOST_OPEN = 6  # questions that are followed up, for one kernel
_MOST_TIMEOUTS = 2
_MOST_REPLAYS = 6  # for one question
_ASSUMES = ("__builtin_assume", "__assume")
# The compiler drops an assumption once it has used it, and keeps a trap. Only the second suits host code.
_TRAPS = ("((x) ? (void)0 : __trap())", '({ if (!(x)) __asm__ volatile("trap;"); })')


class _Open(NamedTuple):
    """What could not be ruled out."""

    condition: Term
    guard: Term  # that a thread gets there at all
    stacks: tuple[Stack, ...]
    timed_out: bool
    words: str


def prove_file(file: SourceFile, options: Options, results: Results, progress: Progress | None) -> None:
    if file.language.prove:
        file.language.prove(file.path, options, results, progress)
        return
    file.examine(options, results)
    chosen: dict[Subject, list[Argument]] = {}
    for subject in subjects([file], options, results):
        try:
            chosen[subject] = arguments_of(subject.ptx, file.path, subject.entry.name, options)
        except Unsupported as reason:
            results.gap(wording.not_modelled(subject.name, str(reason)))
    if chosen and not results.gaps:
        require_known([argument for known in chosen.values() for argument in known], options)
    if chosen and options.assumptions:
        _require_applicable(options.assumptions, list(chosen.values()))
    for subject, known in chosen.items():
        aliases = {alias for argument in known for alias in argument.aliases}
        given = tuple(pair for pair in options.arguments if pair[0] in aliases)
        own = for_kernel(subject.ptx, file.path, subject.entry.name, options)
        prove_subject(subject, own._replace(arguments=given), results)


def _require_applicable(assumptions: tuple[str, ...], kernels: list[list[Argument]]) -> None:
    """An assumption is about each kernel that has all the arguments which it names, and needs one."""
    from warpsan.prove.assumptions import no_such_name, unknown_names

    for each in assumptions:
        if all(missing := [unknown_names(each, known) for known in kernels]):
            raise no_such_name(each, min(missing, key=len)[0], [one for known in kernels for one in known])


def _require_possible(subject: Subject, options: Options) -> None:
    """Whatever is left open may be as small as it can be."""
    entry = subject.entry
    block = options.block or entry.required_block or (1, 1, 1)
    cluster = options.cluster or entry.cluster or (1, 1, 1)
    grid, shared_bytes = options.grid or cluster, options.shared_bytes or 0
    launch = Launch(grid, block, b"", shared_bytes, options.cooperative, cluster)
    try:
        admit(profile_of(options), entry, launch, 0)
    except LaunchRefused as refusal:
        raise refusal.naming(subject.name) from None


def prove_subject(subject: Subject, options: Options, results: Results) -> None:
    entry = subject.entry
    _require_possible(subject, options)
    ptx = _with_assumptions_kept(subject, options)
    # A launch of warpsan's own choosing may break what the user assumed.
    may_guess = not options.assumptions and ptx is subject.ptx
    try:
        prover = Prover(ptx, subject.path, entry.name, options)
    except Unsupported as reason:
        if not (may_guess and _record(replay(subject, options), results)):
            results.gap(wording.not_modelled(subject.name, str(reason)))
        return
    questions = list(_open_questions(prover, subject.name))
    if not (questions or prover.obstacles):
        results.proved[entry.name] = prover.assumptions
        return
    shown = _show_hazards(prover, subject, options, questions, results)
    if not (shown or (may_guess and _record(replay(subject, options), results))):
        for place, why in prover.obstacles:
            results.gap(wording.obstacle(subject.name, place.stack, why))
        for question in () if prover.obstacles else questions:
            results.gap(question.words)
    if not prover.obstacles:
        patience = options.query_seconds / (4 if shown else 1)
        results.remarks += _advice(prover, ptx, subject, options._replace(query_seconds=patience), questions)


def _with_assumptions_kept(subject: Subject, options: Options) -> str:
    files = {subject.path, *re.findall(r'\.file\s+\d+\s+"([^"]*)"', subject.ptx)}
    code = "".join(text.code(file) for file in files if not text.in_library(file))
    if used := [name for name in _ASSUMES if re.search(rf"\b{name}\s*\(", code)]:
        for trap in _TRAPS:
            with suppress(BadInput):
                defines = (*options.defines, *(f"{name}(x)={trap}" for name in used))
                return subject.compile(options._replace(defines=defines))
    return subject.ptx


def _open_questions(prover: Prover, kernel: str) -> Iterator[_Open]:
    def everything() -> Iterator[_Open]:
        for place, condition, timed_out in prover.divergences():
            words = wording.not_convergent(kernel, place, timed_out=timed_out)
            yield _Open(condition, TRUE, (place.stack,), timed_out, words)
        for conflict in prover.conflicts():
            pair = prover.pair_of(conflict)
            words = wording.not_separated(kernel, pair, same_value=conflict.same_value)
            stacks = (pair.first.stack, pair.second.stack)
            yield _Open(conflict.condition, conflict.first.guard, stacks, pair.timed_out, words)

    seen, timeouts = set[str](), 0
    for question in everything():
        if not seen:
            prover.solver.deadline = time.monotonic() + prover.solver.seconds / 5  # there will be no proof
        elif time.monotonic() > prover.solver.deadline:
            return
        if question.words not in seen:
            seen.add(question.words)
            yield question
        timeouts += question.timed_out
        if len(seen) == _MOST_OPEN or timeouts == _MOST_TIMEOUTS:
            return


def _show_hazards(
    prover: Prover, subject: Subject, options: Options, questions: list[_Open], results: Results
) -> bool:
    shown: list[set[object]] = []
    end = time.monotonic() + options.query_seconds
    for question in questions:
        if any(lines.issuperset(map(lines_of, question.stacks)) for lines in shown):
            continue
        if time.monotonic() > end:
            break
        prover.solver.deadline = end
        best = None
        for launch in islice(WitnessSearch(prover, options, question.condition).launches(), _MOST_REPLAYS):
            found = replay(subject, launch)
            best = found if found and (best is None or found.is_tidy) else best
            if (best and best.is_tidy) or time.monotonic() > end:
                break
        # Other launches are often untidy only because the kernel was not written for them.
        if best and (best.is_tidy or not shown) and _record(best, results):
            shown += [{lines_of(party.stack) for party in hazard.parties} for hazard in best.hazards]
            end = min(end, time.monotonic() + options.query_seconds / 5)
    return bool(shown)


def _record(found: Replay | None, results: Results) -> bool:
    if found is None:
        return False
    fresh = [hazard for hazard in found.hazards if results.key(hazard) not in results.findings]
    for hazard in fresh:
        results.add(hazard)
    if fresh:
        results.launches[fresh[0].kernel] += 1
        results.remarks.append(f"to repeat the run that shows this: {found.command}")
    return True


def _advice(
    prover: Prover, ptx: str, subject: Subject, options: Options, questions: list[_Open]
) -> list[str]:
    from warpsan.prove.advice import distinct_buffers, sufficient_assumptions

    conditions = [question.condition for question in questions]
    prover.solver.deadline = time.monotonic() + options.query_seconds / 2
    if len(questions) < _MOST_OPEN and (buffers := distinct_buffers(prover, conditions)):
        return [wording.distinct_would_do(subject.name, buffers)]
    for assumption in islice(sufficient_assumptions(prover, conditions, questions[0].guard), 2):
        stronger = options._replace(assumptions=(*options.assumptions, assumption))
        with suppress(BadInput, Unsupported):
            again = Prover(ptx, subject.path, subject.entry.name, stronger, seconds=options.query_seconds / 2)
            if again.finds_nothing():
                return [f"`{subject.name}` is proved with --assume '{assumption}'"]
    return []
