"""Turns tree-sitter's expressions into ours: names are resolved, and @dim calls become subscripts."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager

from tree_sitter import Node

from warpsan.errors import BadInput
from warpsan.languages.okl.syntax.arithmetic import evaluate
from warpsan.languages.okl.syntax.ast import Binding, BindingKind, Expression, Level, binary
from warpsan.languages.okl.syntax.attributes import Attribute, Lifted
from warpsan.languages.okl.syntax.preprocess import error
from warpsan.source.frames import Frame
from warpsan.source.syntax import trees
from warpsan.source.text import Grammar


class Reader:
    """The text being read, and the names in scope."""

    def __init__(self, lifted: Lifted) -> None:
        self.lifted = lifted
        self.names: ChainMap[str, Binding] = ChainMap()
        self.members: dict[str, dict[str, Binding]] = {}  # by the name of the structure
        self.by_reference: dict[str, set[int]] = {}  # which parameters of a function are references
        self.level = Level.FILE

    @contextmanager
    def scope(self, level: Level | None = None) -> Iterator[None]:
        outside = self.names, self.level
        self.names, self.level = self.names.new_child(), max(level or self.level, self.level)
        yield
        self.names, self.level = outside

    def frame(self, node: Node) -> Frame:
        return self.lifted.source.frame(node.start_byte)

    def spelling(self, node: Node) -> str:
        return self.lifted.text[node.start_byte : node.end_byte]

    def error(self, node: Node, message: str) -> BadInput:
        return error(self.frame(node), message)

    def expression(self, node: Node) -> Expression:
        return self._converted(node, self.lifted.text, self.frame(node))

    def argument(self, attribute: Attribute, spelt: str) -> Expression:
        """One of an attribute's arguments, which the parser of the file has not seen."""
        if (found := trees.expression(spelt, Grammar.C)) is None:
            raise error(attribute.frame, f"`@{attribute.name}` expects an expression, and got `{spelt}`")
        tree, value = found
        return self._converted(value, tree.text, attribute.frame).bare

    def constants(self, attribute: Attribute) -> tuple[int, ...]:
        values = [evaluate(self.argument(attribute, spelt)).constant for spelt in attribute.arguments]
        if None in values:
            raise error(attribute.frame, f"the arguments of `@{attribute.name}` must be constant integers")
        return tuple(value or 0 for value in values)

    def type_of(self, expression: Expression) -> str:
        """The base type of an lvalue; empty if it is not known."""
        fields = (expression := expression.bare).fields
        if expression.kind == "field_expression":
            whole = self.type_of(fields["argument"])
            member = self.members.get(whole, {}).get(str(fields["field"]))
            return member.base if member else whole.rstrip("234") if whole[-1:].isdigit() else ""
        if expression.kind == "cast_expression":
            return self.resolved(str(fields["type"].fields["type"]))
        if expression.symbol:
            return expression.symbol.base
        addresses = [one for one in expression.operands if any(symbol.rank for symbol in one.symbols())]
        return next((self.type_of(one) for one in [*addresses, *expression.operands]), "")

    def resolved(self, type_name: str) -> str:
        name = " ".join(word for word in type_name.split() if word not in ("struct", "union"))
        known = self.names.get(name)
        return known.base if known and known.kind is BindingKind.TYPE else name

    def _converted(self, node: Node, text: str, frame: Frame) -> Expression:
        kind, at = node.type, node.start_byte
        if kind in ("identifier", "type_identifier"):
            name = text[at : node.end_byte]
            return Expression(kind, [name], symbol=self.names.get(name))
        expression = Expression(kind, [])
        for index, part in enumerate(node.children):
            field = node.field_name_for_child(index)
            if field == "operator":
                expression.operator = part.type
            elif part.is_named:
                operand = self._converted(part, text, frame)
                expression.parts += [text[at : part.start_byte], operand]
                expression.fields[field or ""] = operand
                at = part.end_byte
        expression.parts.append(text[at : node.end_byte])
        return self._interpreted(expression, frame)

    def _interpreted(self, expression: Expression, frame: Frame) -> Expression:
        fields = expression.fields
        match expression.kind:
            case "assignment_expression" | "update_expression":
                self._note_change(expression.operands[0])
            case "pointer_expression" if expression.operator == "&":
                self._note_change(fields["argument"])
            case "cast_expression" if "*" in str(fields["type"]):
                pointer = Binding(
                    "", BindingKind.VARIABLE, self.level, frame, rank=1, points=True, value=fields["value"]
                )
                expression.parts.insert(1, Expression("space", [], symbol=pointer))
            case "call_expression":
                callee, arguments = fields["function"], fields["arguments"].operands
                if callee.symbol and callee.symbol.dimensions:
                    return _subscript(callee, callee.symbol, arguments, frame)
                for position, argument in enumerate(arguments):
                    array = argument.symbol and argument.symbol.rank and not argument.symbol.points
                    if array or position in self.by_reference.get(str(callee), ()):
                        self._note_change(argument)
        return expression

    def _note_change(self, target: Expression) -> None:
        indirect = False
        while (target := target.bare).kind in ("subscript_expression", "field_expression"):
            indirect |= target.operator != "."
            target = target.fields["argument"]
        symbol = target.symbol
        if symbol and not (indirect and symbol.points):
            symbol.changed_at = max(self.level, symbol.changed_at or self.level)


def _subscript(array: Expression, symbol: Binding, indices: list[Expression], frame: Frame) -> Expression:
    """The first index is the fastest, unless @dimOrder says otherwise."""
    if len(indices) != len(symbol.dimensions):
        raise error(
            frame, f"`{symbol.name}` has {len(symbol.dimensions)} dimensions, and is given {len(indices)}"
        )
    *faster, slowest = symbol.order or range(len(indices))
    index = indices[slowest]
    for axis in reversed(faster):
        index = binary(indices[axis], "+", binary(symbol.dimensions[axis], "*", index))
    return Expression("subscript_expression", [array, "[", index, "]"], {"argument": array, "index": index})
