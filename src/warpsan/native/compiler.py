"""Compiles functions in the dialect (see `native.dialect`) to LLVM IR."""

import ast
import inspect
import sys
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple, Self, get_args, get_type_hints

from warpsan.native import primitives
from warpsan.native.abi import FUNCTION_ATTRIBUTES
from warpsan.native.dialect import Addressed, FieldLayout, item_slot, layout, size_of
from warpsan.native.primitives import Vector

ARITHMETIC = {
    ast.Add: ("add", "__add__"),
    ast.Sub: ("sub", "__sub__"),
    ast.Mult: ("mul", "__mul__"),
    ast.BitAnd: ("and", "__and__"),
    ast.BitOr: ("or", "__or__"),
    ast.BitXor: ("xor", "__xor__"),
    ast.LShift: ("shl", "__lshift__"),
    ast.RShift: ("ashr", "__rshift__"),
    ast.FloorDiv: ("udiv", ""),
    ast.Mod: ("urem", ""),
}
COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "sgt", ast.GtE: "sge"}
ATTRIBUTES = {"inline": "alwaysinline", "cold": "cold noinline"}


class Compiled(NamedTuple):
    text: str
    type: Any


def is_vector(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Vector)


def llvm_type(kind: Any) -> str:
    if kind is type(None):
        return "void"
    return f"<32 x i{kind.BITS}>" if is_vector(kind) else "i64"


def constant(number: int) -> Compiled:
    return Compiled(str((int(number) + 2**63) % 2**64 - 2**63), int)


def typed(value: Compiled) -> str:
    return f"{llvm_type(value.type)} {value.text}"


@cache
def definitions(module: str) -> dict[int, ast.FunctionDef]:
    """By first line, decorators included, as a code object counts it."""
    nodes = ast.walk(ast.parse(inspect.getsource(sys.modules[module])))
    return {
        min([node.lineno, *(part.lineno for part in node.decorator_list)]): node
        for node in nodes
        if isinstance(node, ast.FunctionDef)
    }


