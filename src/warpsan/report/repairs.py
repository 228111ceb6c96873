"""What `fix` says of a patch, or of finding none."""

import os
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.phrases import listed
from warpsan.report.report import Report
from warpsan.source.text import in_library, shown_path, user_frames

BARRIERS_FOR_PROOF = (
    "the proof needs a barrier between accesses for which no run showed a hazard, so the patch has one"
)
PREMISES_OF_TRIMMING = (
    "trimming assumes that distinct pointer arguments do not overlap, that index arithmetic does not "
    "overflow, and that a launch size is 1 if it is neither given nor read"
)


class Repair(NamedTuple):
    diff: str  # unified; empty if nothing is to change
    written: bool
    report: Report  # on the patched file, or on the file as it stands if there is no patch

    @property
    def proved(self) -> bool:
        return self.report.verdict == "proved"


def repaired(
    path: str,
    diff: str,
    checked: Report,
    proof: Report | None,
    *,
    written: bool,
    kept_because: str | None = None,
) -> Repair:
    """`checked` and `proof` are about the patched file."""
    remarks = [_what_became_of(path, written=written) if diff else "nothing to change"]
    if kept_because:
        remarks.append(f"barriers were kept that the prover could not judge: {kept_because}")
    subject = "the patch" if diff else "the file"
    is_proved = proof is not None and proof.verdict == "proved" and not checked.failures
    if is_proved:
        remarks += ["the patch was compiled, checked and proved"] if diff else []
    elif not checked.gaps:
        remarks.append(f"{subject} is checked only, not proved{_why_not_proved(proof)}")
    report = checked._replace(
        notes=() if diff else checked.notes,
        gaps=() if is_proved else checked.gaps,
        remarks=(*checked.remarks, *remarks),
        proved=proof.proved if proof and is_proved else {},
        patch=diff,
    )
    return Repair(diff, written, report)


def _what_became_of(path: str, *, written: bool) -> str:
    return f"wrote {shown_path(path)}" if written else f"pass --write to change {shown_path(path)}"


def partly_repaired(path: str, diff: str, left: Report, *, written: bool) -> Repair:
    """`left` has the hazards that the patched file has for other inputs."""
    remarks = ["no cure was found for this hazard; if its input cannot occur, rule it out with --assume"]
    if diff:
        remarks += ["the patch leaves it", _what_became_of(path, written=written)]
    return Repair(diff, written, left._replace(remarks=(*left.remarks, *remarks), patch=diff))


def with_remarks(repair: Repair, *, first: Sequence[str] = (), last: Sequence[str] = ()) -> Repair:
    return repair._replace(report=repair.report._replace(remarks=(*first, *repair.report.remarks, *last)))


def _why_not_proved(proof: Report | None) -> str:
    if proof and proof.findings:
        lines = sorted({frames[0].line for frames in proof.findings[0].stacks})
        where = f" ({_lines(lines)})" if lines else ""
        return f": for another launch or input, `warpsan prove` finds {proof.findings[0].message}{where}"
    return f": {proof.gaps[0].splitlines()[0]}" if proof and proof.gaps else ""


def _lines(numbers: list[int]) -> str:
    return f"{'lines' if numbers[1:] else 'line'} {listed([str(number) for number in numbers])}"


def unrepaired(
    path: str,
    root: str,
    report: Report,
    hazards: Sequence[Finding],
    stuck: Sequence[Finding],
    rejected: Sequence[str],
) -> Repair:
    """`stuck` is what the last attempt left, and `rejected` what was wrong with a patch that left nothing."""
    reasons = [f"a patch removed the hazards, but then {reason}" for reason in rejected] or [
        _obstacle(path, root, finding, was_searched=bool(stuck)) for finding in stuck or hazards
    ]
    outcome = f"no repair was found, so {shown_path(path)} is unchanged"
    remarks = (*report.remarks, *dict.fromkeys(reasons), outcome)
    return Repair("", False, report._replace(remarks=remarks, patch=""))


def _obstacle(path: str, root: str, finding: Finding, *, was_searched: bool) -> str:
    frames = [frame for party in finding.parties for frame in user_frames(party.stack)[:1]]
    numbers = sorted({frame.line for frame in frames})
    where = f" on {_lines(numbers)}" if numbers else ""
    files = {os.path.realpath(frame.file) for frame in frames if not in_library(frame.file)}
    if others := [shown_path(file) for file in files - {os.path.realpath(path)}]:
        command = shlex.join(["warpsan", "fix", min(others), "--through", shown_path(root)])
        return f"the {finding.cause.kind}{where} is in another file; to change that, run `{command}`"
    if not isinstance(finding.cause, causes.Unordered) or not was_searched:
        return f"no barrier, fence, scope or mask was found to cure the {finding.cause.kind}{where}"
    one, other = finding.parties
    if one.block != other.block:
        return f"the race{where} is between blocks, which no barrier orders"
    if one.stack == other.stack and one.action == other.action:
        return f"several threads make the same store{where}, and no barrier can come between them"
    return f"no place that every thread reaches lies between the accesses{where}"
