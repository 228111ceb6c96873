"""`warpsan fix`: finds a patch, checks it, and says how far it can be trusted."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter

from warpsan.engine.library import raise_if_crashed
from warpsan.errors import BadInput, Unsupported
from warpsan.files import replace_file
from warpsan.languages.table import language_of, require_file
from warpsan.model.findings import Finding
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.repair import patch
from warpsan.repair.drafts import Assignment, Draft
from warpsan.repair.mirrors import prune
from warpsan.report import repairs
from warpsan.report.assemble import assemble
from warpsan.report.repairs import Repair
from warpsan.report.report import Report
from warpsan.source_file import Mended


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
    first = _first_draft(path, options, write=write, args=args, through=through)
    if first.language.is_editable:
        return _edited(first, trim=trim, write=write)
    if trim and first.language.is_output:
        raise BadInput(f"--trim is for source files, and {path} is a compiler's output")
    return _mended_by_its_language(first, trim=trim, write=write)


def _edited(first: Draft, *, trim: bool, write: bool) -> Repair:
    from warpsan.repair.mending import Mender, provable
    from warpsan.repair.proofs import hazards_left, proof_of

    mender = Mender(trim=trim)
    try:
        clean = mender.mended(first)
    except Unsupported as reason:
        first.results.gap(str(reason))
        clean = None
    draft = clean and provable(clean, trim=trim)
    repair = _concluded(
        first, draft, proof_of, write=write, stuck=mender.stuck, rejected=mender.rejected,
        kept_because=mender.gave_up if trim else None, left=hazards_left(draft) if draft else None,
    )  # fmt: skip
    remarks = [] if draft is clean else [repairs.BARRIERS_FOR_PROOF]
    if trim and repair.diff and not repair.proved:  # a proof of the whole file would have listed them
        remarks.append(repairs.PREMISES_OF_TRIMMING)
    return repairs.with_remarks(repair, first=remarks)


def _mended_by_its_language(first: Draft, *, trim: bool, write: bool) -> Repair:
    language, mended = first.language, Mended(first.text)
    assert language.mend
    try:
        if not language.is_output or first.hazards:
            mended = language.mend(first, trim)
    except Unsupported as reason:
        first.results.gap(str(reason))
        mended = Mended(None)
    draft = None if mended.text is None else first.changed(mended.text)
    prove = attrgetter("proof") if language.compile_ptx else None
    repair = _concluded(
        first, None if draft and draft.hazards else draft, prove, write=write,
        stuck=mended.stuck, kept_because=mended.kept_because,
    )  # fmt: skip
    return repairs.with_remarks(repair, last=mended.remarks) if repair.diff else repair


def _first_draft(
    path: str, options: Options, *, write: bool, args: Sequence[str], through: str | None
) -> Draft:
    require_file(path)
    require_file(root := through or path)
    language = language_of(root, options)
    if not (language and (language.is_editable or (language.mend and not through))):
        raise BadInput(
            f"{root}: `warpsan fix` reads files that end in .cu, .cuh, .hip, .cl, .py, .okl, .ll or .s; "
            "for a header, name a file that includes it with --through"
        )
    if write and not os.access(path, os.W_OK):
        raise BadInput(f"--write: {path} is read-only")
    text = patch.read(path)
    if "\r" in text and "\n" not in text:
        raise BadInput(f"{path} ends its lines with CR alone, which no patch can follow; use LF or CRLF")
    prune()
    return Draft(Assignment(path, through, language, args, partial(_counts, options)), text, options, None)


def _counts(options: Options, finding: Finding) -> bool:
    alone = Results()
    alone.add(finding)
    return bool(assemble(alone, options).findings)


def _concluded(
    first: Draft, draft: Draft | None, prove: Callable[[Draft], Results] | None, *,
    write: bool, stuck: Sequence[Finding] = (), rejected: Sequence[str] = (), kept_because: str | None = None,
    left: Results | None = None,
) -> Repair:  # fmt: skip
    """`draft` checks clean, or is None if no such was found. `left` has its hazards for other inputs."""
    raise_if_crashed()  # a search takes that for a draft that could not be checked, and goes on
    path = first.path
    if draft is None:
        return repairs.unrepaired(
            path, first.root, assemble(first.results, first.options), first.hazards, stuck, rejected
        )
    checked, proof = _shown(draft, draft.results), _shown(draft, prove(draft)) if prove else None
    remaining = left and _shown(draft, left)
    is_written = write and draft is not first
    if is_written:
        if patch.read(path) != first.text:
            raise BadInput(f"{path} changed while warpsan was repairing it, so it was not written")
        replace_file(path, patch.encoded(draft.text))
    diff = patch.diff(path, first.text, draft.text)
    if remaining:
        return repairs.partly_repaired(
            path, diff, remaining._replace(launches=checked.launches), written=is_written
        )
    return repairs.repaired(path, diff, checked, proof, written=is_written, kept_because=kept_because)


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
