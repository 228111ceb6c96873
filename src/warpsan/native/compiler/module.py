"""The functions and texts that an LLVM module needs, noted as they are met."""

import ast
import inspect
import sys
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple, Self, get_args, get_type_hints

from warpsan.native import primitives


class DialectFunction(NamedTuple):
    """One function, or one vector class's copy of a method."""

    source: Any
    owner: Any
    name: str
    role: str
    tree: ast.FunctionDef
    parameters: dict[str, Any]
    result: Any
    blames_caller: bool  # for a failed check. It takes the caller's line, and the base of its `address`.


class IrModule:
    def __init__(self, checked: bool) -> None:
        self.checked = checked
        self.functions: dict[tuple[Any, Any], DialectFunction] = {}
        self.pending: list[DialectFunction] = []
        self.texts: dict[str, int] = {}
        self.symbols: set[str] = set()

    def function(self, source: Any, owner: Any = None) -> DialectFunction:
        if (source, owner) not in self.functions:
            self.functions[source, owner] = self.declare(source, owner)
            self.pending.append(self.functions[source, owner])
        return self.functions[source, owner]

    def declare(self, source: Any, owner: Any) -> DialectFunction:
        if not isinstance(source, FunctionType) or source.__closure__:
            raise TypeError(f"{source!r} is not a plain function")
        tree = _definitions(source.__module__)[source.__code__.co_firstlineno]
        if tree.args.vararg or tree.args.kwarg or tree.args.kwonlyargs or tree.args.posonlyargs:
            raise TypeError(f"{source.__name__} may have only plain parameters")
        hints = {"self": Self, **get_type_hints(source)}
        hints = {name: owner if Self in (hint, *get_args(hint)) else hint for name, hint in hints.items()}
        hints = {name: int if hint is bool else hint for name, hint in hints.items()}
        parameters = {arg.arg: hints[arg.arg] for arg in tree.args.args if not (owner and arg.arg == "cls")}
        is_primitive = source.__module__ == primitives.__name__
        role = getattr(source, "role", "inline" * ("llvm" in source.__code__.co_names))
        name = source.__name__ + ("" if role in ("export", "handler") else f".{len(self.functions)}")
        blames_caller = self.checked and is_primitive
        return DialectFunction(source, owner, name, role, tree, parameters, hints["return"], blames_caller)

    def text(self, words: str) -> str:
        """The address of a C string."""
        return f"ptrtoint (ptr @text.{self.texts.setdefault(words, len(self.texts))} to i64)"

    def symbol(self, name: str) -> str:
        self.symbols.add(name)
        return f"ptrtoint (ptr @{name} to i64)"

    def externals(self, declarations: dict[str, str]) -> list[str]:
        defined = {function.name for function in self.functions.values()}
        needed = sorted((self.symbols | declarations.keys()) - defined)
        return [declarations.get(name, f"@{name} = external global [0 x i8]") for name in needed]

    def constants(self) -> list[str]:
        strings = (words.encode(errors="replace") + b"\0" for words in self.texts)
        return [
            f"@text.{number} = private constant [{len(data)} x i8] [{', '.join(map('i8 {}'.format, data))}]"
            for number, data in enumerate(strings)
        ]


@cache
def _definitions(module: str) -> dict[int, ast.FunctionDef]:
    """By first line, decorators included, as a code object counts it."""
    nodes = ast.walk(ast.parse(inspect.getsource(sys.modules[module])))
    return {
        min([node.lineno, *(part.lineno for part in node.decorator_list)]): node
        for node in nodes
        if isinstance(node, ast.FunctionDef)
    }
