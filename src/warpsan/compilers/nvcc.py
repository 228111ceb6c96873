"""Compiles one file by running the steps that `nvcc --dryrun` lists. Imported only on a cache miss.

nvcc itself runs them one after another, and through a shell that would expand `$` in the user's paths.
"""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from warpsan import cache, include_dir
from warpsan.compilers import nvcc_flags
from warpsan.compilers.freshness import Inputs
from warpsan.compilers.programs import refuse_utf16
from warpsan.compilers.running import Command, CompilerFailed, run, run_together
from warpsan.driver.host.closed_libraries import library_of, refusal
from warpsan.errors import BadInput, Unsupported
from warpsan.options import Options
from warpsan.source.text import HOST_SUFFIXES
from warpsan.source_file import TranslationUnit

_NVIDIA_TOOLS = ("cudafe++", "cicc", "fatbinary")
_NEEDLESS_TOOLS = ("ptxas", "rm")
_ENTERED_FILE = re.compile(rb'^# 1 "((?:[^"\\]|\\.)*)" 1( 3)?', re.MULTILINE)
_OLDEST_ARCHITECTURE = 75  # that CUDA 13 compiles for
_EXTERNAL_FUNCTION = re.compile(rb"^\.extern \.func\s*(?:\([^)]*\))?\s*([\w$]+)", re.MULTILINE)
_DEVICE_LIBRARY = (b"vprintf", b"malloc", b"free", b"__assertfail")
# nvcc's warnings that an extern variable, or an undefined kernel template, needs -rdc.
_NEEDS_RDC = re.compile(r"#(20044|20279|20280)-D")


