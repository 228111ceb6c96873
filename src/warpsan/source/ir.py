"""The outline of LLVM IR as it is written: functions, instructions and calls, with their places.

LLVM's own parser forgets lines and gives intrinsics today's attributes, so these are read from the text.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from warpsan.source.edits import Edit, applied
from warpsan.source.text import closing, item_spans, line_starts

NAME = r'(?:[-\w.$]+|"[^"]*")'
WORD_START, WORD_END = r'(?<![-\w.$%@!#"])', r"(?![-\w.$:])"

_COMMENT_OR_STRING = re.compile(r';[^\n]*|"[^"]*"')
_HEADING = re.compile(rf"{WORD_START}(define|declare)\s[^@]*@({NAME})\s*\(")
_NEXT_ENTITY = re.compile(r"\b(?:define|declare|attributes|target|source_filename|module)\s|\n\s*[@%!$^]|\Z")
_BEFORE_ATTRIBUTES = re.compile(r"(?:\s*(?:(?:local_)?unnamed_addr\b|addrspace\(\d+\)))*")
_TAIL = r"(?:(?:must|no)?tail\s+)?"
_EFFECTS = "store|br|ret|call|fence|switch|unreachable|atomicrmw|cmpxchg|load|invoke|resume|indirectbr"
_STATEMENT = re.compile(
    rf"""^[ \t]*{NAME}:
    | (?P<result>%{NAME})\s*=\s*{_TAIL}(?P<named>\w+)
    | {WORD_START}{_TAIL}(?P<unnamed>{_EFFECTS}|uselistorder|\#dbg_\w+){WORD_END}""",
    re.VERBOSE | re.MULTILINE,
)
_CALLEE = re.compile(
    rf"""\basm\b[\w\s]*"(?P<assembly>[^"]*)"\s*,\s*"[^"]*"\s*\(
    | @(?P<direct>{NAME})\s*\(
    | \bbitcast\s*\([^@]*@(?P<cast>{NAME})\s+to\b.*?\)\(
    | %{NAME}\(""",
    re.VERBOSE,
)
_KERNEL_CONVENTION = r"\b(?:(?:ptx|spir|amdgpu)_kernel|cc\s*(?:71|76|91))\b"


class IrInstruction(NamedTuple):
    start: int
    end: int
    opcode: str
    result: str | None  # with its %


class IrCall(NamedTuple):
    instruction: IrInstruction
    callee: str | None  # None for inline assembly, and for a call through a pointer
    assembly: str | None
    attributes_at: int  # just past the arguments

    def replaced_by(self, text: str) -> Edit:
        """Its attributes and its line stay."""
        return Edit(self.instruction.start, self.attributes_at, text)


class IrFunction(NamedTuple):
    name: str
    start: int
    name_at: int  # of the @
    parameters: tuple[int, int]  # between the brackets
    attributes: tuple[int, int]  # up to the body, or the end of the declaration
    end: int
    is_defined: bool


