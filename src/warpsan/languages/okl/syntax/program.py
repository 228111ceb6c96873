"""A whole OKL file, read and validated."""

from typing import NamedTuple

from warpsan.errors import BadInput
from warpsan.languages.okl.syntax.ast import Statement
from warpsan.languages.okl.syntax.kernels import OklKernel, split
from warpsan.languages.okl.syntax.parse import parse
from warpsan.languages.okl.syntax.preprocess import Preprocessed
from warpsan.languages.okl.syntax.sites import add_sites


class OklProgram(NamedTuple):
    path: str
    source: Preprocessed
    statements: list[Statement]
    structures: list[str]  # the tags of those that the file defines, which C needs a typedef for
    kernels: list[OklKernel]

    def kernels_of(self, statement: Statement) -> list[OklKernel]:
        """Those made from a @kernel, or from one of its outermost loops."""
        return [one for one in self.kernels if statement in (one.function, one.loop)]

    def only(self, wanted: str | None) -> "OklProgram":
        """With the device kernels of one @kernel, or with one of those."""
        if wanted is None:
            return self
        kernels = [one for one in self.kernels if wanted in (one.name, one.function.symbol.name)]
        if not kernels:
            names = ", ".join(dict.fromkeys(one.function.symbol.name for one in self.kernels))
            raise BadInput(f"--kernel {wanted}: no such kernel; found {names}")
        return self._replace(kernels=kernels)


def read_program(path: str, source: Preprocessed) -> OklProgram:
    try:
        statements, structures = parse(source)
        kernels = split(statements)
    except RecursionError:
        raise BadInput(f"{path}: statements or expressions are nested more than about 150 deep") from None
    if not kernels:
        raise BadInput(f"{path} has no `@kernel`")
    for kernel in kernels:
        add_sites(kernel)
    return OklProgram(path, source, statements, structures, kernels)
