"""The operations that the dialect cannot express, each defined by its LLVM instructions."""

from collections.abc import Iterable, Iterator
from typing import NoReturn, Self

from warpsan.native.abi import ALL_LANES, LANES
from warpsan.native.dialect import Struct, cold, inline

LANE_NUMBERS = "<" + ", ".join(f"i32 {lane}" for lane in range(LANES)) + ">"
AS_BITS = "%short = trunc i64 %lanes to i32; %bits = bitcast i32 %short to <32 x i1>"
AS_MASK = "%short = bitcast <32 x i1> %bits to i32; %r = zext i32 %short to i64"
POINTER = "%p = inttoptr i64 %address to ptr"
OUTSIDE = "out of bounds"


def llvm(*instructions: str) -> NoReturn:
    """A function's last statement. The result is %r. In a vector's method, $V is its type."""
    raise TypeError("this function exists only in compiled code")


def each(mask: int) -> Iterator[int]:
    """The numbers of the set bits, lowest first. Only as the subject of a `for`."""
    raise NotImplementedError


def proceed(op: int, registers: int, warp: Struct, mask: int) -> None:
    """`return proceed(...)` jumps to the handler of `op`. So does returning a handler's result."""
    raise NotImplementedError


def proceed_by(slot: int, op: Struct, registers: int, warp: Struct, mask: int) -> None:
    """Like `proceed`, but to the handler whose address is kept at `slot`."""
    raise NotImplementedError


def symbol(name: str) -> int:
    """The address of what the linker knows by this constant name."""
    raise NotImplementedError


def c_string(text: str) -> int:
    """The address of a constant text."""
    raise NotImplementedError


def on_stack(size: int, *words: int) -> int:
    """The address of a constant number of bytes, these words and then zeros, until the function returns."""
    raise NotImplementedError


def call_c(function: str | int, *arguments: int) -> int:
    """By name or by address. The result is the whole register, of which a C `int` is the low half."""
    raise NotImplementedError


def lowest(mask: int) -> int:
    llvm("%r = call i64 @llvm.cttz.i64(i64 %mask, i1 false)")


def highest(mask: int) -> int:
    llvm("%zeros = call i64 @llvm.ctlz.i64(i64 %mask, i1 false); %r = sub i64 63, %zeros")


def population(mask: int) -> int:
    llvm("%r = call i64 @llvm.ctpop.i64(i64 %mask)")


def below(a: int, b: int) -> bool:
    """Compares as unsigned, so that one test checks both ends of a range."""
    llvm("%less = icmp ult i64 %a, %b; %r = zext i1 %less to i64")


def wrapping_add(a: int, b: int) -> int:
    llvm("%r = add i64 %a, %b")


def wrapping_sub(a: int, b: int) -> int:
    llvm("%r = sub i64 %a, %b")


def wrapping_mul(a: int, b: int) -> int:
    llvm("%r = mul i64 %a, %b")


def wrapping_shift(a: int, count: int) -> int:
    """To the left. Bits may reach the sign, or be lost beyond it."""
    assert below(count, 64), "a shift out of range"
    llvm("%low = and i64 %count, 63; %r = shl i64 %a, %low")


def unsigned_divide(a: int, b: int) -> int:
    assert b, "a division by zero"
    llvm("%r = udiv i64 %a, %b")


def unsigned_remainder(a: int, b: int) -> int:
    assert b, "a division by zero"
    llvm("%r = urem i64 %a, %b")


# The next four are Python's operators, which the compiler calls for them.
def shift_left(a: int, count: int) -> int:
    assert count >= 0, "a negative shift"
    assert not a or (count < 64 and wrapping_shift(a, count) >> count == a), "overflow"
    llvm("%low = and i64 %count, 63; %r = shl i64 %a, %low")


def shift_right(a: int, count: int) -> int:
    assert count >= 0, "a negative shift"
    llvm("%most = call i64 @llvm.umin.i64(i64 %count, i64 63); %r = ashr i64 %a, %most")


@inline
def floor_divide(a: int, b: int) -> int:
    return unsigned_divide(a, b) if a | b >= 0 else _signed_divide(a, b)


@inline
def modulo(a: int, b: int) -> int:
    if a | b >= 0:
        return unsigned_remainder(a, b)
    return 0 if b == -1 else wrapping_sub(a, wrapping_mul(_signed_divide(a, b), b))


