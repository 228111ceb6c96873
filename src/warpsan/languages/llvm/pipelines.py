"""Runs an optimiser's pipeline, and gives the module after each pass that changes it."""

import os
import re
import subprocess
import tempfile
from collections.abc import Generator, Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from warpsan.compilers.programs import find_program, named_program
from warpsan.compilers.running import CompilerFailed, run
from warpsan.errors import BadInput
from warpsan.languages.llvm.worker import python_command

_BUILT_IN = "llvmlite"
_OLDEST = 15  # of those that are chosen unasked: it brought opaque pointers
# -print-changed shows nothing for a pass that replaces its loop, as unswitching does.
_FLAGS = ("-print-before-all", "-print-module-scope", "-S")
_BANNER = re.compile(rb"^;? ?\*\*\* IR Dump Before (.*?) on (.*) \*\*\*.*\n", re.MULTILINE)
_CHUNK_BYTES = 1 << 20


class Optimiser(NamedTuple):
    command: tuple[str, ...]
    name: str  # with its version


class PassResult(NamedTuple):
    name: str
    unit: str  # the function or loop that it ran on
    before: str
    after: str


def find_optimiser(wanted: str | None) -> Optimiser:
    if wanted is None or wanted == _BUILT_IN:
        names = () if wanted else (*(f"opt-{version}" for version in range(30, _OLDEST - 1, -1)), "opt")
        program = next(filter(None, map(find_program, names)), None)
    else:
        program = named_program("--opt", wanted)
    command = (program,) if program else python_command("optimiser", "main")
    said = subprocess.run([*command, "--version"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    version = re.search(rb"LLVM version (\d[\d.]*)", said.stdout)
    if not version:
        raise BadInput(f"--opt {wanted or program}: that is not LLVM's opt")
    if not wanted and int(version[1].partition(b".")[0]) < _OLDEST:
        return find_optimiser(_BUILT_IN)
    return Optimiser(command, f"{os.path.basename(program or _BUILT_IN)} of LLVM {version[1].decode()}")


def limited(optimiser: Optimiser, text: str, passes: str, limit: int) -> tuple[str, list[tuple[str, str]]]:
    """The module after the first `limit` passes, or -1 for all. Also each pass, with what it runs on."""
    command = [*optimiser.command, f"-passes={passes}", f"-opt-bisect-limit={limit}", "-S"]
    try:
        module, said = run(command, text=text)
    except CompilerFailed as error:
        complaint = re.sub(r"(?im)^(BISECT:|.*: warning:) .*\n?", "", str(error)).strip()
        raise BadInput(f"{optimiser.name} failed: {complaint[:2000]}") from None
    return module, re.findall(r"^BISECT: running pass \(\d+\) (.*?)(?:Pass)? on (.*)", said, re.MULTILINE)


def changes(optimiser: Optimiser, text: str, passes: str) -> Generator[PassResult, None, None]:
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as result:
        source.write(text.encode())
        source.seek(0)
        command = [*optimiser.command, f"-passes={passes}", *_FLAGS]
        with subprocess.Popen(command, stdin=source, stdout=result, stderr=subprocess.PIPE) as process:
            errors = process.stderr
            assert errors

            def last() -> Iterator[tuple[str, str, bytes]]:
                if process.wait():
                    raise BadInput(f"{optimiser.name} failed while it printed the module for each pass")
                result.seek(0)
                yield "", "", result.read()

            try:
                dumps = _dumps(iter(lambda: os.read(errors.fileno(), _CHUNK_BYTES), b""))
                modules = ((name, unit, _module(dump)) for name, unit, dump in chain(dumps, last()))
                for (name, unit, before), (_, _, after) in pairwise(one for one in modules if one[2]):
                    if before != after:
                        yield PassResult(name, unit, before, after)
            finally:
                process.kill()


def _dumps(chunks: Iterable[bytes]) -> Iterator[tuple[str, str, bytes]]:
    """Each pass, what it ran on, and the module before it. First comes whatever preceded them all."""
    name, unit, held = "", "", bytearray()
    for chunk in chunks:
        start = held.rfind(b"\n") + 1
        held += chunk
        while (at := held.find(b"*** IR Dump Before ", start)) >= 0:
            banner = _BANNER.match(held, held.rfind(b"\n", 0, at) + 1)
            if not banner:
                start = at + 1
                continue
            yield name, unit, bytes(held[: banner.start()])
            name, unit = banner[1].decode().removesuffix("Pass"), banner[2].decode(errors="replace")
            del held[: banner.end()]
            start = 0
    yield name, unit, bytes(held)


def _module(dump: bytes) -> str:
    """Without what the optimiser said around it."""
    start = dump.find(b"; ModuleID")
    text = dump[start:].decode(errors="replace") if start >= 0 else ""
    return text and text.partition("\nwarning: ")[0].rstrip() + "\n"
