"""From an opcode to its effect. No other code reads a state space, an order or a scope out of a string."""

import re
from functools import cache
from typing import Any

from warpsan.model.effects.effect import Effect, Kind
from warpsan.model.effects.rows import ANY, ROWS, Row
from warpsan.model.qualifiers import ASYNC_PROXIES, SPACE_NAMES, Actor, Scope, Semantics, Space

_SPACES = {name: space for space, name in SPACE_NAMES.items()}
_SPACES |= {
    word: _SPACES[word.split("::")[0]]
    for word in ("shared::cta", "shared::cluster", "param::entry", "param::func")
}
_SCOPES = {"cta": Scope.BLOCK, "cluster": Scope.CLUSTER, "gpu": Scope.DEVICE, "gl": Scope.DEVICE}
# The fields that a modifier sets, whatever the instruction.
_MEANINGS: dict[str, dict[str, Any]] = {
    **{word: {"space": space} for word, space in _SPACES.items()},
    **{one.name.lower(): {"semantics": one} for one in Semantics},
    **{word: {"scope": scope} for word, scope in (*_SCOPES.items(), ("sys", Scope.SYSTEM))},
    **{f"v{length}": {"vector": length} for length in (2, 4, 8)},
    **{
        f"{letter}{bits}{pair}": {"type": f"{letter}{bits}{pair}", "bits": 2 * bits if pair else bits}
        for letter in ("b", "u", "s", "f", "bf")
        for bits in (8, 16, 32, 64, 128)
        for pair in ("", "x2")
    },
    "shared::cluster": {"space": Space.SHARED, "remote": True},
    "aligned": {"aligned": True},
    "cc": {"writes_carry": True},
    "opencl": {"opencl": True},
    "in_flight": {"actor": Actor.EVENT},
}
_COMPUTES = Row("", Effect(Kind.COMPUTE, result=True), ANY)
_UNKNOWN = Row("", Effect(Kind.UNKNOWN, result=True, reads=True, writes=True), ANY)


def split_opcode(opcode: str) -> tuple[str, tuple[str, ...]]:
    name, *modifiers = opcode.split(".")
    return name, tuple(modifiers)


def effect_of(opcode: str) -> Effect:
    return decode(*split_opcode(opcode))


@cache
def decode(name: str, modifiers: tuple[str, ...]) -> Effect:
    row, required = _find(name, modifiers)
    fields: dict[str, Any] = {}
    for word in reversed(modifiers):
        fields |= _MEANINGS.get(word, {})
    rest = [word for word in modifiers if word not in required]
    if operation := next((word for word in rest if _is_among(word, row.operations)), None):
        fields["operation"] = operation
        rest.remove(operation)
    if not all(_is_among(word, row.modifiers) for word in rest):
        fields["kind"] = Kind.UNKNOWN
    if spaces := [_SPACES[word] for word in modifiers if word in _SPACES]:
        others = [proxy for space, proxy in ASYNC_PROXIES.items() if space not in spaces]
        fields["proxies"] = tuple(proxy for proxy in row.effect.proxies if proxy not in others)
        fields["source"] = next(iter(spaces[1:]), None)
    return row.effect._replace(options=frozenset(rest).difference(_MEANINGS), **fields)


def _find(name: str, modifiers: tuple[str, ...]) -> tuple[Row, tuple[str, ...]]:
    """With the modifiers that chose the row."""
    for row, required in _rows_by_name().get(name, [(_COMPUTES, ())]):
        operates = not row.operations or any(_is_among(word, row.operations) for word in modifiers)
        if operates and set(required).issubset(modifiers):
            return row, required
    return _UNKNOWN, ()


@cache
def _rows_by_name() -> dict[str, list[tuple[Row, tuple[str, ...]]]]:
    index: dict[str, list[tuple[Row, tuple[str, ...]]]] = {}
    for row in ROWS:
        for name, required in map(split_opcode, row.opcodes.split()):
            index.setdefault(name, []).append((row, required))
    return index


def _is_among(word: str, patterns: str) -> bool:
    return patterns == ANY or bool(patterns and re.fullmatch(patterns.replace(" ", "|"), word))
