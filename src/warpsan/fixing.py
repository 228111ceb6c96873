"""`warpsan fix`: finds a patch, checks it, and says how far it can be trusted."""

import os
from collections.abc import Callable, Sequence

from warpsan.checking.dispatch import require_source
from warpsan.errors import BadInput, Unsupported
from warpsan.model.findings import Finding
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.repair import patch
from warpsan.repair.drafts import Draft
from warpsan.repair.languages import SUFFIXES, is_source
from warpsan.repair.mirrors import prune
from warpsan.report.assemble import assemble
from warpsan.report.data import Report
from warpsan.report.repairs import (
    Repair,
    partly_repaired,
    repaired,
    unrepaired,
    with_barriers_for_proof,
    with_premises_of_trimming,
)
from warpsan.source.text import ASSEMBLY_SUFFIXES


def fix_file(
    path: str,
    options: Options,
    *,
    trim: bool,
    write: bool,
    args: Sequence[str] = (),
    through: str | None = None,
) -> Repair:
    """With `through`, that file is compiled or run, and it includes or imports the one to change."""
    first = first_draft(path, options, write=write, args=args, through=through)
    if not through and path.endswith((".ll", *ASSEMBLY_SUFFIXES)):
        if trim:
            raise BadInput(f"--trim is for source files, and {path} is a compiler's output")
        prove = (lambda draft: draft.proof) if path.endswith(".ll") else None
        return concluded(first, _mended_output(first), prove, write=write)
    if not is_source(first.root, options):
        raise BadInput(
            f"{first.root}: `warpsan fix` reads files that end in {', '.join(SUFFIXES)}, .py, .okl, "
            ".ll or .s; for a header, name a file that includes it with --through"
        )
    from warpsan.repair.mending import Mender, provable
    from warpsan.repair.proofs import hazards_left, proof_of

    mender = Mender(trim=trim)
    try:
        clean = mender.mended(first)
    except Unsupported as reason:
        first.results.gap(str(reason))
        clean = None
    draft = clean and provable(clean, trim=trim)
    repair = concluded(
        first, draft, proof_of, write=write, stuck=mender.stuck, rejected=mender.rejected,
        kept_because=mender.gave_up if trim else None, left=hazards_left(draft) if draft else None,
    )  # fmt: skip
    if trim and repair.diff and not repair.proved:
        repair = with_premises_of_trimming(repair)
    return repair if draft is clean else with_barriers_for_proof(repair)


def first_draft(
    path: str, options: Options, *, write: bool, args: Sequence[str] = (), through: str | None = None
) -> Draft:
    for named in (path, through or path):
        if not os.path.isfile(named):
            require_source(named)
    if write and not os.access(path, os.W_OK):
        raise BadInput(f"--write: {path} is read-only")
    text = patch.read(path)
    if "\r" in text and "\n" not in text:
        raise BadInput(f"{path} ends its lines with CR alone, which no patch can follow; use LF or CRLF")
    prune()
    return Draft(path, text, options, args, None, through)


def concluded(
    first: Draft, draft: Draft | None, prove: Callable[[Draft], Results] | None, *,
    write: bool, stuck: Sequence[Finding] = (), rejected: Sequence[str] = (), kept_because: str | None = None,
    left: Results | None = None,
) -> Repair:  # fmt: skip
    """`draft` checks clean, or is None if no such was found. `left` has its hazards for other inputs."""
    path = first.path
    if draft is None:
        return unrepaired(
            path, first.root, assemble(first.results, first.options), first.hazards, stuck, rejected
        )
    checked, proof = _shown(draft, draft.results), _shown(draft, prove(draft)) if prove else None
    remaining = left and _shown(draft, left)
    is_written = write and draft is not first
    if is_written:
        if patch.read(path) != first.text:
            raise BadInput(f"{path} changed while warpsan was repairing it, so it was not written")
        patch.write(path, draft.text)
    diff = patch.diff(path, first.text, draft.text)
    if remaining:
        return partly_repaired(path, diff, remaining._replace(launches=checked.launches), written=is_written)
    return repaired(path, diff, checked, proof, written=is_written, kept_because=kept_because)


def _mended_output(first: Draft) -> Draft | None:
    if not first.hazards:
        return first
    if first.path.endswith(".ll"):
        from warpsan.languages.llvm.convergence import with_convergent

        draft = first.changed(with_convergent(first.text))
    else:
        from warpsan.languages.amdgpu.mend import mended

        draft = first.changed(mended(first.text, first.path, first.options))
    return None if draft.hazards else draft


def _shown(draft: Draft, results: Results) -> Report:
    """With the findings on the user's own lines."""
    shown = Results()
    shown.merge(results)
    shown.revise(draft.in_original)
    shown.reached.clear()
    shown.gaps, shown.remarks = (
        [text.replace(draft.path, draft.original) for text in texts] for texts in (shown.gaps, shown.remarks)
    )
    return assemble(shown, draft.first.options)
