"""Compiles functions in the dialect (see `native.dialect`) to LLVM IR."""

from collections.abc import Callable, Iterable
from typing import Any

from warpsan.native.compiler.module import IrModule
from warpsan.native.compiler.statements import FunctionCompiler, refusing

# What `native.guard_code` defines for other code.
_DECLARATIONS = {
    "crashed": "@crashed = external global i32",
    "fail_check": "declare void @fail_check(i64, i64) cold noreturn nounwind",
    "note_allocation": "declare void @note_allocation(i64, i64, i64) nounwind",
    "is_allocated": "declare i64 @is_allocated(i64, i64, i64) nounwind willreturn memory(read)",
}


def compile_functions(roots: Iterable[Callable[..., Any]], checked: bool = False) -> str:
    """A module that holds these functions and all that they call. A refusal is a SyntaxError."""
    module, definitions = IrModule(checked), []
    for root in roots:
        with refusing(root.__code__, root.__code__.co_firstlineno):
            module.function(root)
    while module.pending:
        definitions.append(FunctionCompiler(module.pending.pop(), module).definition())
    return "\n\n".join([*module.externals(_DECLARATIONS), *module.constants(), *definitions])
