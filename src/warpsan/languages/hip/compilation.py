"""Compiles a HIP file with nvcc. Imported only on a cache miss."""

import re
from collections.abc import Sequence
from pathlib import Path

from warpsan.compilers import clang
from warpsan.compilers.freshness import Inputs
from warpsan.compilers.nvcc import NvccRun
from warpsan.compilers.running import Command
from warpsan.errors import BadInput, Unsupported
from warpsan.languages.hip import amd, names
from warpsan.options import Options
from warpsan.source_file import TranslationUnit

# What nvcc says of valid HIP, and the thing that is not modelled.
_NOT_MODELLED = {
    r"fatal error: ((?:hip|roc|rccl|miopen|hsa|ck)\w*/[\w/.]+): No such": "`<{}>`",
    r"fatal error: ((?:hip|roc)(?:blas|rand|fft|sparse|solver|rtc)[\w.]+): No such": "`<{}>`",
    r'identifier "((?:__builtin_amdgcn_|__oc[km]l_|__hip_|hip[A-Z])\w+)" is undefined': "`{}`",
    r'static assertion failed with "(.*) is not modelled"': "{}",
    r'(?:constructor "|convert from "[\w ]+" to ")(u?(?:char|short|int|long|float|double)[1-4])\b': (
        "a constructor of `{}`"
    ),
    r'identifier "(ext_vector_type)" is undefined': "`{}`",
    r"asm constraint letter '([vsa])'": "AMD assembly with a `{}` operand",
}
_INLINE_ASSEMBLY = re.compile(r"(?<=// begin inline asm\n).*?(?=\s*// end inline asm)", re.DOTALL)
_AMD_INSTRUCTION = re.compile(r"(?m)^[ \t]*((?:s|v|ds|buffer|global|flat|scratch)_\w+)\b(?!:).*")
_WITHOUT_EFFECT = re.compile(
    r"s_(wait\w+|nop|sleep|setprio|barrier_signal)|buffer_\w*(inv|wb)\w*|global_(inv|wb)"
)
_ANY_TARGET = "gfx90a"


class HipCompilation(NvccRun):
    def __init__(
        self, nvcc: str, path: str, options: Options, extra_source: str, flags: Sequence[str]
    ) -> None:
        own = ["-x=cu", *names.common_flags(nvcc, options), "-include", "hip/hip_runtime.h"]
        if options.is_amd:
            processor = options.arch.partition(":")[0].replace("-", "_")
            generation = re.sub(r"gfx(9|1\d).*", r"\1", processor)
            own += [f"-D__{processor}__=1", f"-D__GFX{generation}__=1"]
        # Ours are found before those of an installed ROCm, which nvcc cannot compile.
        options = options._replace(includes=(names.HEADERS, *options.includes))
        super().__init__(nvcc, path, options, extra_source, (*own, *flags))

    def run(self, folder: str, *, alone: bool) -> tuple[TranslationUnit, Inputs]:
        try:
            unit, inputs = super().run(folder, alone=alone)
        except BadInput as error:
            for pattern, thing in _NOT_MODELLED.items():
                if found := re.search(pattern, str(error)):
                    raise Unsupported(f"{self.path}: {thing.format(found[1])} is not modelled") from None
            first = next((line for line in str(error).splitlines() if "error" in line), None)
            if first and not self.extra_source and self._suits_clang():
                raise Unsupported(
                    f"{self.path} is HIP that clang accepts and nvcc does not: {first}"
                ) from None
            raise
        return unit, inputs._replace(files=names.without_generated(inputs.files))

    def _suits_clang(self) -> bool:
        compiler = self.options.clang or clang.installed()
        options = self.options if self.options.is_amd else self.options._replace(arch=_ANY_TARGET)
        try:
            return bool(compiler and amd.assembly(compiler, self.path, options))
        except (BadInput, Unsupported):
            return False

    def _generate(self, work: Path, commands: list[Command]) -> None:
        super()._generate(work, commands)
        ptx = work / "unit.ptx"
        text = ptx.read_text(encoding="utf-8", errors="surrogateescape")
        text = _INLINE_ASSEMBLY.sub(lambda found: _AMD_INSTRUCTION.sub(_as_ptx, found[0]), text)
        ptx.write_text(text, encoding="utf-8", errors="surrogateescape")


def _as_ptx(instruction: re.Match[str]) -> str:
    """One that has no counterpart keeps its name, by which a thread that reaches it is inconclusive."""
    if instruction[1] in ("s_barrier", "s_barrier_wait"):
        return "bar.sync 0;"
    return "" if _WITHOUT_EFFECT.fullmatch(instruction[1]) else f"{instruction[1]};"
