"""What an instruction does to memory, the wait counters, the cache and the barrier."""

import re
from enum import Enum, auto
from typing import NamedTuple

from warpsan.languages.amdgpu.assembly.reader import END, AsmInstruction, CodeObject
from warpsan.languages.amdgpu.assembly.registers import has_result
from warpsan.languages.amdgpu.targets import Family, Mode, Target

LDS, GLOBAL = "LDS", "global memory"  # as reports name them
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


class QueuedOp(NamedTuple):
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


Effect = QueuedOp | WaitCount | BarrierEffect | Unknown

_VECTOR_MEMORY = ("global_", "flat_", "buffer_", "tbuffer_", "scratch_", "image_")
_LDS_PARAMETERS = ("lds_", "ds_param_load", "ds_direct_load")  # counted by expcnt
_NO_LDS_MEMORY = ("ds_bpermute", "ds_permute", "ds_swizzle", "ds_nop")
_CACHE_CONTROL = re.compile(r"(buffer|global)_(gl[01]_inv|wb|inv)")
_RETURNS = re.compile(r"\b(glc|sc0)\b|TH_ATOMIC_\w*RETURN")
_FIELD = re.compile(r"(vmcnt|lgkmcnt|expcnt)(?:_sat)?\s*\(([^()]*)\)[\s&,]*")


def is_amdgpu(opcode: str) -> bool:
    prefixes = ("v_", "s_", "ds_", "lds_", *_VECTOR_MEMORY)
    return (opcode.startswith(prefixes) and opcode != END) or opcode in ("exp", "export")


def is_copy(instruction: AsmInstruction) -> bool:
    opcode = instruction.opcode
    return "load" in opcode and "lds" in (*opcode.split("_"), *instruction.operands.split())


def writes_register(instruction: AsmInstruction) -> bool:
    """Whether the first operand is a result. If so, an access's address is the second."""
    if "_atomic" in instruction.opcode:
        return _RETURNS.search(instruction.operands) is not None
    return has_result(instruction.opcode) and not is_copy(instruction)


def drained(target: Target) -> WaitCount:
    return WaitCount(dict.fromkeys(target.family.counters, 0))


def of(instruction: AsmInstruction, unit: CodeObject, target: Target) -> tuple[Effect, ...]:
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
        pattern, spelt = target.family.invalidates, f"{opcode} {instruction.operands}"
        return (BarrierEffect.INVALIDATE,) if pattern and re.match(pattern, spelt) else ()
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
        return (QueuedOp(LDS),)
    if target.mode is Mode.TGSPLIT:
        return (Unknown("LDS is used, but none can be allocated under tgsplit"),)
    reads = not opcode.startswith(("ds_write", "ds_store"))
    writes = not opcode.startswith(("ds_read", "ds_load"))
    return (QueuedOp(LDS, (WaveAccess(LDS, reads, writes, counter, LDS),)),)


def _vector(instruction: AsmInstruction, target: Target) -> QueuedOp:
    opcode, family = instruction.opcode, target.family
    stores, atomic = "_store" in opcode, "_atomic" in opcode
    kind = "store" if stores or (atomic and not writes_register(instruction)) else "load"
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
    return QueuedOp(queue, tuple(accesses))


def _wait(instruction: AsmInstruction, unit: CodeObject, target: Target) -> tuple[Effect, ...]:
    opcode, operands, family = instruction.opcode, instruction.operands, target.family
    if opcode == "s_wait_idle" or (opcode == "s_waitcnt" and not family.immediate):
        return (drained(target),)  # gfx12 ignores the operand
    if opcode == "s_waitcnt":
        limits = _fields(operands, unit, family)
    elif counters := [name for name in opcode.split("_")[2:] if name in family.counters]:
        limits = _counts(counters, operands, unit)
    else:
        return ()
    if limits is None:
        return Unknown(f"the count in `{opcode} {operands}` is not a constant"), drained(target)
    return (WaitCount(limits),)


def _fields(operands: str, unit: CodeObject, family: Family) -> dict[str, int] | None:
    if (immediate := unit.value(operands)) is not None:
        return {counter: _extracted(immediate, parts) for counter, parts in family.immediate.items()}
    limits = {name: unit.value(count) for name, count in _FIELD.findall(operands)}
    known = {counter: limit for counter, limit in limits.items() if limit is not None}
    return known if operands and known == limits and not _FIELD.sub("", operands) else None


def _counts(counters: list[str], operands: str, unit: CodeObject) -> dict[str, int] | None:
    """Of an instruction that is named after one counter, or two."""
    register, _, count = operands.rpartition(",")
    if register.strip() not in ("", "null") or (value := unit.value(count)) is None:
        return None
    return {counters[0]: value >> 8 & 63, counters[1]: value & 63} if counters[1:] else {counters[0]: value}


def _extracted(immediate: int, parts: tuple[tuple[int, int], ...]) -> int:
    value = 0
    for shift, width in reversed(parts):
        value = value << width | immediate >> shift & (1 << width) - 1
    return value