class IrOutline:
    def __init__(self, text: str) -> None:
        self.text = text
        # Comments and the insides of strings are hidden, and everything else is left in its place.
        self.code = _COMMENT_OR_STRING.sub(_hidden, text)

    @cached_property
    def functions(self) -> dict[str, IrFunction]:
        found: dict[str, IrFunction] = {}
        at = 0
        while heading := _HEADING.search(self.code, at):
            function = self._function(heading)
            found[function.name], at = function, function.end
        return found

    @cached_property
    def definitions(self) -> dict[str, IrFunction]:
        return {name: function for name, function in self.functions.items() if function.is_defined}

    def _function(self, heading: re.Match[str]) -> IrFunction:
        code, is_defined = self.code, heading[1] == "define"
        close = self.closing(heading.end() - 1)
        skipped = _BEFORE_ATTRIBUTES.match(code, close + 1)
        first = skipped.end() if skipped else close
        if is_defined and (last := code.find("{", first)) >= 0:
            end = self.closing(last) + 1
        else:
            following = _NEXT_ENTITY.search(code, first)
            last = end = self.trimmed(first, following.start() if following else first)
        name, parameters = self.name(*heading.span(2)), (heading.end(), close)
        return IrFunction(
            name, heading.start(), heading.start(2) - 1, parameters, (first, last), end, is_defined
        )

    @cached_property
    def kernels(self) -> frozenset[str]:
        annotation = rf'!\{{[^@\n]*@({NAME})[^\n]*?!"kernel"\s*,\s*i32\s+1\b'
        annotated = {name.strip('"') for name in re.findall(annotation, self.text)}
        return frozenset(
            name
            for name, function in self.definitions.items()
            if name in annotated or re.search(_KERNEL_CONVENTION, self.prefix(function))
        )

    def prefix(self, function: IrFunction) -> str:
        """Everything before the name: linkage, calling convention and result."""
        return self.code[function.start : function.name_at]

    def instructions(self, function: IrFunction) -> Iterator[IrInstruction]:
        last = function.end - 1
        starts = list(_STATEMENT.finditer(self.code, function.attributes[1], last))
        for found, end in zip(starts, [*(one.start() for one in starts[1:]), last], strict=False):
            if opcode := found["named"] or found["unnamed"]:
                result = self.text[slice(*found.span("result"))] if found["result"] else None
                yield IrInstruction(found.start(), self.trimmed(found.start(), end), opcode, result)

    def call(self, instruction: IrInstruction) -> IrCall | None:
        if instruction.opcode not in ("call", "invoke"):
            return None
        found = _CALLEE.search(self.code, instruction.start, instruction.end)
        if not found:
            return None
        named = self.name(*found.span(found.lastgroup)) if found.lastgroup else None
        is_assembly = found.lastgroup == "assembly"
        close = self.closing(found.end() - 1)
        return IrCall(instruction, None if is_assembly else named, named if is_assembly else None, close + 1)

    def calls(self, function: IrFunction) -> Iterator[IrCall]:
        return filter(None, map(self.call, self.instructions(function)))

    def attributes(self, start: int, end: int) -> str:
        """What is written there, with each group such as #0 spelt out."""
        return re.sub(r"#\d+", lambda group: self._groups.get(group[0], ""), self.uncommented(start, end))

    @cached_property
    def _groups(self) -> dict[str, str]:
        groups = re.finditer(r"\battributes\s*(#\d+)\s*=\s*\{([^}]*)\}", self.code)
        return {group[1]: self.uncommented(*group.span(2)) for group in groups}

    def node(self, name: str) -> str:
        """The text of a metadata node such as !0, in a module as LLVM prints it."""
        found = re.search(rf"^{name} = (.*)", self.text, re.MULTILINE)
        return found[1] if found else ""

    def uncommented(self, start: int, end: int) -> str:
        return _COMMENT_OR_STRING.sub(lambda found: found[0] * (found[0][0] == '"'), self.text[start:end])

    def name(self, start: int, end: int) -> str:
        return self.text[start:end].strip('"')

    def closing(self, start: int) -> int:
        return closing(self.code, start)

    def items(self, start: int, end: int) -> list[str]:
        spans = item_spans(self.code, start, end)
        return [item for span in spans if (item := self.uncommented(*span).strip())]

    def trimmed(self, start: int, end: int) -> int:
        return start + len(self.code[start:end].rstrip())

    def line(self, at: int) -> int:
        return bisect_right(line_starts(self.text), at)

    def edited(self, edits: Iterable[Edit]) -> str:
        return applied(self.text, edits)

    def substitutions(self, replacements: dict[str, str]) -> list[Edit]:
        """For each match of each pattern, outside comments and strings."""
        pairs = replacements.items()
        return [Edit(*found.span(), new) for old, new in pairs for found in re.finditer(old, self.code)]

    def erased(self, start: int, end: int) -> Edit:
        """The lines that follow keep their numbers."""
        return Edit(start, end, "\n" * self.text.count("\n", start, end))


@lru_cache(maxsize=8)
def outline(text: str) -> IrOutline:
    return IrOutline(text)


def _hidden(found: re.Match[str]) -> str:
    size = len(found[0])
    return " " * size if found[0][0] == ";" else f'"{"_" * (size - 2)}"'
