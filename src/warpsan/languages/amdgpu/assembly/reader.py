"""Reads assembly, or a listing by llvm-objdump, into instructions, labels and kernel descriptors."""

import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from warpsan.errors import Unsupported
from warpsan.source.frames import Frame
from warpsan.source.quoting import unescaped
from warpsan.source.text import spaces

_STRING = r'"((?:\\.|[^"\\\n])*)"'
_COMMENT_OR_STRING = re.compile(rf"(?:;|//)[^\n]*|{_STRING}|/\*.*?(?:\*/|\Z)", re.S)
_CODE = re.compile(rf'(?:[^;/"]+|{_STRING}|/(?!/))*')
_LABEL = re.compile(r'\s*(?:([\w.$@]+)|"([^"]*)")\s*:(?!:)')
_SYMBOL = re.compile(r"(?:[0-9a-f]{8,16} )?<(.+)>:\s*$")
_LISTED = re.compile(r"\s+(\S+) ?(.*?)\s*// ([0-9A-F]{8,16}): ")
_RELOCATION = re.compile(r"R_AMDGPU_\w*REL32_LO\s+(.+?)(?:([+-]0x[0-9a-f]+))?\s*$")
# Each of these starts a part that is skipped, up to `.end_` and the same name.
_SKIPPED = {".amdgpu_metadata", ".amdgpu_pal_metadata", ".amd_amdgpu_hsa_metadata", ".amd_kernel_code_t"}
_DATA = {".byte", ".short", ".long", ".int", ".word", ".quad", ".inst"}
_EXPANDED = re.compile(r"\.(if\w*|macro|rept?|irpc?|include)$|#(if\w*|define|include)$")
END = "s_code_end"  # nothing runs past it


class AsmInstruction(NamedTuple):
    opcode: str
    operands: str
    line: int
    column: int = 0  # where the opcode starts
    source: Frame | None = None  # from .loc
    address: int | None = None  # in a listing, with the section's number in the high bits