class NvccRun:
    def __init__(
        self, nvcc: str, path: str, options: Options, extra_source: str, flags: Sequence[str]
    ) -> None:
        self.nvcc = nvcc
        self.path = os.path.join(".", path) if path.startswith(("-", "@")) else path
        self.options = options
        self.extra_source = extra_source
        self.environment = dict(os.environ)
        self.flags = list(nvcc_flags.parse(flags))
        self.warnings = ""

    def _values(self, *names: str) -> list[str]:
        return [flag.value for flag in self.flags if flag.name in names]

    def run(self, folder: str, *, alone: bool) -> tuple[TranslationUnit, Inputs]:
        refuse_utf16(self.path, "nvcc")
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch)
            suffix = Path(self.path).suffix
            if suffix in HOST_SUFFIXES and "cu" not in self._values("x"):
                steps = self._plan(work, suffix)
                [compile_host] = steps["host"]
                listing = [*compile_host[:-2], "-E", "-o", str(work / "unit.ii")]
                self._run([compile_host, listing])
            else:
                steps = self._plan(work, ".cu")
                self._compile_cuda(work, steps, alone=alone)
            ptx, code = (_keep(work / name, folder) for name in ("unit.ptx", "unit.o"))
            has_main = code is not None and "main" in symbols(code, "--defined-only")
            is_relocatable = any("--device-c" in command for command in steps.get("cicc", ()))
            needs = self._needs_other_units(ptx)
            unit = TranslationUnit(
                folder, ptx, code, has_main, self._link_flags(steps), is_relocatable, needs
            )
            return unit, self._inputs(work)

    def _needs_other_units(self, ptx: str | None) -> bool:
        external = _EXTERNAL_FUNCTION.findall(Path(ptx).read_bytes()) if ptx else []
        return bool(set(external).difference(_DEVICE_LIBRARY) or _NEEDS_RDC.search(self.warnings))

    def _compile_cuda(self, work: Path, steps: dict[str, list[Command]], *, alone: bool) -> None:
        # Each front end normally waits for a name that the other invents. Given one, they run side by side.
        (work / "unit.module_id").write_text(f"_{cache.digest(os.path.abspath(self.path))[:8]}_7_unit_cu_id")
        self._run(steps["preprocess"])
        mentions_main = re.search(rb"\bmain\s*\(", (work / "unit.cpp4.ii").read_bytes())
        if self.extra_source or (alone and not mentions_main):
            self._generate(work, steps["cicc"])
            return
        self._generate(work, steps["cicc"] + steps["cudafe++"])
        for stage in (steps["fatbinary"], steps["host"]):
            self._run(stage)

    def _generate(self, work: Path, commands: list[Command]) -> None:
        """Runs the steps that leave unit.ptx in `work`."""
        self._run(commands)

    def _run(self, commands: list[Command]) -> None:
        try:
            self.warnings += "".join(printed.errors for printed in run_together(commands, self.environment))
        except CompilerFailed as error:
            for header in re.findall(r"fatal error: (\S+): No such file", str(error)):
                if library := library_of(header):
                    raise Unsupported(refusal(library)) from None
            raise

    def _architecture(self) -> str:
        """The newest of the project's own that the usual device can run, unless the user chose another."""
        chosen = self.options.nvidia_arch
        if not re.fullmatch(r"sm_\w+", chosen):
            raise BadInput(f"--arch {chosen}: expected a name such as sm_90")
        usual = range(_OLDEST_ARCHITECTURE, nvcc_flags.capability(chosen) + 1)
        listed = [name for flag in self.flags for name in nvcc_flags.architectures(flag)]
        runnable = [name for name in listed if nvcc_flags.capability(name) in usual]
        return f"compute_{max(runnable) if runnable and chosen == Options().arch else chosen[3:]}"

    def _nvcc_flags(self, suffix: str) -> list[str]:
        """nvcc refuses some flags twice, so only the last of each name is kept."""
        handled = (*nvcc_flags.PREPROCESSING, "arch", "x", *(("std",) if suffix == ".c" else ()))
        flags = (flag for flag in self.flags if flag.name not in handled)
        last = {flag if flag.name[:1] in ("", "X") else flag.name: flag for flag in flags}
        return [word for flag in last.values() for word in flag.words]

    def _preprocessing(self, *names: str) -> list[str]:
        return [word for flag in self.flags if flag.name in names for word in (f"-{flag.name}", flag.value)]

    def _plan(self, work: Path, suffix: str) -> dict[str, list[Command]]:
        """nvcc's steps for a stand-in file, by tool, with the user's file and flags put in."""
        options = self.options
        stand_in = work / f"unit{suffix}"
        stand_in.write_text(self.extra_source)
        architecture = self._architecture()
        plan = run([
            self.nvcc, "--dryrun", "--keep", "--keep-dir", str(work), "-c", str(stand_in),
            "-o", str(work / "unit.o"), f"-arch={architecture}", f"-code={architecture}", "--no-compress",
            "-G" if options.device_debug else "-lineinfo", "-O2", "-Xcompiler=-g1",
            "--extended-lambda", "--expt-relaxed-constexpr", *self._nvcc_flags(suffix),
        ]).errors  # fmt: skip
        overridden = [f"-U{re.split('[=(]', text)[0]}" for text in options.defines if self.flags]
        user_flags = [
            *self._preprocessing("D", "U"), *overridden, *(f"-D{text}" for text in options.defines),
            *(f"-I{path}" for path in options.includes), *self._preprocessing(*nvcc_flags.SEARCHED),
            f"-I{include_dir()}",
        ]  # fmt: skip
        steps: dict[str, list[Command]] = {}
        for line in re.findall(r"^#\$ (.*)", plan, re.MULTILINE):
            if setting := re.fullmatch(r"(\w+)=(.*)", line):
                self.environment[setting[1]] = setting[2]
                continue
            program, *words = shlex.split(line)
            program = program.replace("$CICC_PATH", self.environment.get("CICC_PATH", ""))
            tool = os.path.basename(program)
            if tool in _NEEDLESS_TOOLS:
                continue
            if tool in _NVIDIA_TOOLS:
                words = [word for word in words if word != "--gen_module_id_file"]
            else:
                tool = "preprocess" if "-E" in words else "host"
                words = [*user_flags, *words]
                if tool == "preprocess" or suffix != ".cu":  # after cuda_runtime.h, and before the output
                    words[-2:-2] = self._preprocessing("include")
            if not self.extra_source:
                words = [self.path if word == str(stand_in) else word for word in words]
            elif tool == "preprocess":
                words += ["-include", os.path.abspath(self.path)]
            steps.setdefault(tool, []).append([program, *words])
        if "host" not in steps:
            raise BadInput(f"{self.nvcc} does not behave like nvcc")
        return steps

    def _link_flags(self, steps: dict[str, list[Command]]) -> tuple[str, ...]:
        """The toolkit's own shared runtime, by its full name: NVIDIA's wheel has no plain libcudart.so."""
        words = " ".join(word for commands in steps.values() for command in commands for word in command)
        major = re.findall(r"-D__CUDACC_VER_MAJOR__=(\d+)", words)[0]
        libraries = shlex.split(self.environment["LIBRARIES"])
        return (*self._values("Xcompiler"), *libraries, f"-l:libcudart.so.{major}")

    def _inputs(self, work: Path) -> Inputs:
        source = os.path.abspath(self.path)
        searched = (*self.options.includes, *self._values(*nvcc_flags.SEARCHED))
        files, folders = {source}, {os.path.dirname(source), *map(os.path.abspath, searched)}
        for listing in work.glob("*.ii"):
            for quoted, is_system in set(_ENTERED_FILE.findall(listing.read_bytes())):
                path = os.fsdecode(re.sub(rb"\\(.)", rb"\1", quoted))
                if not path.startswith("<"):
                    path = os.path.join(os.getcwd(), path)
                    files.add(path)
                    if not is_system:
                        folders.add(os.path.dirname(path))
        return Inputs(files, folders)


def link_device_code(nvcc: str, objects: Sequence[str], arch: str, work: str) -> str:
    """Makes the object that registers relocatable device code. The checker links the PTX as it loads it."""
    names = [os.path.join(work, f"{number}.o") for number in range(len(objects))]
    for path, name in zip(objects, names, strict=True):
        os.symlink(path, name)
    output, architecture = os.path.join(work, "registration.o"), arch.replace("sm_", "compute_")
    targets = [f"-arch={architecture}", f"-code={architecture}", "-cudadevrt=none"]
    run([nvcc, "-dlink", *targets, *names, "-o", output])
    return output


def symbols(object_path: str, which: str) -> list[str]:
    listing = run(["nm", "--extern-only", "--portability", which, object_path]).output
    return [line.split()[0] for line in listing.splitlines()]


def _keep(path: Path, folder: str) -> str | None:
    return str(shutil.move(path, folder)) if path.exists() else None
