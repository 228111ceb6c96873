"""What an instruction does to memory, the wait counters, the cache and the barrier."""

import re
from enum import Enum, auto
from typing import NamedTuple

from warpsan.languages.amdgpu.assembly.reader import END, AsmInstruction, CodeObject
from warpsan.languages.amdgpu.targets import Mode, Target

LDS, GLOBAL = "LDS", "global"
ANY_BUFFER = -1


class WaveAccess(NamedTuple):
    """All that the analysis knows of an access. Of like accesses, it follows the last to complete."""

    space: str
    reads: bool
    writes: bool
    counter: str = ""
    queue: str = ""  # operations of one queue complete in order; none: only a wait for 0 covers this one
    cached: bool = False  # a load that the CU's own vector cache may serve
    copy: bool = False  # the LDS side of a global-to-LDS load
    buffers: int = ANY_BUFFER  # a bit for each kernel argument that the address may come from

    def conflicts(self, other: "WaveAccess") -> bool:
        if self.space != other.space or not self.buffers & other.buffers:
            return False
        return other.reads if self.copy else self.writes or other.writes


class Operation(NamedTuple):
    queue: str
    accesses: tuple[WaveAccess, ...] = ()


class WaitCount(NamedTuple):
    limits: dict[str, int]  # how many operations each counter may leave outstanding


class BarrierEffect(Enum):
    SIGNAL = auto()  # the wave arrives at the barrier
    PASS = auto()  # it goes on, as all have arrived
    INVALIDATE = auto()


class Unknown(NamedTuple):
    reason: str


Effect = Operation | WaitCount | BarrierEffect | Unknown

_VECTOR_MEMORY = ("global_", "flat_", "buffer_", "tbuffer_", "scratch_", "image_")
_LDS_PARAMETERS = ("lds_", "ds_param_load", "ds_direct_load")  # counted by expcnt
_NO_LDS_MEMORY = ("ds_bpermute", "ds_permute", "ds_swizzle", "ds_nop")
_CACHE_CONTROL = re.compile(r"(buffer|global)_(gl[01]_inv|wb|inv)")
_RETURNS = re.compile(r"\b(glc|sc0)\b|TH_ATOMIC_\w*RETURN")
_FIELD = re.compile(r"(vmcnt|lgkmcnt|expcnt)(?:_sat)?\s*\(([^()]*)\)[\s&,]*")


def is_amdgpu(opcode: str) -> bool:
    prefixes = ("v_", "s_", "ds_", "lds_", *_VECTOR_MEMORY)
    return (opcode.startswith(prefixes) and opcode != END) or opcode in ("exp", "export")


def returns_value(instruction: AsmInstruction) -> bool:
    """Of an atomic."""
    return bool(_RETURNS.search(instruction.operands))


def is_copy(instruction: AsmInstruction) -> bool:
    return "load" in instruction.opcode and "lds" in (
        *instruction.opcode.split("_"),
        *instruction.operands.split(),
    )


def effects(instruction: AsmInstruction, unit: CodeObject, target: Target) -> tuple[Effect, ...]:
    opcode = instruction.opcode
    if opcode.startswith(("v_", *_LDS_PARAMETERS)):
        return ()
    if opcode.startswith("s_"):
        # Scalar loads and messages share a counter with LDS, but complete in any order. So they never
        # help a partial wait to cover an LDS operation, and need no record.
        if opcode.startswith("s_wait"):
            return _wait(instruction, unit, target)
        return _barrier(opcode) if opcode.startswith("s_barrier") else ()
    if opcode.startswith("ds_"):
        return _lds(instruction, target)
    if _CACHE_CONTROL.match(opcode):
        pattern = target.family.invalidates
        return (
            (BarrierEffect.INVALIDATE,)
            if pattern and re.match(pattern, f"{opcode} {instruction.operands}")
            else ()
        )
    if opcode.startswith(_VECTOR_MEMORY):
        return (_vector(instruction, target),)
    return () if is_amdgpu(opcode) else (Unknown(f"`{opcode}` is not an instruction that warpsan knows"),)


