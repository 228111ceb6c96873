"""Compiles one file by running the steps that `nvcc --dryrun` lists. Imported only on a cache miss.

nvcc itself runs them one after another, and through a shell that would expand `$` in the user's paths.
"""

import codecs
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from warpsan import cache
from warpsan.errors import BadInput, Unsupported
from warpsan.frontends.freshness import Inputs
from warpsan.frontends.toolchain import Unit
from warpsan.frontends.vendor import library_of_header, refusal
from warpsan.options import Options

Command = list[str]

_HOST_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
_NVIDIA_TOOLS = ("cudafe++", "cicc", "fatbinary")
_NEEDLESS_TOOLS = ("ptxas", "rm")
_ENTERED_FILE = re.compile(rb'^# 1 "((?:[^"\\]|\\.)*)" 1( 3)?', re.MULTILINE)


class Compilation:
    def __init__(self, nvcc: str, path: str, options: Options, extra_source: str) -> None:
        self.nvcc = nvcc
        self.path = os.path.join(".", path) if path.startswith(("-", "@")) else path
        self.options = options
        self.extra_source = extra_source
        self.environment = dict(os.environ)

    def run(self, folder: str, *, alone: bool) -> tuple[Unit, Inputs]:
        with open(self.path, "rb") as source:
            if source.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                raise BadInput(f"{self.path} is in UTF-16, which nvcc cannot read; save it as UTF-8")
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch)
            suffix = Path(self.path).suffix
            if suffix in _HOST_SUFFIXES:
                steps = self._plan(work, suffix)
                [compile_host] = steps["host"]
                listing = [*compile_host[:-2], "-E", "-o", str(work / "unit.ii")]
                run_together([compile_host, listing], self.environment)
            else:
                steps = self._plan(work, ".cu")
                self._compile_cuda(work, steps, alone=alone)
            ptx, code = (_keep(work / name, folder) for name in ("unit.ptx", "unit.o"))
            has_main = code is not None and "main" in symbols(code, "--defined-only")
            return Unit(folder, ptx, code, has_main, self._link_flags(steps)), self._inputs(work)

    def _compile_cuda(self, work: Path, steps: dict[str, list[Command]], *, alone: bool) -> None:
        # Each front end normally waits for a name that the other invents. Given one, they run side by side.
        (work / "unit.module_id").write_text(f"_{cache.digest(os.path.abspath(self.path))[:8]}_7_unit_cu_id")
        run_together(steps["preprocess"], self.environment)
        mentions_main = re.search(rb"\bmain\s*\(", (work / "unit.cpp4.ii").read_bytes())
        if self.extra_source or (alone and not mentions_main):
            run_together(steps["cicc"], self.environment)
            return
        for stage in (steps["cicc"] + steps["cudafe++"], steps["fatbinary"], steps["host"]):
            run_together(stage, self.environment)

    def _plan(self, work: Path, suffix: str) -> dict[str, list[Command]]:
        """nvcc's steps for a stand-in file, by tool, with the user's file and flags put in."""
        options = self.options
        stand_in = work / f"unit{suffix}"
        stand_in.write_text(self.extra_source)
        architecture = options.arch.replace("sm_", "compute_")
        if not re.fullmatch(r"compute_\w+", architecture):
            raise BadInput(f"--arch {options.arch}: expected a name such as sm_90")
        [plan] = run_together([[
            self.nvcc, "--dryrun", "--keep", "--keep-dir", str(work), "-c", str(stand_in),
            "-o", str(work / "unit.o"), f"-arch={architecture}", f"-code={architecture}", "--no-compress",
            "-G" if options.device_debug else "-lineinfo", "-O2", "-Xcompiler=-g1",
            "--extended-lambda", "--expt-relaxed-constexpr",
        ]], os.environ)  # fmt: skip
        user_flags = [*(f"-D{text}" for text in options.defines), *(f"-I{path}" for path in options.includes)]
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
        return (*shlex.split(self.environment["LIBRARIES"]), f"-l:libcudart.so.{major}")

    def _inputs(self, work: Path) -> Inputs:
        source = os.path.abspath(self.path)
        files, folders = {source}, {os.path.dirname(source), *map(os.path.abspath, self.options.includes)}
        for listing in work.glob("*.ii"):
            for quoted, is_system in set(_ENTERED_FILE.findall(listing.read_bytes())):
                path = os.fsdecode(re.sub(rb"\\(.)", rb"\1", quoted))
                if not path.startswith("<"):
                    path = os.path.join(os.getcwd(), path)
                    files.add(path)
                    if not is_system:
                        folders.add(os.path.dirname(path))
        return Inputs(files, folders)


def symbols(object_path: str, which: str) -> list[str]:
    [listing] = run_together([["nm", "--extern-only", "--portability", which, object_path]], os.environ)
    return [line.split()[0] for line in listing.splitlines()]


def run_together(commands: Sequence[Command], environment: Mapping[str, str]) -> list[str]:
    """What each command printed. The first one that fails raises BadInput with its message."""
    running: list[subprocess.Popen[str]] = []
    try:
        for command in commands:
            running.append(_start(command, environment))
        return [_finish(process) for process in running]
    finally:
        unfinished = [process for process in running if process.returncode is None]
        for process in unfinished:
            os.killpg(process.pid, signal.SIGKILL)
        for process in unfinished:
            process.communicate()


def _start(command: Command, environment: Mapping[str, str]) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, encoding="utf-8", errors="replace", process_group=0,
        )  # fmt: skip
    except OSError as error:
        raise BadInput(f"cannot run {command[0]}: {error.strerror}") from None


def _finish(process: subprocess.Popen[str]) -> str:
    message, _ = process.communicate()
    if process.returncode == 0:
        return message
    for header in re.findall(r"fatal error: (\S+): No such file", message):
        if library := library_of_header(header):
            raise Unsupported(refusal(library))
    raise BadInput(message.strip() or f"the compiler ended with status {process.returncode} and no message")


def _keep(path: Path, folder: str) -> str | None:
    return str(shutil.move(path, folder)) if path.exists() else None
