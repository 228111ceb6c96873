"""Registers, and moving their lanes to and from memory."""

from warpsan.engine.core.ops import AccessOp, Op
from warpsan.native.abi import ALL_LANES, LANES
from warpsan.native.dialect import U8, U16, U32, Ptr, inline
from warpsan.native.primitives import V32, V64, below, each, lane_numbers, lowest

SCATTERED = 1 << 40  # in place of a packed start


@inline
def predicate(registers: int, operand: int) -> int:
    return Ptr[U32](registers + (operand & -2))[0] ^ (-(operand & 1) & ALL_LANES)


@inline
def guarded(op: Op, registers: int, mask: int) -> int:
    return mask & predicate(registers, op.guard)


@inline
def lane_value(register: int, wide: int, lane: int) -> int:
    assert below(lane, LANES)
    return Ptr[int](register)[lane] if wide else Ptr[U32](register)[lane]


@inline
def set_lane(register: int, wide: int, lane: int, value: int) -> None:
    assert below(lane, LANES)
    if wide:
        Ptr[int](register)[lane] = value
    else:
        Ptr[U32](register)[lane] = value & 0xFFFFFFFF


@inline
def low_bytes(value: int, size: int) -> int:
    return value if size == 8 else value & ((1 << size * 8) - 1)


@inline
def read(address: int, size: int) -> int:
    if size == 4:
        return Ptr[U32](address)[0]
    if size == 8:
        return Ptr[int](address)[0]
    return Ptr[U16](address)[0] if size == 2 else Ptr[U8](address)[0]


@inline
def write(address: int, size: int, value: int) -> None:
    if size == 4:
        Ptr[U32](address)[0] = value & 0xFFFFFFFF
    elif size == 8:
        Ptr[int](address)[0] = value
    elif size == 2:
        Ptr[U16](address)[0] = value & 0xFFFF
    else:
        Ptr[U8](address)[0] = value & 0xFF


@inline
def are_neighbours(lanes: int) -> bool:
    return not lanes & (lanes + (lanes & -lanes))


@inline
def packed_start(offsets: V32, lanes: int, stride: int) -> int:
    """Where lane 0 would be, if the lanes lie `stride` bytes apart in order."""
    first = lowest(lanes)
    start = (offsets.lane(first) if first else offsets.lane(0)) - first * stride
    return SCATTERED if offsets.differs(lane_numbers() * stride + start) & lanes else start


@inline
def fetch_words(base: int, offsets: V32, lanes: int, start: int) -> V32:
    if start != SCATTERED:
        return V32.load_lanes(base + start, lanes)
    if lanes & 1 and not offsets.differs(offsets.lane(0)) & lanes:
        return V32.of(Ptr[U32](base + offsets.lane(0))[0]).where(lanes, 0)
    return V32.gather(base, offsets, lanes)


@inline
def put_words(base: int, offsets: Ptr[U32], words: Ptr[U32], lanes: int, start: int) -> None:
    if start != SCATTERED:
        V32.load(words.address).store_lanes(base + start, lanes)
    else:
        for lane in each(lanes):
            Ptr[U32](base + offsets[lane])[0] = words[lane]


@inline
def set_words(register: int, words: V32, lanes: int) -> None:
    if lanes == ALL_LANES:
        words.store(register)
    else:
        words.store_lanes(register, lanes)


@inline
def fetch_small(base: int, offsets: V32, lanes: int, size: int, signed: int) -> V32:
    """Reads whole aligned words, which cannot cross into an unmapped page."""
    top = V32.gather(base, offsets & -4, lanes) << V32.of(32 - 8 * size) - ((offsets & 4 - size) << 3)
    return top.signed_shift(32 - 8 * size) if signed else top >> 32 - 8 * size


@inline
def _vectors_start(op: AccessOp, offsets: Ptr[U32], lanes: int) -> int:
    """Where a whole warp's vectors of words begin, if they lie end to end."""
    if op.count < 2 or op.size != 4 or op.wide_values or lanes != ALL_LANES:
        return SCATTERED
    return packed_start(V32.load(offsets.address), lanes, op.bytes)


