"""Operands, and the nested scopes in which their names are looked up."""

import re
from collections.abc import Container, Iterator
from functools import partial

from warpsan.errors import Unsupported
from warpsan.ptx.expressions import constant, integer
from warpsan.ptx.instruction import Address, Group, Integer, Operand, Register, Sink, Special, Symbol
from warpsan.ptx.tokens import NAME, Malformed, Tokens
from warpsan.ptx.variables import TYPE_BITS, Declared

_SPECIAL = re.compile(
    r"""%(?: (?:n?tid|n?ctaid|n?clusterid|cluster_n?ctaid)\.[xyzw] | laneid | n?warpid | n?smid | gridid
    | is_explicit_cluster | cluster_n?ctarank | lanemask_(?:eq|le|lt|ge|gt) | clock(?:_hi|64)?
    | pm[0-7](?:_64)? | envreg[0-9]{1,2} | globaltimer(?:_lo|_hi)? | (?:total|aggr|dynamic)_smem_size
    | reserved_smem_offset_\w+ | current_graph_exec )""",
    re.VERBOSE,
)
_NUMBERED = re.compile(r"(.*?)(0|[1-9][0-9]{0,8})")
_PIECE = re.compile(
    r"(?:[^,{\[(]++|\{[^}]*+\}|\[[^\]]*+\]|\((?:[^()]++|\([^()]*+\))*+\)|[{\[(].*)*+", re.DOTALL
)
_COMPONENTS = {letter: index for letters in ("xyzw", "rgba") for index, letter in enumerate(letters)}


class Namespace:
    def __init__(self, numbers: Iterator[int], outer: "Namespace | None", symbols: Container[str]) -> None:
        self.outer = outer
        self.labels: dict[str, object] = {}
        self._numbers = numbers
        self._symbols = symbols
        self._names: dict[str, Operand] = {}
        self._families: dict[str, Declared] = {}
        self._known: dict[str, Operand] = {}  # by the text of a whole operand

    def inner(self) -> "Namespace":
        return Namespace(self._numbers, self, self._symbols)

    def bind(self, name: str, operand: Operand) -> None:
        self._names[name] = operand
        self._known.clear()

    def declare_register(self, declared: Declared) -> None:
        if declared.copies is None:
            self.bind(declared.name, self._new_register(declared))
        else:
            self._families[declared.name] = declared
            self._known.clear()

    def find(self, name: str) -> Operand | None:
        numbered = _NUMBERED.fullmatch(name)
        scope: Namespace | None = self
        while scope:
            if found := scope._names.get(name):
                return found
            family = numbered and scope._families.get(numbered[1])
            if numbered and family and int(numbered[2]) < (family.copies or 0):
                found = scope._names[name] = self._new_register(family)
                return found
            scope = scope.outer
        return Symbol(name) if name in self._symbols else None

    def operands(self, text: str) -> tuple[Operand, ...]:
        known = self._known
        return tuple([known.get(piece) or self.operand(piece) for piece in split(text)])

    def operand(self, text: str) -> Operand:
        if NAME.fullmatch(text):
            operand = self._named(text)
        else:
            tokens = Tokens(text)
            operand = self._operand(tokens)
            if tokens.accept("|"):
                operand = Group((operand, self._operand(tokens)))
            if tokens.next:
                raise tokens.unexpected("',' or ';'")
        self._known[text] = operand
        return operand

    def _new_register(self, declared: Declared) -> Operand:
        registers = [Register(next(self._numbers), TYPE_BITS[declared.type]) for _ in range(declared.vector)]
        return Group(tuple(registers)) if declared.vector > 1 else registers[0]

    def _operand(self, tokens: Tokens) -> Operand:
        if tokens.accept("["):
            return self._address(tokens)
        if tokens.accept("{"):
            items = tokens.listed(partial(self._operand, tokens))
            tokens.expect("}")
            return Group(items)
        start = tokens.start
        if tokens.accept("!") and NAME.match(tokens.next):
            predicate = self._named(tokens.take())
            if not isinstance(predicate, Register) or predicate.bits != 1:
                raise Malformed("only a predicate can follow '!'")
            return Register(predicate.number, 1, True)
        if tokens.start != start:
            tokens.skip_to(start)
        if not NAME.match(tokens.next):
            return constant(tokens)
        operand = self._named(tokens.take())
        if isinstance(operand, Symbol) and tokens.next in ("+", "-"):
            return Symbol(operand.name, integer(tokens))
        return operand

    def _address(self, tokens: Tokens) -> Address:
        base = self._named(tokens.take()) if NAME.match(tokens.next) else None
        if not isinstance(base, Register | Symbol | None) or (
            isinstance(base, Register) and base.bits in (1, 128)
        ):
            raise Malformed("an address must start from an integer register or a variable")
        offset = integer(tokens) if base is None or tokens.next in ("+", "-") else 0
        address = Address(base, offset, tuple(tokens.after_commas(partial(self._operand, tokens))))
        tokens.expect("]")
        return address

    def _named(self, name: str) -> Operand:
        if name == "_":
            return Sink()
        if found := self.find(name):
            return found
        if _SPECIAL.fullmatch(name):
            return Special(name)
        if _SPECIAL.fullmatch(f"{name}.x"):
            return Group((*(Special(f"{name}.{axis}") for axis in "xyz"), Integer(0)))
        stem, _, component = name.partition(".")
        whole = self.find(stem)
        if isinstance(whole, Group) and _COMPONENTS.get(component, 8) < len(whole.items):
            return whole.items[_COMPONENTS[component]]
        if isinstance(whole, Register) and re.fullmatch("[bh][0-7]+", component):
            raise Unsupported(f"the video instructions' selector in {name} is not supported")
        raise Malformed(f"{name[:80]} is not declared")


def split(text: str) -> list[str]:
    """The operands in `text`, which may have commas inside brackets."""
    if "{" not in text and "(" not in text and ("[" not in text or not re.search(r"\[[^\]]*,", text)):
        return [piece.strip() for piece in text.split(",")] if text else []
    pieces, position = [], 0
    while position <= len(text):
        match = _PIECE.match(text, position)
        assert match
        pieces.append(match[0].strip())
        position = match.end() + 1
    return pieces
