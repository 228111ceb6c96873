"""Tensor copies in tiled mode (PTX ISA 9.1 §5.5): which pieces of a box go where."""

from warpsan.engine.asynchronous.pieces import PIECE, load_pieces, store_pieces
from warpsan.engine.core.codes import Status
from warpsan.engine.core.evidence import end_run
from warpsan.engine.core.lanes import set_words
from warpsan.engine.core.ops import CopyOp
from warpsan.engine.core.state import Warp
from warpsan.engine.core.tensor_map import ELEMENT_BYTES, ELEMENT_TYPES, TensorMap
from warpsan.engine.memory.regions import region_at
from warpsan.engine.memory.spaces import addresses_of, misaligned, perform
from warpsan.native.dialect import U32, Ptr, inline
from warpsan.native.primitives import V32, below, lane_numbers, wrapping_add, wrapping_mul

MAP_BYTES = 128
LARGEST_BOX = 1 << 18
SIZES = sum(size << 4 * kind for kind, size in enumerate(ELEMENT_BYTES))
TYPE_COUNT = len(ELEMENT_TYPES)
FIRST_TF32 = ELEMENT_TYPES.index("tf32")
# These two are as a Hopper GPU writes them.
NAN_FILLER = 0x7FF7_7FF7_7FF7_7FF7
TF32_NAN = 0x7FFF_E000


@inline
def _element_bytes(tensor: TensorMap) -> int:
    return SIZES >> 4 * tensor.elemtype & 15


@inline
def _rows(tensor: TensorMap, dimension: int) -> int:
    stride = tensor.element_stride[dimension]
    return (tensor.box_dim[dimension] + stride - 1) // stride


def _box_bytes(op: CopyOp, tensor: TensorMap) -> int:
    """Zero for a map that is not valid, or not tiled."""
    is_tiled = not tensor.interleave_layout and tensor.swizzle_mode <= 3
    if not is_tiled or tensor.rank + 1 != op.dimensions or tensor.elemtype >= TYPE_COUNT:
        return 0
    size = tensor.box_dim[0] * _element_bytes(tensor)
    if size % PIECE or (op.reduces and not op.write_elements[tensor.elemtype].combine):
        return 0
    for dimension in range(1, op.dimensions):
        size *= _rows(tensor, dimension) if tensor.element_stride[dimension] else 0
        if size > LARGEST_BOX:
            return 0
    return size


def read_map(op: CopyOp, warp: Warp, lane: int) -> TensorMap:
    address = addresses_of(op.read_map, warp.registers).lane(lane)
    offsets = lane_numbers() * PIECE
    perform(op.read_map, warp, offsets.widen() + address, offsets.below(MAP_BYTES), lane)
    region = region_at(warp.run, address)
    inside = bool(region and address + MAP_BYTES <= region.start + region.size)
    tensor = TensorMap(region.host + address - region.start if inside else 0)
    if not tensor or not _box_bytes(op, tensor):
        end_run(warp, Status.UNUSABLE_TENSOR_MAP, op)
        return TensorMap(0)
    _check_corner(op, warp, lane, tensor)
    return tensor


def _check_corner(op: CopyOp, warp: Warp, lane: int, tensor: TensorMap) -> None:
    """A GPU stops the kernel if the box starts inside a piece, or if a store's starts before the tensor."""
    column = _coordinate(op, warp, lane, 0) * _element_bytes(tensor)
    if column % PIECE:
        misaligned(op.read if op.loads else op.write, warp, lane, tensor.global_address + column)
    for dimension in range(0 if op.loads else op.dimensions):
        if _coordinate(op, warp, lane, dimension) < 0:
            end_run(warp, Status.TRAPPED, op)


@inline
def _coordinate(op: CopyOp, warp: Warp, lane: int, dimension: int) -> int:
    return (Ptr[U32](warp.registers + op.coordinates[dimension])[lane] ^ 1 << 31) - (1 << 31)


@inline
def _swizzled(tensor: TensorMap, address: int) -> int:
    return address ^ (address >> 7 & (1 << tensor.swizzle_mode) - 1) << 4


def _place(op: CopyOp, warp: Warp, lane: int, tensor: TensorMap, row: int, offset: int, slot: int) -> None:
    """Finds a piece of a row of the box in global memory, and how much of it is in the tensor."""
    pieces = warp.worker.pieces
    element = _element_bytes(tensor)
    column = _coordinate(op, warp, lane, 0) * element + offset
    inside = min(PIECE, tensor.global_dim[0] * element - column) if column >= 0 else 0
    address = tensor.global_address + column
    for dimension in range(1, op.dimensions):
        rows = _rows(tensor, dimension)
        index = _coordinate(op, warp, lane, dimension) + row % rows * tensor.element_stride[dimension]
        row //= rows
        inside = inside if below(index, tensor.global_dim[dimension]) else 0
        address = wrapping_add(address, wrapping_mul(index, tensor.global_stride[dimension - 1]))
    if not op.loads and below(inside - 1, PIECE - 1):
        # A GPU stores the whole of a row's last piece. PTX does not say so, hence no finding if that strays.
        region = region_at(warp.run, address)
        inside = max(inside, min(PIECE, region.start + region.size - address) if region else 0)
    (pieces.sources if op.loads else pieces.targets)[slot] = address
    pieces.loaded[slot] = max(0, inside)
    pieces.stored[slot] = PIECE if op.loads else max(0, inside)


def _round_to_tf32(op: CopyOp, warp: Warp, lanes: int) -> None:
    for index in range(op.read.count):
        register = warp.registers + op.read.values[index]
        words = V32.load(register)
        rounded = (words + 0xFFF + (words >> 13 & 1)) & -0x2000
        loaded = V32.load(warp.worker.pieces.loaded.address).above(4 * index)
        set_words(register, rounded.where(~(words & 0x7FFFFFFF).above(0x7F800000), TF32_NAN), lanes & loaded)


def copy_box(op: CopyOp, warp: Warp, lane: int, tensor: TensorMap, shared: int) -> int:
    """Returns the size of the box. Lanes follow the destination's order, which keeps its history short."""
    pieces = warp.worker.pieces
    in_shared = pieces.targets if op.loads else pieces.sources
    size = _box_bytes(op, tensor)
    pieces.filler = NAN_FILLER if tensor.fill_mode else 0
    pieces.element_type = tensor.elemtype if op.reduces else 0
    row_bytes = tensor.box_dim[0] * _element_bytes(tensor)
    # A narrower row is padded to the width of the swizzle.
    pitch = max(row_bytes, PIECE << tensor.swizzle_mode)
    end = size // row_bytes * pitch
    # A swizzle permutes the pieces of each line, so a box that ends inside a line may reach past its end.
    span = (end + 127) & -128 if op.loads else end
    for start in range(0, span, 32 * PIECE):
        lanes = 0
        for slot in range(min(32, (span - start) // PIECE)):
            linear = shared + start + slot * PIECE
            offset = (_swizzled(tensor, linear) if op.loads else linear) - shared
            row = offset // pitch
            if below(offset, end) and offset - row * pitch < row_bytes:
                _place(op, warp, lane, tensor, row, offset - row * pitch, slot)
                in_shared[slot] = linear if op.loads else _swizzled(tensor, linear)
                lanes |= (pieces.stored[slot] != 0) << slot
        load_pieces(op, warp, lanes, lane)
        if op.loads and tensor.elemtype >= FIRST_TF32:
            _round_to_tf32(op, warp, lanes)
        store_pieces(op, warp, lanes, lane)
    return size
