"""Changed copies of the user's file, which are compiled and run in its stead."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from warpsan.checking.build import program_of
from warpsan.checking.dispatch import check_files, run_command
from warpsan.model.findings import Finding
from warpsan.model.parties import Party
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.printing import silenced
from warpsan.prove.premises import satisfying
from warpsan.repair import patch
from warpsan.repair.mirrors import Mirror, copy_of
from warpsan.source.frames import Frame, Stack
from warpsan.source_file import Language, SourceFile

if TYPE_CHECKING:
    from tree_sitter import Node

    from warpsan.repair.editing import EditableSyntax

# A script's copy imports its neighbours and finds its data as the script would.
_RUNNER = """
import os, sys
_, draft, *sys.argv = sys.argv
sys.path[0], __file__ = os.path.dirname(os.path.realpath(sys.argv[0])), sys.argv[0]
with open(draft, "rb") as source:
    code = compile(source.read(), draft, "exec")
del os, sys, _, draft, source
exec(code)
"""


class Assignment(NamedTuple):
    """What the drafts of one repair have in common."""

    original: str
    through: str | None  # a file that uses it
    language: Language  # of that file, or else of the original
    args: Sequence[str]
    counts: Callable[[Finding], bool]  # whether it is a hazard that the user has not allowed or suppressed


class Draft:
    def __init__(self, assignment: Assignment, text: str, options: Options, first: "Draft | None") -> None:
        """`first` is the user's file as it stands, unless this is that."""
        original, through = assignment.original, assignment.through
        self.assignment, self.text, self.options, self.first = assignment, text, options, first or self
        self.original, self.language, self.path = original, assignment.language, original
        self.root = through or original  # what is compiled, or run
        if first is None:
            return
        includes = options.includes
        if through:
            mirror = Mirror({through: patch.encoded(patch.read(through)), original: patch.encoded(text)})
            self.path, self.root = mirror.path_of(original), mirror.path_of(through)
            includes = (*map(mirror.path_of, includes), os.path.dirname(self.path))
        else:
            self.path = self.root = copy_of(original, patch.encoded(text))
        beside = os.path.dirname(os.path.abspath(first.root))
        includes = (*includes, beside) if through else (beside, *includes)
        self.options = options._replace(includes=includes, draft_of=first.root)

    def changed(self, text: str) -> "Draft":
        first = self.first
        return first if text == first.text else Draft(self.assignment, text, first.options, first)

    @property
    def file(self) -> SourceFile:
        return SourceFile(self.root, self.language)

    @cached_property
    def syntax(self) -> "EditableSyntax":
        from warpsan.repair.editing import EditableSyntax

        return EditableSyntax(self.text, self.language.words_for(self.first.path))

    @cached_property
    def is_bare(self) -> bool:
        """Whether warpsan chooses the launches, so that the kernels must do for any that the flags allow."""
        if self is not self.first:
            return self.first.is_bare
        return not (self.language.is_script or program_of([self.file], self.options))

    @cached_property
    def _launch(self) -> Options:
        needs_values = self.options.assumptions and self.language.is_editable and self.is_bare
        return satisfying(self.file, self.options) if needs_values else self.options

    def holds(self, frame: Frame) -> bool:
        return bool(frame.line) and os.path.realpath(frame.file) == self._real_path

    @cached_property
    def _real_path(self) -> str:
        return os.path.realpath(self.path)

    def own(self, stack: Stack) -> Stack:
        return tuple(filter(self.holds, stack))

    def statements(self, *parties: Party) -> "list[Node]":
        """Those that the frames of each may stand for, innermost first."""
        frames = (frame for party in parties for frame in self.own(party.stack))
        return [one for frame in frames for one in self.syntax.statements_at(frame)[::-1]]

    def run(self, markers: tuple[str, ...] = ()) -> Results:
        launch, args = self.first._launch, self.assignment.args
        options = self.options._replace(
            markers=markers, grid=launch.grid, block=launch.block, arguments=launch.arguments
        )
        if not self.language.is_script:
            return _gathered(partial(check_files, [self.file], args, options))
        is_in_place = self.assignment.through or self is self.first
        script = [self.root] if is_in_place else ["-c", _RUNNER, self.path, self.original]
        return _gathered(partial(run_command, [sys.executable, *script, *args], options))

    def prove(self, options: Options) -> Results:
        from warpsan.prove.command import prove_file

        return _gathered(partial(prove_file, self.file, options))

    @cached_property
    def results(self) -> Results:
        return self.run()

    @cached_property
    def proof(self) -> Results:
        return self.prove(self.options)

    @cached_property
    def hazards(self) -> list[Finding]:
        """Without columns, which compilers give for the first statement of a line alone."""
        found = (
            self.moved(finding, lambda frame: frame._replace(column=0))
            for finding in self.results.findings.values()
        )
        return list(filter(self.counts, found))

    def counts(self, finding: Finding) -> bool:
        return self.assignment.counts(self.in_original(finding))

    def in_original(self, finding: Finding) -> Finding:
        if self is self.first:
            return finding
        file, lines = os.path.abspath(self.original), self._original_lines
        return self.moved(finding, lambda frame: Frame(file, lines[min(frame.line, len(lines)) - 1]))

    @cached_property
    def _original_lines(self) -> list[int]:
        return patch.earlier_lines(self.first.text, self.text)

    def moved(self, finding: Finding, move: Callable[[Frame], Frame]) -> Finding:
        """With each frame that lies in this file put elsewhere."""

        def frames(stack: Stack) -> Stack:
            return tuple(move(frame) if self.holds(frame) else frame for frame in stack)

        return finding._replace(
            parties=tuple(party._replace(stack=frames(party.stack)) for party in finding.parties),
            near_misses=tuple(miss._replace(stack=frames(miss.stack)) for miss in finding.near_misses),
            kernel_frame=finding.kernel_frame and frames((finding.kernel_frame,))[0],
        )


def _gathered(work: Callable[[Results, None], None]) -> Results:
    results = Results()
    with silenced(), results.recording_gaps():
        work(results, None)
    return results
