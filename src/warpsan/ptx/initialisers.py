"""The initial values of global and constant variables."""

import re
from math import prod

from warpsan.ptx.declarations import Relocation, Variable
from warpsan.ptx.expressions import constant, integer, literal
from warpsan.ptx.instruction import Integer, Real
from warpsan.ptx.tokens import NAME, Malformed, Tokens
from warpsan.ptx.variables import Declared

_DECIMAL_LIST = re.compile(r"\{((?:\s*+(?:0|[1-9]\d{0,19})\s*+(?:,(?!\s*\})|(?=\})))++)\}", re.ASCII)
_MASK = re.compile(r"0[xX][fF]{2}(?:00)*\s*\(")
_REALS = ("f16", "f32", "f64")
_LARGEST = 1 << 30


def read_variable(tokens: Tokens, declared: Declared, external: bool = False) -> Variable:
    initial = _Initialiser(tokens, declared)
    data, relocations = bytes(initial.data), tuple(initial.relocations)
    size = declared.size or len(data)
    return Variable(
        declared.name, declared.space, size, declared.align, data, relocations, declared.managed, external
    )


class _Initialiser:
    """Reads any `=` and what follows it. Relocations may name functions as well as variables."""

    def __init__(self, tokens: Tokens, declared: Declared) -> None:
        self.data = bytearray()
        self.relocations: list[Relocation] = []
        self._tokens = tokens
        self._declared = declared
        self._size = declared.element_size
        if tokens.accept("="):
            self._value((*declared.dimensions, *([declared.vector] if declared.vector > 1 else [])))
        if declared.size and len(self.data) > declared.size:
            raise Malformed(f"{declared.name} has more initial values than elements")

    def _value(self, shape: tuple[int, ...]) -> None:
        tokens = self._tokens
        if not shape or tokens.next != "{":
            self._element()
        elif self._declared.type not in _REALS and (plain := _DECIMAL_LIST.match(tokens.text, tokens.start)):
            # Tables can run to megabytes, and are nearly always of this form.
            size, limit = self._size, 1 << 8 * self._size
            self.data += b"".join(
                [(int(item) % limit).to_bytes(size, "little") for item in plain[1].split(",")]
            )
            tokens.skip_to(plain.end())
        else:
            tokens.take()
            row = self._size * prod(shape[1:])
            while not tokens.accept("}"):
                end = len(self.data) + (row if tokens.next == "{" else 0)
                if end > _LARGEST:
                    raise Malformed(f"the initial value of {self._declared.name} is over the limit of 1 GiB")
                self._value(shape[1:])
                self.data += bytes(max(end - len(self.data), 0))
                if tokens.next != "}":
                    tokens.expect(",")

    def _element(self) -> None:
        tokens = self._tokens
        if _MASK.match(tokens.text, tokens.start):
            shift = literal(tokens).bit_length() - 8
            tokens.expect("(")
            pattern = self._address(1, shift) if NAME.match(tokens.next) else integer(tokens) >> shift & 0xFF
            tokens.expect(")")
        elif NAME.match(tokens.next):
            pattern = self._address(self._size, 0)
        else:
            pattern = self._pattern(constant(tokens))
        self.data += (pattern % (1 << 8 * self._size)).to_bytes(self._size, "little")

    def _address(self, size: int, shift: int) -> int:
        tokens = self._tokens
        name = tokens.identifier()
        if name == "generic" and tokens.accept("("):
            name = tokens.identifier()
            tokens.expect(")")
        addend = integer(tokens) if tokens.next in ("+", "-") else 0
        self.relocations.append(Relocation(len(self.data), size, name, addend, shift))
        return 0

    def _pattern(self, value: Integer | Real) -> int:
        is_real, bits = self._declared.type in _REALS, 8 * self._size
        if isinstance(value, Real) and (value.bits == bits or not is_real):
            return value.pattern
        return Real.of(value.value, bits).pattern if is_real else int(value.value)