def _barrier(opcode: str) -> tuple[Effect, ...]:
    if opcode == "s_barrier":
        return (BarrierEffect.SIGNAL, BarrierEffect.PASS)
    if opcode.startswith("s_barrier_signal"):
        return (BarrierEffect.SIGNAL,)
    return (BarrierEffect.PASS,) if opcode == "s_barrier_wait" else (Unknown(f"`{opcode}` is not supported"),)


def _lds(instruction: AsmInstruction, target: Target) -> tuple[Effect, ...]:
    opcode, counter = instruction.opcode, target.family.counters.lds
    if "gds" in instruction.operands.split() or opcode.startswith("ds_gws"):
        return ()
    if opcode.startswith(_NO_LDS_MEMORY):
        return (Operation(LDS),)
    if target.mode is Mode.TGSPLIT:
        return (Unknown("LDS is used, but none can be allocated under tgsplit"),)
    reads, writes = (
        not opcode.startswith(("ds_write", "ds_store")),
        not opcode.startswith(("ds_read", "ds_load")),
    )
    return (Operation(LDS, (WaveAccess(LDS, reads, writes, counter, LDS),)),)


def _vector(instruction: AsmInstruction, target: Target) -> Operation:
    opcode, family = instruction.opcode, target.family
    stores, atomic = "_store" in opcode, "_atomic" in opcode
    kind = "store" if stores or (atomic and not returns_value(instruction)) else "load"
    if opcode.startswith(("image_sample", "image_gather", "image_msaa", "image_get_lod")):
        kind = "sample"
    elif opcode.startswith("image_bvh"):
        kind = "bvh"
    counter: str = getattr(family.counters, kind)
    queue = "" if opcode.startswith("flat_") else counter if family.generation == 9 else kind
    writes = stores or atomic
    cached = not (writes or (family.bypasses and re.search(family.bypasses, instruction.operands)))
    accesses = []
    if not opcode.startswith("scratch_"):
        accesses.append(WaveAccess(GLOBAL, not stores, writes, counter, queue, cached))
    if is_copy(instruction):
        accesses.append(WaveAccess(LDS, False, True, counter, queue, copy=True))
    elif opcode.startswith("flat_") and target.mode is not Mode.TGSPLIT:
        accesses.append(WaveAccess(LDS, not stores, writes, family.counters.lds))
    return Operation(queue, tuple(accesses))


def _wait(instruction: AsmInstruction, unit: CodeObject, target: Target) -> tuple[Effect, ...]:
    opcode, operands, family = instruction.opcode, instruction.operands, target.family
    counters = [name for name in opcode.split("_")[2:] if name in family.counters]
    limits: dict[str, int | None]
    if opcode == "s_wait_idle" or (
        opcode == "s_waitcnt" and not family.immediate
    ):  # gfx12 ignores the operand
        limits = dict.fromkeys(family.counters, 0)
    elif opcode == "s_waitcnt" and (immediate := unit.value(operands)) is not None:
        limits = {counter: _extracted(immediate, parts) for counter, parts in family.immediate.items()}
    elif opcode == "s_waitcnt":
        understood = operands and not _FIELD.sub("", operands)
        limits = (
            {name: unit.value(count) for name, count in _FIELD.findall(operands)}
            if understood
            else {"": None}
        )
    elif not counters:
        return ()
    else:
        register, _, count = operands.rpartition(",")
        value = unit.value(count) if register.strip() in ("", "null") else None
        limits = {counters[0]: value}
        if counters[1:] and value is not None:
            limits = {counters[0]: value >> 8 & 63, counters[1]: value & 63}
    known = {counter: limit for counter, limit in limits.items() if limit is not None}
    if len(known) < len(limits):
        return (
            Unknown(f"the count in `{opcode} {operands}` is not a constant"),
            WaitCount(dict.fromkeys(family.counters, 0)),
        )
    return (WaitCount(known),)


def _extracted(immediate: int, parts: tuple[tuple[int, int], ...]) -> int:
    value = 0
    for shift, width in reversed(parts):
        value = value << width | immediate >> shift & (1 << width) - 1
    return value
