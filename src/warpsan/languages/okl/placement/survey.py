"""One build of an OKL file with a marker at every site, so that any placement can be tried on its PTX."""

import re
from collections.abc import Iterator

from warpsan.errors import BadInput
from warpsan.languages.okl.compilation import ForChecking, PlacedProgram, compiled
from warpsan.languages.okl.syntax.ast import BarrierSite
from warpsan.languages.okl.syntax.kernels import OklKernel, fixed
from warpsan.languages.okl.syntax.program import OklProgram
from warpsan.languages.okl.syntax.sites import Placement
from warpsan.markers import Strength, marker, named_in, switched
from warpsan.options import Options
from warpsan.repair.placement.views import Question, instruction

_ENTRY = re.compile(r"^\.visible \.entry (\w+)\(.*?^\}", re.M | re.S)
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?!\w|\s*\(|\.[xyz])")


class _Marked(ForChecking):
    restrict = ""  # it would let the compiler move accesses past a marker

    def site(self, site: BarrierSite) -> None:
        if self.kernel:
            self.line(marker(self.kernel.sites.index(site)), site.frame)
        else:
            super().site(site)


class Survey:
    """Markers are numbered within each kernel."""

    def __init__(self, program: OklProgram, options: Options) -> None:
        self.program, self.options = program, options
        self._ptx = compiled(_Marked(program, {}), options)

    def question(self, kernel: OklKernel) -> Question:
        return Question(self._alone(kernel), kernel.name, launch_options(kernel, self.options))

    def live_sites(self, kernel: OklKernel) -> set[BarrierSite]:
        """Not those that the compiler found no way to, as under `if (SIZE > 256)`."""
        return {kernel.sites[number] for number in named_in(self._alone(kernel))}

    def placed(self, kernel: OklKernel, placement: Placement) -> PlacedProgram:
        strengths = (placement.get(site, Strength.NONE) for site in kernel.sites)
        ptx = switched(self._alone(kernel), [instruction(one, None) if one else "" for one in strengths])
        return PlacedProgram(self.program, placement, ptx).only(kernel)

    def _alone(self, kernel: OklKernel) -> str:
        return _ENTRY.sub(lambda found: found[0] if found[1] == kernel.name else "", self._ptx)


def launch_options(kernel: OklKernel, options: Options) -> Options:
    """What holds of every launch of this kernel."""
    steady = {one.symbol.name for one in kernel.function.parameters if one.symbol.changed_at is None}
    arguments = [pair for pair in options.arguments if pair[0].partition("+")[0] in steady]
    stated = [text for text in options.assumptions if set(_NAME.findall(text)) <= steady]
    return options._replace(
        kernel=kernel.name,
        grid=fixed(kernel.grid) or options.grid,
        block=kernel.fixed_block or options.block,
        arguments=tuple(arguments),
        assumptions=(*stated, *filter(None, _size_facts(kernel))),
    )


def require_applicable(program: OklProgram, options: Options) -> None:
    for text in options.assumptions:
        if not any(text in launch_options(kernel, options).assumptions for kernel in program.kernels):
            raise BadInput(
                f"--assume {text}: name only arguments of one kernel, which its host code leaves alone"
            )


def is_exact(kernel: OklKernel) -> bool:
    """Whether the host can make every launch that `launch_options` allow."""
    return not kernel.has_host_code and all(_size_facts(kernel))


def _size_facts(kernel: OklKernel) -> Iterator[str]:
    """One for each loop of a shape that is not constant; empty where the prover could not follow it."""
    passed = {one.symbol for one in kernel.parameters}
    for inner, axis, size in kernel.varying_axes:
        has_cast = re.search(r"\([a-z][\w ]*\) [\w(]", str(size))
        is_plain = size.whole and size.symbols <= passed and not has_cast
        yield f"{'blockDim' if inner else 'gridDim'}.{axis} == {size.operand}" if is_plain else ""