@cold
def _signed_divide(a: int, b: int) -> int:
    size = wrapping_sub(0, b) if b < 0 else b
    if b < 0 and a <= 0:
        quotient = unsigned_divide(wrapping_sub(0, a), size)
        assert quotient >= 0, "overflow"
        return quotient
    return ~unsigned_divide(a - 1 if b < 0 else ~a, size)


def is_allocated(address: int, size: int) -> bool:
    """False only in a checked build's arena, outside the allocation of the address's first term."""
    llvm("%r = call i64 @is_allocated(i64 %address, i64 %size, i64 %.base)")


def note_allocation(address: int, size: int, is_live: bool) -> None:
    llvm("call void @note_allocation(i64 %address, i64 %size, i64 %is_live)")


def _are_allocated(address: int, lanes: int, size: int) -> bool:
    first = lowest(lanes & ALL_LANES)
    end = highest(lanes & ALL_LANES) + 1
    return first >= LANES or is_allocated(address + first * size, (end - first) * size)


def _can_gather(address: int, offsets: "V32", lanes: int, size: int) -> bool:
    for lane in each(lanes & ALL_LANES):
        if not is_allocated(address + (wrapping_shift(offsets.lane(lane), 32) >> 32), size):
            return False
    return True


def has_crashed() -> bool:
    """Whether another thread has, and so may never release a lock."""
    llvm("%flag = load atomic i32, ptr @crashed monotonic, align 4; %r = zext i32 %flag to i64")


def crash() -> None:
    llvm("call void @llvm.trap()")


def fetch_add(address: int, amount: int) -> int:
    llvm(POINTER, "%r = atomicrmw add ptr %p, i64 %amount seq_cst")


def exchange(address: int, value: int) -> int:
    llvm(POINTER, "%r = atomicrmw xchg ptr %p, i64 %value seq_cst")


def load_acquire(address: int) -> int:
    llvm(POINTER, "%r = load atomic i64, ptr %p acquire, align 8")


def store_release(address: int, value: int) -> None:
    llvm(POINTER, "store atomic i64 %value, ptr %p release, align 8")


def fill(address: int, byte: int, size: int) -> None:
    assert size >= 0 and is_allocated(address, size), OUTSIDE
    llvm(POINTER, "%b = trunc i64 %byte to i8; call void @llvm.memset.p0.i64(ptr %p, i8 %b, i64 %size, i1 0)")


def copy(address: int, source: int, size: int) -> None:
    assert size >= 0 and is_allocated(address, size), OUTSIDE
    assert address + size <= source or source + size <= address, "a copy that overlaps"
    llvm(
        POINTER,
        "%s = inttoptr i64 %source to ptr; call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %s, i64 %size, i1 0)",
    )


def prefetch(address: int) -> None:
    llvm(POINTER, "call void @llvm.prefetch.p0(ptr %p, i32 0, i32 2, i32 1)")


def call(address: int, a: int, b: int, c: int) -> int:
    llvm(POINTER, "%r = call i64 %p(i64 %a, i64 %b, i64 %c)")


def _binary(operation: str) -> str:
    return f"%r = {operation} $V %self, %other"


def _shuffle(lanes: Iterable[int]) -> str:
    chosen = ", ".join(f"i32 {lane}" for lane in lanes)
    return f"%r = shufflevector $V %self, $V %following, <32 x i32> <{chosen}>"


