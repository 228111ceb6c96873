"""Compiles OKL as OCCA would translate it to CUDA, or to HIP for an AMD target."""

import os
import re
from typing import NamedTuple

from warpsan import cache
from warpsan.compilers import toolchain
from warpsan.errors import BadInput
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.preprocess import preprocess
from warpsan.languages.okl.syntax.program import OklProgram, read_program
from warpsan.languages.okl.syntax.sites import Placement, as_written
from warpsan.languages.okl.writers.cuda import Cuda
from warpsan.languages.okl.writers.writer import SourceWriter, located_text, written
from warpsan.options import Options

_READ = 'asm volatile("{{ .reg .pred p; .reg .u32 n; mov.u32 n, {}; setp.eq.u32 p, n, 0; @p exit; }}");'
_NVCC_ERROR = re.compile(r"^(.+)\((\d+)\): (?:catastrophic )?error: (.*)", re.M)


class PlacedProgram(NamedTuple):
    program: OklProgram
    placement: Placement
    ptx: str  # with those barriers

    def only(self, kernel: OklKernel) -> "PlacedProgram":
        return self._replace(program=self.program._replace(kernels=[kernel]))


class ForChecking(Cuda):
    def kernel_body(self, kernel: OklKernel) -> None:
        """The prover takes an axis that is never read to have size 1, so each that varies is read."""
        for inner, axis, _ in kernel.varying_axes:
            self.line(_READ.format(f"%{'ntid' if inner else 'nctaid'}.{axis}"))
        super().kernel_body(kernel)


def load(path: str, options: Options, mode: str | None = None) -> OklProgram:
    """With the kernels that `options` choose. `mode` is OCCA's name for the target."""
    mode = mode or ("HIP" if options.is_amd else "CUDA")
    program = read_program(path, preprocess(path, options, mode)).only(options.kernel)
    known = dict.fromkeys(one.symbol.name for kernel in program.kernels for one in kernel.parameters)
    for name, value in options.arguments:
        if name.partition("+")[0] not in known:
            raise BadInput(f"--arg {name}={value}: no such parameter; found {', '.join(known) or 'none'}")
    return program


def remarks_on(program: OklProgram) -> list[str]:
    return [
        f"{one.frame.file}:{one.frame.line}: an `@inner` loop changes `{one.name}`, of which each thread has "
        "a copy, where OCCA's Serial mode has one for all; declare it `@exclusive` or `@shared`"
        for kernel in program.kernels
        for one in kernel.undeclared_exclusives
    ]


def occa_placement(program: OklProgram, options: Options) -> Placement:
    if options.seeks_barriers:
        raise BadInput(
            f"--barriers {options.barriers} is no rule of OCCA's, so here it must be occa or none; "
            "`warpsan translate` writes that placement"
        )
    sites = (site for kernel in program.kernels for site in kernel.sites)
    return as_written(sites, automatic=options.barriers != "none")


def compile_ptx(path: str, options: Options) -> str:
    program = load(path, options)
    return placed(program, occa_placement(program, options), options).ptx


def placed(program: OklProgram, placement: Placement, options: Options) -> PlacedProgram:
    return PlacedProgram(program, placement, compiled(ForChecking(program, written(placement)), options))


def compiled(writer: SourceWriter, options: Options) -> str:
    """Kernels' headings stay in the generated file, where the types of their parameters can be read."""
    lines = writer.write()
    name = os.path.join("okl", f"{cache.digest(located_text(lines, ''))}.cu")

    def write(draft: str) -> None:
        with open(draft, "wb") as file:
            file.write(os.fsencode(located_text(lines, os.path.join(cache.folder(), name))))

    path = cache.file(name, write)
    plain = options._replace(arch=options.nvidia_arch, defines=(), includes=(), compile_commands=None)
    try:
        return toolchain.compile_ptx(path, plain)
    except BadInput as error:
        raise BadInput(_restated(str(error), path, writer.program)) from None


def _restated(message: str, generated: str, program: OklProgram) -> str:
    """nvcc's errors, without its excerpts of code that the user never wrote."""
    errors = []
    for file, line, text in _NVCC_ERROR.findall(message):
        unknown = re.fullmatch(r'identifier "(\w+)" is undefined', text)
        if file == generated:
            found = re.search(rf"\b{unknown[1]}\b", program.source.text) if unknown else None
            file, line, _ = (
                program.source.frame(found.start()) if found else program.kernels[0].function.frame
            )
        file = program.path if os.path.abspath(program.path) == file else file
        hint = f"; if the host defines it, pass -D{unknown[1]}=..." if unknown else ""
        errors.append(f"{file}:{line}: {text}{hint}")
    return "\n".join(dict.fromkeys(errors)) or message