@inline
def _load_vectors(op: AccessOp, registers: int, address: int) -> None:
    first = V32.load(address)
    second = V32.load(address + 128)
    if op.count == 2:
        first.evens(second).store(registers + op.values[0])
        first.odds(second).store(registers + op.values[1])
        return
    third = V32.load(address + 256)
    fourth = V32.load(address + 384)
    first.evens(second).evens(third.evens(fourth)).store(registers + op.values[0])
    first.odds(second).evens(third.odds(fourth)).store(registers + op.values[1])
    first.evens(second).odds(third.evens(fourth)).store(registers + op.values[2])
    first.odds(second).odds(third.odds(fourth)).store(registers + op.values[3])


@inline
def _store_zipped(address: int, first: V32, second: V32) -> None:
    first.zip_low(second).store(address)
    first.zip_high(second).store(address + 128)


@inline
def _store_vectors(op: AccessOp, registers: int, address: int) -> None:
    first = V32.load(registers + op.values[0])
    second = V32.load(registers + op.values[1])
    if op.count == 2:
        _store_zipped(address, first, second)
        return
    third = V32.load(registers + op.values[2])
    fourth = V32.load(registers + op.values[3])
    _store_zipped(address, first.zip_low(third), second.zip_low(fourth))
    _store_zipped(address + 256, first.zip_high(third), second.zip_high(fourth))


def load_elements(op: AccessOp, registers: int, base: int, offsets: Ptr[U32], lanes: int) -> None:
    start = _vectors_start(op, offsets, lanes)
    if start != SCATTERED:
        _load_vectors(op, registers, base + start)
        return
    for index in range(op.count):
        register = registers + op.values[index]
        where = V32.load(offsets.address) + index * op.size
        start = packed_start(where, lanes, op.size) if op.count == 1 else SCATTERED
        if op.size == 8:
            is_packed = start != SCATTERED
            wide = V64.load_lanes(base + start, lanes) if is_packed else V64.gather(base, where, lanes)
            wide.store_lanes(register, lanes)
            continue
        if op.size == 4:
            words = fetch_words(base, where, lanes, start)
        else:
            words = fetch_small(base, where, lanes, op.size, op.signed)
        if not op.wide_values:
            set_words(register, words, lanes)
        elif op.signed:
            (words.widen() << 32).signed_shift(32).store_lanes(register, lanes)
        else:
            words.widen().store_lanes(register, lanes)


def store_elements(op: AccessOp, registers: int, base: int, offsets: Ptr[U32], lanes: int) -> None:
    start = _vectors_start(op, offsets, lanes)
    if start != SCATTERED:
        _store_vectors(op, registers, base + start)
        return
    size = op.size
    wide = op.wide_values
    for index in range(op.count):
        register = registers + op.values[index]
        if size == 4 and not wide:
            start = packed_start(V32.load(offsets.address), lanes, 4) if op.count == 1 else SCATTERED
            put_words(base + 4 * index, offsets, Ptr[U32](register), lanes, start)
        elif size == 8 and op.count == 1 and packed_start(V32.load(offsets.address), lanes, 8) != SCATTERED:
            V64.load(register).store_lanes(base + offsets[lowest(lanes)] - 8 * lowest(lanes), lanes)
        else:
            for lane in each(lanes):
                write(base + offsets[lane] + index * size, size, lane_value(register, wide, lane))


def changed_lanes(op: AccessOp, registers: int, base: int, offsets: Ptr[U32], lanes: int) -> int:
    """The lanes that are about to store something other than what is there."""
    if op.bytes == 4 and op.count == 1 and not op.wide_values and lanes & (lanes - 1):
        where = V32.load(offsets.address)
        old = fetch_words(base, where, lanes, packed_start(where, lanes, 4))
        return old.differs(V32.load(registers + op.values[0])) & lanes
    changed = 0
    for index in range(op.count):
        for lane in each(lanes & ~changed):
            new = low_bytes(lane_value(registers + op.values[index], op.wide_values, lane), op.size)
            changed |= (read(base + offsets[lane] + index * op.size, op.size) != new) << lane
    return changed


def changed_bytes(op: AccessOp, registers: int, address: int, lane: int) -> int:
    """A bit for each byte that one lane's store is about to change."""
    changed = 0
    for byte in range(op.bytes):
        new = lane_value(registers + op.values[byte // op.size], op.wide_values, lane) >> 8 * (byte % op.size)
        changed |= (new & 0xFF != Ptr[U8](address)[byte]) << byte
    return changed
