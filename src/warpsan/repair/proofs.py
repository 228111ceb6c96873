"""What the prover makes of a draft that checks clean."""

from operator import mul

from warpsan.bare.usage import ArgumentRole
from warpsan.errors import BadInput, Unsupported
from warpsan.lowering.flatten import flatten
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.results import Launched, Results
from warpsan.options import Options
from warpsan.prove.interface import Prover, arguments_of
from warpsan.ptx.module import parse
from warpsan.repair.barriers import questions, scope_of
from warpsan.repair.drafts import Draft
from warpsan.repair.placement.paths import Paths
from warpsan.source.frames import lines_of
from warpsan.source.mangling import function_name

_MOST_PROOFS = 8  # of a program's kernels, each with one shape of block
_MOST_PER_THREAD = 8  # elements of a row


def proof_of(draft: Draft) -> Results:
    if draft.is_bare:
        return draft.proof
    if draft.results.gaps:
        return draft.results
    proof, asked = Results(), questions(draft, draft.results.launched)
    if len(asked) > _MOST_PROOFS:
        proof.gap("the program launches too many kernels to prove each")
        return proof
    for ptx, kernel, options in asked:
        try:
            prover = Prover(ptx, draft.path, kernel, options, seconds=options.query_seconds)
            if prover.obstacles or not prover.finds_nothing():
                raise Unsupported("it may be safe only for the arguments that the program gives it")
        except Unsupported as reason:
            proof.gap(f"`{function_name(kernel).plain}`: {reason}")
            break
        proof.proved[kernel] = tuple(dict.fromkeys((*proof.proved.get(kernel, ()), *prover.assumptions)))
    return proof


def hazards_left(draft: Draft) -> Results | None:
    """The prover's hazards for other inputs to a launch that was checked."""
    findings = _counted(draft, draft.proof) if draft.is_bare else []
    for launch in {one.kernel: one for one in sorted(draft.results.launched)}.values():
        own = [finding for finding in findings if finding.kernel == launch.kernel]
        # The prover does not know what a kernel's flags must hold at the start.
        if not own or Paths(flatten(parse(launch.ptx, draft.path), launch.kernel), {}).has_fences:
            continue
        proof, left = draft.proof, Results()
        if (options := _as_meant(draft, launch)) != draft.options:
            try:
                proof = draft.prove(options._replace(kernel=options.kernel or scope_of(draft, own).kernel))
            except BadInput:  # another kernel of the file cannot be launched so
                continue
        left.remarks = proof.remarks
        for finding in _counted(draft, proof):
            if finding.kernel == launch.kernel:
                left.add(finding)
        if left.findings:
            return left
    return None


def _as_meant(draft: Draft, launch: Launched) -> Options:
    """A kernel is seldom meant for every size of block and grid, nor for rows shorter than they cover."""
    options = draft.options
    shortest = _MOST_PER_THREAD * max(map(mul, launch.grid, launch.block))
    roomy = (
        f"arg{alias} >= {shortest}"
        for one in arguments_of(launch.ptx, draft.path, launch.kernel, options)
        for alias in one.aliases
        if ArgumentRole.PITCH in one.roles and not one.spelt and alias.isdigit()
    )
    return options._replace(
        block=launch.block, grid=launch.grid, assumptions=options.assumptions or tuple(roomy)
    )


def _counted(draft: Draft, proof: Results) -> list[Finding]:
    """Not the races that need duplicate indices, which the check has only noted."""
    noted = {
        lines_of(party.stack)
        for finding in draft.results.findings.values()
        if isinstance(finding.cause, causes.DuplicateIndices)
        for party in finding.parties
    }
    return [
        finding
        for finding in proof.findings.values()
        if draft.counts(finding) and noted.isdisjoint(lines_of(party.stack) for party in finding.parties)
    ]