class Vector:
    """Unsigned lanes. An int stands for itself in every lane, and a comparison gives a mask of lanes."""

    BITS: int

    @classmethod
    def of(cls, value: "Self | int") -> Self:
        llvm("%r = bitcast $V %value to $V")

    @classmethod
    def load(cls, address: int) -> Self:
        assert is_allocated(address, 4 * cls.BITS), OUTSIDE
        llvm(POINTER, "%r = load $V, ptr %p, align 1")

    @classmethod
    def load_lanes(cls, address: int, lanes: int) -> Self:
        assert _are_allocated(address, lanes, cls.BITS // 8), OUTSIDE
        llvm(
            POINTER,
            AS_BITS,
            "%r = call $V @llvm.masked.load(ptr %p, i32 1, <32 x i1> %bits, $V zeroinitializer)",
        )

    @classmethod
    def gather(cls, address: int, offsets: "V32", lanes: int) -> Self:
        assert _can_gather(address, offsets, lanes, cls.BITS // 8), OUTSIDE
        llvm(
            POINTER,
            AS_BITS,
            "%each = getelementptr i8, ptr %p, <32 x i32> %offsets",
            "%r = call $V @llvm.masked.gather(<32 x ptr> %each, i32 1, <32 x i1> %bits, $V zeroinitializer)",
        )

    def store(self, address: int) -> None:
        assert is_allocated(address, 4 * self.BITS), OUTSIDE
        llvm(POINTER, "store $V %self, ptr %p, align 1")

    def store_lanes(self, address: int, lanes: int) -> None:
        assert _are_allocated(address, lanes, self.BITS // 8), OUTSIDE
        llvm(POINTER, AS_BITS, "call void @llvm.masked.store($V %self, ptr %p, i32 1, <32 x i1> %bits)")

    def where(self, lanes: int, other: "Self | int") -> Self:
        """This value in `lanes`, and `other` in the rest."""
        llvm(AS_BITS, "%r = select <32 x i1> %bits, $V %self, $V %other")

    def equal(self, other: "Self | int") -> int:
        llvm("%bits = icmp eq $V %self, %other", AS_MASK)

    def differs(self, other: "Self | int") -> int:
        llvm("%bits = icmp ne $V %self, %other", AS_MASK)

    def below(self, other: "Self | int") -> int:
        llvm("%bits = icmp ult $V %self, %other", AS_MASK)

    def above(self, other: "Self | int") -> int:
        llvm("%bits = icmp ugt $V %self, %other", AS_MASK)

    def maximum(self, other: "Self | int") -> Self:
        llvm("%r = call $V @llvm.umax($V %self, $V %other)")

    def _can_shift(self, other: "Self | int") -> bool:
        return not (self & 0 | other).above(self.BITS - 1)

    def signed_shift(self, other: "Self | int") -> Self:
        assert self._can_shift(other), "a shift out of range"
        llvm(_binary("ashr"))

    def __add__(self, other: "Self | int") -> Self:
        llvm(_binary("add"))

    def __sub__(self, other: "Self | int") -> Self:
        llvm(_binary("sub"))

    def __mul__(self, other: "Self | int") -> Self:
        llvm(_binary("mul"))

    def __and__(self, other: "Self | int") -> Self:
        llvm(_binary("and"))

    def __or__(self, other: "Self | int") -> Self:
        llvm(_binary("or"))

    def __xor__(self, other: "Self | int") -> Self:
        llvm(_binary("xor"))

    def __lshift__(self, other: "Self | int") -> Self:
        assert self._can_shift(other), "a shift out of range"
        llvm(_binary("shl"))

    def __rshift__(self, other: "Self | int") -> Self:
        assert self._can_shift(other), "a shift out of range"
        llvm(_binary("lshr"))


class V64(Vector):
    BITS = 64

    def narrow(self) -> "V32":
        llvm("%r = trunc $V %self to <32 x i32>")

    def lane(self, number: int) -> int:
        assert below(number, LANES), "no such lane"
        llvm("%r = extractelement $V %self, i64 %number")


class V32(Vector):
    BITS = 32

    def evens(self, following: "V32") -> "V32":
        """Of the 64 lanes that two vectors have, end to end."""
        llvm(_shuffle(range(0, 2 * LANES, 2)))

    def odds(self, following: "V32") -> "V32":
        llvm(_shuffle(range(1, 2 * LANES, 2)))

    def zip_low(self, following: "V32") -> "V32":
        """The first 16 lanes of each, in turn."""
        llvm(_shuffle(lane // 2 + lane % 2 * LANES for lane in range(LANES)))

    def zip_high(self, following: "V32") -> "V32":
        llvm(_shuffle(lane // 2 + lane % 2 * LANES for lane in range(LANES, 2 * LANES)))

    def widen(self) -> V64:
        llvm("%r = zext $V %self to <32 x i64>")

    def lane(self, number: int) -> int:
        assert below(number, LANES), "no such lane"
        llvm("%item = extractelement $V %self, i64 %number; %r = zext i32 %item to i64")


def lane_numbers() -> V32:
    llvm(f"%r = bitcast <32 x i32> {LANE_NUMBERS} to <32 x i32>")
