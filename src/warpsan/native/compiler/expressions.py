"""Compiles the dialect's expressions. A TypeError says why one is refused."""

import ast
import inspect
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from warpsan.native import primitives
from warpsan.native.compiler.blocks import Blocks, TypedValue, constant, expect, is_a, llvm_type
from warpsan.native.compiler.module import DialectFunction, IrModule
from warpsan.native.dialect import Addressed, FieldLayout, item_slot, layout, size_of
from warpsan.native.primitives import Vector

# A vector's method, and an int's instruction or primitive.
OPERATORS: dict[type, tuple[str, Any]] = {
    ast.Add: ("__add__", "add"),
    ast.Sub: ("__sub__", "sub"),
    ast.Mult: ("__mul__", "mul"),
    ast.BitAnd: ("__and__", "and"),
    ast.BitOr: ("__or__", "or"),
    ast.BitXor: ("__xor__", "xor"),
    ast.LShift: ("__lshift__", primitives.shift_left),
    ast.RShift: ("__rshift__", primitives.shift_right),
    ast.FloorDiv: ("__floordiv__", primitives.floor_divide),
    ast.Mod: ("__mod__", primitives.modulo),
}
COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "sgt", ast.GtE: "sge"}
ZERO, ONE = constant(0), constant(1)
Lazy = Callable[[], TypedValue]


class Lvalue(NamedTuple):
    """A field or an array's item."""

    pointer: str
    slot: FieldLayout


