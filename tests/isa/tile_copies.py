"""Kernels and operands for the instructions that move tiles: matrix loads and stores, and bulk copies."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod

import numpy as np
from isa_cases import column
from tile_kernels import Kernel, Noise, Tiling, Trial, names

from warpsan.isa import fragments
from warpsan.isa.types import TYPES, Type

# By CUtensorMapDataType.
MAP_TYPES = (
    "u8",
    "u16",
    "u32",
    "s32",
    "u64",
    "s64",
    "f16",
    "f32",
    "f64",
    "bf16",
    "f32.ftz",
    "tf32",
    "tf32.ftz",
)
TENSOR_REDUCTIONS = {
    "add": "u32 s32 u64 f16 bf16 f32 f32.ftz f64",
    **dict.fromkeys(("min", "max"), "u32 s32 u64 s64 f16 bf16"),
    **dict.fromkeys(("inc", "dec"), "u32"),
    **dict.fromkeys(("and", "or", "xor"), "u32 u64"),
}
BULK_REDUCTIONS = {
    "add": "u32 s32 u64 noftz.f16 noftz.bf16 f32 f64",
    **{name: TENSOR_REDUCTIONS[name] for name in ("min", "max", "inc", "dec")},
    **dict.fromkeys(("and", "or", "xor"), "b32 b64"),
}
IMAGE_BYTES = 16 << 10

# r0 is the count of bytes, and becomes whether they came. The wait is bounded, so that no GPU can hang.
_LOAD = """add.u32 w0, tile, size;
@leader mbarrier.init.shared::cta.b64 [w0], 1;
fence.proxy.async;
bar.sync 0;
@leader mbarrier.arrive.expect_tx.shared::cta.b64 _, [w0], r0;
@leader {copy};
mov.u32 w1, 0;
WAIT:
mbarrier.test_wait.parity.shared::cta.b64 flag, [w0], 0;
add.u32 w1, w1, 1;
setp.lt.and.u32 more, w1, 100000, !flag;
@more bra WAIT;
selp.u32 r0, 1, 0, flag;"""
_STORE = """@leader {copy};
cp.async.bulk.commit_group;
cp.async.bulk.wait_group 0;"""
_ADDRESSES = "mov.u64 map, map_bytes; cvta.param.u64 map, map; add.u32 w2, tile, r1;\n"


def _fragment_trials(opcode: str) -> Iterator[Trial]:
    noise = Noise(opcode)
    registers = noise.words(5 * 32).reshape(5, 32) >> np.uint64(32)
    registers[0] = 16 * np.argsort(noise.words(64))[:32]
    yield Trial("scattered rows", registers, noise.bytes(1024))


def fragment_kernels() -> Iterator[Kernel]:
    bodies = {"movmatrix.sync.aligned.m8n8.trans.b16": "r1, r2"}
    for count, transposed in product((1, 2, 4), ("", ".trans")):
        form = f"sync.aligned.m8n8.x{count}{transposed}.shared.b16"
        bodies[f"ldmatrix.{form}"] = f"{names(1, count)}, [w0]"
        bodies[f"stmatrix.{form}"] = f"[w0], {names(1, count)}"
    for opcode, operands in bodies.items():
        body = f"add.u32 w0, tile, r0;\n{opcode} {operands};"
        yield Kernel(opcode, 32, [32] * 5, body, partial(_fragment_trials, opcode))


def _wmma_trials(name: str, registers: int, bits: int) -> Iterator[Trial]:
    noise = Noise(name)
    values = noise.words(32 * registers).reshape(-1, 32) >> np.uint64(64 - bits)
    yield Trial("random", values, noise.bytes(IMAGE_BYTES), noise.bytes(IMAGE_BYTES))


def wmma_kernels() -> Iterator[Kernel]:
    """For a shape and type: every layout in shared memory with a stride, and in global memory with none."""
    lines, used = defaultdict(list), Counter()
    for shape, matrix, type in fragments.MOVABLE:
        cores, run, _ = fragments.fragment(shape, matrix, type)
        key, count = (shape, type), len(cores) * run * type.bits // max(32, type.bits)
        layouts = ("row", "col") if type.bits >= 8 else ("row" if matrix == "a" else "col",)
        for (side, layout), space in product(enumerate(layouts), (".shared", "")):
            address = f"[{'tile' if space else 'tensor'}+{IMAGE_BYTES // 2 * side}]"
            held, stride = names(used[key], count), f", {max(48, 384 // type.bits)}" if space else ""
            head, operands = (
                ("store", f"{address}, {held}") if matrix == "d" else ("load", f"{held}, {address}")
            )
            opcode = f"wmma.{head}.{matrix}.sync.aligned.{layout}.{shape}{space}.{type.name}"
            lines[key].append(f"bar.sync 0; {opcode} {operands}{stride};")
            used[key] += count
    for (shape, type), body in lines.items():
        name, count, bits = (
            f"wmma.load and wmma.store {shape} {type.name}",
            used[shape, type],
            max(32, type.bits),
        )
        yield Kernel(name, 32, [bits] * count, "\n".join(body), partial(_wmma_trials, name, count, bits))


def _element_type(name: str) -> Type:
    return TYPES[name.removesuffix(".ftz").removeprefix("noftz.").replace("tf32", "f32")]


def _elements(name: str, position: int, size: int) -> bytes:
    type = _element_type(name)
    values = column(type, position).astype(f"<u{type.bits // 8}")
    return np.resize(values, 8 * size // type.bits).tobytes()


def _tensor_trial(noise: Noise, rank: int, kind: str, swizzle: int, placing: str, quirk: str = "") -> Trial:
    element = _element_type(kind).bits // 8
    unit, span = 16 // element, 16 << swizzle
    row = 16 if quirk == "narrow" else span if swizzle else 16 * (1 + noise.below(5))
    limits = ((), (24,), (7, 5), (4, 4, 3), (3, 3, 3, 3))[rank - 1]
    box = [row // element, *(limit - noise.below(limit // 2 + 1) for limit in limits)]
    steps = [1, *(1 + noise.below(3) * (quirk == "strided") for _ in limits)]
    sizes = [2 * box[0] + unit + noise.below(unit), *(side + 1 + noise.below(2) for side in box[1:])]
    strides = [16 * (sizes[0] // unit + 1 + noise.below(2))]
    for size in sizes[1:]:
        strides.append(strides[-1] * size + 16 * noise.below(2))
    corner = {
        "inside": [unit, *(noise.below(2) for _ in limits)],
        "overhanging": [
            2 * box[0],
            *(size - side + noise.below(side) for size, side in zip(sizes[1:], box[1:], strict=True)),
        ],
        "negative": [-unit * (box[0] > unit), *(-noise.below(side) for side in box[1:])],
        "outside": [4 * box[0], *(0 for _ in limits)],
    }[placing]
    count = element * prod(-(-side // step) for side, step in zip(box, steps, strict=True))
    start = 128 * (1 + noise.below(7)) if quirk == "shifted" else 0
    registers = np.repeat(np.array([count, start, *corner]).astype(np.uint32), 32).reshape(-1, 32)
    tiling = Tiling(MAP_TYPES.index(kind), sizes, strides[:-1], box, steps, swizzle, int(quirk == "nan"))
    name = ", ".join(filter(None, (kind, f"swizzle {swizzle}", placing, quirk)))
    return Trial(name, registers, _elements(kind, 1, IMAGE_BYTES), _elements(kind, 0, strides[-1]), tiling)


def _edge_trial(kind: str) -> Trial:
    size = _element_type(kind).bits // 8
    tiling = Tiling(MAP_TYPES.index(kind), [128, 128 // size], [128 * size], [128, 128 // size], [1, 1])
    registers = np.repeat([IMAGE_BYTES, 0, 0, 0], 32).reshape(4, 32)
    operands = _elements(kind, 1, IMAGE_BYTES), _elements(kind, 0, IMAGE_BYTES)
    return Trial(f"{kind}, edges", registers, *operands, tiling)


def _copy_trials(rank: int, loads: bool) -> Iterator[Trial]:
    trial = partial(_tensor_trial, Noise(f"{rank} {loads}"), rank)
    # A GPU traps if a store's corner is negative.
    placings = ("inside", "overhanging", "outside", *["negative"] * loads)
    for number, (swizzle, placing) in enumerate(product(range(4), placings)):
        yield trial(("u8", "u16", "u32", "u64", "f16")[number % 5], swizzle, placing)
    for swizzle, quirk in product(range(4), ("strided", "shifted", "narrow")):
        yield trial("u32", swizzle, "overhanging", quirk)
    if loads:
        yield trial("u16", 0, "negative", "strided")
    for kind in MAP_TYPES if rank == 2 else ():
        yield _edge_trial(kind)
        if "f" in kind:
            yield trial(kind, 0, "overhanging", "nan")


def _tensor_reduction_trials(operation: str) -> Iterator[Trial]:
    noise = Noise(operation)
    for kind in TENSOR_REDUCTIONS[operation].split():
        yield _tensor_trial(noise, 2, kind, 3, "overhanging")
        yield _edge_trial(kind)


def _bulk_trials(kind: str) -> Iterator[Trial]:
    registers = np.repeat([IMAGE_BYTES - 48, 0], 32).reshape(2, 32)
    yield Trial("edges", registers, _elements(kind, 1, IMAGE_BYTES), _elements(kind, 0, IMAGE_BYTES))


def bulk_kernels() -> Iterator[Kernel]:
    def kernel(opcode: str, operands: str, rank: int, trials: partial) -> Kernel:
        body = _ADDRESSES + (_LOAD if "mbarrier" in opcode else _STORE).format(copy=f"{opcode} {operands}")
        return Kernel(opcode, 32, [32] * (2 + rank), body, trials)

    load, store = "shared::cluster.global.mbarrier::complete_tx::bytes", "global.shared::cta"
    yield kernel(f"cp.async.bulk.{load}", "[w2], [tensor], r0, [w0]", 0, partial(_bulk_trials, "u8"))
    yield kernel(f"cp.async.bulk.{store}.bulk_group", "[tensor], [w2], r0", 0, partial(_bulk_trials, "u8"))
    for operation, kinds in BULK_REDUCTIONS.items():
        for kind in kinds.split():
            opcode = f"cp.reduce.async.bulk.{store}.bulk_group.{operation}.{kind}"
            yield kernel(opcode, "[tensor], [w2], r0", 0, partial(_bulk_trials, kind))
    for rank in range(1, 6):
        head, box = f"cp.async.bulk.tensor.{rank}d", f"[map, {names(2, rank)}]"
        yield kernel(f"{head}.{load}", f"[w2], {box}, [w0]", rank, partial(_copy_trials, rank, True))
        yield kernel(f"{head}.{store}.bulk_group", f"{box}, [w2]", rank, partial(_copy_trials, rank, False))
    for operation in TENSOR_REDUCTIONS:
        opcode = f"cp.reduce.async.bulk.tensor.2d.{store}.{operation}.tile.bulk_group"
        yield kernel(opcode, "[map, {r2, r3}], [w2]", 2, partial(_tensor_reduction_trials, operation))
