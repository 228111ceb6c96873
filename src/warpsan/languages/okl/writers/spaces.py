"""Infers which address space each pointer points into, as OpenCL C 1.2 has to be told."""

from collections import defaultdict
from collections.abc import Iterator

from warpsan.digraphs import closure
from warpsan.languages.okl.syntax.ast import Binding, BindingKind, Expression, Level, OklFunction
from warpsan.languages.okl.syntax.program import OklProgram


def address_spaces(program: OklProgram) -> dict[Binding, set[str]]:
    """Every space that a pointer may point into, and the one that any other variable lies in."""
    feeds: defaultdict[Binding, set[Binding]] = defaultdict(set)
    for pointer, value in _flows(program):
        for source in _sources(value):
            feeds[source].add(pointer)
    arguments = [one.symbol for kernel in program.kernels for one in kernel.parameters if one.symbol.points]
    origins = dict.fromkeys(arguments, "global") | {one: _storage(one) for one in feeds if not one.points}
    spaces: dict[Binding, set[str]] = {}
    for origin, space in origins.items():
        for symbol in closure([origin], feeds.__getitem__):
            spaces.setdefault(symbol, set()).add(space)
    return spaces


def space_of(lvalue: Expression, spaces: dict[Binding, set[str]]) -> set[str]:
    roots = _holders(lvalue)
    return {space for root in roots for space in (spaces.get(root, ()) if root.points else [_storage(root)])}


def _storage(symbol: Binding) -> str:
    return "local" if symbol.shared else "constant" if symbol.level is Level.FILE else "private"


def _flows(program: OklProgram) -> Iterator[tuple[Binding, Expression]]:
    """Each pointer, with each value that it is given."""
    functions: defaultdict[Binding | None, list[OklFunction]] = defaultdict(list)
    for top in program.statements:
        if isinstance(top, OklFunction):
            functions[top.symbol].append(top)
    for top in program.statements:
        for one in top.all_expressions():
            symbol = one.symbol
            if symbol and symbol.points and symbol.value and symbol.kind is BindingKind.VARIABLE:
                yield symbol, symbol.value
            elif one.kind == "assignment_expression" and _rank(one.fields["left"]) > 0:
                yield from ((pointer, one.fields["right"]) for pointer in _sources(one.fields["left"]))
            elif one.kind == "return_statement" and isinstance(top, OklFunction) and top.symbol.points:
                yield top.symbol, one.operands[0]
            elif one.kind == "call_expression":
                for callee in functions[one.fields["function"].symbol]:
                    pairs = zip(callee.parameters, one.fields["arguments"].operands, strict=False)
                    yield from ((formal.symbol, value) for formal, value in pairs if formal.symbol.points)


def _rank(expression: Expression) -> int:
    """How many pointers and arrays lie over its base type."""
    expression = expression.bare
    match expression.kind:
        case "identifier":
            return expression.symbol.rank if expression.symbol else 0
        case "subscript_expression":
            return _rank(expression.fields["argument"]) - 1
        case "pointer_expression":
            return _rank(expression.fields["argument"]) + (1 if expression.operator == "&" else -1)
        case "cast_expression":
            return str(expression.fields["type"]).count("*")
        case "call_expression":
            return _rank(expression.fields["function"])
        case "field_expression":
            return 0
    return max(map(_rank, expression.operands), default=0)


def _sources(value: Expression) -> set[Binding]:
    """The variables whose address, or whose value as a pointer, this may be."""
    value = value.bare
    fields = value.fields
    match value.kind:
        case "identifier":
            return {value.symbol} if value.symbol and value.symbol.rank else set()
        case "pointer_expression" if value.operator == "&":
            return _holders(fields["argument"])
        case "subscript_expression" | "pointer_expression" | "field_expression":
            return _holders(value)
        case "cast_expression":
            return _sources(fields["value"])
        case "call_expression":
            return _sources(fields["function"])
        case "conditional_expression":
            return _sources(fields["consequence"]) | _sources(fields["alternative"])
    addresses = [one for one in value.operands if _rank(one) > 0]
    members = [one for one in value.operands[:1] if one.bare.kind == "field_expression"]
    return {source for one in addresses or members for source in _sources(one)}


def _holders(lvalue: Expression) -> set[Binding]:
    """The variables that hold it, or that point to it."""
    lvalue = lvalue.bare
    if lvalue.kind == "identifier":
        return {lvalue.symbol} if lvalue.symbol else set()
    if "argument" not in lvalue.fields:
        return set()
    return (_holders if lvalue.operator == "." else _sources)(lvalue.fields["argument"])
