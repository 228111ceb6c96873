"""The statements of one function."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

from warpsan.errors import BadInput, Unsupported
from warpsan.ptx.declarations import Variable
from warpsan.ptx.initialisers import read_variable
from warpsan.ptx.instruction import CodeLabel, Group, Instruction, Operand, Register, Symbol
from warpsan.ptx.operands import Namespace, split
from warpsan.ptx.shapes import check_shape
from warpsan.ptx.tokens import COMMENT, IDENTIFIER, STRING, Malformed, Tokens
from warpsan.ptx.variables import SPACES, Declared, declaration, parameter_list
from warpsan.source.frames import Frame, Stack

_NUMBER = r"[ \t]+(\d{1,9})"
LOCATION = rf"\.loc{_NUMBER * 3}"
_STATEMENT = re.compile(
    rf"""\s*+(?:
      {LOCATION}(?:\s*,\s*function_name[^,\n]*,\s*inlined_at{_NUMBER * 3})?(?P<location>)
    | (?P<label>{IDENTIFIER})\s*:(?!:)
    | (?:@\s*(?P<guard>!?\s*{IDENTIFIER})\s*)?
      (?P<opcode>[a-z]\w*+(?:\s*\.\w+(?:::\w+)*)*+)\s*(?P<operands>[^;]*+);
    | (?P<directive>\.(?:[^;"]++|{STRING})*+;)
    | (?P<brace>[{{}}])
    | (?P<other>\S[^\n]*) )""",
    re.VERBOSE | re.ASCII,
)
_COMMENT_OR_STRING = re.compile(rf"{COMMENT}|{STRING}", re.DOTALL)
_DEEPEST = 200


class Signature(NamedTuple):
    results: tuple[Declared, ...]
    parameters: tuple[Declared, ...]


class Body(NamedTuple):
    """Labels and variables that were declared in inner scopes have been given names of their own.

    A call's operands are Group(results), the callee, Group(arguments) and, if the callee is a register,
    a Label that is a key of `callees`. The second operand of `brx.idx` is a Group of labels.
    """

    statements: list[Instruction | CodeLabel]
    results: tuple[Operand, ...]
    parameters: tuple[Operand, ...]
    variables: dict[str, Declared]  # by the name that symbols use; parameters too
    callees: dict[str, Signature | tuple[str, ...]]
    statics: list[Variable]  # its global and constant variables, under names that are new to the module


def parse_body(
    text: str, start: Frame, signature: Signature, symbols: Container[str], files: Mapping[int, str]
) -> Body:
    """`start` is where `text` begins. With line information, stacks before the first `.loc` are empty."""
    parser = _Parser(start, symbols, files)
    try:
        return parser.parse(text, signature)
    except Malformed as fault:
        raise BadInput(f"{start.file}:{parser.line}: {fault}") from None
    except Unsupported as gap:
        raise Unsupported(f"{start.file}:{parser.line}: {gap}") from None
    except RecursionError:
        raise BadInput(f"{start.file}:{parser.line}: brackets are nested too deeply") from None


@cache
def _split_opcode(opcode: str) -> tuple[str, tuple[str, ...]]:
    name, *modifiers = "".join(opcode.split()).split(".")
    return name, tuple(modifiers)


def _blank(match: re.Match[str]) -> str:
    return match[0] if match[0][0] == '"' else " " + "\n" * match[0].count("\n")


class _Parser:
    def __init__(self, start: Frame, symbols: Container[str], files: Mapping[int, str]) -> None:
        self.line = start.line
        self._file = start.file
        self._files = files
        self._scope = Namespace(count(), None, symbols)
        self._symbols = symbols
        self._statics: dict[str, Variable] = {}
        self._depth = 0
        self._statements: list[Instruction | CodeLabel] = []
        self._variables: dict[str, Declared] = {}
        self._callees: dict[str, Signature | tuple[str, ...]] = {}
        self._stack: Stack = ()
        self._stack_at: dict[tuple[str, ...], Stack] = {}
        self._unresolved: list[tuple[int, Namespace, str]] = []
        self._last_label = ""

    def parse(self, text: str, signature: Signature) -> Body:
        results, parameters = (tuple(map(self._declare, group)) for group in signature)
        text = _COMMENT_OR_STRING.sub(_blank, text).rstrip()
        position = 0
        for match in _STATEMENT.finditer(text):
            kind = match.lastgroup
            assert kind
            start = match.start("opcode" if kind == "operands" else kind)
            self.line += text.count("\n", position, start)
            position = start
            if kind == "operands":
                self._instruction(*match.group("guard", "opcode", "operands"))
            elif kind == "location":
                self._locate(match.group(1, 2, 3), match.group(4, 5, 6))
            elif kind == "label":
                self._label(match[kind])
            elif kind == "directive":
                self._directive(Tokens(match[kind]))
            elif kind == "brace":
                self._brace(match[kind])
            else:
                raise Malformed(
                    f"expected a statement that ends in ';', but found {match[kind].strip()[:60]!a}"
                )
        for index, scope, name in self._unresolved:
            self._resolve(index, scope, name)
        return Body(
            self._statements, results, parameters, self._variables, self._callees, [*self._statics.values()]
        )

    def _brace(self, brace: str) -> None:
        self._depth += 1 if brace == "{" else -1
        scope = self._scope.inner() if brace == "{" else self._scope.outer
        if scope is None or self._depth > _DEEPEST:
            raise Malformed(f"braces do not match, or are nested more than {_DEEPEST} deep")
        self._scope = scope

    def _locate(self, place: tuple[str, ...], caller: tuple[str, ...]) -> None:
        outer = () if caller[0] is None else self._stack_at.get(caller) or self._frame(caller)
        stack = self._stack_at[place] = self._frame(place) + outer
        # Line 0 marks code that the compiler made up or merged; the nearest real line serves best.
        self._stack = stack or self._stack

    def _frame(self, place: tuple[str, ...]) -> Stack:
        file, line, column = map(int, place)
        if file not in self._files:
            raise Malformed(f"no .file has the number {file}; is the file cut short?")
        return (Frame(self._files[file], line, column),) if line else ()

    def _label(self, name: str) -> None:
        if name in self._scope.labels:
            raise Malformed(f"the label {name} is defined twice")
        label = self._scope.labels[name] = CodeLabel(f"{name}#{len(self._statements)}")
        self._statements.append(label)
        self._last_label = name

    def _declare(self, declared: Declared) -> Operand:
        if declared.space == "reg":
            self._scope.declare_register(declared)
            return self._scope.find(declared.name) or Group(())
        symbol = Symbol(f"{declared.name}#{len(self._variables)}")
        self._variables[symbol.name] = declared
        self._scope.bind(declared.name, symbol)
        return symbol

    def _define(self, variable: Variable) -> None:
        name = variable.name
        while name in self._symbols or name in self._statics:
            name += "'"
        self._scope.bind(variable.name, Symbol(name))
        relocations = tuple(
            each._replace(variable=found.name)
            if isinstance(found := self._scope.find(each.variable), Symbol)
            else each
            for each in variable.relocations
        )
        self._statics[name] = variable._replace(name=name, relocations=relocations)

    def _directive(self, tokens: Tokens) -> None:
        if tokens.next in SPACES:
            for declared in declaration(tokens):
                if declared.space in ("global", "const"):
                    self._define(read_variable(tokens, declared))
                else:
                    self._declare(declared)
            return
        word = tokens.take()
        if word == ".pragma":
            return
        label = self._scope.labels.get(self._last_label)
        if word not in (".callprototype", ".calltargets", ".branchtargets"):
            raise Malformed(f"{word[:40]!a} is malformed, or does not belong inside a function")
        if not isinstance(label, CodeLabel) or label is not self._statements[-1]:
            raise Malformed(f"{word} needs a label")
        names = split(tokens.text[tokens.start : -1])
        if word == ".branchtargets":
            self._scope.labels[self._last_label] = names
        elif word == ".calltargets":
            self._callees[label.name] = tuple(names)
        else:
            results = parameter_list(tokens)
            tokens.expect("_")
            self._callees[label.name] = Signature(results, parameter_list(tokens))

    def _instruction(self, guard_text: str | None, opcode: str, text: str) -> None:
        name, modifiers = _split_opcode(opcode)
        guard = self._scope.operand(guard_text) if guard_text else None
        if guard is not None and not (isinstance(guard, Register) and guard.bits == 1):
            raise Malformed(f"{guard_text} is not a predicate")
        if name in ("bra", "brx"):
            *pieces, label = split(text) or [""]
            operands = tuple(map(self._scope.operand, pieces))
            self._unresolved.append((len(self._statements), self._scope, label))
        elif name == "call":
            operands = self._call(split(text))
        else:
            operands = self._scope.operands(text)
        stack = self._stack if self._files else (Frame(self._file, self.line),)
        instruction = Instruction(name, modifiers, operands, guard, stack, self.line)
        check_shape(instruction)
        self._statements.append(instruction)

    def _call(self, pieces: list[str]) -> tuple[Operand, ...]:
        def listed() -> Group:
            if pieces and pieces[0].startswith("(") and pieces[0].endswith(")"):
                return Group(self._scope.operands(pieces.pop(0)[1:-1].strip()))
            return Group(())

        results = listed()
        callee = self._scope.operand(pieces.pop(0) if pieces else "")
        arguments = listed()
        if isinstance(callee, Register) and callee.bits == 64 and len(pieces) == 1:
            self._unresolved.append((len(self._statements), self._scope, pieces[0]))
        elif pieces or not isinstance(callee, Symbol):
            raise Malformed("a call needs a function, or a 64-bit register and a prototype")
        return results, callee, arguments

    def _resolve(self, index: int, scope: Namespace, name: str) -> None:
        """Labels may be defined after their use, so the operand that names one is added last."""
        instruction = self._statements[index]
        assert isinstance(instruction, Instruction)
        self.line = instruction.line
        found = _find_label(scope, name)
        operand: Operand
        if instruction.name == "brx":
            if not isinstance(found, Sequence) or not found:
                raise Malformed(f"{name} is not a list of branch targets")
            operand = Group(tuple(_code_label(scope, target) for target in found))
        elif instruction.name == "bra":
            operand = _code_label(scope, name)
        elif isinstance(found, CodeLabel) and found.name in self._callees:
            operand = found
        elif found is None and isinstance(table := scope.find(name), Symbol):
            operand = CodeLabel(table.name)
            self._callees[table.name] = (table.name,)
        else:
            raise Malformed(f"{name[:80]!a} is not a prototype or a list of call targets")
        self._statements[index] = replace(instruction, operands=(*instruction.operands, operand))


def _find_label(scope: Namespace | None, name: str) -> object:
    while scope and name not in scope.labels:
        scope = scope.outer
    return scope.labels[name] if scope else None


def _code_label(scope: Namespace, name: str) -> CodeLabel:
    label = _find_label(scope, name)
    if not isinstance(label, CodeLabel):
        raise Malformed(f"the label {name[:80]!a} is not defined")
    return label