class FunctionCompiler:
    """One function, or one vector class's copy of a method."""

    def __init__(self, source: Any, owner: Any, unit: "ModuleCompiler") -> None:
        self.source, self.owner, self.unit = source, owner, unit
        self.role = getattr(source, "role", "")
        self.exported = self.role in ("export", "handler")
        self.name = source.__name__ if self.exported else f"{source.__name__}.{len(unit.functions)}"
        self.tree = definitions(source.__module__)[source.__code__.co_firstlineno]
        hints = {"self": Self, **get_type_hints(source)}
        hints = {name: owner if Self in (hint, *get_args(hint)) else hint for name, hint in hints.items()}
        self.parameters = {arg.arg: hints[arg.arg] for arg in self.tree.args.args if arg.arg != "cls"}
        self.result = hints["return"]
        self.lines: list[str] = []
        self.variables: dict[str, Any] = {}
        self.loops: list[tuple[str, str]] = []
        self.names = 0

    def definition(self) -> str:
        body = self.tree.body[1:] if ast.get_docstring(self.tree) else self.tree.body
        match body:
            case [ast.Expr(ast.Call(ast.Name("llvm"), arguments))]:
                self.primitive("; ".join(map(self.static, arguments)))
            case _:
                self.ordinary(body)
        parameters = ", ".join(f"{llvm_type(kind)} %{name}" for name, kind in self.parameters.items())
        linkage = "" if self.exported else "internal"
        head = f"define {linkage} {llvm_type(self.result)} @{self.name}({parameters})"
        return "\n".join(
            [f"{head} {ATTRIBUTES.get(self.role, '')} {FUNCTION_ATTRIBUTES} {{", *self.lines, "}"]
        )

    def primitive(self, text: str) -> None:
        self.role = "inline"
        self.lines = text.replace("$V", llvm_type(self.owner)).split("; ")
        self.lines.append("ret void" if self.result is type(None) else f"ret {llvm_type(self.result)} %r")

    def ordinary(self, body: list[ast.stmt]) -> None:
        for name, kind in self.parameters.items():
            self.set_variable(name, Compiled(f"%{name}", kind))
        self.statements(body)
        self.lines.append("ret void" if self.result is type(None) else "unreachable")
        self.lines[:0] = [f"%{name}.at = alloca {llvm_type(kind)}" for name, kind in self.variables.items()]

    def fresh(self) -> str:
        self.names += 1
        return f"t.{self.names}"

    def emit(self, instruction: str, kind: Any = int) -> Compiled:
        name = f"%{self.fresh()}"
        self.lines.append(instruction if kind is type(None) else f"{name} = {instruction}")
        return Compiled(name, kind)

    def end_block(self, terminator: str, following: str = "") -> None:
        self.lines += [terminator, f"{following or self.fresh()}:"]

    def branch(self, test: Compiled, yes: str, no: str, following: str) -> None:
        self.end_block(
            f"br i1 {self.emit(f'icmp ne {typed(test)}, 0').text}, label %{yes}, label %{no}", following
        )

    def set_variable(self, name: str, value: Compiled) -> None:
        kind = self.variables.setdefault(name, value.type)
        if kind is not value.type and {kind, value.type} != {int, bool}:
            raise TypeError(f"{name} changes type")
        self.lines.append(f"store {typed(value)}, ptr %{name}.at")

    def variable(self, name: str) -> Compiled:
        return self.emit(f"load {llvm_type(self.variables[name])}, ptr %{name}.at", self.variables[name])

    def static(self, node: ast.expr) -> Any:
        """The value of an expression that names no variable, or else None."""
        if any(isinstance(part, ast.Name) and part.id in self.variables for part in ast.walk(node)):
            return None
        return eval(compile(ast.Expression(node), "<dialect>", "eval"), self.source.__globals__)

    def statements(self, body: list[ast.stmt]) -> None:
        for node in body:
            try:
                self.statement(node)
            except (TypeError, KeyError, NameError, AttributeError) as error:
                where = (
                    self.source.__code__.co_filename,
                    node.lineno,
                    node.col_offset,
                    ast.unparse(node)[:80],
                )
                raise SyntaxError(f"not in the dialect: {error!r}", where) from error

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self.expression(value)
            case ast.Assign(targets, source):
                result = self.expression(source)
                for target in targets:
                    self.assign(target, result)
            case ast.AugAssign(target, operator, source):
                self.assign(target, self.expression(ast.BinOp(target, operator, source)))
            case ast.If(test, body, otherwise):
                yes, no, end = self.fresh(), self.fresh(), self.fresh()
                self.branch(self.expression(test), yes, no, yes)
                self.statements(body)
                self.end_block(f"br label %{end}", no)
                self.statements(otherwise)
                self.end_block(f"br label %{end}", end)
            case ast.While(test, body, []):
                self.loop(lambda: self.expression(test), lambda: None, body)
            case ast.For(ast.Name(name), ast.Call(ast.Name("range" | "each" as over), arguments), body, []):
                values = [self.expression(argument) for argument in arguments]
                (self.count if over == "range" else self.walk_bits)(name, values, body)
            case ast.Continue() | ast.Break():
                self.end_block(f"br label %{self.loops[-1][isinstance(node, ast.Break)]}")
            case ast.Return(ast.Constant(None)):
                self.leave(None)
            case ast.Return(value):
                self.leave(value)
            case _:
                raise TypeError("unknown statement")

    def loop(self, test: Callable[[], Compiled], advance: Callable[[], None], body: list[ast.stmt]) -> None:
        head, inside, end = self.fresh(), self.fresh(), self.fresh()
        self.end_block(f"br label %{head}", head)
        self.branch(test(), inside, end, inside)
        advance()
        self.loops.append((head, end))
        self.statements(body)
        self.loops.pop()
        self.end_block(f"br label %{head}", end)

    def count(self, name: str, bounds: list[Compiled], body: list[ast.stmt]) -> None:
        start, stop, step = [*([constant(0)] if len(bounds) == 1 else []), *bounds, constant(1)][:3]
        counter = self.fresh()

        def advance() -> None:
            self.set_variable(name, self.variable(counter))
            self.set_variable(counter, self.emit(f"add {typed(self.variable(counter))}, {step.text}"))

        self.set_variable(counter, start)
        self.loop(lambda: self.compare("slt", self.variable(counter), stop), advance, body)

    def walk_bits(self, name: str, mask: list[Compiled], body: list[ast.stmt]) -> None:
        left = self.fresh()

        def advance() -> None:
            bits = self.variable(left)
            self.set_variable(name, self.invoke(primitives.lowest, None, [bits]))
            self.set_variable(
                left, self.emit(f"and {typed(bits)}, {self.emit(f'sub {typed(bits)}, 1').text}")
            )

        self.set_variable(left, mask[0])
        self.loop(lambda: self.variable(left), advance, body)

    def leave(self, node: ast.expr | None) -> None:
        if self.role == "handler" and isinstance(node, ast.Call):
            callee, values = self.static(node.func), [self.expression(argument) for argument in node.args]
            if callee is primitives.proceed or callee is primitives.proceed_by:
                target = self.emit(
                    f"load ptr, ptr {self.emit(f'inttoptr {typed(values[0])} to ptr').text}"
                ).text
            else:
                target = f"@{self.unit.function(callee, None).name}"
            self.lines.append(f"musttail call void {target}({', '.join(map(typed, values[-4:]))})")
            node = None
        result = typed(self.expression(node)) if node else ""
        self.end_block("ret void" if self.result is type(None) else f"ret {result}")

    def place(self, node: ast.expr) -> tuple[str, FieldLayout]:
        match node:
            case ast.Attribute(base, name):
                struct = self.expression(base)
                offset, slot = layout(struct.type)[name]
                pointer = self.emit(f"inttoptr {typed(struct)} to ptr").text
                return self.emit(f"getelementptr i8, ptr {pointer}, i64 {offset}").text, slot
            case ast.Subscript(base, position):
                array, index = self.expression(base), self.expression(position)
                slot = item_slot(array.type.item)
                pointer = self.emit(f"inttoptr {typed(array)} to ptr").text
                return self.emit(
                    f"getelementptr [{slot.size} x i8], ptr {pointer}, {typed(index)}"
                ).text, slot
        raise TypeError("not a place in memory")

    def assign(self, target: ast.expr, value: Compiled) -> None:
        if isinstance(target, ast.Name):
            return self.set_variable(target.id, value)
        pointer, slot = self.place(target)
        text = self.emit(f"trunc {typed(value)} to i{slot.size * 8}").text if slot.size < 8 else value.text
        self.lines.append(f"store i{slot.size * 8} {text}, ptr {pointer}, align 1")

    def fetch(self, node: ast.expr) -> Compiled:
        pointer, slot = self.place(node)
        if not slot.cell:
            return self.emit(f"ptrtoint ptr {pointer} to i64", slot.type)
        value = self.emit(f"load i{slot.size * 8}, ptr {pointer}, align 1", slot.type)
        extend = "sext" if slot.cell(-1).value < 0 else "zext"
        return self.emit(f"{extend} i{slot.size * 8} {value.text} to i64") if slot.size < 8 else value

    def compare(self, relation: str, left: Compiled, right: Compiled) -> Compiled:
        return self.emit(
            f"zext i1 {self.emit(f'icmp {relation} i64 {left.text}, {right.text}').text} to i64", bool
        )

    def choose(self, test: Compiled, yes: Callable[[], Compiled], no: Callable[[], Compiled]) -> Compiled:
        result, first, second, end = self.fresh(), self.fresh(), self.fresh(), self.fresh()
        self.branch(test, first, second, first)
        self.set_variable(result, yes())
        self.end_block(f"br label %{end}", second)
        self.set_variable(result, no())
        self.end_block(f"br label %{end}", end)
        return self.variable(result)

    def logic(self, conjunction: bool, operands: list[ast.expr]) -> Compiled:
        """Unlike Python's, the result is always a bool."""
        first = self.compare("ne", self.expression(operands[0]), constant(0))
        if len(operands) == 1:
            return first
        arms = [lambda: first, lambda: self.logic(conjunction, operands[1:])]
        return self.choose(first, arms[conjunction], arms[not conjunction])

    def expression(self, node: ast.expr) -> Compiled:
        match node:
            case ast.Name(name) if name in self.variables:
                return self.variable(name)
            case ast.Name() | ast.Constant():
                return constant(self.static(node))
            case ast.Attribute(ast.Name(name), _) if name not in self.variables:
                return constant(self.static(node))
            case ast.Attribute(base, "address"):
                return Compiled(self.expression(base).text, int)
            case ast.Attribute() | ast.Subscript():
                return self.fetch(node)
            case ast.BinOp(first, operator, second):
                left, right = self.expression(first), self.expression(second)
                instruction, method = ARITHMETIC[type(operator)]
                if is_vector(left.type):
                    return self.invoke(getattr(left.type, method), left.type, [left, right])
                return self.emit(f"{instruction} {typed(left)}, {right.text}")
            case ast.UnaryOp(ast.Not(), operand):
                return self.compare("eq", self.expression(operand), constant(0))
            case ast.UnaryOp(ast.USub() | ast.Invert() as sign, operand):
                return self.emit(f"sub i64 {-isinstance(sign, ast.Invert)}, {self.expression(operand).text}")
            case ast.Compare(first, [relation], [second]):
                return self.compare(
                    COMPARISONS[type(relation)], self.expression(first), self.expression(second)
                )
            case ast.BoolOp(connective, operands):
                return self.logic(isinstance(connective, ast.And), operands)
            case ast.IfExp(test, yes, no):
                return self.choose(
                    self.expression(test), lambda: self.expression(yes), lambda: self.expression(no)
                )
            case ast.Call(callee, arguments, []):
                return self.call(callee, arguments)
        raise TypeError("unknown expression")

    def call(self, node: ast.expr, arguments: list[ast.expr]) -> Compiled:
        if isinstance(node, ast.Attribute) and not (
            isinstance(node.value, ast.Name) and self.static(node.value)
        ):
            receiver = self.expression(node.value)
            method = getattr(receiver.type, node.attr)
            return self.invoke(method, receiver.type, [receiver, *map(self.expression, arguments)])
        callee = self.static(node)
        if callee is size_of:
            return constant(size_of(self.static(arguments[0])))
        values = [self.expression(argument) for argument in arguments]
        if callee is bool:
            return self.compare("ne", values[0], constant(0))
        if callee in (min, max):
            return self.emit(f"call i64 @llvm.s{callee.__name__}.i64({', '.join(map(typed, values))})")
        if isinstance(callee, type) and issubclass(callee, Addressed):
            return Compiled(values[0].text, callee)
        if inspect.ismethod(callee):
            return self.invoke(callee.__func__, callee.__self__, values)
        return self.invoke(callee, None, values)

    def invoke(self, source: Any, owner: Any, values: list[Compiled]) -> Compiled:
        callee = self.unit.function(source, owner)
        if len(values) != len(callee.parameters):
            raise TypeError(f"{source.__name__} takes {len(callee.parameters)} arguments")
        passed = ", ".join(map(self.spread, values, callee.parameters.values()))
        return self.emit(f"call {llvm_type(callee.result)} @{callee.name}({passed})", callee.result)

    def spread(self, value: Compiled, wanted: Any) -> str:
        if not is_vector(wanted) or is_vector(value.type):
            return typed(value)
        kind = llvm_type(wanted)
        lane = self.emit(
            f"{'trunc' if wanted.BITS < 64 else 'bitcast'} {typed(value)} to i{wanted.BITS}"
        ).text
        first = self.emit(f"insertelement {kind} poison, i{wanted.BITS} {lane}, i32 0").text
        return typed(
            self.emit(f"shufflevector {kind} {first}, {kind} poison, <32 x i32> zeroinitializer", wanted)
        )


class ModuleCompiler:
    def __init__(self) -> None:
        self.functions: dict[tuple[Any, Any], FunctionCompiler] = {}
        self.pending: list[FunctionCompiler] = []

    def function(self, source: Any, owner: Any) -> FunctionCompiler:
        if (source, owner) not in self.functions:
            self.functions[source, owner] = FunctionCompiler(source, owner, self)
            self.pending.append(self.functions[source, owner])
        return self.functions[source, owner]


def compile_functions(roots: Iterable[Callable[..., Any]]) -> str:
    """A module that holds these functions and all that they call."""
    unit, texts = ModuleCompiler(), []
    for root in roots:
        unit.function(root, None)
    while unit.pending:
        texts.append(unit.pending.pop().definition())
    return "\n\n".join(texts)
