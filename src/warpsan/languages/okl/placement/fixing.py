"""`warpsan fix` for OKL: annotations that make OCCA itself write the right barriers."""

from collections.abc import Callable
from functools import cache, partial

from warpsan.device.profile import profile_of
from warpsan.errors import Unsupported
from warpsan.languages.okl.check import check_kernels
from warpsan.languages.okl.compilation import PlacedProgram, load, occa_placement
from warpsan.languages.okl.placement.edits import Editor
from warpsan.languages.okl.placement.placing import by_site, cost
from warpsan.languages.okl.placement.proving import prove_kernels
from warpsan.languages.okl.placement.survey import Survey, require_applicable
from warpsan.languages.okl.syntax.ast import BarrierSite
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.program import OklProgram
from warpsan.languages.okl.syntax.sites import Placement
from warpsan.languages.okl.writers.cuda import Cuda
from warpsan.languages.okl.writers.writer import plain_text, written
from warpsan.markers import Strength
from warpsan.model.findings import Finding
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.printing import silenced
from warpsan.repair.placement import cover
from warpsan.repair.placement.search import Witnesses, fewest_barriers
from warpsan.source.edits import applied
from warpsan.source_file import Editable, Mended

Judge = Callable[[PlacedProgram, Options, Results], None]
_OUT_OF_REACH = 10_000  # the cost of a site that no edit can reach


def mend(first: Editable, *, trim: bool) -> Mended:
    mender, macros = _Mender(first, trim=trim), " ".join(f"-D{macro}" for macro in first.options.defines)
    remark = f"the barriers were trimmed for {macros}; with other values, prove the file again"
    return Mended(mender.mended(), mender.stuck, mender.gave_up, (remark,) if trim and macros else ())


class _Mender:
    def __init__(self, first: Editable, *, trim: bool) -> None:
        self.first, self.trim = first, trim
        self.program = load(first.path, first.options)
        require_applicable(self.program, first.options)
        self.present = occa_placement(self.program, first.options)
        self.editor = Editor(self.program, first.text, automatic=first.options.barriers != "none")
        self.stuck: list[Finding] = []
        self.gave_up: str | None = None

    def mended(self) -> str | None:
        survey = Survey(self.program, self.first.options.checking_every_launch())
        wanted: dict[BarrierSite, Strength] = {}
        for kernel in self.program.kernels:
            wanted |= self._placed(kernel, survey)
        if self.stuck:
            return None
        draft = self.first.changed(applied(self.first.text, self.editor.edits(self.present, wanted)))
        edited = load(draft.path, draft.options)
        if _code(edited, occa_placement(edited, draft.options)) != _code(self.program, wanted):
            raise Unsupported("macros hide the places where the barriers have to change; change them by hand")
        return draft.text

    def _placed(self, kernel: OklKernel, survey: Survey) -> Placement:
        def hazards(judge: Judge, strengths: cover.Placement) -> list[Finding]:
            placed, results = survey.placed(kernel, by_site(kernel, strengths)), Results()
            with silenced():
                judge(placed, survey.options, results)
            return list(filter(self.first.counts, results.findings.values()))

        witnesses = Witnesses(cache(partial(hazards, check_kernels)), cache(partial(hazards, prove_kernels)))
        spots = list(map(self._spot, kernel.sites))
        path, width = self.program.path, profile_of(survey.options).wave_size
        solution = fewest_barriers(
            path, [survey.question(kernel)], spots, witnesses=witnesses, warp_width=width
        )
        self.stuck += solution.stuck
        self.gave_up = self.gave_up or (solution.gave_up if self.trim else None)
        placement = by_site(kernel, solution.strengths)
        for site, strength in placement.items():
            old = self.present.get(site, Strength.NONE)
            if strength != old and not self.editor.can_make(site, old, strength):
                raise Unsupported(
                    f"a barrier is needed at line {site.frame.line} of {site.frame.file}, "
                    "in a macro or an included file; add it by hand"
                )
        return placement

    def _spot(self, site: BarrierSite) -> cover.Spot:
        present = self.present.get(site, Strength.NONE)
        changeable = all(self.editor.can_make(site, present, other) for other in Strength if other != present)
        least = Strength.NONE if self.trim and changeable else present
        may_narrow = (self.trim and changeable) or present is Strength.WARP
        return cover.Spot(present, least, may_narrow, cost(site) + (0 if changeable else _OUT_OF_REACH))


def _code(program: OklProgram, placement: Placement) -> str:
    return plain_text(Cuda(program, written(placement)).write())
