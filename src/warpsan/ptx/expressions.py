"""Constant expressions, with the C-like rules of the PTX manual."""

import operator
import re
from collections.abc import Callable
from typing import Any

from warpsan.ptx.instruction import Integer, Real
from warpsan.ptx.tokens import Malformed, Tokens

_WORD = 1 << 64
_INTEGER = re.compile(r"(?:(0[xX][\da-fA-F]+|0[bB][01]+|[1-9]\d{0,30})|(?P<octal>0[0-7]*))U?", re.ASCII)
_EXACT_REAL = re.compile(r"0[fF][\da-fA-F]{8}|0[dD][\da-fA-F]{16}", re.ASCII)
_DECIMAL_REAL = re.compile(r"(?=.*[.eE])(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_TESTS: dict[str, Callable[[float, float], object]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "&&": lambda a, b: a and b,
    "||": lambda a, b: a or b,
}
_REAL_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_INTEGER_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    **_REAL_OPERATIONS,
    "/": lambda a, b: abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1),
    "%": lambda a, b: (a % _WORD) % (b % _WORD),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda a, b: a << min(b % _WORD, 64),
    ">>": lambda a, b: a >> min(b % _WORD, 64),
}


class _Unsigned(int):
    """An integer of type .u64. The others are .s64."""


def constant(tokens: Tokens) -> Integer | Real:
    value = _conditional(tokens)
    return value if isinstance(value, Real) else Integer(int(value))


def integer(tokens: Tokens) -> int:
    return int(_whole(_conditional(tokens)))


def literal(tokens: Tokens) -> int:
    """One unsigned number, for places where an operator that follows belongs to something else."""
    if not tokens.next[:1].isdigit():
        raise tokens.unexpected("a number")
    return int(_whole(_literal(tokens)))


def _whole(value: int | Real) -> int:
    if isinstance(value, Real):
        raise Malformed("expected an integer, but found a floating-point number")
    return value


def _wrap(value: int, unsigned: bool) -> int:
    return _Unsigned(value % _WORD) if unsigned else (value + _WORD // 2) % _WORD - _WORD // 2


def _conditional(tokens: Tokens) -> int | Real:
    condition = _binary(tokens, 0)
    if not tokens.accept("?"):
        return condition
    chosen = _conditional(tokens)
    tokens.expect(":")
    other = _conditional(tokens)
    return chosen if _whole(condition) else other


def _binary(tokens: Tokens, lowest: int) -> int | Real:
    left = _unary(tokens)
    while (level := _PRECEDENCE.get(tokens.next, -1)) >= lowest:
        sign = tokens.take()
        try:
            left = _apply(sign, left, _binary(tokens, level + 1))
        except ZeroDivisionError:
            raise Malformed("a constant expression divides by zero") from None
    return left


def _apply(sign: str, left: int | Real, right: int | Real) -> int | Real:
    if isinstance(left, Real) or isinstance(right, Real):
        x, y = (one.value if isinstance(one, Real) else one for one in (left, right))
        if sign in _TESTS:
            return int(bool(_TESTS[sign](x, y)))
        if sign in _REAL_OPERATIONS:
            return Real.of(_REAL_OPERATIONS[sign](x, y))
    a, b = _whole(left), _whole(right)
    unsigned = isinstance(a, _Unsigned) or (isinstance(b, _Unsigned) and sign not in ("<<", ">>"))
    a, b = _wrap(a, unsigned), _wrap(b, unsigned)
    if sign in _TESTS:
        return int(bool(_TESTS[sign](a, b)))
    return _wrap(_INTEGER_OPERATIONS[sign](a, b), unsigned)


def _unary(tokens: Tokens) -> int | Real:
    if tokens.accept("+"):
        return _unary(tokens)
    if tokens.accept("-"):
        value = _unary(tokens)
        if isinstance(value, Real):
            return Real(value.pattern ^ 1 << value.bits - 1, value.bits)
        return _wrap(-value, isinstance(value, _Unsigned))
    if tokens.accept("!"):
        return int(not _whole(_unary(tokens)))
    if tokens.accept("~"):
        return _wrap(~_whole(_unary(tokens)), True)
    if not tokens.accept("("):
        return _literal(tokens)
    if tokens.next in (".s64", ".u64"):
        unsigned = tokens.take() == ".u64"
        tokens.expect(")")
        return _wrap(_whole(_unary(tokens)), unsigned)
    value = _conditional(tokens)
    tokens.expect(")")
    return value


def _literal(tokens: Tokens) -> int | Real:
    text = tokens.next
    result: int | Real
    if match := _INTEGER.fullmatch(text):
        value = int(match["octal"], 8) if match["octal"] else int(match[1], 0)
        if value >= _WORD:
            raise Malformed(f"{text[:40]} does not fit in 64 bits")
        result = _wrap(value, text.endswith("U") or value >= _WORD // 2)
    elif _EXACT_REAL.fullmatch(text):
        result = Real(int(text[2:], 16), 4 * (len(text) - 2))
    elif _DECIMAL_REAL.fullmatch(text):
        result = Real.of(float(text))
    elif text == "WARP_SZ":
        result = 32
    else:
        raise tokens.unexpected("a number")
    tokens.take()
    return result
