"""The initial values of global and constant variables."""

import re
import struct
from math import inf, prod

from warpsan.ptx.declarations import Relocation, Variable
from warpsan.ptx.expressions import as_float, constant, integer, literal
from warpsan.ptx.instruction import Integer, Real
from warpsan.ptx.tokens import IDENTIFIER, Malformed, Tokens
from warpsan.ptx.variables import Declared

_DECIMAL_LIST = re.compile(r"\{((?:\s*+(?:0|[1-9]\d{0,19})\s*+(?:,(?!\s*\})|(?=\})))++)\}", re.ASCII)
_MASK = re.compile(r"0[xX][fF]{2}(?:00)*\s*\(")
_NAME = re.compile(rf"(?!WARP_SZ\b){IDENTIFIER}")
_FLOAT_FORMATS = {"f16": "<e", "f32": "<f", "f64": "<d"}
_LARGEST = 1 << 30


def read_variable(tokens: Tokens, declared: Declared, external: bool = False) -> Variable:
    variable = Variable(
        declared.name,
        declared.space,
        declared.size,
        declared.align,
        managed=declared.managed,
        external=external,
    )
    if not tokens.accept("="):
        return variable
    initial = _Initialiser(tokens, declared)
    return variable._replace(
        size=declared.size or len(initial.data),
        initial=bytes(initial.data),
        relocations=tuple(initial.relocations),
    )


class _Initialiser:
    """Reads what follows `=`. Relocations may name functions as well as variables."""

    def __init__(self, tokens: Tokens, declared: Declared) -> None:
        self.data = bytearray()
        self.relocations: list[Relocation] = []
        self._tokens = tokens
        self._declared = declared
        self._size = declared.element_size
        self._value((*declared.dimensions, *([declared.vector] if declared.vector > 1 else [])))
        if declared.size and len(self.data) > declared.size:
            raise Malformed(f"{declared.name} has more initial values than elements")

    def _value(self, shape: tuple[int, ...]) -> None:
        tokens = self._tokens
        if not shape or tokens.next != "{":
            self._element()
        elif self._declared.type not in _FLOAT_FORMATS and (
            plain := _DECIMAL_LIST.match(tokens.text, tokens.start)
        ):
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
            pattern = self._address(1, shift) if _NAME.match(tokens.next) else integer(tokens) >> shift & 0xFF
            tokens.expect(")")
        elif _NAME.match(tokens.next):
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
        layout = _FLOAT_FORMATS.get(self._declared.type)
        if isinstance(value, Real) and (value.bits == 8 * self._size or not layout):
            return value.pattern
        if isinstance(value, Integer) and not layout:
            return value.value
        assert layout
        number = as_float(value) if isinstance(value, Real) else value.value
        try:
            packed = struct.pack(layout, float(number))
        except OverflowError:
            packed = struct.pack(layout, inf if number > 0 else -inf)
        return int.from_bytes(packed, "little")