class Expressions(Blocks):
    def __init__(self, function: DialectFunction, module: IrModule) -> None:
        super().__init__()
        self.function, self.module = function, module
        self.locals = set(function.source.__code__.co_varnames) - ({"cls"} if function.owner else set())
        self.line = function.tree.lineno

    def where(self) -> str:
        if self.function.blames_caller:
            return "%.where"
        return self.module.text(f"{self.function.source.__code__.co_filename}:{self.line}: ")

    def require(self, test: Lazy, complaint: str) -> None:
        """In a checked build, stops unless the test holds. Other builds do not evaluate it."""
        if self.module.checked:
            failed, passed = self.fresh(), self.fresh()
            self.branch(self.compare("eq", test(), ZERO), failed, passed)
            self.lines.append(f"call void @fail_check(i64 {self.where()}, i64 {self.module.text(complaint)})")
            self.end("unreachable", then=passed)

    def require_allocated(self, address: TypedValue, size: int) -> None:
        self.require(lambda: self.invoke(primitives.is_allocated, address, constant(size)), "out of bounds")

    def is_static(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(name):
                return name not in self.locals
            case ast.Attribute(part) | ast.UnaryOp(_, part):
                return self.is_static(part)
            case ast.BinOp(first, _, second) | ast.Subscript(first, second):
                return self.is_static(first) and self.is_static(second)
        return isinstance(node, ast.Constant)

    def static(self, node: ast.expr) -> Any:
        """Python's own value for an expression that names no variable."""
        if any(isinstance(part, ast.Name) and part.id in self.locals for part in ast.walk(node)):
            raise TypeError(f"{ast.unparse(node)} must be a constant")
        code = compile(ast.Expression(node), "<dialect>", "eval")
        known = {"cls": self.function.owner} if self.function.owner else {}
        return eval(code, self.function.source.__globals__, known)

    def number(self, node: ast.expr) -> TypedValue:
        return expect(self.expression(node), int)

    def expression(self, node: ast.expr) -> TypedValue:
        match node:
            case ast.Name("__debug__"):
                return constant(self.module.checked)
            case _ if self.is_static(node):
                return constant(self.static(node))
            case ast.Name(name):
                return self.variable(name)
            case ast.Attribute(ast.Name("self"), "BITS"):
                return constant(self.function.owner.BITS)
            case ast.Attribute(base, "address"):
                return expect(self.expression(base), Addressed)._replace(type=int)
            case ast.Attribute() | ast.Subscript():
                return self.load(self.cell(node))
            case ast.BinOp(left, operator, right):
                return self.arithmetic(operator, self.expression(left), self.expression(right))
            case ast.UnaryOp(ast.Not(), operand):
                return self.compare("eq", self.truth(operand), ZERO)
            case ast.UnaryOp(ast.USub(), operand):
                return self.arithmetic(ast.Sub(), ZERO, self.number(operand))
            case ast.UnaryOp(ast.Invert(), operand):
                return self.emit(f"xor {self.number(operand).typed}, -1")
            case ast.Compare(first, relations, others):
                return self.chain(self.number(first), relations, others)
            case ast.BoolOp(connective, operands):
                return self.logic(connective, [partial(self.expression, one) for one in operands])
            case ast.IfExp(test, yes, no):
                return self.choose(
                    self.truth(test), lambda: self.expression(yes), lambda: self.expression(no)
                )
            case ast.Call(callee, arguments, []):
                return self.call(callee, arguments)
        raise TypeError(f"the dialect has no expression like {ast.unparse(node)}")

    def truth(self, node: ast.expr) -> TypedValue:
        """As `bool` gives it. Here the operands of `and` and `or` may be of different types."""
        if isinstance(node, ast.BoolOp):
            return self.logic(node.op, [partial(self.truth, one) for one in node.values])
        value = self.expression(node)
        return constant(int(value.text) != 0) if value.text.isdecimal() else self.is_true(value)

    def is_true(self, value: TypedValue) -> TypedValue:
        return self.compare("ne", value if is_a(value.type, Addressed) else expect(value, int), ZERO)

    def choose(self, test: TypedValue, yes: Lazy, no: Lazy) -> TypedValue:
        result, first, second, end = self.fresh(), self.fresh(), self.fresh(), self.fresh()
        self.branch(test, first, second)
        self.set_variable(result, yes())
        self.jump(end, then=second)
        self.set_variable(result, no())
        self.jump(end, then=end)
        return self.variable(result)

    def logic(self, connective: ast.boolop, operands: Sequence[Lazy]) -> TypedValue:
        first = operands[0]()
        if len(operands) == 1:
            return first
        arms: list[Lazy] = [lambda: first, lambda: self.logic(connective, operands[1:])]
        return self.choose(self.is_true(first), *(arms[::-1] if isinstance(connective, ast.And) else arms))

    def chain(self, left: TypedValue, relations: list[ast.cmpop], others: list[ast.expr]) -> TypedValue:
        right = self.number(others[0])
        holds = self.compare(COMPARISONS[type(relations[0])], left, right)
        if len(others) == 1:
            return holds
        return self.choose(holds, lambda: self.chain(right, relations[1:], others[1:]), lambda: ZERO)

    def arithmetic(self, operator: ast.operator, left: TypedValue, right: TypedValue) -> TypedValue:
        method, operation = OPERATORS[type(operator)]
        if is_a(left.type, Vector):
            return self.invoke(getattr(left.type, method), left, right, owner=left.type)
        operands = f"{expect(left, int).typed}, {expect(right, int).typed}"
        known = int(right.text) if right.text.isdecimal() else -1
        # The usual cases need no primitive, which would take longer to compile.
        if isinstance(operator, ast.RShift) and 0 <= known < 64:
            operation = "ashr"
        elif isinstance(operator, ast.FloorDiv) and known > 0 and known.bit_count() == 1:
            operation, right = "ashr", constant(known.bit_length() - 1)
        elif isinstance(operator, ast.Mod) and known > 0 and known.bit_count() == 1:
            operation, right = "and", constant(known - 1)
        if callable(operation):
            return self.invoke(operation, left, right)
        if operation in ("add", "sub", "mul"):

            def fits() -> TypedValue:
                pair = self.emit(f"call {{i64, i1}} @llvm.s{operation}.with.overflow.i64({operands})").text
                overflows = self.emit(f"extractvalue {{i64, i1}} {pair}, 1").text
                return self.emit(f"select i1 {overflows}, i64 0, i64 1")

            self.require(fits, "overflow")
        result = self.emit(f"{operation} {left.typed}, {right.text}")
        return result._replace(base=left.base or left.text) if operation in ("add", "sub") else result

    def cell(self, node: ast.expr) -> Lvalue:
        match node:
            case ast.Attribute(struct, name):
                return self.field(self.expression(struct), name)
            case ast.Subscript(ast.Attribute(base, name), index) if not self.is_static(base):
                struct_value = self.expression(base)
                field = self.field(struct_value, name)
                return self.item(self.load(field), self.number(index), self.length(struct_value, field))
            case ast.Subscript(array, index):
                return self.item(self.expression(array), self.number(index), None)
        raise TypeError(f"{ast.unparse(node)} is not a field or an item")

    def field(self, struct: TypedValue, name: str) -> Lvalue:
        offset, slot = layout(struct.type)[name]
        pointer = self.emit(f"inttoptr {struct.typed} to ptr").text
        return Lvalue(self.emit(f"getelementptr i8, ptr {pointer}, i64 {offset}").text, slot)

    def length(self, struct: TypedValue, array: Lvalue) -> Lazy | None:
        length = array.slot.length
        if isinstance(length, str):
            return lambda: self.load(self.field(struct, length))
        return partial(constant, length) if length else None

    def item(self, array: TypedValue, index: TypedValue, length: Lazy | None) -> Lvalue:
        slot = item_slot(array.type.item)
        start = self.emit(f"inttoptr {array.typed} to ptr").text
        pointer = self.emit(f"getelementptr [{slot.size} x i8], ptr {start}, {index.typed}").text
        if length:
            self.require(lambda: self.compare("ult", index, length()), "index out of range")
        else:
            address = self.emit(f"ptrtoint ptr {pointer} to i64")
            self.require_allocated(address._replace(base=array.base or array.text), slot.size)
        return Lvalue(pointer, slot)

    def load(self, cell: Lvalue) -> TypedValue:
        slot = cell.slot
        if slot.type is not int and not is_a(slot.type, Addressed):
            raise TypeError("memory holds only ints and addresses")
        if not slot.cell:
            return self.emit(f"ptrtoint ptr {cell.pointer} to i64", slot.type)
        return self.widened(self.emit(f"load i{slot.size * 8}, ptr {cell.pointer}, align 1", slot.type), slot)

    def store(self, cell: Lvalue, value: TypedValue) -> None:
        slot = cell.slot
        if not slot.cell:
            raise TypeError("a struct or an array cannot be assigned whole")
        kept = expect(value, slot.type)
        if slot.size < 8:
            kept = self.emit(f"trunc {value.typed} to i{slot.size * 8}")
            self.require(
                lambda: self.compare("eq", self.widened(kept, slot), value), "the value does not fit"
            )
        self.lines.append(f"store i{slot.size * 8} {kept.text}, ptr {cell.pointer}, align 1")

    def widened(self, value: TypedValue, slot: FieldLayout) -> TypedValue:
        extend = "sext" if slot.cell(-1).value < 0 else "zext"
        return self.emit(f"{extend} i{slot.size * 8} {value.text} to i64") if slot.size < 8 else value

    def call(self, node: ast.expr, arguments: list[ast.expr]) -> TypedValue:
        if isinstance(node, ast.Attribute) and not self.is_static(node):
            vector = expect(self.expression(node.value), Vector)
            method = getattr(vector.type, node.attr)
            return self.invoke(method, vector, *map(self.expression, arguments), owner=vector.type)
        callee = self.static(node)
        match arguments:
            case [struct] if callee is size_of:
                return constant(size_of(self.static(struct)))
            case [value] if callee is bool:
                return self.truth(value)
            case [name] if callee is primitives.symbol:
                return TypedValue(self.module.symbol(self.static(name)))
            case [text] if callee is primitives.c_string:
                return TypedValue(self.module.text(self.static(text)))
            case [size, *words] if callee is primitives.on_stack:
                return self.on_stack(self.static(size), [self.number(one) for one in words])
            case [function, *rest] if callee is primitives.call_c:
                return self.call_c(function, rest)
            case [value] if is_a(callee, Addressed):
                address = self.number(value)
                if not hasattr(callee, "item"):
                    self.require_allocated(address, size_of(callee))
                return address._replace(type=callee)
            case [_, _, *_] if callee in (min, max):
                extreme = f"call i64 @llvm.s{callee.__name__}.i64"
                numbers = [self.number(one) for one in arguments]
                return reduce(lambda a, b: self.emit(f"{extreme}({a.typed}, {b.typed})"), numbers)
        if inspect.ismethod(callee) and is_a(callee.__self__, Vector):
            return self.invoke(callee.__func__, *map(self.expression, arguments), owner=callee.__self__)
        return self.invoke(callee, *map(self.expression, arguments))

    def on_stack(self, size: int, words: list[TypedValue]) -> TypedValue:
        name = f"%{self.fresh()}"
        self.lines.insert(0, f"{name} = alloca [{max(size, 8 * len(words))} x i8], align 16")  # not in a loop
        self.lines.append(f"store [{size} x i8] zeroinitializer, ptr {name}")
        for at, word in enumerate(words):
            pointer = self.emit(f"getelementptr i64, ptr {name}, i64 {at}").text
            self.lines.append(f"store {word.typed}, ptr {pointer}")
        return self.emit(f"ptrtoint ptr {name} to i64")

    def call_c(self, function: ast.expr, arguments: list[ast.expr]) -> TypedValue:
        is_named = self.is_static(function)
        address = TypedValue(self.module.symbol(self.static(function))) if is_named else self.number(function)
        passed = ", ".join(self.number(one).typed for one in arguments)
        return self.emit(f"call i64 (...) {self.emit(f'inttoptr {address.typed} to ptr').text}({passed})")

    def invoke(self, source: Any, *values: TypedValue, owner: Any = None) -> TypedValue:
        callee = self.module.function(source, owner)
        passed = self.arguments(callee, values)
        if callee.blames_caller:
            address = dict(zip(callee.parameters, values, strict=True)).get("address", ZERO)
            base = "%.base" if self.function.blames_caller else address.base or address.text
            passed += [f"i64 {self.where()}", f"i64 {base}"]
        return self.emit(
            f"call {llvm_type(callee.result)} @{callee.name}({', '.join(passed)})", callee.result
        )

    def arguments(self, callee: DialectFunction, values: Sequence[TypedValue]) -> list[str]:
        if len(values) != len(callee.parameters):
            raise TypeError(f"{callee.source.__name__} must be given {len(callee.parameters)} arguments")
        return [*map(self.argument, values, callee.parameters.values())]

    def argument(self, value: TypedValue, wanted: Any) -> str:
        """An int stands for a vector that has its low bits in every lane."""
        if not (is_a(wanted, Vector) and value.type is int):
            return expect(value, wanted).typed
        kind, bits = llvm_type(wanted), wanted.BITS
        lane = self.emit(f"trunc {value.typed} to i{bits}") if bits < 64 else value
        first = self.emit(f"insertelement {kind} poison, i{bits} {lane.text}, i32 0").text
        return self.emit(
            f"shufflevector {kind} {first}, {kind} poison, <32 x i32> zeroinitializer", wanted
        ).typed
