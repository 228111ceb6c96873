"""`--assume`: C expressions over arguments and launch sizes, read as conditions on unbounded integers."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from tree_sitter import Node

from warpsan.bare.arguments import Argument
from warpsan.errors import BadInput
from warpsan.prove.symbolic import arithmetic, logic
from warpsan.prove.symbolic.launch import AXES, LANES, SymbolicLaunch
from warpsan.prove.symbolic.terms import ZERO, Term, number
from warpsan.source.syntax.trees import Tree, expression
from warpsan.source.types import cxx_integer

_LONGEST = 4000  # characters
_CONSTANTS = {"warpSize": LANES, "true": 1, "false": 0, "nullptr": 0, "NULL": 0}
_SIZES = [f"{name}.{axis}" for name in ("blockDim", "gridDim") for axis in AXES]
_NAMES = ("identifier", "field_expression", "true", "false", "null")


def _magnitude(a: Term) -> Term:
    return logic.choice(logic.below(a, 0), -a, a)


def _quotient(a: Term, b: Term) -> Term:
    size = arithmetic.divide(_magnitude(a), logic.greatest(_magnitude(b), number(1)))
    opposed = logic.either_way(logic.below(a, 0), logic.at_least(b, 0), logic.below(b, 0))
    return logic.choice(opposed, -size, size)


_ON_NUMBERS: dict[str, Callable[..., Term]] = {
    "+": Term.__add__,
    "-": Term.__sub__,
    "*": Term.__mul__,
    "/": _quotient,
    "%": lambda a, b: arithmetic.with_remainders(a - _quotient(a, b) * b),
    "&": arithmetic.and_bits,
    "|": arithmetic.or_bits,
    "^": arithmetic.xor_bits,
    "<<": lambda a, b: a * arithmetic.power(b),
    ">>": lambda a, b: arithmetic.divide(a, arithmetic.power(b)),
    "<": logic.below,
    "<=": logic.at_most,
    ">": lambda a, b: logic.below(b, a),
    ">=": logic.at_least,
    "==": logic.equal,
    "!=": logic.differs,
    "min": logic.least,
    "max": logic.greatest,
}
_UNARY: dict[str, Callable[[Term], Term]] = {
    "-": Term.__neg__,
    "+": lambda a: a,
    "~": lambda a: -a - 1,
    "!": logic.is_zero,
}


@cache
def _parsed(text: str) -> tuple[Tree, Node]:
    if len(text) > _LONGEST:
        raise BadInput(f"--assume: an expression may have at most {_LONGEST} characters")
    # Brackets round each name stop `a < b && c > (d)` from being read as a template.
    bracketed = re.sub(r"\b(?!min\b|max\b)([^\W\d][\w.]*)\s*<", r"(\1)<", text)
    if (found := expression(bracketed)) is None:
        raise BadInput(f"--assume {text!r}: expected a C expression, such as 'n > 0 && n % 4 == 0'")
    return found


def _text(tree: Tree, node: Node) -> str:
    return "".join(tree[node].split())


def _mentioned(tree: Tree, node: Node) -> Iterator[str]:
    if node.type in _NAMES:
        yield _text(tree, node)
    else:
        for child in node.named_children[node.type == "call_expression" :]:
            yield from _mentioned(tree, child)


def unknown_names(text: str, arguments: Sequence[Argument]) -> list[str]:
    known = {*_CONSTANTS, *_SIZES, *(name for argument in arguments for name in argument.identifiers)}
    return [name for name in _mentioned(*_parsed(text)) if name not in known]


def no_such_name(text: str, name: str, arguments: Sequence[Argument]) -> BadInput:
    offered = ", ".join([*dict.fromkeys(one.identifiers[0] for one in arguments), "blockDim.x", "gridDim.x"])
    return BadInput(f"--assume {text!r}: `{name}` is no argument or launch size; found {offered}")


def condition_of(text: str, launch: SymbolicLaunch) -> Term:
    if unknown := unknown_names(text, launch.arguments):
        raise no_such_name(text, unknown[0], launch.arguments)
    tree, root = _parsed(text)
    names = dict(zip(_SIZES, (*launch.block, *launch.grid), strict=True))
    names |= {name: number(value) for name, value in _CONSTANTS.items()}
    for argument in launch.arguments:
        if not argument.scalar.is_real:
            names |= dict.fromkeys(argument.identifiers, launch.values[argument.offset])

    def holds(node: Node) -> Term:
        term = meaning(node)
        return term if logic.is_condition(term) else logic.differs(term, ZERO)

    def value(node: Node) -> Term:
        term = meaning(node)
        return logic.flag(term) if logic.is_condition(term) else term

    def meaning(node: Node) -> Term:
        children = node.named_children
        operator = node.child_by_field_name("operator")
        match node.type, operator and operator.type, children:
            case "parenthesized_expression", _, [inner]:
                return meaning(inner)
            case "binary_expression", "&&" | "||" as word, [left, right]:
                return (logic.both if word == "&&" else logic.either)(holds(left), holds(right))
            case "binary_expression", str(word), [left, right] if word in _ON_NUMBERS:
                return _ON_NUMBERS[word](value(left), value(right))
            case "unary_expression", str(word), [inner] if word in _UNARY:
                return _UNARY[word](value(inner))
            case "conditional_expression", _, [condition, chosen, other]:
                return logic.choice(holds(condition), value(chosen), value(other))
            case "call_expression", _, [function, listed] if (
                tree[function] in ("min", "max") and listed.named_child_count == 2
            ):
                return _ON_NUMBERS[tree[function]](*map(value, listed.named_children))
            case "number_literal", _, _ if (literal := cxx_integer(tree[node])) is not None:
                return number(literal)
            case _ if _text(tree, node) in names:
                return names[_text(tree, node)]
        raise BadInput(f"--assume {text!r}: `{_text(tree, node)}` is not integer arithmetic")

    return holds(root)
