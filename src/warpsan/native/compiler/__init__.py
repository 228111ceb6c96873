"""Compiles functions in the dialect (see `native.dialect`) to LLVM IR."""

from collections.abc import Callable, Iterable
from typing import Any

from warpsan.native.compiler.module import IrModule
from warpsan.native.compiler.statements import FunctionCompiler, refusing
from warpsan.native.guard_code import DECLARATIONS


def compile_functions(roots: Iterable[Callable[..., Any]], checked: bool = False) -> str:
    """A module that holds these functions and all that they call. A refusal is a SyntaxError."""
    module, definitions = IrModule(checked), []
    for root in roots:
        with refusing(root.__code__, root.__code__.co_firstlineno):
            module.function(root)
    while module.pending:
        definitions.append(FunctionCompiler(module.pending.pop(), module).definition())
    return "\n\n".join([*DECLARATIONS, *module.externals(), *module.constants(), *definitions])
