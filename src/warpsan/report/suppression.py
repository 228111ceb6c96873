"""Which findings the user has set aside, and which of their suppressions did nothing."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from warpsan.model import causes
from warpsan.model.phrases import position
from warpsan.options import Options, Suppression
from warpsan.report.data import Diagnostic, ReportData
from warpsan.source import text
from warpsan.source.frames import Frame

_COMMENT = r"(//+|/\*+|#|;+)\s*warpsan:\s*allow\b(?P<kinds>.*?)(\s--(?P<reason>.*?))?(\*/.*)?$"


class Comment(NamedTuple):
    """A suppression in the source, as `// warpsan: allow KIND, KIND -- reason`."""

    at: Frame
    line: int  # that it covers: its own, or the next with code if it stands alone
    kinds: tuple[str, ...]
    reason: str


def _comments(path: str) -> Iterator[Comment]:
    source = text.read(path)
    lines = source.split("\n") if "warpsan:" in source else []
    for number, line in enumerate(lines, 1):
        if found := re.search(_COMMENT, line):
            covered = number
            if not line[: found.start()].strip():
                code = text.code(path).split("\n")
                later = (at for at in range(number, len(code)) if code[at].strip())
                covered = next(later, number) + 1
            kinds = tuple(found["kinds"].replace(",", " ").split())
            yield Comment(Frame(path, number), covered, kinds, (found["reason"] or "").strip())


class Suppressions:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._comments: dict[str, list[Comment]] = {}
        self._used: set[Comment | Suppression] = set()
        self._baseline = None
        if options.baseline and not options.write_baseline:
            from warpsan.report.baseline import Baseline

            self._baseline = Baseline(options.baseline)

    def applied(self, diagnostic: Diagnostic, *, counts: bool) -> Diagnostic:
        """The diagnostic, marked if it is suppressed. A baseline holds only those that count."""
        reasons = [*self._by_comment(diagnostic), *self._by_rule(diagnostic)]
        if counts and not reasons and self._baseline and self._baseline.take(diagnostic):
            reasons.append("in the baseline")
        return diagnostic._replace(allowed=True, allowed_by=reasons[0]) if reasons else diagnostic

    def unused(self, report: ReportData, inputs: Sequence[str], launched: Iterable[Frame]) -> Iterator[str]:
        """A suppression is not blamed for code that was not checked, lest the user delete it."""
        for path in report.files:
            self._comments_in(path)
        is_partial = bool(report.gaps or report.failures or report.unchecked)
        whole = set() if self._options.kernel else set(map(os.path.realpath, inputs))
        for comment in (comment for found in self._comments.values() for comment in found):
            if not comment.kinds or not all(map(causes.named, comment.kinds)):
                yield f"the comment at {position(comment.at)} must name kinds that `warpsan explain` lists"
            elif not (comment in self._used or is_partial) and (
                comment.at.file in whole or _is_among(comment, launched)
            ):
                yield f"the comment at {position(comment.at)} matched no finding"
        for rule in self._options.suppressions:
            if not (rule in self._used or is_partial or _is_for_other_files(rule, report.files)):
                yield f"{_name(rule)} (`{rule.path or rule.kernel}`) matched no finding"
        for entry in self._baseline.unused(report) if self._baseline else ():
            yield f"the baseline's {entry.kind} in `{entry.kernel}` was not found"

    def _comments_in(self, path: str) -> list[Comment]:
        path = os.path.realpath(path)
        if path not in self._comments:
            self._comments[path] = list(_comments(path))
        return self._comments[path]

    def _by_comment(self, diagnostic: Diagnostic) -> Iterator[str]:
        for frame in (frame for stack in diagnostic.stacks for frame in stack):
            for comment in self._comments_in(frame.file):
                if comment.line == frame.line and {diagnostic.kind, diagnostic.cause} & {*comment.kinds}:
                    self._used.add(comment)
                    yield _with_reason(f"the comment at {position(comment.at)}", comment.reason)

    def _by_rule(self, diagnostic: Diagnostic) -> Iterator[str]:
        for rule in self._options.suppressions:
            if (
                rule.kind in (None, diagnostic.kind, diagnostic.cause)
                and re.search(rule.kernel or "", diagnostic.kernel)
                and (rule.path is None or _lies_in(diagnostic, rule))
            ):
                self._used.add(rule)
                yield _with_reason(_name(rule), rule.reason)


def _is_among(comment: Comment, frames: Iterable[Frame]) -> bool:
    files = (frame.file for frame in frames if frame.line == comment.line)
    return comment.at.file in map(os.path.realpath, files)


def _is_for_other_files(rule: Suppression, checked: Sequence[str]) -> bool:
    if not rule.path or _covered(rule, checked):
        return False
    from glob import iglob

    return any(iglob(rule.path.lstrip("/").rstrip("/*"), root_dir=os.path.dirname(rule.file), recursive=True))


def _lies_in(diagnostic: Diagnostic, rule: Suppression) -> bool:
    """Every access must: a race between a library and the user's own code is the user's to mend."""
    files = [stack[0].file for stack in diagnostic.stacks]
    return bool(files) and _covered(rule, files) == files


def _covered(rule: Suppression, files: Sequence[str]) -> list[str]:
    from pathspec import GitIgnoreSpec

    spec, root = GitIgnoreSpec.from_lines([rule.path or ""]), os.path.realpath(os.path.dirname(rule.file))
    return [file for file in files if spec.match_file(os.path.realpath(file).removeprefix(root + os.sep))]


def _name(rule: Suppression) -> str:
    return f"suppression {rule.number} of {text.shown_path(rule.file)}"


def _with_reason(source: str, reason: str) -> str:
    return f"{source}: {reason}" if reason else source
