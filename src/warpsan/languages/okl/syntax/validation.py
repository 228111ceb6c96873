"""The rules on what may stand where."""

from collections.abc import Sequence

from warpsan.languages.okl.syntax import ast
from warpsan.languages.okl.syntax.arithmetic import evaluate
from warpsan.languages.okl.syntax.ast import Level
from warpsan.languages.okl.syntax.preprocess import error

_DEREFERENCES = (("subscript_expression", ""), ("pointer_expression", "*"), ("field_expression", "->"))


def validate(statement: ast.Statement, level: Level, stray_jumps: frozenset[str] = frozenset()) -> None:
    """The level is FILE all through a device function. `stray_jumps` would leave a parallel loop."""
    frame = statement.frame
    match statement:
        case ast.Parallel():
            kind = "@inner" if statement.inner else "@outer"
            if level is Level.FILE:
                raise error(frame, f"an `{kind}` loop can stand only in a `@kernel`")
            if level is (Level.HOST if statement.inner else Level.THREAD):
                place = "inside an `@outer`" if statement.inner else "outside every `@inner`"
                raise error(frame, f"an `{kind}` loop must stand {place} loop")
            level = Level.THREAD if statement.inner else Level.BLOCK
            stray_jumps = frozenset(("break", "continue"))
        case ast.Control() if statement.loops or statement.keyword == "switch":
            stray_jumps = frozenset() if statement.loops else stray_jumps - {"break"}
        case ast.Declaration() if statement.symbol.shared or statement.symbol.exclusive:
            _validate_declaration(statement, level)
        case ast.Plain() if (jump := statement.code.kind.removesuffix("_statement")) in stray_jumps:
            raise error(frame, f"`{jump}` cannot leave a parallel loop; use an `if`")
        case ast.BarrierSite() | ast.AtomicStatement() if level is Level.HOST:
            kind = "@barrier" if isinstance(statement, ast.BarrierSite) else "@atomic"
            raise error(frame, f"`{kind}` must stand inside an `@outer` loop")
    if level in (Level.HOST, Level.BLOCK) and not isinstance(statement, ast.OklFunction):
        _validate_uses(statement, level)
    for inside in statement.children():
        validate(inside, level, stray_jumps)


def extents(declaration: ast.Declaration) -> list[int]:
    """Of a @shared array."""
    sizes = [evaluate(extent).constant for extent in declaration.extents]
    if not declaration.symbol.rank or not all(size and size > 0 for size in sizes):
        name, hint = declaration.symbol.name, undefined(declaration.extents)
        raise error(
            declaration.frame, f"the `@shared` `{name}` must be an array of constant, positive size{hint}"
        )
    return [size or 0 for size in sizes]


def undefined(expressions: Sequence[ast.Expression]) -> str:
    unknown = (
        one for code in expressions for one in code.walk() if one.kind == "identifier" and not one.symbol
    )
    return next((f"; `{name}` is not defined, so pass -D{name}=VALUE" for name in unknown), "")


def _called(symbol: ast.Binding) -> str:
    return f"the `{'@shared' if symbol.shared else '@exclusive'}` `{symbol.name}`"


def _validate_declaration(declaration: ast.Declaration, level: Level) -> None:
    frame, symbol = declaration.frame, declaration.symbol
    if symbol.shared and symbol.exclusive:
        raise error(frame, f"`{symbol.name}` cannot be both `@shared` and `@exclusive`")
    if level is not Level.BLOCK:
        raise error(frame, f"{_called(symbol)} must be declared between the `@outer` and `@inner` loops")
    if symbol.shared:
        extents(declaration)
        if symbol.value:
            raise error(frame, f"{_called(symbol)} cannot have an initialiser")


def _validate_uses(statement: ast.Statement, level: Level) -> None:
    own = statement.symbol if isinstance(statement, ast.Declaration) else None
    for code in statement.expressions():
        for symbol in code.symbols():
            if (symbol.shared or symbol.exclusive) and symbol is not own:
                raise error(statement.frame, f"{_called(symbol)} can be used only inside an `@inner` loop")
        for one in code.walk() if level is Level.HOST else ():
            pointer = one.fields["argument"] if (one.kind, one.operator) in _DEREFERENCES else None
            if pointer and any(symbol.points for symbol in pointer.symbols()):
                raise error(
                    statement.frame,
                    f"code outside `@outer` runs on the host, which cannot reach what `{pointer}` points to",
                )
