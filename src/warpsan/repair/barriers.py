"""The barrier search, for a source file."""

import os
import re
from collections.abc import Collection, Sequence
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from warpsan.device.profile import WARP_SIZE
from warpsan.errors import BadInput, Unsupported
from warpsan.markers import Strength, named_in
from warpsan.model.findings import Finding
from warpsan.model.results import Launched, Results
from warpsan.prove.premises import for_kernel
from warpsan.repair import patch
from warpsan.repair.drafts import Draft
from warpsan.repair.placement.cover import Placement, Spot, present
from warpsan.repair.placement.search import Solution, Witnesses, fewest_barriers
from warpsan.repair.placement.views import Question, instructions, views
from warpsan.repair.places import BarrierSlot, marking, places
from warpsan.source.edits import applied
from warpsan.source.frames import Frame
from warpsan.source.mangling import function_name

_MOST_MARKINGS = 4


class Aim(Enum):
    CLEAN = auto()  # no hazard in the check
    OTHER_INPUTS = auto()  # nor one for which the prover has a witness
    PROVED = auto()


class SearchScope(NamedTuple):
    functions: set[int]  # by their numbers in the file, which no rewrite changes
    kernel: str | None  # the only one that need run


def questions(draft: Draft, launched: Collection[Launched]) -> list[Question]:
    """A program's kernels are taken with the blocks that it gave them, and its grid if it gave only one."""
    found = []
    for one in sorted(launched):
        grids = {other.grid for other in launched if (other.kernel, other.block) == (one.kernel, one.block)}
        launch = draft.options._replace(block=one.block, grid=one.grid if len(grids) == 1 else None)
        options = for_kernel(one.ptx, draft.path, one.kernel, draft.options if draft.is_bare else launch)
        found.append(Question(one.ptx, one.kernel, options))
    return list(dict.fromkeys(found))


def scope_of(draft: Draft, findings: Sequence[Finding]) -> SearchScope:
    """What these hazards concern; with none, every kernel that ran."""
    frames = [frame for finding in findings for party in finding.parties for frame in party.stack]
    lines = {frame.line for frame in (frames if findings else draft.results.reached) if draft.holds(frame)}
    statements = (one for line in lines for one in draft.syntax.statements_at(Frame(draft.path, line)))
    functions = {draft.syntax.body_around(statement).function for statement in statements}
    # Arguments may be another kernel's, and naming an instance would compile the file again.
    kernel, *others = {function_name(finding.kernel).qualified for finding in findings} or {""}
    is_needed = others or "<" in kernel or draft.options.arguments or draft.options.assumptions
    return SearchScope(functions, kernel if kernel and draft.is_bare and not is_needed else None)


def search(draft: Draft, scope: SearchScope, aim: Aim, *, trim: bool) -> tuple[list[BarrierSlot], Solution]:
    found = places(draft.syntax, scope.functions, trim=trim)
    options = draft.first.options._replace(kernel=draft.first.options.kernel or scope.kernel)
    for _ in range(_MOST_MARKINGS):
        text = applied(draft.text, marking(draft.syntax, found))
        marked = Draft(draft.assignment, text, options, draft.first)
        try:
            return found, _solved(draft, marked, found, aim)
        except BadInput as error:
            refused = _refused(marked, str(error))
        if not refused:
            break
        found = [place for number, place in enumerate(found) if number not in refused]
    raise Unsupported("warpsan cannot tell where the file's statements start, so it tried no barriers")


def _refused(marked: Draft, message: str) -> set[int]:
    """The markers that a compiler complains of: macros can hide what kind of place they are in."""
    lines = {
        line: number for line, text in enumerate(marked.text.split("\n"), 1) for number in named_in(text)
    }
    name = re.escape(os.path.basename(marked.path))
    errors = map(int, re.findall(rf"{name}[(:](\d+)[):\d]*: error", message))
    nearest = {lines[min(lines, key=lambda line: abs(line - error))] for error in errors if lines}
    return nearest | set(named_in(message))


def _solved(draft: Draft, marked: Draft, found: list[BarrierSlot], aim: Aim) -> Solution:
    spots = [place.spot for place in found]
    origins = patch.line_origins(draft.text, marking(draft.syntax, found))

    def unmarked_frame(frame: Frame) -> Frame:
        line, column = draft.syntax.position(origins[frame.line - 1])
        return Frame(draft.path, line, 0 if draft.syntax.is_python else column)

    unmarked = partial(marked.moved, move=unmarked_frame)

    def hazards(results: Results) -> list[Finding]:
        return [finding for finding in results.findings.values() if draft.counts(unmarked(finding))]

    @cache
    def run(placement: Placement) -> Results:
        return marked.run(instructions(placement, spots))

    def prove(placement: Placement) -> list[Finding]:
        return hazards(marked.prove(marked.options._replace(markers=instructions(placement, spots))))

    asked = questions(marked, run(present(spots)).launched)
    names_spaces = bool(draft.syntax.language.fence_flags)
    if aim is Aim.PROVED:
        widest = _everywhere(marked.path, asked, spots)
        return fewest_barriers(marked.path, asked, widest, spaces=names_spaces)
    witnesses = Witnesses(lambda placement: hazards(run(placement)), None if aim is Aim.CLEAN else prove)
    solution = fewest_barriers(marked.path, asked, spots, witnesses=witnesses, spaces=names_spaces)
    return solution._replace(stuck=tuple(map(unmarked, solution.stuck)))


def _everywhere(path: str, asked: list[Question], spots: list[Spot]) -> list[Spot]:
    """With a barrier wherever one can go, for the search to take away, if that gives a proof."""
    found, widest = list(views(path, asked, spots, WARP_SIZE)), []
    for at, spot in enumerate(spots):
        reach = min((view.reach(at) for view in found if at in view.steps), default=spot.present)
        is_allowed = spot.warp or reach is Strength.BLOCK
        widest.append(spot._replace(present=max(spot.present, reach)) if is_allowed else spot)
    for view in (view for view in found if view.is_asked):
        view.allow(view.question.options.query_seconds / 2)
        if not view.is_proved(present(widest)):
            return [spot._replace(least=spot.present) for spot in spots]
    return widest
