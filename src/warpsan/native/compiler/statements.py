"""Compiles the dialect's statements, and refuses what it cannot, naming the line."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import CodeType, NoneType

from warpsan.native import primitives
from warpsan.native.abi import FUNCTION_ATTRIBUTES
from warpsan.native.compiler.blocks import TypedValue, expect, llvm_type
from warpsan.native.compiler.expressions import ONE, ZERO, Expressions, Lazy
from warpsan.native.compiler.module import DialectFunction, IrModule

ATTRIBUTES = {"inline": "alwaysinline", "cold": "cold noinline"}


@contextmanager
def refusing(code: CodeType, line: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, LookupError, NameError, AttributeError, ArithmeticError) as error:
        reason = str(error) if isinstance(error, TypeError) else repr(error)
        raise SyntaxError(f"not in the dialect: {reason}", (code.co_filename, line, 0, None)) from error


class FunctionCompiler(Expressions):
    def __init__(self, function: DialectFunction, module: IrModule) -> None:
        super().__init__(function, module)
        self.loops: list[tuple[str, str]] = []  # where `continue` and `break` go

    def definition(self) -> str:
        function, tree = self.function, self.function.tree
        for name, kind in function.parameters.items():
            self.set_variable(name, TypedValue(f"%{name}", kind))
        self.statements(tree.body[1:] if ast.get_docstring(tree) else tree.body)
        if self.assigned is not None:
            with refusing(function.source.__code__, tree.end_lineno or tree.lineno):
                if function.result is not NoneType:
                    raise TypeError(f"{tree.name} may end without returning a value")
                self.end("ret void")
        parameters = [f"{llvm_type(kind)} %{name}" for name, kind in function.parameters.items()]
        parameters += ["i64 %.where", "i64 %.base"] * function.blames_caller
        linkage = "" if function.role in ("export", "handler") else "internal"
        head = f"define {linkage} {llvm_type(function.result)} @{function.name}({', '.join(parameters)})"
        return f"{head} {ATTRIBUTES.get(function.role, '')} {FUNCTION_ATTRIBUTES} {{\n{self.text()}\n}}"

    def statements(self, body: list[ast.stmt]) -> None:
        for node in body:
            self.line = node.lineno
            with refusing(self.function.source.__code__, node.lineno):
                self.statement(node)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(ast.Call(ast.Name("llvm"), instructions)):
                self.primitive([self.static(one) for one in instructions])
            case ast.Expr(value):
                self.expression(value)
            case ast.Assert(test, words):
                complaint = self.static(words) if words else f"`{ast.unparse(test)}` does not hold"
                self.require(partial(self.truth, test), complaint)
            case ast.Assign(targets, source):
                result = self.expression(source)
                for target in targets:
                    if isinstance(target, ast.Name):
                        self.set_variable(target.id, result)
                    else:
                        self.store(self.cell(target), result)
            case ast.AugAssign(ast.Name(name), operator, source):
                self.set_variable(
                    name, self.arithmetic(operator, self.variable(name), self.expression(source))
                )
            case ast.AugAssign(target, operator, source):
                cell = self.cell(target)
                self.store(cell, self.arithmetic(operator, self.load(cell), self.expression(source)))
            case ast.If(test, body, otherwise):
                yes, no, end = self.fresh(), self.fresh(), self.fresh()
                self.branch(self.truth(test), yes, no)
                self.statements(body)
                self.jump(end, then=no)
                self.statements(otherwise)
                self.jump(end, then=end)
            case ast.While(test, body, []):
                self.loop(partial(self.truth, test), lambda: None, body)
            case ast.For(ast.Name(name), ast.Call(over, bounds, []), body, []) if self.static(over) is range:
                self.count(name, [self.number(one) for one in bounds], body)
            case ast.For(ast.Name(name), ast.Call(over, [mask], []), body, []) if (
                self.static(over) is primitives.each
            ):
                self.walk_bits(name, self.number(mask), body)
            case ast.Continue() | ast.Break():
                self.jump(self.loops[-1][isinstance(node, ast.Break)])
            case ast.Return(ast.Call(callee, arguments, [])) if self.function.role == "handler":
                self.tail_call(self.static(callee), [self.expression(one) for one in arguments])
            case ast.Return(None | ast.Constant(None)):
                self.leave(TypedValue("", NoneType))
            case ast.Return(ast.expr() as value):
                self.leave(self.expression(value))
            case _:
                raise TypeError("the dialect has no such statement")

    def primitive(self, instructions: list[str]) -> None:
        self.lines += "; ".join(instructions).replace("$V", llvm_type(self.function.owner)).split("; ")
        self.leave(TypedValue("%r", self.function.result))

    def leave(self, result: TypedValue) -> None:
        expect(result, self.function.result)
        self.end("ret void" if result.type is NoneType else f"ret {result.typed}")

    def tail_call(self, source: object, values: list[TypedValue]) -> None:
        is_indirect = source in (primitives.proceed, primitives.proceed_by)
        callee = self.module.declare(source, None) if is_indirect else self.module.function(source)
        passed = self.arguments(callee, values)
        if is_indirect:
            target = self.emit(f"load ptr, ptr {self.emit(f'inttoptr {passed[0]} to ptr').text}").text
        elif callee.role == "handler":
            target = f"@{callee.name}"
        else:
            raise TypeError("a handler may return only the call of another, or of `proceed`")
        self.lines.append(f"musttail call void {target}({', '.join(passed[-4:])})")
        self.end("ret void")

    def loop(self, test: Lazy, advance: Callable[[], None], body: list[ast.stmt]) -> None:
        head, inside, end = self.fresh(), self.fresh(), self.fresh()
        self.jump(head, then=head)
        self.branch(test(), inside, end)
        advance()
        self.loops.append((head, end))
        self.statements(body)
        self.loops.pop()
        self.jump(head, then=end)

    def count(self, name: str, bounds: list[TypedValue], body: list[ast.stmt]) -> None:
        bounds = [ZERO, *bounds] if len(bounds) == 1 else bounds
        start, stop, step = [*bounds, ONE] if len(bounds) == 2 else bounds
        counter = self.fresh()

        def remains() -> TypedValue:
            before, after = (
                partial(self.compare, one, self.variable(counter), stop) for one in ("slt", "sgt")
            )
            return before() if step == ONE else self.choose(self.compare("sgt", step, ZERO), before, after)

        def advance() -> None:
            self.set_variable(name, now := self.variable(counter))
            # A long step must not wrap round to before the stop.
            add = "add {}, 1" if step == ONE else "call i64 @llvm.sadd.sat.i64({}, {})"
            self.set_variable(counter, self.emit(add.format(now.typed, step.typed)))

        self.require(lambda: step, "a range with a step of zero")
        self.set_variable(counter, start)
        self.loop(remains, advance, body)

    def walk_bits(self, name: str, mask: TypedValue, body: list[ast.stmt]) -> None:
        left = self.fresh()

        def advance() -> None:
            bits = self.variable(left)
            self.set_variable(name, self.invoke(primitives.lowest, bits))
            self.set_variable(left, self.emit(f"and {bits.typed}, {self.emit(f'sub {bits.typed}, 1').text}"))

        self.set_variable(left, mask)
        self.loop(partial(self.variable, left), advance, body)
