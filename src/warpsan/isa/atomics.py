"""What atom and red store, given the old contents of memory. Their memory traffic is the engine's."""

from functools import partial

from warpsan.isa.floats import add, extreme, on_reals
from warpsan.isa.formats import is_nan
from warpsan.isa.moves import SHARED
from warpsan.isa.rows import Modifiers, Row
from warpsan.isa.types import BFLOATS, BITS, HALVES, TYPES, WORDS
from warpsan.isa.values import Value, maximum, minimum, select

OPERATIONS = ("and", "or", "xor", "cas", "exch", "add", "inc", "dec", "min", "max")


def add_single(m: Modifiers, old: Value, a: Value) -> Value:
    # Global memory's adder flushes subnormals; shared memory's does not.
    return add(m if m.among(*SHARED) else m._replace(flags=m.flags | {"ftz"}), old, a)


def add_double(m: Modifiers, old: Value, a: Value) -> Value:
    # Unlike add.f64, it leaves a signalling NaN as it is.
    return select(is_nan(a), a, select(is_nan(old), old, add(m, old, a)))


ROWS = (
    Row("atom.and.T d, old, a", "b32 b64", lambda m, old, a: old & a),
    Row("atom.or.T d, old, a", "b32 b64", lambda m, old, a: old | a),
    Row("atom.xor.T d, old, a", "b32 b64", lambda m, old, a: old ^ a),
    Row("atom.exch.T d, old, a", "b32 b64", lambda m, old, a: a),
    Row("atom.cas.T d, old, a, b", BITS, lambda m, old, a, b: select(old == a, b, old)),
    Row("atom.add.T d, old, a", "u32 s32 u64", lambda m, old, a: old + a),
    Row("atom.inc.T d, old, a", "u32", lambda m, old, a: select(old >= a, 0, old + 1)),
    Row("atom.dec.T d, old, a", "u32", lambda m, old, a: select((old == 0) | (old > a), a, old - 1)),
    Row("atom.min.T d, old, a", WORDS, lambda m, old, a: minimum(old, a)),
    Row("atom.max.T d, old, a", WORDS, lambda m, old, a: maximum(old, a)),
    Row("atom{.shared}.add.T d, old, a", "f32", add_single),
    Row("atom.add.T d, old, a", "f64", add_double),
    Row("atom.add.noftz.T d, old, a", f"{HALVES} {BFLOATS}", add),
    Row("atom.min.noftz.T d, old, a", f"{HALVES} {BFLOATS}", on_reals(partial(extreme, False))),
    Row("atom.max.noftz.T d, old, a", f"{HALVES} {BFLOATS}", on_reals(partial(extreme, True))),
)


def essentials(words: tuple[str, ...]) -> tuple[str, ...]:
    """The modifiers of an atom or red that decide the value stored."""
    kept = tuple(word for word in words if word in TYPES or word in OPERATIONS or word == "noftz")
    return ("shared", *kept) if "f32" in words and set(SHARED).intersection(words) else kept