@dataclass
class CodeObject:
    """The code for one processor. A place in it is an index into `instructions`."""

    processor: str | None = None
    is_listing: bool = False
    instructions: list[AsmInstruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    numbered: dict[str, list[int]] = field(default_factory=dict)  # labels such as `1:`, which may repeat
    functions: set[str] = field(default_factory=set)
    descriptors: dict[str, dict[str, int]] = field(default_factory=dict)  # by kernel
    constants: dict[str, int] = field(default_factory=dict)
    relocations: dict[int, tuple[str, int]] = field(default_factory=dict)  # symbol and addend, by place

    def value(self, word: str) -> int | None:
        word = word.strip()
        try:
            return int(word, 8 if re.fullmatch(r"0\d+", word) else 0)
        except ValueError:
            return self.constants.get(word)


def read(text: str, path: str) -> list[CodeObject]:
    text = text.removeprefix("\ufeff")
    if re.search(r"^Disassembly of section |^[0-9a-f]{16} <.+>:\s*$", text, re.M):
        return [_read_listing(text)]
    if "/*" in text:
        text = _COMMENT_OR_STRING.sub(_without_block_comment, text)
    reader = _AssemblyReader(path)
    for number, line in enumerate(text.split("\n"), 1):
        reader.take(number, line)
    return reader.units


def _without_block_comment(found: re.Match[str]) -> str:
    return spaces(found[0]) if found[0].startswith("/*") else found[0]


def _describe(unit: CodeObject, directive: str, rest: str) -> None:
    """Takes in one `.amdhsa_` directive."""
    if directive == ".amdhsa_kernel":
        name = rest.strip('"')
        unit.descriptors.pop(name, None)
        unit.descriptors[name] = {}
    elif unit.descriptors and (value := unit.value(rest)) is not None:
        next(reversed(unit.descriptors.values()))[directive.removeprefix(".amdhsa_")] = value


class _AssemblyReader:
    def __init__(self, path: str) -> None:
        self.units = [CodeObject()]
        self._path = path
        self._files: dict[str, str] = {}
        self._source: Frame | None = None
        self._skip_until = ""
        self._in_code = True
        self._assigned: set[str] = set()

    def take(self, number: int, line: str) -> None:
        if self._skip_until:
            self._skip_until = "" if self._skip_until in line else self._skip_until
            return
        found = _CODE.match(line)
        code, start, unit = found[0] if found else "", 0, self.units[-1]
        while ":" in code and (label := _LABEL.match(code, start)):
            start = label.end()
            if self._in_code:
                self._label(label[1] or label[2], number)
        words = code[start:].split(None, 1)
        if not words:
            return
        first, rest = words[0], words[1].rstrip() if words[1:] else ""
        if first[0] in ".#":
            self._directive(first.lower(), rest, number)
        elif "=" in first or rest.startswith("="):
            self._directive(".set", code[start:].replace("=", ",", 1), number)
        elif self._in_code:
            column = code.index(first, start)
            unit.instructions.append(AsmInstruction(first.lower(), rest, number, column, self._source))

    def _label(self, name: str, number: int) -> None:
        unit = self.units[-1]
        if name.isdigit():
            unit.numbered.setdefault(name, []).append(len(unit.instructions))
            return
        if name in unit.functions:
            unit.instructions.append(AsmInstruction(END, "", number))
            self._source = None
        unit.labels[name] = len(unit.instructions)

    def _directive(self, name: str, rest: str, number: int) -> None:
        unit = self.units[-1]
        if name == ".loc":
            if (place := re.match(r"(\d+)\s+0*([1-9]\d*)\s*(\d*)", rest)) and place[1] in self._files:
                self._source = Frame(self._files[place[1]], int(place[2]), int(place[3] or 0))
        elif name in _DATA:
            if self._in_code:
                unit.instructions.append(AsmInstruction(name, rest, number))
        elif name.startswith(".amdhsa_"):
            _describe(unit, name, rest)
        elif name == ".file":
            if parts := [unescaped(part) for part in re.findall(_STRING, rest.partition(" md5 ")[0])]:
                self._files[rest.split()[0]] = os.path.normpath(os.path.join(*parts))
        elif name in (".text", ".data", ".rodata", ".bss", ".section"):
            self._in_code = name == ".text" or bool(re.match(r'"?\.text|.*("a?w?x|#execinstr)', rest))
        elif name == ".type" and rest.endswith("function"):
            unit.functions.add(rest.rpartition(",")[0].strip('" \t'))
        elif name in (".set", ".equ"):
            symbol, _, expression = rest.partition(",")
            self._assign(symbol.strip(), unit.value(expression))
        elif name == ".amdgcn_target" and (processor := re.search(r"gfx[\w-]+", rest)):
            if unit.processor:  # an offload bundle holds the code of several processors
                self.units.append(CodeObject())
            self.units[-1].processor = processor[0]
        elif name in _SKIPPED:
            self._skip_until = f".end_{name[1:]}"
        elif _EXPANDED.match(name):
            raise Unsupported(
                f"{self._path}:{number}: `{name}` is not expanded; "
                "assemble the file and check the output of `llvm-objdump -D`"
            )

    def _assign(self, symbol: str, value: int | None) -> None:
        """A symbol that changes has no one value, so it is left unknown."""
        unit = self.units[-1]
        if symbol in self._assigned and unit.constants.get(symbol) != value:
            unit.constants.pop(symbol, None)
        elif value is not None:
            unit.constants[symbol] = value
        self._assigned.add(symbol)


def _read_listing(text: str) -> CodeObject:
    unit = CodeObject(is_listing=True)
    section, in_code = 0, True
    for number, line in enumerate(text.split("\n"), 1):
        if in_code and (listed := _LISTED.match(line)):
            address = section << 64 | int(listed[3], 16)
            unit.instructions.append(
                AsmInstruction(listed[1], listed[2], number, listed.start(1), None, address)
            )
        elif line.startswith("Disassembly of section "):
            name = line.split()[3].rstrip(":")
            section, in_code = section + 1, name.startswith(".text")
            unit.instructions.append(AsmInstruction(END, "", number))
            unit.labels[name] = len(unit.instructions)
        elif in_code and (symbol := _SYMBOL.match(line)):
            unit.labels[symbol[1]] = len(unit.instructions)
        elif relocation := _RELOCATION.search(line):
            unit.relocations[len(unit.instructions) - 1] = (relocation[1], int(relocation[2] or "0", 0))
        elif directive := re.match(r"\s*(\.amdhsa_\w+) (.*\S)", line):
            _describe(unit, directive[1], directive[2])
    return unit
