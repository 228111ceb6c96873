"""PTX's data types."""

from typing import NamedTuple


class Type(NamedTuple):
    name: str
    bits: int
    signed: bool = False  # of integers
    exponent: int = 0  # in bits; zero for all but floating-point types
    packed: int = 1  # how many elements share `bits`

    @property
    def element(self) -> "Type":
        return TYPES[self.name.removesuffix("x2")]

    @property
    def ones(self) -> int:
        return (1 << self.bits) - 1

    @property
    def sign_bit(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def lowest(self) -> int:
        return -self.sign_bit if self.signed else 0

    @property
    def highest(self) -> int:
        return self.lowest + self.ones

    @property
    def mantissa(self) -> int:
        return self.bits - 1 - self.exponent

    @property
    def bias(self) -> int:
        return (1 << (self.exponent - 1)) - 1

    @property
    def infinity(self) -> int:
        return ((1 << self.exponent) - 1) << self.mantissa

    @property
    def is_real(self) -> bool:
        """Whether operators on it mean floating-point arithmetic. To them, other formats are mere bits."""
        return self.name in ("f32", "f64")


def integer(bits: int, signed: bool = False) -> Type:
    return Type(f"{'s' if signed else 'u'}{bits}", bits, signed)


PRED = Type("pred", 1)
U16, U32, U64 = (integer(bits) for bits in (16, 32, 64))
S32, S64 = (integer(bits, signed=True) for bits in (32, 64))
F16 = Type("f16", 16, exponent=5)
BF16 = Type("bf16", 16, exponent=8)
F32 = Type("f32", 32, exponent=8)
F64 = Type("f64", 64, exponent=11)
E4M3 = Type("e4m3", 8, exponent=4)
E5M2 = Type("e5m2", 8, exponent=5)

_SCALARS = (
    *(PRED, F16, BF16, F32, F64, E4M3, E5M2, Type("tf32", 32)),
    *(Type(f"b{bits}", bits) for bits in (1, 8, 16, 32, 64)),
    *(integer(bits, signed) for bits in (2, 4, 8, 16, 32, 64) for signed in (False, True)),
)
_PAIRS = (
    one._replace(name=f"{one.name}x2", bits=2 * one.bits, packed=2)
    for one in (U16, integer(16, signed=True), F16, BF16, E4M3, E5M2)
)
TYPES = {one.name: one for one in (*_SCALARS, *_PAIRS)}

# The sets of types that table rows accept.
UNSIGNED = "u16 u32 u64"
SIGNED = "s16 s32 s64"
INTEGERS = f"{UNSIGNED} {SIGNED}"
WORDS = "u32 s32 u64 s64"
BITS = "b16 b32 b64"
HALVES = "f16 f16x2"
BFLOATS = "bf16 bf16x2"
