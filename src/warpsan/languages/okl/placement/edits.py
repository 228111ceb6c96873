"""Changes to the .okl file that make OCCA give it another placement of barriers."""

import re
from itertools import pairwise

from warpsan.languages.okl.syntax.ast import BarrierSite, Compound, Parallel, Statement
from warpsan.languages.okl.syntax.program import OklProgram
from warpsan.languages.okl.syntax.sites import Placement
from warpsan.languages.okl.words import OKL
from warpsan.markers import Strength
from warpsan.source.edits import Edit
from warpsan.source.text import blanked, closing

_SPELLINGS = {strength: OKL.statement(OKL.barrier(strength)) for strength in Strength if strength}


class OutOfReach(Exception):
    """The place lies in a macro or in another file."""


class Editor:
    def __init__(self, program: OklProgram, text: str, *, automatic: bool) -> None:
        """`automatic` says whether OCCA's own barriers are on."""
        self.program, self.text, self.automatic = program, text, automatic
        self.code = blanked(text).replace("\ufeff", " ")
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self._line_starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text)), len(text)]
        statements = (statement for kernel in program.kernels for statement in kernel.loop.walk())
        bodies = ((body, parent) for parent in statements for body in parent.bodies())
        self._holders = {one: (body, parent) for body, parent in bodies for one in body.statements}

    def can_make(self, site: BarrierSite, old: Strength, new: Strength) -> bool:
        try:
            self._change(site, old, new)
        except OutOfReach:
            return False
        return True

    def edits(self, old: Placement, new: Placement) -> list[Edit]:
        changes = (
            (site, old.get(site, Strength.NONE), new.get(site, Strength.NONE)) for site in {**old, **new}
        )
        return [edit for site, was, now in changes if was != now for edit in self._change(site, was, now)]

    def _change(self, site: BarrierSite, old: Strength, new: Strength) -> list[Edit]:
        if site.written:
            return [self._rewritten(site, new)]
        edits = []
        if self.automatic and site.by_rule and isinstance(site.follows, Parallel):
            if new is Strength.BLOCK:
                return [self._without_nobarrier(site.follows)]
            if old:
                edits.append(self._with_nobarrier(site.follows))
        return edits + (self._inserted(site, _SPELLINGS[new]) if new else [])

    def _rewritten(self, site: BarrierSite, strength: Strength) -> Edit:
        start = self._start(site)
        found = re.compile(r"@\s*barrier\b[^;]*;").match(self.code, start)
        if not found:
            raise OutOfReach
        if strength or not self._holders[site][0].braced:
            return Edit(start, found.end(), _SPELLINGS.get(strength, ";"))
        first, last = self._line_around(start)
        if self.text[first:last].strip() == self.text[start : found.end()]:
            return Edit(first, last, "")
        return Edit(
            len(self.text[:start].rstrip(" \t")) if self.code[first:start].strip() else start, found.end(), ""
        )

    def _in_header(self, loop: Parallel, pattern: str) -> re.Match[str]:
        start = self._start(loop)
        opening = re.compile(r"(?:@[^;{}]*?)?\bfor\s*\(").match(self.code, start)
        found = opening and re.compile(pattern).search(
            self.code, start, closing(self.code, opening.end() - 1)
        )
        if not found:
            raise OutOfReach
        return found

    def _with_nobarrier(self, loop: Parallel) -> Edit:
        end = self._in_header(loop, r"@\s*inner\b(\s*\([^()]*\))?").end()
        return Edit(end, end, " @nobarrier")

    def _without_nobarrier(self, loop: Parallel) -> Edit:
        found = self._in_header(loop, r"(?<=\S) @nobarrier\b(\(\))?|@nobarrier\b(\(\))? *(\r?\n[ \t]*)?")
        if self.text[found.start() : found.end()] != found[0]:  # a comment lies among the blanks
            found = self._in_header(loop, r"@nobarrier\b(\(\))?")
        return Edit(*found.span(), "")

    def _inserted(self, site: BarrierSite, barrier: str) -> list[Edit]:
        body, parent = self._holders[site]
        statements = [one for one in body.statements if not isinstance(one, BarrierSite) or one.written]
        if site.follows is None:
            edit = self._at_opening(body, statements[0], barrier)
        else:
            edit = self._after(self._end(site.follows.span.end), self._indent(site.follows), barrier)
        return [edit] if body.braced else [*self._braces(statements[0], parent), edit]

    def _at_opening(self, body: Compound, first: Statement, barrier: str) -> Edit:
        opening = self._end(body.span.start + 1) if body.braced else self._before(first)
        return self._after(opening, self._indent(first), barrier)._replace(rank=1)

    def _braces(self, only: Statement, parent: Statement) -> list[Edit]:
        opening, end = self._before(only), self._end(only.span.end)
        closer = self._after(end, self._indent(parent), "}")
        return [Edit(opening, opening, " {"), closer._replace(rank=2 + len(self.text) - opening)]

    def _before(self, statement: Statement) -> int:
        """Where the header that governs it ends."""
        before = self.code[: self._start(statement)].rstrip()
        if not before.endswith((")", "else", "do")) or before.rpartition("\n")[2].lstrip().startswith("#"):
            raise OutOfReach
        return len(before)

    def _after(self, at: int, indent: str, addition: str) -> Edit:
        """On a line of its own, if nothing but a comment follows on this one."""
        last = len(self.text[: self._line_around(at - 1)[1]].rstrip("\r\n"))
        rest = self.text[at:last]
        if self.code[at:last].strip() or rest.count("/*") > rest.count("*/") or rest.endswith("\\"):
            return Edit(at, at, f" {addition}")
        return Edit(last, last, f"{self.newline}{indent}{addition}")

    def _indent(self, statement: Statement) -> str:
        line = self.text[self._line_starts[statement.frame.line - 1] :]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _line_around(self, at: int) -> tuple[int, int]:
        return next(pair for pair in pairwise(self._line_starts) if at < pair[1])

    def _lines(self, offset: int) -> tuple[str, str, int, str]:
        """The preprocessed line before and from `offset`; the start and the code of the file's line."""
        source = self.program.source
        frame = source.frame(offset)
        if frame.file != self.program.path and frame.file != f"./{self.program.path}":
            raise OutOfReach
        before = source.text[source.text.rfind("\n", 0, offset) + 1 : offset]
        first, last = self._line_starts[frame.line - 1 : frame.line + 1]
        return before, source.text[offset : source.text.index("\n", offset)], first, self.code[first:last]

    def _start(self, statement: Statement) -> int:
        before, rest, first, line = self._lines(statement.span.start)
        if not before.strip():
            return first + len(line) - len(line.lstrip())
        end = first + _same_mark(before.rstrip(), before + rest, line)
        return len(self.code) - len(self.code[end:].lstrip())

    def _end(self, offset: int) -> int:
        before, rest, first, line = self._lines(offset - 1)
        is_whole = line.count("(") <= line.count(")")  # not the start of a macro's arguments
        if not rest[1:].strip() and is_whole:
            return first + len(line.rstrip())
        return first + _same_mark(before + rest[0], before + rest, line)


def _same_mark(part: str, expanded: str, line: str) -> int:
    """Where in `line` the character that ends `part` ends, if macros have added no more like it."""
    mark = part[-1]
    places = [found.end() for found in re.finditer(re.escape(mark), line)]
    if len(places) != blanked(expanded).count(mark):
        raise OutOfReach
    return places[blanked(part).count(mark) - 1]
