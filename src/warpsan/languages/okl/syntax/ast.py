"""The abstract syntax tree of an OKL file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import NamedTuple, TypeVar

from warpsan.markers import Strength
from warpsan.source.frames import Frame
from warpsan.source.types import Scalar, cxx_type

T = TypeVar("T")
_TIGHT = ("identifier", "number_literal", "parenthesized_expression", "call_expression",
          "subscript_expression", "field_expression")  # fmt: skip


class Level(IntEnum):
    """Where something stands."""

    FILE = 0
    HOST = 1  # in a @kernel, outside its @outer loops
    BLOCK = 2  # inside @outer, outside @inner
    THREAD = 3  # inside @inner, or in a device function


class BindingKind(Enum):
    VARIABLE = "variable"
    PARAMETER = "parameter"
    ITERATOR = "iterator"  # of an @outer or @inner loop
    FUNCTION = "function"
    TYPE = "type"


@dataclass(eq=False)
class Binding:
    name: str
    kind: BindingKind
    level: Level
    frame: Frame
    base: str = ""  # the type without qualifiers, pointers and arrays; typedefs are resolved
    rank: int = 0  # how many pointers and arrays lie over that
    points: bool = False  # whether there is a pointer among them, or it is a parameter's array
    reference: bool = False
    is_const: bool = False  # its base type is
    shared: bool = False
    exclusive: bool = False
    dimensions: tuple["Expression", ...] = ()  # from @dim
    order: tuple[int, ...] = ()  # from @dimOrder
    value: "Expression | None" = None  # its initialiser
    changed_at: Level | None = None  # the deepest level at which it is assigned to

    @property
    def scalar(self) -> Scalar | None:
        """Its type, if it is one number."""
        spelt = cxx_type(self.base)
        return spelt.scalar if spelt.lanes == 1 and not self.rank else None

    @property
    def is_integer(self) -> bool:
        return self.scalar is not None and not self.scalar.is_real


@dataclass(eq=False, slots=True)
class Expression:
    """A piece of source text, with the structure that tree-sitter found in it and its names resolved."""

    kind: str  # tree-sitter's, or `space` and `restrict` for a qualifier that the target spells
    parts: "list[str | Expression]"
    fields: "dict[str, Expression]" = field(default_factory=dict)
    operator: str = ""
    symbol: Binding | None = None

    def __str__(self) -> str:
        return "".join(map(str, self.parts))

    @property
    def operands(self) -> "list[Expression]":
        return [part for part in self.parts if isinstance(part, Expression)]

    @property
    def bare(self) -> "Expression":
        """Without the parentheses around it."""
        return self.operands[0].bare if self.kind == "parenthesized_expression" else self

    def walk(self) -> "Iterator[Expression]":
        waiting = [self]
        while waiting:
            yield (expression := waiting.pop())
            waiting += reversed(expression.operands)

    def symbols(self) -> list[Binding]:
        return [one.symbol for one in self.walk() if one.symbol and one.kind != "space"]


class Span(NamedTuple):
    """Offsets in the preprocessed text."""

    start: int
    end: int


NOWHERE = Span(0, 0)  # of what the source does not hold


@dataclass(eq=False)
class Statement:
    frame: Frame
    span: Span = field(default=NOWHERE, kw_only=True)
    pragmas: tuple[str, ...] = field(default=(), kw_only=True)

    def expressions(self) -> list[Expression]:
        """Its own, not those of the statements in it."""
        return []

    def bodies(self) -> "list[Compound]":
        return []

    def children(self) -> "list[Statement]":
        return [statement for body in self.bodies() for statement in body.statements]

    def walk(self) -> "Iterator[Statement]":
        yield self
        for statement in self.children():
            yield from statement.walk()

    def find(self, kind: type[T]) -> list[T]:
        return [one for one in self.walk() if isinstance(one, kind)]

    def all_expressions(self) -> Iterator[Expression]:
        """At any depth, in it and in the statements in it."""
        return (part for one in self.walk() for code in one.expressions() for part in code.walk())

    def all_symbols(self) -> list[Binding]:
        return [symbol for one in self.walk() for code in one.expressions() for symbol in code.symbols()]


@dataclass(eq=False)
class Compound:
    statements: list[Statement]
    span: Span = NOWHERE
    braced: bool = True


@dataclass(eq=False)
class Plain(Statement):
    """An expression, a jump, a label or the definition of a type: the same text in every target."""

    code: Expression

    def expressions(self) -> list[Expression]:
        return [self.code]


@dataclass(eq=False)
class Declaration(Statement):
    symbol: Binding
    specifiers: Expression
    declarator: Expression
    extents: tuple[Expression, ...] = ()  # of an array, the outermost first

    def expressions(self) -> list[Expression]:
        return [self.specifiers, self.declarator, *filter(None, [self.symbol.value])]


@dataclass(eq=False)
class AtomicStatement(Statement):
    target: Expression
    operator: str  # + - & | or ^
    value: Expression
    type: str
    scalar: Scalar

    def expressions(self) -> list[Expression]:
        return [self.target, self.value]


@dataclass(eq=False)
class Control(Statement):
    """An if, a switch, a serial loop, or a mere block, which has no keyword."""

    keyword: str
    header: Expression  # what stands in its parentheses
    body: Compound
    otherwise: Compound | None = None
    declared: tuple[Binding, ...] = ()  # in the header

    @property
    def loops(self) -> bool:
        return self.keyword in ("for", "while", "do")

    def expressions(self) -> list[Expression]:
        return [self.header]

    def bodies(self) -> list[Compound]:
        return [self.body, self.otherwise] if self.otherwise else [self.body]


@dataclass(eq=False)
class Parallel(Statement):
    """An @outer or @inner loop. Its iterator is `start`, plus or minus `step` times its index."""

    inner: bool
    iterator: Binding
    start: Expression
    bound: Expression
    step: Expression
    ascends: bool
    inclusive: bool
    body: Compound
    axis: int = -1  # numbered once the nest is whole, unless the source does it
    tile: bool = False
    nobarrier: bool = False
    most_threads: tuple[int, ...] = ()  # from @max_inner_dims
    simd_length: int | None = None

    def expressions(self) -> list[Expression]:
        """The bound is left out, as it only gives the launch its size."""
        return [self.start, self.step]

    def bodies(self) -> list[Compound]:
        return [self.body]


@dataclass(eq=False)
class BarrierSite(Statement):
    """A place where a barrier stands or could stand."""

    written: Strength = Strength.NONE  # by a @barrier
    fences_global: bool = False  # it is @barrier("global")
    follows: Statement | None = None
    by_rule: bool = False  # OCCA puts one here, unless the loop that it follows has @nobarrier
    spare: bool = False  # barriers at the other sites would order all that one here does
    may_part: bool = False  # a @barrier that some threads of the block may not reach
    forbidden_by: Parallel | None = None  # a loop that has @nobarrier
    depth: int = 0  # how many serial loops lie around it

    @property
    def automatic(self) -> bool:
        return self.by_rule and not (isinstance(self.follows, Parallel) and self.follows.nobarrier)


@dataclass(eq=False)
class OklFunction(Statement):
    symbol: Binding
    returns: Expression  # all that stands before the name
    parameters: list[Declaration]
    body: Compound | None
    is_kernel: bool

    def expressions(self) -> list[Expression]:
        return [self.returns, *(code for one in self.parameters for code in one.expressions())]

    def bodies(self) -> list[Compound]:
        return [self.body] if self.body else []


def text(*parts: str | Expression) -> Expression:
    return Expression("text", list(parts))


def named(symbol: Binding) -> Expression:
    return Expression("identifier", [symbol.name], symbol=symbol)


def number(value: int) -> Expression:
    return Expression("number_literal", [str(value)])


def grouped(expression: Expression) -> Expression:
    """In parentheses, unless it needs none as an operand."""
    if expression.kind in _TIGHT:
        return expression
    return Expression("parenthesized_expression", ["(", expression, ")"])


def binary(left: Expression, operator: str, right: Expression) -> Expression:
    def operand(side: Expression) -> Expression:
        is_product = side.kind == "binary_expression" and side.operator == "*"
        return side if is_product and operator != "*" else grouped(side)

    left, right = operand(left), operand(right)
    fields = {"left": left, "right": right}
    return Expression("binary_expression", [left, f" {operator} ", right], fields, operator)
