"""Moves the pieces of an asynchronous copy: at once, since the history says when they may be used."""

from warpsan.engine.core.lanes import set_words
from warpsan.engine.core.ops import AccessOp, CopyOp
from warpsan.engine.core.state import Warp
from warpsan.engine.core.taint import clear_taint, origins_of
from warpsan.engine.memory.spaces import perform
from warpsan.engine.order.clocks import new_chains
from warpsan.native.abi import TAINT_OFFSET
from warpsan.native.dialect import inline
from warpsan.native.primitives import V32, V64

PIECE = 16


@inline
def need_keys(warp: Warp) -> None:
    if not warp.keys:
        warp.keys = new_chains(warp.worker, 96)


def _load_short(op: CopyOp, warp: Warp, lanes: int, issuer: int) -> None:
    pieces = warp.worker.pieces
    for index in range(op.read.count):
        set_words(warp.registers + op.read.values[index], V32.of(pieces.filler >> 32 * (index & 1)), lanes)
        if warp.run.tracking:
            clear_taint(warp.registers + op.read.values[index], 0, lanes)
    for offset in range(op.read.bytes):
        lanes &= V32.load(pieces.loaded.address).above(offset)
        if not lanes:
            return
        perform(op.read_byte, warp, V64.load(pieces.sources.address) + offset, lanes, issuer)
        word = warp.registers + op.read.values[offset >> 2]
        shift = 8 * (offset & 3)
        byte = V32.load(warp.registers + op.read_byte.values[0])
        set_words(word, V32.load(word) & ~(0xFF << shift) | byte << shift, lanes)


def _extract(op: CopyOp, small: AccessOp, registers: int, offset: int) -> None:
    word = V32.load(registers + op.read.values[offset >> 2])
    element = registers + small.values[1 if small.combine else 0]
    if small.wide_values:
        (V32.load(registers + op.read.values[(offset >> 2) + 1]).widen() << 32 | word.widen()).store(element)
    else:
        (word >> 8 * (offset & 3)).store(element)


def _store_elements(op: CopyOp, warp: Warp, lanes: int, issuer: int) -> None:
    pieces = warp.worker.pieces
    small = op.write_elements[pieces.element_type]
    for offset in range(0, op.read.bytes, small.size):
        lanes &= V32.load(pieces.stored.address).above(offset)
        if not lanes:
            return
        _extract(op, small, warp.registers, offset)
        if warp.run.tracking:
            _extract(op, small, warp.registers + TAINT_OFFSET, offset)
            origins = V64.load(origins_of(warp.registers + op.read.values[offset >> 2]).address)
            origins.store(origins_of(warp.registers + small.values[1 if small.combine else 0]).address)
        perform(small, warp, V64.load(pieces.targets.address) + offset, lanes, issuer)


def load_pieces(op: CopyOp, warp: Warp, lanes: int, issuer: int) -> None:
    pieces = warp.worker.pieces
    whole = V32.load(pieces.loaded.address).above(op.read.bytes - 1) & lanes
    if whole:
        perform(op.read, warp, V64.load(pieces.sources.address), whole, issuer)
    if whole != lanes:
        _load_short(op, warp, lanes ^ whole, issuer)


def store_pieces(op: CopyOp, warp: Warp, lanes: int, issuer: int) -> None:
    pieces = warp.worker.pieces
    whole = 0 if op.reduces else V32.load(pieces.stored.address).above(op.read.bytes - 1) & lanes
    if whole:
        perform(op.write, warp, V64.load(pieces.targets.address), whole, issuer)
    if whole != lanes:
        _store_elements(op, warp, lanes ^ whole, issuer)
